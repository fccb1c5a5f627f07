"""Reads an RT Plan or an RT Ion Plan."""

from dataclasses import replace
from pathlib import Path

from pydicom import Dataset

from clearcone.errors import InputError
from clearcone.formats.dicom.beams import read_beam
from clearcone.formats.dicom.control_points import number_in
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.objects import opened, referenced_uids
from clearcone.records.header import ORIENTATION_BY_POSITION
from clearcone.records.plan import ION_PLAN_CLASS_UID, PLAN_CLASS_UID, Beam, Plan

_TREATING = ("TREATMENT", "CONTINUATION")


def read_plan(path: Path | str) -> Plan:
    """A plan that cannot be calculated is read too, and says why in `unmodelled`."""
    with opened(path, "plan") as file:
        header = read_header(file)
        if header.modality != "RTPLAN" and file.get("SOPClassUID") not in (PLAN_CLASS_UID, ION_PLAN_CLASS_UID):
            but = f", but {header.modality}" if header.modality else ""
            raise InputError(f"{Path(path).name} is no DICOM RT Plan{but}.")
        beams = _treatment_beams(file)
        groups = _fraction_groups(file, {beam.number for beam in beams})
        stated = [str(one.get("PatientPosition") or "") for one in file.get("PatientSetupSequence", ())]
        position = next(filter(None, [*(beam.patient_position for beam in beams), *stated]), "")
        unknown_count = any(number_in(one, "NumberOfFractionsPlanned") is None for one in _groups_of(file))
        stated_class_uid = str(file.get("SOPClassUID") or PLAN_CLASS_UID)
        return Plan(
            uid=str(file.SOPInstanceUID),
            sop_class_uid=ION_PLAN_CLASS_UID if "IonBeamSequence" in file else stated_class_uid,
            label=str(file.get("RTPlanLabel") or file.get("RTPlanName") or ""),
            header=header,
            structure_set_uid=next(map(str, referenced_uids(file, "ReferencedStructureSetSequence")), ""),
            fraction_count=sum(count for count, _ in groups.values()) or 1,
            fraction_groups=groups,
            patient_position=position,
            prescription_gy=_prescription_gy(file),
            beams=tuple(_checked_position(beam, position) for beam in beams),
            cautions=("The plan states no number of fractions, so its dose is that of one.",) * unknown_count,
        )


def _groups_of(file: Dataset) -> list[Dataset]:
    return list(file.get("FractionGroupSequence", ()))


def _fraction_count(group: Dataset) -> int:
    count = number_in(group, "NumberOfFractionsPlanned")
    return 1 if count is None else int(count)


def _fraction_groups(file: Dataset, treating: set[int]) -> dict[int, tuple[int, tuple[int, ...]]]:
    """Those that have a treatment beam, each with its number of fractions and the numbers of those beams."""
    groups = {}
    for place, group in enumerate(_groups_of(file), 1):
        listed = (int(one.ReferencedBeamNumber) for one in group.get("ReferencedBeamSequence", ()))
        if numbers := tuple(number for number in listed if number in treating):
            groups[int(group.get("FractionGroupNumber") or place)] = _fraction_count(group), numbers
    return groups


def _treatment_beams(file: Dataset) -> list[Beam]:
    """Set-up beams can be labelled as treatment. They are told by having no meterset where others have one."""
    items = [*file.get("BeamSequence", ()), *file.get("IonBeamSequence", ())]
    uses: dict[int, list[tuple[int, float | None]]] = {int(one.BeamNumber): [] for one in items}
    for group in _groups_of(file):
        for one in group.get("ReferencedBeamSequence", ()):
            if (number := int(one.ReferencedBeamNumber)) not in uses:
                raise InputError(f"The plan's fractions use beam {number}, which the file lacks. Is it cut short?")
            uses[number].append((_fraction_count(group), number_in(one, "BeamMeterset")))
    items = [one for one in items if (one.get("TreatmentDeliveryType") or "TREATMENT") in _TREATING]
    course_mu = {number: sum(count * (units or 0) for count, units in used) for number, used in uses.items()}
    if any(course_mu[int(one.BeamNumber)] for one in items):
        dosed = {
            int(one.ReferencedBeamNumber)
            for group in _groups_of(file)
            for one in group.get("ReferencedBeamSequence", ())
            if number_in(one, "BeamDose") and number_in(one, "BeamMeterset") is None
        }
        items = [one for one in items if course_mu[int(one.BeamNumber)] or int(one.BeamNumber) in dosed]
    beams = []
    for one in items:
        count = sum(count for count, _ in uses[int(one.BeamNumber)]) or 1
        beams.append(replace(read_beam(one, file, course_mu[int(one.BeamNumber)] / count), fraction_count=count))
    return beams


def _checked_position(beam: Beam, position: str) -> Beam:
    position = beam.patient_position or position
    if position in ORIENTATION_BY_POSITION:
        return beam
    cause = f"the patient position {position}" if position else "a beam without a patient position"
    return replace(beam, unmodelled=beam.unmodelled or cause)


def _prescription_gy(file: Dataset) -> float | None:
    """The highest of the targets' doses. A point's can be a mere by-product, so volumes and sites come first."""
    targets = [
        (one.get("DoseReferenceStructureType") in ("SITE", "VOLUME"), gray)
        for one in file.get("DoseReferenceSequence", ())
        if one.get("DoseReferenceType", "TARGET") == "TARGET" and (gray := number_in(one, "TargetPrescriptionDose"))
    ]
    return max(targets)[1] if targets else None
