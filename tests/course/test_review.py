"""One course with a fraction for each verdict, reviewed once."""

import json
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from courses import TARGET_MM, cbct, planned, rewrite, shift, with_ball
from helpers import run_in_process, voxels
from patients import torso

import clearcone
from clearcone.formats.dicom.dose import read_dose
from clearcone.records.rasterising import shares_of, volume_cc

SITE = """[review]
goals = ["ptv Dmean <= 102%", "PTV D95 >= 80%", "Rectum V60Gy < 30%", "Bodyy Dmax < 50Gy", "CTV D95 > 90%"]
"""
TURN = sitk.Euler3DTransform(TARGET_MM, 0, 0, np.radians(2), (30, -20, 12))
NAME = "<b>Doe</b>^Jane"


def turned(image):
    """The same scan in another frame, from which `TURN` leads back."""
    image.SetOrigin(TURN.GetInverse().TransformPoint(image.GetOrigin()))
    image.SetDirection(TURN.GetInverse().GetMatrix())
    return image


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    export = planned(tmp_path_factory.mktemp("course") / "export")
    export.add_fraction(turned(cbct()), TURN)
    export.add_fraction(cbct(stripped_mm=10, origin_shift_mm=(40, 0, -100)))
    export.add_fraction(cbct(origin_shift_mm=(5, 0, 0)), shares_frame=True)
    export.add_fraction(cbct(with_ball(torso(), np.add(TARGET_MM, (0, -50, 0)), 20, -1000)), shift(0, 0, 0))
    export.add_fraction(cbct(field_mm=190), shift(0, 0, 0))
    damaged = sorted(export.add_fraction(cbct(), shift(0, 0, 0)).glob("CT*"))[5]
    rewrite(export.folder.rglob("*.dcm"), PatientName=NAME)
    damaged.write_bytes(damaged.read_bytes()[:5000])
    (export.folder.parent / "site.toml").write_text(SITE)
    return export


def review_of(folder, out, site):
    return clearcone.review(folder, out, site=site, model="shading")


@pytest.fixture(scope="module")
def review(export, remembered_registrations):
    home = export.folder.parent
    return review_of(export.folder, home / "review", home / "site.toml")


def test_an_unchanged_patient_is_within_under_a_turned_reg_object(review):
    same = review.fractions[0]
    assert (same.verdict, same.set_up.placed_by) == ("within", "registration_object")
    assert same.set_up.bone_offset_mm < 1 and abs(same.depth_change_mm) < 1 and same.gamma_percent > 99
    ptv = same.structures["PTV"]
    assert ptv.today_mean_gy == pytest.approx(ptv.planned_mean_gy, rel=0.01)
    assert ptv.planned_volume_cc == pytest.approx(4 / 3 * np.pi * 1.8**3, rel=0.02)


def test_lost_weight_is_beyond_with_its_depth_dose_and_goal(review):
    thin = review.fractions[1]
    assert (thin.verdict, thin.set_up.placed_by) == ("beyond", "rigid_match")
    assert -13 < thin.depth_change_mm < -8.5 and -13 < thin.skin_change_mm < -9
    assert 3 < thin.target_dose_change_percent < 7
    assert [(goal.planned_met, goal.today_met) for goal in thin.goals] == [(True, False), (True, True)]
    assert any("ptv Dmean" in reason for reason in thin.reasons)
    assert thin.structures["Body"].today_volume_cc < thin.structures["Body"].planned_volume_cc - 300


def test_a_patient_who_was_treated_off_the_plan_is_beyond(review):
    off = review.fractions[2]
    assert (off.verdict, off.set_up.placed_by) == ("beyond", "frame_of_reference")
    assert off.set_up.bone_shift_mm == pytest.approx((5, 0, 0), abs=0.7)
    assert off.structures["PTV"].today_d95_gy < off.structures["PTV"].planned_d95_gy - 0.3


def test_gas_that_the_deformed_ct_lacks_is_unsure(review):
    gas = review.fractions[3]
    assert gas.verdict == "unsure" and "second opinion" in gas.reasons[0]
    assert gas.beams[0].depth_change_mm < -15 < -5 < gas.second_opinion.beams[0].depth_change_mm


