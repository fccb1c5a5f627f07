import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from courses import cbct, planned, rewrite, shift
from pydicom.uid import generate_uid

import clearcone
from clearcone.records.course import PlacedBy

TURN = sitk.Euler3DTransform((200, 200, 50), 0.02, -0.01, 0.03, (12, -140, 44))
POINT_MM = (100.0, 50.0, 20.0)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    export, small = planned(tmp_path_factory.mktemp("course")), cbct()[::4, ::4, :3]
    export.add_fraction(small, TURN)
    export.add_fraction(small, shares_frame=True)
    export.add_fraction(small)
    return export.folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "export")


def edited_match(folder, edit):
    match = pydicom.dcmread(path := folder / "CBCT 1" / "match.dcm")
    edit(match)
    match.save_as(path)


def step_of(match, part):
    return match.RegistrationSequence[part].MatrixRegistrationSequence[0].MatrixSequence[0]


def test_a_course_is_found_by_references_whatever_the_names(folder, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for number, path in enumerate(sorted(folder.rglob("*.dcm"), key=lambda path: path.name, reverse=True)):
        shutil.copy(path, flat / f"{number}")
    shutil.copytree(folder, flat / "the same again")
    (flat / "notes.txt").write_text("Monday")
    course = clearcone.read_course(flat)
    assert [one.placement.by for one in course.fractions] == list(PlacedBy)
    assert course.fractions[0].placement.transform.TransformPoint(POINT_MM) == pytest.approx(
        TURN.TransformPoint(POINT_MM)
    )
    assert [roi.name for roi in course.structures.rois] == ["Body", "PTV"]
    assert course.dose.plan_uid == course.plan.uid
    assert course.planning_ct.image.GetDepth() == 50 and course.fractions[2].read().image.GetDepth() == 3
    assert not course.notes and not course.gaps and not course.left_out


def test_a_reg_object_in_the_cbcts_frame_places_it_the_same(folder):
    def turn_round(match):
        of_ct, of_cbct = (step_of(match, part) for part in (0, 1))
        matrix = np.array(of_cbct.FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
        of_ct.FrameOfReferenceTransformationMatrix = [f"{one:.9f}" for one in np.linalg.inv(matrix).flat]
        match.FrameOfReferenceUID = match.RegistrationSequence[1].FrameOfReferenceUID
        del match.RegistrationSequence[1], match.RegistrationSequence[0].ReferencedImageSequence

    edited_match(folder, turn_round)
    transform = clearcone.read_course(folder).fractions[0].placement.transform
    assert transform.TransformPoint(POINT_MM) == pytest.approx(TURN.TransformPoint(POINT_MM), abs=1e-3)


@pytest.mark.parametrize(("label", "is_in_doubt"), [("OFFLINE", False), ("ONLINEMATCH_2", True)])
def test_the_online_match_counts_and_two_that_differ_raise_a_doubt(folder, label, is_in_doubt):
    other = pydicom.dcmread(folder / "CBCT 1" / "match.dcm")
    other.SOPInstanceUID, other.ContentLabel, other.ContentDate = generate_uid(), label, "20990101"
    step_of(other, 1).FrameOfReferenceTransformationMatrix[3] += 6
    other.save_as(folder / "other.dcm")
    placement = clearcone.read_course(folder).fractions[0].placement
    assert ("6 mm apart" in placement.doubt) is is_in_doubt
    moved_mm = placement.transform.TransformPoint(POINT_MM)[0] - TURN.TransformPoint(POINT_MM)[0]
    assert moved_mm == pytest.approx(6 * is_in_doubt, abs=1e-3)


def test_varians_online_match_is_read(folder, real_data):
    match = pydicom.dcmread(real_data / "rt" / "varian_online_match_reg.dcm")
    match.PatientID = "PHANTOM"
    match.save_as(folder / "CBCT 1" / "match.dcm")
    planning = [*folder.glob("Planning CT/*"), folder / "plan.dcm", folder / "dose.dcm"]
    (folder / "structures.dcm").unlink()
    for paths, part in zip((planning, folder.glob("CBCT 1/CT*")), match.RegistrationSequence, strict=True):
        rewrite(paths, FrameOfReferenceUID=part.FrameOfReferenceUID)
    transform = clearcone.read_course(folder).fractions[0].placement.transform
    assert transform.TransformPoint((0, 0, 0)) == pytest.approx((-14.778, 140.919, 44.468), abs=1e-3)


def test_scans_that_are_no_fractions_are_listed(folder):
    def stretch(match):
        step_of(match, 1).FrameOfReferenceTransformationMatrix[0] = 1.1

    edited_match(folder, stretch)
    rewrite(folder.glob("CBCT 2/*"), PatientID="OTHER")
    shutil.copytree(folder / "Planning CT", folder / "phase")
    rewrite(folder.glob("phase/*"), SeriesInstanceUID=generate_uid())
    course = clearcone.read_course(folder)
    assert len(course.fractions) == 1
    for cause, line in zip(
        ("for the planning", "not rigid", "different patients"), course.left_out.values(), strict=True
    ):
        assert cause in line
    assert len(clearcone.read_course(folder, same_patient=True).fractions) == 2


def test_several_plans_are_listed_to_choose_from(folder):
    shutil.copy(folder / "plan.dcm", folder / "boost.dcm")
    rewrite([folder / "boost.dcm"], SOPInstanceUID=generate_uid(), RTPlanLabel="Boost")
    with pytest.raises(clearcone.InputError, match=r"several plans: 'Boost'.*'Simulated'.*--plan"):
        clearcone.read_course(folder)
    with pytest.raises(clearcone.InputError, match="no plan 'Lung', but only"):
        clearcone.read_course(folder, "Lung")
    boost = clearcone.read_course(folder, "Boost")
    assert boost.dose is None and "own dose stands in" in boost.gaps[0]


def test_several_patients_are_listed_to_choose_from(folder):
    planned(folder / "second", patient_id="OTHER", beams=()).add_fraction(cbct()[::4, ::4, :3], shift(0, 0, 0))
    with pytest.raises(clearcone.InputError, match=r"several patients: .*PHANTOM.*OTHER.*--patient"):
        clearcone.read_course(folder, same_patient=True)
    other = clearcone.read_course(folder, patient="OTHER", same_patient=True)
    assert other.plan is None and len(other.fractions) == 1
    assert len(clearcone.read_course(folder, "Simulated").fractions) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: shutil.rmtree(folder / "Planning CT"), "lacks the planning CT"),
        (lambda folder: [shutil.rmtree(one) for one in list(folder.glob("CBCT*"))], "no CBCT"),
        (lambda folder: rewrite([folder / "dose.dcm"], FrameOfReferenceUID="1.2.3"), "dose lies in another frame"),
        (lambda folder: (path := folder / "structures.dcm").write_bytes(path.read_bytes()[:20_000]), "cut short"),
        (lambda folder: (path := folder / "plan.dcm").write_bytes(path.read_bytes()[:2500]), "cut short"),
    ],
)
def test_an_export_that_cannot_be_reviewed_is_refused_with_the_cause(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(clearcone.InputError, match=cause):
        clearcone.read_course(folder)


def test_structures_whose_series_uid_was_not_anonymised_find_their_ct_by_its_slices(folder):
    rewrite(folder.glob("Planning CT/*"), SeriesInstanceUID=generate_uid())
    assert len(clearcone.read_course(folder).structures.rois) == 2


def test_a_cbct_of_an_earlier_course_or_another_plan_is_marked(folder):
    shutil.copy(folder / "plan.dcm", folder / "boost.dcm")
    rewrite([folder / "boost.dcm"], SOPInstanceUID="1.2.3", RTPlanLabel="Boost")
    rewrite([folder / "CBCT 1" / "match.dcm"], ContentDescription="1.2.3")
    rewrite(folder.glob("CBCT 3/*"), AcquisitionDate="20230101")
    reasons = [one.not_summed for one in clearcone.read_course(folder, "Simulated").fractions]
    assert reasons == ["It is older than the planning CT", "Its REG object names another plan", ""]
