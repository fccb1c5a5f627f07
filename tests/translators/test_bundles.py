import json
import shutil

import numpy as np
import pytest
import torch
from helpers import voxels
from monai.bundle import ConfigParser, run, verify_net_in_out
from safetensors.torch import load_file, save_file

import clearcone
from clearcone import InputError
from clearcone.translators.bundles import CARD, INFERENCE, METADATA, WEIGHTS, Bundle, shipped_bundles

SHIPPED = shipped_bundles()


@pytest.fixture
def bundle(tmp_path):
    return Bundle(shutil.copytree(SHIPPED["fgdm"].folder, tmp_path / "mine"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["shading", "fgdm", "fgdm-paper", "stylenet", "stylenet-paper"])
def test_shipped_bundles_are_small_have_a_card_and_open_in_monai(name):
    folder = SHIPPED[name].folder
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 5_000_000
    card = (folder / CARD).read_text(encoding="utf-8")
    assert all(heading in card for heading in ("## Data", "## Training", "## Figures", "## Limits"))
    parser = ConfigParser()
    parser.read_config(folder / INFERENCE)
    network = parser.get_parsed_content("network_def")
    assert not network.load_state_dict(load_file(folder / WEIGHTS)).missing_keys


@pytest.mark.parametrize("name", SHIPPED)
def test_monais_own_runner_gives_what_translate_gives(name, cbct, tmp_path):
    folder, scan = SHIPPED[name].folder, cbct[:, :, :1]
    files = {"config_file": str(folder / INFERENCE), "meta_file": str(folder / METADATA)}
    verify_net_in_out("network_def", device="cpu", **files)
    clearcone.write_volume(scan, tmp_path / "cbct.nii")
    run(bundle_root=str(folder), image=str(tmp_path / "cbct.nii"), output=str(tmp_path / "sct.nii"), **files)
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "sct.nii")), voxels(clearcone.translate(scan, name)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"clearcone_format": 2}, "newer"), ({"clearcone_format": None}, "format"), ({"training_steps": 0}, "untrained")],
)
def test_a_newer_foreign_or_untrained_bundle_is_refused(bundle, changes, cause):
    edit(bundle.folder / METADATA, **changes)
    with pytest.raises(InputError, match=cause):
        bundle.load_network()


def test_a_pickle_is_never_loaded(bundle):
    weights = bundle.folder / WEIGHTS
    torch.save(load_file(weights), bundle.folder / "models" / "model.pt")
    (bundle.folder / "models" / "model.pt").replace(weights)
    with pytest.raises(InputError, match="damaged"):
        bundle.load_network()


@pytest.mark.parametrize(
    "spoil", [lambda weights: weights.popitem(), lambda weights: weights["drafter.head.bias"].fill_(torch.nan)]
)
def test_partial_or_broken_weights_are_refused(bundle, spoil):
    weights = {name: tensor.clone() for name, tensor in load_file(bundle.folder / WEIGHTS).items()}
    spoil(weights)
    save_file(weights, bundle.folder / WEIGHTS)
    with pytest.raises(InputError, match="damaged"):
        bundle.load_network()


def test_a_bundle_cannot_name_other_code(bundle):
    edit(bundle.folder / INFERENCE, network_def={"_target_": "os.getcwd"})
    with pytest.raises(InputError, match="Unknown network"):
        bundle.load_network()


def test_a_folder_named_like_a_shipped_model_is_never_mistaken_for_it(bundle, monkeypatch):
    folder = bundle.folder.rename(bundle.folder.with_name("fgdm"))
    monkeypatch.chdir(folder.parent)
    with pytest.raises(InputError, match=r"\./fgdm"):
        Bundle.find("fgdm")
    assert Bundle.find("./fgdm").folder == folder