def test_beams_through_what_was_not_seen_are_unsure(review):
    assert review.fractions[4].verdict == "unsure" and "did not see" in " ".join(review.fractions[4].reasons)
    assert review.fractions[4].unseen_percent > 25 > 1 > review.fractions[0].unseen_percent


def test_a_damaged_fraction_is_listed_and_a_goal_without_its_structure_named(review):
    assert len(review.fractions) == 5 and not review.passed
    [line] = review.left_out
    assert "series 7" in line and "cut short" in line
    assert any("Rectum V60Gy" in note and "CTV D95" in note for note in review.notes)
    assert review.gaps == ["The goal Bodyy Dmax < 50Gy is not checked. Is its structure 'Body'?"]


def test_the_figures_and_the_page_hold_every_fraction(review):
    stored = json.loads((review.folder / "review.json").read_bytes())
    assert [one["verdict"] for one in stored["fractions"]] == ["within", "beyond", "beyond", "unsure", "unsure"]
    assert stored["fractions"][1]["structures"]["PTV"]["today_mean_gy"] > 40 and stored["format"] == 1
    page = (review.folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;Doe&lt;/b&gt;, Jane" in page and "<b>" not in page
    assert "no medical device" in page and "replan" not in page.lower()
    assert page.count("data:image/jpeg") == 5 * 7
    assert page.count(">Fraction 2: ") == 1 + 7  # a printed page of pictures says whose they are


def test_a_goal_that_the_sum_misses_is_named(review):
    def warning(**met):
        return review.summed.model_copy(update={"goals": [review.summed.goals[0].model_copy(update=met)]}).warning

    assert "ptv Dmean <= 102%" in warning(planned_met=True, today_met=False)
    assert not warning(planned_met=True, today_met=True) and not warning(planned_met=False, today_met=False)


def test_the_sum_is_the_fractions_dose_where_the_tissue_was_planned(review, export):
    course = clearcone.read_course(export.folder)
    summed = read_dose([review.folder / "summed_dose.dcm"], course.plan).image
    mean_gy = np.mean([one.structures["PTV"].today_mean_gy for one in review.fractions])
    assert review.summed.structures["PTV"].today_mean_gy == pytest.approx(mean_gy, rel=0.005)
    assert summed.EvaluateAtPhysicalPoint(TARGET_MM) == pytest.approx(mean_gy, rel=0.03)
    off = clearcone.read_volume(review.folder / review.fractions[2].folder / "dose_on_planning_ct.nii.gz")
    across_mm = np.arange(130.0, 230)  # the beam from the front, before it meets the other
    profiles = (
        [one.EvaluateAtPhysicalPoint((x, 160, TARGET_MM[2])) for x in across_mm] for one in (off, course.dose.image)
    )
    x_mm = [np.average(across_mm, weights=profile) for profile in profiles]
    assert x_mm[0] - x_mm[1] == pytest.approx(-5, abs=0.7)


def test_the_dicom_objects_refer_to_each_other_in_the_plans_frame(review, export):
    folder, course = review.folder / review.fractions[0].folder / "dicom", clearcone.read_course(export.folder)
    sct = clearcone.read_scan(folder)
    slices = {file.SOPInstanceUID: file for file in map(pydicom.dcmread, folder.glob("CT*"))}
    structures, dose, match = (pydicom.dcmread(folder / f"{name}.dcm") for name in ("rtstruct", "rtdose", "reg"))
    frames = {one.FrameOfReferenceUID for one in (*slices.values(), structures, dose, match)}
    assert frames == {course.plan.header.frame_of_reference_uid}
    assert {str(one.PatientName) for one in (structures, dose, match)} == {NAME}
    assert dose.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID == course.plan.uid
    for contour in structures.ROIContourSequence[1].ContourSequence:
        on = slices[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
        assert contour.ContourData[2] == pytest.approx(on.ImagePositionPatient[2], abs=0.01)
    moved = match.RegistrationSequence[1]
    assert moved.FrameOfReferenceUID == course.fractions[0].header.frame_of_reference_uid
    matrix = np.reshape(
        moved.MatrixRegistrationSequence[0].MatrixSequence[0].FrameOfReferenceTransformationMatrix, (4, 4)
    )
    assert (matrix @ (1, 2, 3, 1))[:3] == pytest.approx(TURN.TransformPoint((1, 2, 3)))
    assert np.abs(voxels(sct.image) - voxels(torso()))[voxels(torso()) > -300].mean() < 20


def test_the_exported_external_contour_is_todays_skin(review):
    thin = review.fractions[1]
    folder = review.folder / thin.folder / "dicom"
    body = clearcone.read_labels(folder / "rtstruct.dcm").rois[0]
    exported_cc = volume_cc(shares_of(body, clearcone.read_scan(folder)))
    assert exported_cc == pytest.approx(thin.structures["Body"].today_volume_cc, rel=0.015)
    assert len(body.outlines) == torso().GetDepth()


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_the_dicom_objects_are_valid(review):
    folder = review.folder
    for path in (folder / "summed_dose.dcm", *folder.glob("*/dicom/r*.dcm"), *folder.glob("*/dicom/CT0001.dcm")):
        findings = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
        assert not [line for line in findings.splitlines() if line.startswith("Error")], path


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
def test_plastimatch_reads_the_fraction_back(review, tmp_path):
    thin = review.fractions[1]
    outputs = ["--output-img", "ct.mha", "--output-dose-img", "dose.mha", "--output-prefix", "masks"]
    words = ["plastimatch", "convert", "--input", review.folder / thin.folder / "dicom", *outputs]
    subprocess.run(words, check=True, capture_output=True, cwd=tmp_path)
    ct, dose, ptv = (sitk.ReadImage(tmp_path / f"{name}.mha") for name in ("ct", "dose", "masks/PTV"))
    assert ct.GetSize() == torso().GetSize()
    mean_gy = voxels(sitk.Resample(dose, ptv))[voxels(ptv) > 0].mean()
    assert mean_gy == pytest.approx(thin.structures["PTV"].today_mean_gy, rel=0.005)


def test_a_second_run_does_only_what_is_new(review, export, tmp_path, capsys):
    folder = shutil.copytree(export.folder, tmp_path / "export")
    out, site = shutil.copytree(review.folder, folder / "out"), export.folder.parent / "site.toml"
    for gone in ("CBCT 2", "CBCT 6"):
        shutil.rmtree(folder / gone)
    (folder / "CBCT 1" / "match.dcm").unlink()
    kept = {path: path.stat().st_mtime_ns for one in review.fractions[1:] for path in (out / one.folder).rglob("*")}
    assert run_in_process("review", folder, "--out", out, "--site", site, "--model", "shading", "--check") == 3
    assert "New fractions: 1 of 5" in capsys.readouterr().out
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    first = json.loads((out / "review.json").read_bytes())["fractions"][0]
    assert (first["set_up"]["placed_by"], first["verdict"]) == ("rigid_match", "within")


def test_other_limits_renew_a_fraction_and_another_plan_is_refused(review, export, tmp_path):
    folder, out = shutil.copytree(export.folder, tmp_path / "export"), shutil.copytree(review.folder, tmp_path / "out")
    for number in range(2, 7):
        shutil.rmtree(folder / f"CBCT {number}")
    (tmp_path / "site.toml").write_text("[review]\nbone_offset_mm = 0\n")
    strict = review_of(folder, out, tmp_path / "site.toml")
    assert [one.verdict for one in strict.fractions] == ["beyond"] and len(strict.left_out) == 4
    assert "which was beyond" in strict.left_out[0]
    rewrite([folder / "plan.dcm"], SOPInstanceUID="1.2.3")
    with pytest.raises(clearcone.InputError, match="review of another plan"):
        review_of(folder, out, None)
    with pytest.raises(clearcone.InputError, match="exists already"):
        review_of(folder, folder, None)


def test_a_scan_that_is_now_refused_leaves_the_review(review, export, tmp_path):
    folder, out = shutil.copytree(export.folder, tmp_path / "export"), shutil.copytree(review.folder, tmp_path / "out")
    shutil.rmtree(folder / "CBCT 6")
    rewrite(folder.glob("CBCT 2/*"), PatientID="OTHER")
    again = review_of(folder, out, export.folder.parent / "site.toml")
    assert (again.new_count, len(again.fractions), again.summed.fractions) == (0, 4, 4)
