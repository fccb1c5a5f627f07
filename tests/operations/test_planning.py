"""Coverage, findings, and the filled field of view."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import image_like, printed_by, voxels, write_dicom
from scipy import stats

import clearcone
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.fill import Origin
from clearcone.synthesis.findings import find
from clearcone.synthesis.model import load_model
from clearcone.synthesis.stack import Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation

IDENTITY = {"PatientID": "42", "PatientPosition": "FFP", "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}


@pytest.fixture(scope="module")
def cut(ct):
    """A 26 cm field of view, on a grid that only just holds it."""
    inside = Stack.of(ct).distance_mm(191.5, 191.5) < 130
    return image_like(np.where(inside, voxels(ct), -1000).astype(np.int16), ct)[86:298, 86:298, :]


def test_a_cut_body_has_a_rim_and_a_whole_one_has_none(cut, cbct, ct):
    assert [Coverage.of(Stack.of(image)).cut_share for image in (cbct, ct)] == [0, 0]
    coverage = Coverage.of(Stack.of(cut))
    assert coverage.cut_share > 0.5
    assert (coverage.rim[106, 5], coverage.rim[106, 20], coverage.field[3, 3]) == (True, False, False)


def test_the_field_ends_where_measured_air_does(ct):
    stack = Stack.of(ct)
    stack.hu[:, stack.distance_mm(191.5, 191.5) < 200] += 10
    coverage = Coverage.of(stack)
    assert (coverage.cut_share, coverage.field[192, 40], coverage.field[192, 20]) == (0, True, False)


def test_half_exposed_end_slices_are_marked(ct):
    density = np.repeat(voxels(ct), 4, axis=0) + 1000
    density[[0, 1, -1]] *= 0.6
    assert np.flatnonzero(~Coverage.of(Stack(density - 1000, (1.25, 1.25), 3.0)).sound_slices).tolist() == [0, 1, 23]


def test_what_was_removed_or_added_and_metal_are_found_where_they_are(ct):
    before, after = voxels(ct), voxels(ct)
    before[2:4, 170:178, 142:150] += 300
    after[2:4, 194:202, 142:150] -= 300
    before[3, 150:153, 190:193] = after[3, 150:153, 190:193] = 3000
    patient = TranslatedCbct(Translation(sitk.DICOMOrient(image_like(before, ct), "SRA"), load_model()))
    places = {finding.kind: finding.position_mm for finding in find(patient, Stack(after, (1.25, 1.25), 3.0))}
    indices = {"removed": (145.5, 173.5, 2.5), "added": (145.5, 197.5, 2.5), "metal": (191, 151, 3)}
    assert places == {
        kind: pytest.approx(ct.TransformContinuousIndexToPhysicalPoint(at), abs=1) for kind, at in indices.items()
    }


def test_an_unfamiliar_scan_is_named(ct):
    mouse = sitk.Image(ct)
    mouse.SetSpacing((0.15, 0.15, 3))
    assert any(
        "mm wide" in finding.text for finding in find(TranslatedCbct(Translation(mouse, load_model())), Stack.of(mouse))
    )


def test_the_expected_error_follows_the_true_error(cbct_file, ct, sct, tmp_path):
    printed_by("inspect", cbct_file, cwd=tmp_path)
    expected, stack = voxels(sitk.ReadImage(tmp_path / "inspection" / "expected_error.nii.gz")), Stack.of(ct)
    true = stack.smoothed(np.abs(voxels(sct) - stack.hu), 3.0)
    assert stats.spearmanr(expected[stack.body], true[stack.body]).statistic > 0.5
    findings = json.loads((tmp_path / "inspection" / "findings.json").read_text())["findings"]
    assert not {finding["kind"] for finding in findings} & {"cut", "metal", "unfamiliar"}


def test_export_grows_the_grid_and_fills_it_from_the_ct(cut, ct, tmp_path):
    write_dicom(cut, tmp_path / "cbct", **IDENTITY)
    clearcone.write_volume(ct[:, :, :5], tmp_path / "ct.nii")
    printed_by("export", "cbct", "--fill-from", "ct.nii", "--registration", "none", cwd=tmp_path)
    filled = clearcone.read_volume(tmp_path / "export" / "dicom")
    assert filled.GetWidth() > 272
    assert "The day's anatomy lies only within" in (tmp_path / "export" / "notes.txt").read_text()
    origin = voxels(
        sitk.Resample(sitk.ReadImage(tmp_path / "export" / "origin.nii.gz"), ct, interpolator=sitk.sitkNearestNeighbor)
    )
    hu = voxels(sitk.Resample(filled, ct, defaultPixelValue=-1000))
    assert origin[2, 192, [60, 92, 98, 192]].tolist() == [
        Origin.PLANNING_CT,
        Origin.PLANNING_CT,
        Origin.BLENDED,
        Origin.SYNTHETIC,
    ]
    assert origin[5, 192, [60, 92]].tolist() == [Origin.NOTHING, Origin.BADLY_SEEN]
    assert np.array_equal(hu[origin == Origin.PLANNING_CT], voxels(ct)[origin == Origin.PLANNING_CT])
    assert np.abs(hu - voxels(ct))[:5].mean() < 5
