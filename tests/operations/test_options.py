"""What the operations' options come to, in the library and in the command."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import run_in_process, voxels

import clearcone
from clearcone.translators.bundles import Bundle


@pytest.fixture(scope="module")
def pair(cbct, ct, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    for name, image in (("cbct", cbct), ("ct", ct)):
        clearcone.write_volume(sitk.BinShrink(image[:, :, 2:3], (2, 2, 1)), folder / f"{name}.nii")
    return folder / "cbct.nii", folder / "ct.nii"


def test_a_loaded_model_is_not_loaded_again(pair, monkeypatch):
    cbct, model = clearcone.read_scan(pair[0]), clearcone.load_model("stylenet")
    expected = clearcone.translate(cbct, "stylenet")
    monkeypatch.delattr(Bundle, "find")
    monkeypatch.delattr(Bundle, "load_network")
    assert np.array_equal(voxels(clearcone.inspect(cbct, model=model).sct.image), voxels(expected.image))


@pytest.mark.parametrize(
    ("stored", "words", "expected"),
    [
        ({"format": 1, "model": "fgdm-paper"}, [], {"model": "fgdm-paper", "eta": 25, "steps": 2}),
        ({}, ["--steps", 4], {"eta": 25, "steps": 4}),
    ],
)
def test_settings_come_from_a_tuning_file_unless_they_are_stated(pair, tmp_path, stored, words, expected):
    (tmp_path / "tuning.json").write_text(json.dumps(stored | {"best": {"eta": 25, "steps": 2, "mae_hu": 40}}))
    assert not run_in_process(
        "translate", pair[0], tmp_path / "sct.nii", "--settings", tmp_path / "tuning.json", *words
    )
    direct = clearcone.translate(clearcone.read_volume(pair[0]), **expected)
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "sct.nii")), voxels(direct))


@pytest.mark.parametrize(("stored", "cause"), [({"best": None}, "holds no settings"), ({"eta": 3}, "no tuning.json")])
def test_a_file_without_tuned_settings_is_refused(pair, tmp_path, stored, cause):
    (tmp_path / "tuning.json").write_text(json.dumps(stored))
    assert cause in run_in_process("translate", pair[0], tmp_path / "sct.nii", "--settings", tmp_path / "tuning.json")


def test_check_fails_on_a_missed_tolerance_of_the_site_and_still_writes_the_report(pair, tmp_path):
    (tmp_path / "site.toml").write_text("[tolerances]\nmae_hu = 1\n")
    words = ["compare", *pair, "--registration", "none", "--site", tmp_path / "site.toml", "--out"]
    generous = [word for name in clearcone.Site().tolerances.model_dump() for word in ("--tolerance", f"{name}=500")]
    assert run_in_process(*words, tmp_path / "strict", "--check") == 3
    assert (tmp_path / "strict" / "report.html").exists()
    assert not run_in_process(*words, tmp_path / "unchecked")
    assert not run_in_process(*words, tmp_path / "generous", "--check", *generous)


def test_a_misspelt_option_is_named(pair):
    with pytest.raises(clearcone.InputError, match="Unknown setting step"):
        clearcone.inspect(clearcone.read_scan(pair[0]), step=3)


def test_a_result_overwrites_nothing(pair, tmp_path):
    inspection = clearcone.inspect(clearcone.read_scan(pair[0]), model="shading")
    inspection.write(tmp_path / "out")
    with pytest.raises(clearcone.InputError, match="exists already"):
        inspection.write(tmp_path / "out")
