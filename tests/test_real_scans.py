"""The shipped weights on public scans."""

import json
import tarfile
from itertools import pairwise

import numpy as np
import pytest
from helpers import image_like, printed_by, voxels

import clearcone
from clearcone.quality.commissioning.catphan import CatPhan
from clearcone.quality.commissioning.clean_ct import CleanCT
from clearcone.quality.commissioning.contrast import KeptContrast
from clearcone.settings import Settings
from clearcone.synthesis.model import load_model
from clearcone.synthesis.stack import Stack


@pytest.fixture(scope="module")
def thorax(real_data):
    return clearcone.read_volume(real_data / "cbct" / "thorax_4d" / "cbct.nii.gz")


def missed(check, image):
    measures = check(Stack.of(image), load_model()).measure(Settings())
    assert measures
    return [measure for measure in measures if not measure.passed]


@pytest.mark.parametrize("model", ["fgdm", "stylenet"])
def test_the_abdomens_error_falls_to_90_hu(real_data, model):
    cbct, ct, mask = (
        clearcone.read_volume(real_data / "cbct" / "abdomen" / f"{name}.nii.gz")[:, :, 1::3]
        for name in ("cbct", "registered_ct", "mask")
    )
    assert np.abs(voxels(clearcone.translate(cbct, model)) - voxels(ct))[voxels(mask) > 0].mean() <= 90


def test_the_air_above_the_abdomens_dark_skin_stays_air(real_data):
    slab = clearcone.read_volume(real_data / "cbct" / "abdomen" / "cbct.nii.gz")[:, :, 60:63]
    above_skin = (voxels(slab) > -1000)[:, 120:].cumsum(1) == 0
    assert voxels(clearcone.translate(slab))[:, 120:][above_skin].max() == -1000


def test_both_sliders_matter_among_streaks(thorax):
    slab = thorax[:, :, 24:27]
    corrected = voxels(clearcone.translate(slab, "shading"))
    body = Stack.of(slab).body
    moved = [
        np.abs(voxels(clearcone.translate(slab, steps=steps)) - corrected)[body].mean() for steps in (1, 2, 3, 4, 6)
    ]
    assert all(less < more for less, more in pairwise(moved))
    low, high = (voxels(clearcone.translate(slab, eta=eta)) for eta in (1, 100))
    assert np.abs(low - high)[body].mean() > 10


def test_each_slider_moves_the_abdomen_by_10_hu_within_the_papers_range(real_data):
    slab = clearcone.read_volume(real_data / "cbct" / "abdomen" / "cbct.nii.gz")[:, :, 44:47]
    for low, high in (({"eta": 5}, {"eta": 25}), ({"steps": 1}, {"steps": 5})):
        one, other = (voxels(clearcone.translate(slab, **settings)) for settings in (low, high))
        assert np.abs(one - other)[Stack.of(slab).body].mean() > 10


def test_the_smallest_markers_keep_their_values_among_streaks(thorax):
    slab = thorax[:, :, 24:27]
    hu, markers = voxels(slab), np.zeros((3, 512, 512), bool)
    places = np.argwhere(Stack.of(slab).body[1][::25, ::25] & (hu[1, ::25, ::25] > -200)) * 25
    for row, column in places:
        markers[1, row : row + 2, column : column + 2] = True
    hu[markers] += 2000
    kept = voxels(clearcone.translate(image_like(hu, slab)))[markers] == hu[markers]
    assert len(places) > 30
    assert kept.mean() > 0.97


def test_inserts_keep_their_contrast_among_streaks(thorax):
    assert not missed(KeptContrast, thorax)


def test_clean_ct_is_left_alone(real_data):
    assert not missed(CleanCT, clearcone.read_volume(next((real_data / "ct" / "validation").glob("pelvis*"))))


def test_a_vendors_catphan_series_keeps_its_calibration(real_data, tmp_path):
    with tarfile.open(real_data / "dicom" / "varian_obi_catphan504.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert not missed(CatPhan, clearcone.read_volume(tmp_path))


def test_stylenet_cuts_the_streaks_to_40_percent(thorax):
    slab = thorax[:, :, 24:27]
    stack, result = Stack.of(slab), voxels(clearcone.translate(slab, "stylenet"))
    soft = stack.eroded(np.abs(stack.smoothed(result, 3.0)) < 150, 6.0)
    before, after = ((hu - stack.smoothed(hu, 4.0))[soft].std() for hu in (stack.hu, result))
    assert after <= 0.4 * before


def test_the_abdomens_own_ct_passes_a_rigid_registration(real_data, tmp_path):
    scans = (real_data / "cbct" / "abdomen" / f"{name}.nii.gz" for name in ("cbct", "planning_ct"))
    printed_by("register", *scans, "--registration", "rigid", "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "registration.json").read_text())["shift_mm"][2] == pytest.approx(-16, abs=2)
