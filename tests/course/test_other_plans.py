import json
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from courses import cbct, field, planned, shift

import clearcone
from clearcone.course.summed import treated
from clearcone.records.plan import ION_PLAN_CLASS_UID

pytestmark = pytest.mark.usefixtures("remembered_registrations")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    export = planned(tmp_path_factory.mktemp("course"), beams=[field(1, 0), field(2, 180)])
    export.add_fraction(cbct(stripped_mm=10), shift(0, 0, 0))
    return clearcone.read_course(export.folder)


def test_without_a_plan_the_anatomy_is_reviewed_all_round(course):
    review = clearcone.review(replace(course, plan=None, dose=None, structures=None), model="shading")
    [fraction] = review.fractions
    assert "no plan" in review.notes[0] and fraction.verdict == "beyond"
    assert len(fraction.beams) == 12 and -8 < fraction.depth_change_mm < -4
    assert fraction.gamma_percent is None and review.summed is None
    folder = review.folder
    assert [path.name for path in folder.glob("*/dicom/r*")] == ["reg.dcm"]
    del review
    assert not folder.exists()


def derivation_of(review):
    return pydicom.dcmread(next(review.folder.glob("*/dicom/CT*"))).DerivationDescription


def test_a_proton_plan_gets_each_fields_shift_in_range_and_no_dose(course):
    beams = tuple(replace(beam, unmodelled="protons") for beam in course.plan.beams)
    protons = replace(course.plan, sop_class_uid=ION_PLAN_CLASS_UID, beams=beams)
    review = clearcone.review(replace(course, plan=protons), model="shading", for_viewer=True)
    [fraction] = review.fractions
    assert [beam.range_shift_mm for beam in fraction.beams] == pytest.approx([10, 0], abs=2)
    assert any("Shift in range" in reason for reason in fraction.reasons)
    assert fraction.structures["PTV"].today_mean_gy is None and not list(review.folder.rglob("*dose*"))
    view = json.loads((review.folder / fraction.folder / "view" / "view.json").read_text())
    assert [(one["name"], one["dvh"]) for one in view["structures"]] == [("PTV", {}), ("Body", {})]
    assert "Anchored" in derivation_of(review)


def test_a_cbct_that_the_export_places_far_off_is_unsure_and_a_failed_anchor_is_not_claimed(course, monkeypatch):
    monkeypatch.setattr("clearcone.synthesis.anchor.Anchor.fit", lambda *_: None)
    [fraction] = course.fractions
    beams = tuple(
        replace(beam, patient_position="", unmodelled="a beam without a patient position") for beam in course.plan.beams
    )
    unplaced = replace(course.plan, patient_position="", beams=beams)
    far = replace(fraction, placement=replace(fraction.placement, transform=shift(0, 0, 16)))
    review = clearcone.review(replace(course, fractions=(far,), plan=unplaced, dose=None), model="shading")
    assert review.fractions[0].verdict == "unsure" and "bones lie 16 mm" in review.fractions[0].reasons[0]
    assert "Anchored" not in derivation_of(review)


def test_a_target_that_the_cbct_missed_is_unsure_and_a_dose_of_one_fraction_is_named(course):
    ptv = course.structures.rois[1]
    elective = replace(
        ptv, number=3, name="PTV low", outlines=tuple(one + np.array([0, 0, 100]) for one in ptv.outlines)
    )
    dose = course.dose.image
    both = (dose + sitk.Resample(dose, shift(0, 0, -100)) * 0.7) * 0.2
    structures = replace(course.structures, rois=(*course.structures.rois, elective))
    review = clearcone.review(
        replace(course, structures=structures, dose=replace(course.dose, image=both)), model="shading"
    )
    assert review.fractions[0].verdict == "unsure"
    assert any("half of these targets: PTV low." in reason for reason in review.fractions[0].reasons)
    assert any("times what the plan's monitor units give" in note for note in review.notes)


def test_only_the_last_scan_of_a_session_is_summed():
    moments = ["01T09:00", "01T09:00", "01T09:50", "01T10:20", "02T09:00", "03T09:00", "04T00:00", "04T00:00"]
    scans = [
        SimpleNamespace(
            number=number, acquired=datetime.fromisoformat(f"2025-03-{moment}"), is_of_this_plan=number != 5
        )
        for number, moment in enumerate(moments)
    ]
    assert [one.number for one in treated(scans)] == [2, 3, 4, 6, 7]
