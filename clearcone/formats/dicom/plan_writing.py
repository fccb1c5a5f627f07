"""Writes a photon plan as an unapproved RT Plan, for phantoms."""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage

from clearcone.errors import InputError
from clearcone.formats.dicom.objects import decimals, item, object_attributes, reference, save
from clearcone.records.plan import PLAN_CLASS_UID, Bank, Beam, Plan

_MOST_LABEL_CHARACTERS = 16
# An angle's name, and the direction in which it rises (PS3.3 C.8.8.14.8 and C.8.8.14.12).
_ROTATIONS = (
    ("Gantry", "CW", "CC"),
    ("BeamLimitingDevice", "CC", "CW"),
    ("PatientSupport", "CC", "CW"),
    ("TableTopPitch", "CW", "CC"),
    ("TableTopRoll", "CW", "CC"),
)


def write_plan(plan: Plan, path: Path | str) -> None:
    if plan.unmodelled or any(beam.blocks or plan.fractions_of(beam) != plan.fraction_count for beam in plan.beams):
        raise InputError("Only photon plans with jaws and leaves, and with one fraction group, can be written.")
    names = "".join(beam.name + beam.machine for beam in plan.beams)
    attributes = object_attributes(plan.header, PLAN_CLASS_UID, "RTPLAN", plan.label, names)
    group = item(
        FractionGroupNumber=1,
        NumberOfFractionsPlanned=plan.fraction_count,
        NumberOfBeams=len(plan.beams),
        NumberOfBrachyApplicationSetups=0,
        ReferencedBeamSequence=[
            item(ReferencedBeamNumber=beam.number, BeamMeterset=decimals([beam.meterset])) for beam in plan.beams
        ],
    )
    attributes |= {
        "SOPInstanceUID": plan.uid,
        "RTPlanLabel": plan.label[:_MOST_LABEL_CHARACTERS] or "Plan",
        "RTPlanDate": attributes["SeriesDate"],
        "RTPlanTime": attributes["SeriesTime"],
        "RTPlanGeometry": "PATIENT" if plan.structure_set_uid else "TREATMENT_DEVICE",
        "FractionGroupSequence": [group],
        "BeamSequence": [_beam(beam) for beam in plan.beams],
        "PatientSetupSequence": [
            item(PatientSetupNumber=beam.number, PatientPosition=plan.position_for(beam)) for beam in plan.beams
        ],
        "ApprovalStatus": "UNAPPROVED",
    }
    if plan.structure_set_uid:
        attributes["ReferencedStructureSetSequence"] = [reference(RTStructureSetStorage, plan.structure_set_uid)]
    if plan.prescription_gy:
        target = item(DoseReferenceNumber=1, DoseReferenceStructureType="SITE", DoseReferenceType="TARGET")
        target.TargetPrescriptionDose = decimals([plan.prescription_gy])
        attributes["DoseReferenceSequence"] = [target]
    save(attributes, path)


def _beam(beam: Beam) -> Dataset:
    mode = {"FluenceMode": "NON_STANDARD", "FluenceModeID": "FFF"} if beam.is_unflattened else {}
    moving = [beam.angles_degrees, *(bank.positions_mm for bank in beam.banks)]
    written = item(
        BeamNumber=beam.number,
        BeamName=beam.name,
        BeamType="DYNAMIC" if any(np.ptp(one, axis=0).any() for one in moving) else "STATIC",
        RadiationType="PHOTON",
        TreatmentDeliveryType="TREATMENT",
        TreatmentMachineName=beam.machine,
        PrimaryDosimeterUnit="MU",
        PrimaryFluenceModeSequence=[item(**mode or {"FluenceMode": "STANDARD"})],
        SourceAxisDistance=decimals([beam.source_distance_mm]),
        BeamLimitingDeviceSequence=[_device(bank) for bank in beam.banks],
        ReferencedPatientSetupNumber=beam.number,
        **dict.fromkeys(("NumberOfWedges", "NumberOfCompensators", "NumberOfBlocks"), 0),
        NumberOfBoli=len(beam.bolus_roi_numbers),
        FinalCumulativeMetersetWeight="1",
        NumberOfControlPoints=len(beam.cumulative_weights),
        ControlPointSequence=[_control_point(beam, index) for index in range(len(beam.cumulative_weights))],
    )
    if beam.bolus_roi_numbers:
        written.ReferencedBolusSequence = [item(ReferencedROINumber=number) for number in beam.bolus_roi_numbers]
    return written


def _type_of(bank: Bank) -> str:
    return ("ASYM" if bank.is_jaws else "MLC") + "XY"[bank.axis]


def _device(bank: Bank) -> Dataset:
    leaves = {} if bank.boundaries_mm is None else {"LeafPositionBoundaries": decimals(bank.boundaries_mm)}
    return item(RTBeamLimitingDeviceType=_type_of(bank), NumberOfLeafJawPairs=bank.positions_mm.shape[2], **leaves)


def _control_point(beam: Beam, index: int) -> Dataset:
    point = item(
        ControlPointIndex=index,
        CumulativeMetersetWeight=decimals([beam.cumulative_weights[index]]),
        BeamLimitingDevicePositionSequence=[
            item(
                RTBeamLimitingDeviceType=_type_of(bank),
                LeafJawPositions=[f"{mm:.2f}" for mm in bank.positions_mm[index].ravel()],
            )
            for bank in beam.banks
        ],
    )
    for (name, rising, falling), degrees in zip(_ROTATIONS, beam.angles_degrees.T, strict=True):
        if not index or np.ptp(degrees):
            step, angle = degrees[min(index + 1, len(degrees) - 1)] - degrees[index], round(degrees[index], 4) % 360
            setattr(point, f"{name}Angle", angle if name.startswith("TableTop") else decimals([angle]))
            setattr(point, f"{name}RotationDirection", rising if step > 0 else falling if step else "NONE")
    if not index:
        point.NominalBeamEnergy, point.IsocenterPosition = decimals([beam.energy_mv]), decimals(beam.isocentre_mm)
        point.TableTopEccentricAngle, point.TableTopEccentricRotationDirection = "0", "NONE"
        point.TableTopVerticalPosition = point.TableTopLongitudinalPosition = point.TableTopLateralPosition = None
    return point
