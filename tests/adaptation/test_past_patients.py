"""Who is in an archive, and which of their voxels may be learnt from."""

import numpy as np
import pytest
from courses import with_ball
from helpers import voxels, write_dicom
from patients import PIXEL_MM, RADIUS_MM, body_of, stand_in, torso

import clearcone
from clearcone.adaptation.archive import MOST_CBCTS_OF_A_PATIENT, find_patients
from clearcone.adaptation.matching import same_in_both
from clearcone.synthesis.stack import Stack

CENTRE_MM = (180.0, 225.0, 60.0)


def test_dicom_is_grouped_by_patient_and_a_long_course_is_thinned(tmp_path):
    image = torso()[::8, ::8, :2]
    for number, (patient, device, day) in enumerate(
        [
            ("A", "Somatom", 1),
            ("B", "Somatom", 1),
            ("B", "TrueBeam", 9),
            *(("A", "TrueBeam", day) for day in range(2, 9)),
        ]
    ):
        tags = {"ManufacturerModelName": device, "SeriesDate": f"2026010{day}", "SeriesTime": "0800"}
        write_dicom(image, tmp_path / str(number), PatientID=patient, **tags)
    by_id = {patient.cts[0].header.patient_id: patient for patient in find_patients(tmp_path)}
    assert [cbct.header.acquired.day for cbct in by_id["A"].cbcts] == [2, 5, 8]
    assert (len(by_id["A"].cbcts), len(by_id["B"].cbcts)) == (MOST_CBCTS_OF_A_PATIENT, 1)
    assert by_id["B"].ct_of(by_id["B"].cbcts[0]).header.patient_id == "B"


def test_a_synthrad_tree_has_a_patient_in_each_folder_and_its_masks_are_no_scans(tmp_path):
    for case in ("pelvis/2PA001", "validation/2PA002"):
        for name in ("cbct", "ct", "mask"):
            clearcone.write_volume(torso()[::8, ::8, :2], tmp_path / "ct-archive" / case / f"{name}.mha")
    patients = find_patients(tmp_path)
    assert [(len(one.cbcts), len(one.cts)) for one in patients] == [(1, 1), (1, 1)]
    assert sorted(one.is_set_aside for one in patients) == [False, True]


def trusted(today, planned):
    today, planned = (Stack(hu[10:20].astype(np.float32), (PIXEL_MM,) * 2, 4.0) for hu in (today, planned))
    return same_in_both(today, planned, np.ones(today.hu.shape, bool))


@pytest.mark.parametrize(
    ("today_hu", "planned_hu"), [(-1000, 30), (30, -1000), (30, 130)], ids=["new gas", "gone gas", "contrast agent"]
)
def test_what_changed_is_masked_and_the_rest_is_not(today_hu, planned_hu):
    today, planned = (with_ball(torso(), CENTRE_MM, 18, hu) for hu in (today_hu, planned_hu))
    ball = (voxels(today) != voxels(planned))[10:20]
    mask = trusted(voxels(stand_in(today)), voxels(planned))
    assert mask[3:7][ball[3:7]].mean() < 0.05
    assert mask[body_of(torso())[10:20] & ~ball].mean() > 0.9


def test_a_scanners_own_fault_is_not_masked():
    banded = (voxels(torso()) + 1000) * (0.8 + 0.1 * np.sin(RADIUS_MM / 7)) - 1000
    assert trusted(banded, voxels(torso()))[body_of(torso())[10:20]].mean() > 0.9


def test_a_slice_that_is_registered_poorly_is_masked_whole():
    today = voxels(torso())
    today[15] = np.roll(today[15], 25, 1)
    mask = trusted(today, voxels(torso()))
    assert not mask[5].any() and mask[4].any()
