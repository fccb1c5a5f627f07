import tarfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import grid_of, image_like, run_in_process, voxels
from plans import IDENTITY, at, beam, dose_of, jaws, phantom, plan_of

import clearcone
from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.formats.dicom.dose import read_dose
from clearcone.formats.dicom.plan import read_plan
from clearcone.formats.dicom.plan_writing import write_plan

PLAN = plan_of(beam(), beam(number=2, gantry_degrees=180), fraction_count=10)


def ct_of(more=lambda x, y, z: False):
    density = phantom(lambda x, y, z: (np.hypot(x, y) < 60) | more(x, y, z), (99, 99, 60), 3)
    noise = np.random.default_rng(0).normal(0, 12, voxels(density).shape)
    return image_like((voxels(density) * 1000 - 1000 + noise).astype(np.int16), density)


CT = ct_of()


def scan_of(kind=None, **identity):
    return clearcone.Scan(CT, clearcone.Header(modality="CT", kind=kind, identity=IDENTITY | identity))


@pytest.fixture(scope="module")
def usual():
    return clearcone.dose(CT, PLAN)


def test_the_dose_has_the_scans_grid_and_none_in_air(usual):
    assert grid_of(usual.image) == grid_of(CT)
    assert (at(usual.image, 0, 0, 0), at(usual.image, 0, -70, 0)) == (pytest.approx(17, abs=0.7), 0)
    assert len(usual.notes) == 1 and "1 cGy/MU" in usual.notes[0]


@pytest.mark.parametrize("name", ["dose.nii.gz", "dose.dcm"])
def test_the_command_writes_an_image_or_an_rt_dose(name, usual, tmp_path):
    clearcone.write_volume(CT + 1024, tmp_path / "ct.nrrd")
    write_plan(PLAN, tmp_path / "plan.dcm")
    (tmp_path / "site.toml").write_text("[[beams]]\ncgy_per_mu = 0.5")
    inputs, output = (tmp_path / "ct.nrrd", tmp_path / "plan.dcm"), tmp_path / name
    assert not run_in_process("dose", *inputs, output, "--site", tmp_path / "site.toml")
    gray = read_dose([output], PLAN).image if name.endswith("dcm") else sitk.ReadImage(output)
    assert voxels(gray) == pytest.approx(voxels(usual.image) / 2, abs=0.15)
    assert "overwrite" in run_in_process("dose", *inputs, inputs[1])
    assert "or .dcm" in run_in_process("dose", *inputs, tmp_path / "dose.png")


@pytest.mark.parametrize(("position", "down"), [("HFS", (0, 1)), ("FFP", (0, -1)), ("HFDL", (1, 0)), ("HFDR", (-1, 0))])
def test_the_couch_is_left_out_and_a_mask_is_not(position, down):
    def centre_gy(height_mm, **options):
        ct = ct_of(lambda x, y, z: (abs(down[0] * x + down[1] * y + height_mm) < 4) & (np.hypot(x, y) < 95))
        calculated = clearcone.dose(ct, plan_of(*PLAN.beams, patient_position=position), **options)
        return at(calculated.image, 0, 0, 0), "couch" in " ".join(calculated.notes)

    (bare, is_said), (on_couch, _), (masked, _) = centre_gy(-75), centre_gy(-75, keep_couch=True), centre_gy(75)
    assert is_said and on_couch < 0.995 * bare
    assert masked == pytest.approx(on_couch, rel=0.001)


@pytest.mark.parametrize("gap_hu", [0, -700, -1000])
def test_a_digital_phantom_counts_as_it_is_drawn(gap_hu):
    hu = phantom(lambda x, y, z: np.where((y > -20) & (y < 10), gap_hu, 0), (90, 60, 60), 3)
    ours, direct = clearcone.dose(hu, PLAN).image, dose_of(PLAN, hu / 1000 + 1)
    assert at(ours, 0, 40, 0) == pytest.approx(at(direct, 0, 40, 0), rel=1e-3)


def test_padding_is_air(usual):
    padded = sitk.ConstantPad(CT, (6, 6, 0), (6, 6, 0), -3024)
    assert at(clearcone.dose(padded, PLAN, spacing_mm=2.5).image, 0, 0, 0) == pytest.approx(
        at(usual.image, 0, 0, 0), rel=0.005
    )


@pytest.mark.parametrize(
    ("scan", "plan", "cause"),
    [
        (scan_of(PatientID="P2"), PLAN, "different patients"),
        (scan_of(FrameOfReferenceUID="1.8"), PLAN, "another frame of reference"),
        (scan_of(clearcone.Kind.MR), PLAN, "is MR"),
        (CT[:, :, 5:6], PLAN, "one slice"),
        (CT, plan_of(beam(isocentre_mm=(0, 0, 300))), "lies outside the scan"),
        (CT, plan_of(beam(unmodelled="electrons")), "cannot calculate electrons"),
    ],
)
def test_what_does_not_belong_together_is_refused(scan, plan, cause):
    with pytest.raises(clearcone.InputError, match=cause):
        clearcone.dose(scan, plan)


@pytest.mark.parametrize(
    ("scan", "field", "note"),
    [
        (scan_of(clearcone.Kind.CBCT, PatientID="P2"), beam(), "is a CBCT"),
        (scan_of(FrameOfReferenceUID=""), beam(), "no frame of reference"),
        (CT, beam(isocentre_mm=(0, -200, 0)), "in front of the patient"),
        (CT, beam(banks=jaws(y=(-90, 0))), "end of the scan"),
        (CT[20:], beam(), "edge of the scan"),
        (CT, beam(bolus_roi_numbers=(3,)), "bolus"),
    ],
)
def test_what_leaves_the_dose_in_doubt_is_said(scan, field, note):
    assert note in " ".join(clearcone.dose(scan, plan_of(field), same_patient=True).notes)


def test_a_dose_far_from_the_prescription_is_pointed_out():
    assert "% of the prescription" in " ".join(clearcone.dose(CT, replace(PLAN, prescription_gy=30)).notes)


def test_a_real_plan_agrees_with_its_planning_system(real_data, tmp_path):
    with tarfile.open(real_data / "rt/breast.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    plan = read_plan(next(tmp_path.rglob("rtplan.dcm")))
    planned = read_dose(tmp_path.rglob("rtdose.dcm"), plan).image
    ours = sitk.Resample(clearcone.dose(clearcone.read_scan(tmp_path), plan).image, planned)
    is_high = voxels(planned) > voxels(planned).max() / 2
    scale = float(voxels(planned)[is_high].sum() / voxels(ours)[is_high].sum())
    assert scale == pytest.approx(1, abs=0.05)
    assert pass_percent(gamma(planned, ours * scale)) > 97
