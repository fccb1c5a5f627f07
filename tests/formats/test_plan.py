import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from plans import beam, jaws, leaves, plan_of

from clearcone.errors import InputError
from clearcone.formats.dicom.objects import item
from clearcone.formats.dicom.plan import read_plan
from clearcone.formats.dicom.plan_writing import write_plan

ARC = beam(
    name="Bögen",
    isocentre_mm=(1, -2.5, 3),
    cumulative_weights=[0, 0.3, 1],
    gantry_degrees=[340, 365, 400],
    collimator_degrees=30,
    couch_degrees=350,
    pitch_degrees=2,
    banks=(*jaws(), leaves((-9, 1), (-5, 5), (0, 8))),
    energy_mv=10,
    is_unflattened=True,
    bolus_roi_numbers=(4,),
)
PLAN = plan_of(
    ARC, beam(number=2), fraction_count=5, prescription_gy=40, patient_position="FFP", structure_set_uid="1.9"
)


@pytest.fixture
def path(tmp_path):
    write_plan(PLAN, tmp_path / "plan.dcm")
    return tmp_path / "plan.dcm"


@pytest.fixture
def file(path):
    return pydicom.dcmread(path)


@pytest.fixture
def reread(file, path):
    def read():
        """As old systems write: without a preamble, and with implicit VRs."""
        with path.open("wb") as stream:
            stream = pydicom.filebase.DicomFileLike(stream)
            stream.is_little_endian = stream.is_implicit_VR = True
            pydicom.filewriter.write_dataset(stream, pydicom.Dataset(file))
        return read_plan(path)

    return read


def test_a_written_plan_comes_back(path):
    plan = read_plan(path)
    for name in ("uid", "label", "fraction_count", "prescription_gy", "patient_position", "structure_set_uid"):
        assert getattr(plan, name) == getattr(PLAN, name)
    for name in ("name", "isocentre_mm", "meterset", "cumulative_weights", "angles_degrees", "energy_mv"):
        assert np.array_equal(getattr(plan.beams[0], name), getattr(ARC, name))
    assert np.array_equal(plan.beams[0].banks[2].positions_mm, ARC.banks[2].positions_mm)
    assert (plan.beams[0].is_unflattened, plan.beams[0].bolus_roi_numbers) == (True, (4,))
    assert (plan.header.patient_id, plan.header.frame_of_reference_uid, plan.unmodelled) == ("P1", "1.2.4", "")


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_a_written_plan_is_clean_under_dciodvfy(path):
    assert subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr.split() == ["RTPlan"]


def test_later_control_points_leave_out_what_does_not_change(file, reread):
    first, second, third = file.BeamSequence[0].ControlPointSequence
    first.BeamLimitingDevicePositionSequence[2].LeafJawPositions = [-1, -2, -3, -4, 5, 6, 7, 8]
    del second.BeamLimitingDevicePositionSequence, second.GantryAngle
    third.BeamLimitingDevicePositionSequence[0].LeafJawPositions = [-7, 9]
    second.CumulativeMetersetWeight, third.CumulativeMetersetWeight = 50, 200
    arc = reread().beams[0]
    assert arc.banks[2].positions_mm[1].tolist() == [[-1, -2, -3, -4], [5, 6, 7, 8]]
    assert arc.banks[0].positions_mm[:, 1, 0].tolist() == [30, 30, 9]
    assert (arc.gantry_degrees.tolist(), arc.cumulative_weights.tolist()) == ([340, 340, 400], [0, 0.25, 1])


@pytest.mark.parametrize(
    ("start", "end", "direction", "turn"),
    [(5, 5, "NONE", 0), (5, 5, "CW", 360), (181, 179, "CW", 358), (181, 179, "CC", -2), (10, 350, "CC", -20)],
)
def test_the_gantry_turns_the_stated_way(file, reread, start, end, direction, turn):
    first, last = file.BeamSequence[1].ControlPointSequence
    first.GantryAngle, last.GantryAngle, first.GantryRotationDirection = start, end, direction
    assert np.diff(reread().beams[1].gantry_degrees) == [turn * (start != end)]
    file.BeamSequence[1].BeamType = "DYNAMIC"
    assert np.diff(reread().beams[1].gantry_degrees) == [turn]


def test_a_set_up_beam_is_left_out_however_it_is_labelled(file, reread):
    del file.FractionGroupSequence[0].ReferencedBeamSequence[1].BeamMeterset
    file.BeamSequence[1].NumberOfWedges = 1
    assert ([one.number for one in reread().beams], reread().unmodelled) == ([1], "")
    file.FractionGroupSequence[0].ReferencedBeamSequence[1].BeamDose = 1
    file.BeamSequence[1].NumberOfWedges = 0
    assert "without monitor units (beam 2)" in reread().unmodelled


def test_each_fraction_group_counts_its_own_beams(file, reread):
    boost = [file.FractionGroupSequence[0].ReferencedBeamSequence.pop()]
    file.FractionGroupSequence.append(
        item(FractionGroupNumber=2, NumberOfFractionsPlanned=3, ReferencedBeamSequence=boost)
    )
    plan = reread()
    assert (plan.fraction_count, [plan.fractions_of(one) for one in plan.beams]) == (8, [5, 3])


