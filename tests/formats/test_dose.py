import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from helpers import voxels
from plans import at, beam, phantom, plan_of

from clearcone.errors import InputError
from clearcone.formats.dicom.dose import read_dose
from clearcone.formats.dicom.dose_writing import write_dose
from clearcone.formats.dicom.objects import item
from clearcone.records.dose import Dose

PLAN = plan_of(beam(), beam(number=2, name="Lateral"), fraction_count=5)
GRAY = phantom(lambda x, y, z: 30 + x + y / 2 + z / 4, (10, 7.5, 5))
PLACE, THERE_GY = (5, -2.5, 2.5), 34.375


@pytest.fixture
def written(tmp_path):
    def write(image=GRAY, beam_number=None, **changes):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.dcm"
        write_dose(Dose(image, PLAN.header), PLAN, path, "A test")
        file = pydicom.dcmread(path)
        file.update(changes)
        if beam_number:
            group = item(
                ReferencedFractionGroupNumber=1, ReferencedBeamSequence=[item(ReferencedBeamNumber=beam_number)]
            )
            file.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence = [group]
        file.save_as(path)
        return path

    return write


def gray_of(*paths):
    return at(read_dose(paths, PLAN).image, *PLACE)


@pytest.mark.parametrize("orientation", ["LPS", "LPI", "ASR"])
def test_a_written_dose_comes_back(written, orientation):
    dose = read_dose([written(sitk.DICOMOrient(GRAY, orientation))], PLAN)
    assert voxels(dose.image) == pytest.approx(voxels(GRAY), abs=1e-3)
    assert dose.image.GetOrigin() == GRAY.GetOrigin()
    assert (dose.plan_uid, dose.header.frame_of_reference_uid) == (PLAN.uid, "1.2.4")


@pytest.mark.skipif(
    not (shutil.which("dciodvfy") and shutil.which("plastimatch")), reason="the tools are not installed"
)
def test_other_programs_accept_a_written_dose(written, tmp_path):
    path, copy = written(), tmp_path / "copy.mha"
    assert subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr.split() == ["RTDose"]
    subprocess.run(
        ["plastimatch", "convert", "--input", path, "--output-dose-img", copy], check=True, capture_output=True
    )
    assert at(sitk.ReadImage(copy), *PLACE) == pytest.approx(THERE_GY, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "place_mm"),
    [
        ({"GridFrameOffsetVector": [-5, -2.5, 0, 2.5, 5]}, PLACE),
        ({"GridFrameOffsetVector": [0, -2.5, -5, -7.5, -10]}, (5, -2.5, -12.5)),
        ({"GridFrameOffsetVector": [0, 2, 4, 8, 12]}, (5, -2.5, 3)),
        ({"ImageOrientationPatient": [-1, 0, 0, 0, 1, 0]}, (-25, -2.5, -12.5)),  # feet first
        ({"PixelSpacing": [1, 2]}, (2, -5.5, 2.5)),
    ],
)
def test_planes_lie_where_the_file_says(written, changes, place_mm):
    assert at(read_dose([written(**changes)], PLAN).image, *place_mm) == pytest.approx(THERE_GY, abs=1e-3)


def test_beams_are_summed_unless_the_plan_has_its_own_dose(written):
    first, second = written(GRAY[:4], 1, DoseSummationType="BEAM"), written(GRAY * 2, 2, DoseSummationType="BEAM")
    assert gray_of(first, second, first) == pytest.approx(2 * THERE_GY, abs=0.01)
    assert at(read_dose([first, second], PLAN).image, -10, 0, 0) == pytest.approx(60, abs=0.01)
    assert gray_of(first, written(), second) == pytest.approx(THERE_GY, abs=0.01)
    with pytest.raises(InputError, match="beam Lateral is missing"):
        gray_of(first)
    with pytest.raises(InputError, match="several doses for beam 1"):
        gray_of(first, second, written(GRAY, 1, DoseSummationType="BEAM"))


def test_only_a_sessions_dose_is_multiplied_by_the_fractions(written):
    assert gray_of(written(DoseSummationType="FRACTION")) == pytest.approx(THERE_GY, abs=0.01)
    assert gray_of(written(DoseSummationType="FRACTION_SESSION")) == pytest.approx(5 * THERE_GY, abs=0.01)
    sessions = [written(GRAY, number, DoseSummationType="BEAM_SESSION") for number in (1, 2)]
    assert gray_of(*sessions) == pytest.approx(10 * THERE_GY, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"DoseUnits": "RELATIVE"}, "RELATIVE units"),
        ({"DoseType": "ERROR"}, "error"),
        ({"DoseSummationType": "CONTROL_POINT"}, "CONTROL_POINT"),
        ({"ReferencedRTPlanSequence": [item(ReferencedSOPInstanceUID="1.7")]}, "another plan"),
        ({"PixelData": bytes(10)}, "damaged"),
        ({"NumberOfFrames": 1}, "one plane"),
    ],
)
def test_what_is_not_the_plans_dose_in_gray_is_refused(written, changes, cause):
    with pytest.raises(InputError, match=cause):
        gray_of(written(**changes))


def test_two_doses_for_the_whole_plan_are_refused(written):
    with pytest.raises(InputError, match="several doses"):
        gray_of(written(), written())


def test_a_dose_with_holes_is_not_written(written):
    with pytest.raises(InputError, match="no number"):
        written(GRAY * np.nan)
