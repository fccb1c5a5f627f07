"""Each check passes a model that changes nothing, and catches one with the fault that it looks for."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import printed_by
from scipy import ndimage

import clearcone
from clearcone.quality.commissioning.bolus import Bolus
from clearcone.quality.commissioning.catphan import CatPhan
from clearcone.quality.commissioning.check import ModelRun
from clearcone.quality.commissioning.clean_ct import CleanCT
from clearcone.quality.commissioning.contrast import KeptContrast
from clearcone.quality.commissioning.texture import Texture, ct_spectrum
from clearcone.quality.commissioning.whole_scan import Reference, WholeScan
from clearcone.settings import Settings
from clearcone.synthesis.model import load_model
from clearcone.synthesis.stack import Stack


@pytest.fixture
def stack(ct):
    return Stack.of(ct)


@pytest.fixture
def measure(monkeypatch):
    """Runs a check on a stand-in model, given as a function of the voxels."""

    def measure(fault, check, *arguments):
        monkeypatch.setattr(
            ModelRun, "slices", lambda self, settings, numbers=None: fault(self.stack.hu.copy())[numbers or slice(None)]
        )
        return {one.name: one for one in check(*arguments, load_model()).measure(Settings())}

    return measure


def unchanged(hu):
    return hu


def blurred(hu):
    return ndimage.gaussian_filter(hu, 4, axes=(1, 2))


def test_blurring_fails_small_inserts_and_halving_keeps_half(measure, stack):
    for fault, percent in ((unchanged, 100), (lambda hu: hu / 2, 50)):
        figures = measure(fault, KeptContrast, stack).values()
        assert [one.value for one in figures] == pytest.approx([percent] * len(figures), abs=0.5)
    lesions = measure(blurred, KeptContrast, stack)["Lesions: contrast kept, worst kind"]
    assert (lesions.passed, lesions.worst_case[:5]) == (False, "10 mm")


def test_excess_contrast_is_caught_unless_the_whole_scan_reads_as_much_too_low(measure, stack):
    def sharpened(hu):
        return hu + 0.3 * (hu - ndimage.gaussian_filter(hu, 20, axes=(1, 2)))

    name, dim = "Lesions: contrast kept, highest kind", replace(stack, hu=(stack.hu + 1000) / 1.3 - 1000)
    assert measure(sharpened, KeptContrast, stack)[name].passed is False
    assert measure(lambda hu: 1.3 * (hu + 1000) - 1000, KeptContrast, dim)[name].value == pytest.approx(100, abs=1)


@pytest.mark.parametrize(("share", "passed"), [(0.85, False), (1.0, True), (1.1, False)])
def test_bone_that_is_too_thin_or_too_dense_is_caught(measure, stack, share, passed):
    def scaled(hu):
        return hu + (share - 1) * (hu - 100).clip(min=0)

    bone = measure(scaled, WholeScan, stack, Reference(stack.hu, stack.body))["Bone above 100 HU, summed, of the CT's"]
    assert (bone.value, bone.passed, bone.target) == (pytest.approx(100 * share), passed, "92 to 108")


def test_one_slice_with_a_hole_is_found_and_named(measure, stack):
    def hole(hu):
        hu[3, 170:200, 120:150] = -700
        return hu

    reference, name = Reference(stack.hu, stack.body), "Soft tissue under -400 HU, worst slice"
    assert all(one.passed is not False for one in measure(unchanged, WholeScan, stack, reference).values())
    lost = measure(hole, WholeScan, stack, reference)[name]
    assert (lost.passed, lost.worst_case) == (False, "slice 3")


def test_banding_and_error_are_measured_in_hu(measure, stack):
    bands = np.array([3, -3] * 3, np.float32)[:, None, None]
    figures = measure(lambda hu: hu + bands, WholeScan, stack, Reference(stack.hu, stack.body))
    assert figures["Slice-to-slice jumps, rms"].value == pytest.approx(6, abs=0.5)
    assert figures["Error against the CT"].value == pytest.approx(3)


def test_a_thinned_bolus_is_caught(measure, stack):
    def thinned(hu):
        return np.where(stack.hu[0] < -990, (hu - 1000) / 2, hu)

    [kept], [lost] = (measure(fault, Bolus, stack).values() for fault in (unchanged, thinned))
    assert kept.value < 0.2
    assert lost.value == pytest.approx(5, abs=0.5)


def test_a_shift_of_clean_ct_is_caught(measure, stack):
    assert [one.value for one in measure(lambda hu: hu + 12, CleanCT, stack).values()] == pytest.approx([12, 12])


def test_a_catphans_rods_are_found_off_centre_and_turned(measure):
    blank = Stack(np.full((5, 256, 256), -1000, np.float32), (1.0, 1.0), 2.0)
    blank.hu[:, blank.distance_mm(120, 135) < 100] = 20
    for degrees, hu in ((7, 990), (67, 340), (187, -1000)):
        row, column = 120 + 58.5 * np.sin(np.radians(degrees)), 135 + 58.5 * np.cos(np.radians(degrees))
        blank.hu[3:, blank.distance_mm(row, column) < 6] = hu
    figures = measure(lambda hu: np.where(hu == 340, 400, hu), CatPhan, blank)
    assert figures["Shift of the rods"].worst_case.startswith("340 to 400 HU")
    assert figures["Shift of the uniform section"].value == 0


def test_half_the_noise_is_six_decibels_too_smooth(measure, stack):
    [distance] = measure(lambda hu: (hu + blurred(hu)) / 2, Texture, stack, [ct_spectrum(stack)]).values()
    assert distance.value == pytest.approx(6, abs=1)
    assert distance.worst_case.startswith("smoother")


def test_the_command_writes_a_report_and_lists_what_it_could_not_use(cbct, ct, tmp_path):
    case = tmp_path / "scans" / "<b>one"
    clearcone.write_volume(cbct[:, :, :1], case / "cbct.nii")
    clearcone.write_volume(ct[:, :, :1], case / "ct.nii")
    (tmp_path / "scans" / "broken.nii").write_text("no image")
    printed_by("commission", tmp_path / "scans", "--out", tmp_path / "out")
    page, figures = (
        (tmp_path / "out" / "report.html").read_text(),
        json.loads((tmp_path / "out" / "commission.json").read_text()),
    )
    assert "&lt;b&gt;one" in page
    assert "data:image/png" in page
    assert figures["left_out"][0].startswith("broken.nii")
    assert "a CatPhan scan" in figures["missing"]
    assert {(figure["eta"], figure["steps"]) for figure in figures["figures"]} >= {(10, 4), (1, 4), (100, 8)}