def test_two_layers_of_leaves_are_both_read(file, reread):
    field = file.BeamSequence[1]
    for name, boundaries_mm in (("MLCX1", [-10, 0, 10]), ("MLCX2", [-15, -5, 5, 15])):
        pairs, kind = len(boundaries_mm) - 1, {"RTBeamLimitingDeviceType": name}
        field.BeamLimitingDeviceSequence.append(
            item(**kind, NumberOfLeafJawPairs=pairs, LeafPositionBoundaries=boundaries_mm)
        )
        positions = field.ControlPointSequence[0].BeamLimitingDevicePositionSequence
        positions.insert(0, item(**kind, LeafJawPositions=[-pairs] * pairs + [pairs] * pairs))
    assert [bank.positions_mm[1, 1].tolist() for bank in reread().beams[1].banks[2:]] == [[2, 2], [3, 3, 3]]


def test_the_enhanced_description_of_collimators_is_read(file, reread):
    def device(index, code, degrees, **more):
        return item(
            DeviceIndex=index,
            DeviceTypeCodeSequence=[item(CodeValue=code)],
            BeamModifierOrientationAngle=degrees,
            **more,
        )

    field, layer = file.BeamSequence[1], [item(ParallelRTBeamDelimiterBoundaries=[-5, 0, 5])]
    del field.BeamLimitingDeviceSequence
    field.EnhancedRTBeamLimitingDeviceSequence = [
        device(1, "130330", 90),
        device(2, "130331", 0, ParallelRTBeamDelimiterDeviceSequence=layer),
    ]
    field.ControlPointSequence[0].EnhancedRTBeamLimitingOpeningSequence = [
        item(ReferencedDeviceIndex=2, ParallelRTBeamDelimiterPositions=[-1, -2, 3, 4]),
        item(ReferencedDeviceIndex=1, ParallelRTBeamDelimiterPositions=[-8, 9]),
    ]
    banks = [(bank.axis, bank.positions_mm[1].tolist()) for bank in reread().beams[1].banks]
    assert banks == [(1, [[-8], [9]]), (0, [[-1, -2], [3, 4]])]


@pytest.mark.parametrize(
    ("where", "keyword", "value", "cause"),
    [
        ("beam", "RadiationType", "ELECTRON", "electrons"),
        ("beam", "NumberOfWedges", 1, "a wedge"),
        ("beam", "NumberOfCompensators", 1, "a compensator"),
        ("beam", "NumberOfBlocks", 1, "a block without an outline"),
        ("beam", "ApplicatorSequence", [item(ApplicatorType="STEREOTACTIC")], "a cone"),
        ("beam", "Manufacturer", "TomoTherapy Incorporated", "tomotherapy"),
        ("beam", "SourceAxisDistance", 1435, "magnetic field"),
        ("beam", "PrimaryDosimeterUnit", "MINUTE", "cobalt"),
        ("beam", "PrimaryFluenceModeSequence", [item(FluenceMode="NON_STANDARD", FluenceModeID="X")], "fluence mode X"),
        ("leaves", "LeafPositionBoundaries", None, "boundaries"),
        ("leaves", "NumberOfLeafJawPairs", 5, "do not match"),
        ("last", "IsocenterPosition", [1, -2.5, 30], "travels"),
        ("last", "NominalBeamEnergy", 6, "energy that changes"),
        ("last", "CumulativeMetersetWeight", 0.1, "rising meterset"),
        ("first", "IsocenterPosition", None, "without an isocentre"),
        ("first", "GantryPitchAngle", 10, "pitched"),
        ("setup", "PatientPosition", "SITTING", "position SITTING"),
    ],
)
def test_what_cannot_be_calculated_is_still_read_and_named(file, reread, where, keyword, value, cause):
    arc = file.BeamSequence[0]
    places = {"beam": arc, "leaves": arc.BeamLimitingDeviceSequence[2], "setup": file.PatientSetupSequence[0]}
    places["first"], _, places["last"] = arc.ControlPointSequence
    setattr(places[where], keyword, value)
    plan = reread()
    assert cause in plan.unmodelled
    assert (plan.beams[0].gantry_degrees[-1], plan.beams[1].unmodelled) == (400, "")


def test_a_motorised_wedge_that_stays_out_is_no_wedge(file, reread):
    file.BeamSequence[1].NumberOfWedges = 1
    file.BeamSequence[1].ControlPointSequence[0].WedgePositionSequence = [item(WedgePosition="OUT")]
    assert not reread().unmodelled


def test_a_file_cut_anywhere_among_its_beams_is_never_calculated(path):
    content = path.read_bytes()
    for end in range(0, content.rindex(b"FFP"), 97):
        path.write_bytes(content[:end])
        with pytest.raises(InputError):
            raise InputError(cause) if (cause := read_plan(path).unmodelled) else AssertionError(end)


def test_real_plans(real_data):
    monaco, protons = (read_plan(real_data / f"rt/{name}_plan.dcm") for name in ("vmat", "proton"))
    assert [one.gantry_degrees[[0, -1]].tolist() for one in monaco.beams] == [[90, 150], [270, 210]]
    assert (monaco.unmodelled, monaco.fraction_count, monaco.is_ion) == ("", 2, False)
    assert protons.is_ion and "protons" in protons.unmodelled
    with pytest.raises(InputError, match="no DICOM RT Plan, but REG"):
        read_plan(real_data / "rt/varian_online_match_reg.dcm")
