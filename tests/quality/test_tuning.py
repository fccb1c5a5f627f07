"""The search over η and T̃. Most tests put a blur, whose harm is known, in the translator's place."""

import json
from dataclasses import replace

import pytest
import SimpleITK as sitk
from helpers import image_like, printed_by, voxels
from scipy import ndimage

import clearcone
from clearcone import InputError
from clearcone.synthesis.stages import Translate
from clearcone.translators.filters import blur


def translate_by(monkeypatch, change):
    """`change` takes the slices and T̃."""

    def stage(self, slices, settings):
        return replace(slices, values=change(slices.values, settings.steps))

    monkeypatch.setattr(Translate, "__call__", stage)


def test_tune_picks_the_lowest_error_among_settings_that_keep_anatomy(cbct, ct, tmp_path):
    for name, image in (("cbct", cbct), ("ct", sitk.SmoothingRecursiveGaussian(ct, 4.0))):
        clearcone.write_volume(image[:, :, 2:3], tmp_path / f"{name}.nii")
    printed = printed_by("tune", "cbct.nii", "ct.nii", "--registration", "none", cwd=tmp_path)
    figures = json.loads((tmp_path / "tuning" / "tuning.json").read_text())
    allowed = [row for row in figures["table"] if row["allowed"]]
    assert len(figures["table"]) == 36
    assert figures["best"] in allowed
    assert figures["best"]["mae_hu"] <= min(row["mae_hu"] for row in allowed) + 0.5
    assert min(row["lesions_kept_percent"] for row in allowed) >= 75
    assert f"--steps {figures['best']['steps']}" in printed


def test_blurring_cannot_win_the_tuning_even_with_the_lowest_error(ct, monkeypatch):
    translate_by(monkeypatch, lambda values, steps: blur(values, steps - 1))
    one = ct[:, :, 2:3]
    blurred = image_like(ndimage.gaussian_filter(voxels(one), (0, 5, 5)), one)
    best, *others = clearcone.tune(one, blurred, model="stylenet", registration="none").candidates
    closest = min(others, key=lambda candidate: candidate.mae_hu)
    assert (best.allowed, closest.allowed, closest.steps) == (True, False, 6)
    assert closest.mae_hu < best.mae_hu


def test_without_a_ct_the_command_picks_the_strongest_cleaning_that_keeps_anatomy(cbct, tmp_path):
    clearcone.write_volume(cbct[:, :, 2:3], tmp_path / "cbct.nii")
    printed = printed_by("tune", "cbct.nii", "--model", "stylenet", cwd=tmp_path)
    figures = json.loads((tmp_path / "tuning" / "tuning.json").read_text())
    streaks_hu = [row["streaks_hu"] for row in figures["table"] if row["allowed"]]
    assert figures["best"]["streaks_hu"] <= min(streaks_hu) + 0.5 < max(streaks_hu)
    assert (figures["best"]["mae_hu"], figures["patient_match"]) == (None, None)
    assert "streaks, HU" in printed


def test_a_setting_that_spoils_only_what_the_screening_does_not_paint_is_not_picked(ct, monkeypatch):
    def cleaning(values, steps):
        cleaned = blur(values, 0.15 * (steps + 1))
        in_body = blur((values > 0.5).float(), 12.0) > 0.8
        return cleaned.clamp(min=0.6).where(in_body, cleaned) if steps > 3 else cleaned  # fills gas pockets in

    translate_by(monkeypatch, cleaning)
    candidates = {one.steps: one for one in clearcone.tune(ct[:, :, :1], model="stylenet").candidates}
    assert candidates[4].lesions_kept_percent > 75
    assert candidates[4].structure_kept_percent > 85
    assert [steps for steps, one in sorted(candidates.items()) if one.allowed] == [1, 2, 3]


def test_a_miss_that_no_slider_mends_is_named_and_does_not_stop_the_search(ct, monkeypatch):
    def filling_gas(values, steps):
        return values.clamp(min=0.6).where(blur((values > 0.5).float(), 12.0) > 0.72, values)

    translate_by(monkeypatch, filling_gas)
    tuning = clearcone.tune(ct[:, :, :1], model="stylenet", shading=False)
    assert tuning.best
    assert [one.name for one in tuning.missed_anyway] == ["Gas pockets: contrast kept, worst kind"]


def test_a_scan_without_a_body_cannot_be_tuned(ct):
    hu = voxels(ct[:, :, :1]) * 0 - 1000
    hu[:, 100:103, 100:103] = 0
    with pytest.raises(InputError, match=r"no body|no soft tissue"):
        clearcone.tune(image_like(hu, ct[:, :, :1]))
