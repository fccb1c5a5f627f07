from dataclasses import replace

import pytest
from courses import cbct, field, planned, shift

import clearcone
from clearcone.records.plan import ION_PLAN_CLASS_UID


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


def test_a_proton_plan_gets_each_fields_shift_in_range_and_no_dose(course):
    beams = tuple(replace(beam, unmodelled="protons") for beam in course.plan.beams)
    protons = replace(course.plan, sop_class_uid=ION_PLAN_CLASS_UID, beams=beams)
    review = clearcone.review(replace(course, plan=protons), model="shading")
    [fraction] = review.fractions
    assert [beam.range_shift_mm for beam in fraction.beams] == pytest.approx([10, 0], abs=2)
    assert any("Shift in range" in reason for reason in fraction.reasons)
    assert fraction.structures["PTV"].today_mean_gy is None and not list(review.folder.rglob("*dose*"))


def test_a_cbct_that_the_export_places_far_off_is_unsure(course):
    [fraction] = course.fractions
    far = replace(fraction, placement=replace(fraction.placement, transform=shift(0, 0, 16)))
    [result] = clearcone.review(replace(course, fractions=(far,), plan=None, dose=None), model="shading").fractions
    assert result.verdict == "unsure" and "bones lie 16 mm" in result.reasons[0]
