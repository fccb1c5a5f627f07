"""Reads a plan's dose from its RT Dose files, and writes one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import RTDoseStorage

from clearcone.errors import InputError
from clearcone.formats.dicom.dose_grid import read_dose_grid, summed
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.objects import (
    MOST_DESCRIPTION_CHARACTERS,
    decimals,
    object_attributes,
    opened,
    plane_attributes,
    reference,
    save,
)
from clearcone.records.dose import Dose
from clearcone.records.header import Header
from clearcone.records.plan import Plan

_BY_PREFERENCE = ("PLAN", "FRACTION", "FRACTION_SESSION", "BEAM", "BEAM_SESSION")
_MOST_STORED = 65_000  # 16 bits resolve 1 mGy in 65 Gy, and dciodvfy cannot open 32


@dataclass(frozen=True)
class _Part:
    path: Path
    header: Header
    summation: str
    group: int | None
    beams: tuple[int, ...]
    objection: str


def read_dose(paths: Iterable[Path | str], plan: Plan) -> Dose:
    """The whole course's dose, from the files of one plan: its own dose, or else its fraction groups' or beams'."""
    by_uid = dict(_described(Path(path), plan) for path in paths)  # a file that was exported twice counts once
    usable = [part for part in by_uid.values() if not part.objection]
    if not usable:
        raise InputError(next((part.objection for part in by_uid.values()), "There is no RT Dose for the plan."))
    best = min((part.summation for part in usable), key=_BY_PREFERENCE.index)
    parts = [part for part in usable if part.summation == best]
    groups = plan.fraction_groups or {1: (plan.fraction_count, tuple(beam.number for beam in plan.beams))}
    if best == "PLAN" and len(parts) > 1:
        names = ", ".join(part.path.name for part in parts)
        raise InputError(f"The plan has several doses of its own: {names}. Keep one of them.")
    if best.startswith("BEAM"):
        parts = [part for part in parts if not part.beams or set(part.beams) & {one.number for one in plan.beams}]
        titles = {beam.number: beam.title for beam in plan.beams}
        _check_each_once("beam", titles, [number for part in parts for number in part.beams])
    elif best != "PLAN":
        found = [next(iter(groups)) if part.group is None else part.group for part in parts]
        _check_each_once("fraction group", {number: str(number) for number in groups}, found)

    def sessions(part: _Part) -> int:
        if not best.endswith("SESSION"):
            return 1
        return groups[part.group][0] if part.group in groups else plan.fraction_count

    return Dose(summed(read_dose_grid(part.path) * float(sessions(part)) for part in parts), parts[0].header, plan.uid)


def _described(path: Path, plan: Plan) -> tuple[str, _Part]:
    with opened(path, "dose", stop_before_pixels=True) as file:
        header, summation = read_header(file), str(file.get("DoseSummationType") or "PLAN")
        plans = file.get("ReferencedRTPlanSequence", ())
        own = next((one for one in plans if one.get("ReferencedSOPInstanceUID") == plan.uid), Dataset())
        group = next(iter(own.get("ReferencedFractionGroupSequence", ())), Dataset())
        beams = tuple(int(one.ReferencedBeamNumber) for one in group.get("ReferencedBeamSequence", ()))
        number = group.get("ReferencedFractionGroupNumber")
        problems = {
            "is no RT Dose": header.modality != "RTDOSE",
            "is the dose of another plan": bool(plans) and not own,
            "is the sum of several plans": len(plans) > 1,
            "has no dose grid, but at most histograms": not file.get("Rows"),
            f"has its dose in {file.get('DoseUnits')} units, not in Gy": str(file.get("DoseUnits")).upper() != "GY",
            "holds a dose's error, not a dose": file.get("DoseType") == "ERROR",
            f"is a dose of the type {summation}, not a plan's or a beam's": summation not in _BY_PREFERENCE,
            "is a beam's dose, and does not say which beam's": summation.startswith("BEAM") and not beams,
        }
        objection = next((f"{path.name} {text}." for text, applies in problems.items() if applies), "")
        part = _Part(path, header, summation, None if number is None else int(number), beams, objection)
        return str(file.get("SOPInstanceUID") or path), part


def _check_each_once(what: str, titles: dict[int, str], found: list[int]) -> None:
    counts = Counter(found)
    if missing := [title for number, title in titles.items() if not counts[number]]:
        raise InputError(f"The dose of {what} {', '.join(missing)} is missing. Export the whole plan's dose.")
    if repeated := [title for number, title in titles.items() if counts[number] > 1]:
        raise InputError(f"There are several doses for {what} {', '.join(repeated)}. Keep one for each.")


def write_dose(dose: Dose, plan: Plan, path: Path | str, description: str) -> None:
    """In the study and frame of reference of the dose's header. The grid is written as it is, never resampled."""
    image = sitk.DICOMOrient(dose.image, "LPS")  # which also makes its axes right-handed, as DICOM's are
    gray = sitk.GetArrayViewFromImage(image)
    if not (np.isfinite(gray).all() and gray.min() >= 0):
        raise InputError("A dose that is negative or no number cannot be written as DICOM.")
    scaling = f"{float(gray.max()) / _MOST_STORED or 1:.8e}"
    attributes = object_attributes(dose.header, RTDoseStorage, "RTDOSE", description) | plane_attributes(image)
    attributes |= {
        "ContentDate": attributes["SeriesDate"],
        "ContentTime": attributes["SeriesTime"],
        "ImagePositionPatient": decimals(image.GetOrigin()),
        "NumberOfFrames": len(gray),
        "FrameIncrementPointer": Tag("GridFrameOffsetVector"),
        "GridFrameOffsetVector": decimals(np.arange(len(gray)) * image.GetSpacing()[2]),
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseComment": description[:MOST_DESCRIPTION_CHARACTERS],
        "DoseSummationType": "PLAN",
        "DoseGridScaling": scaling,
        "TissueHeterogeneityCorrection": "IMAGE",
        "ReferencedRTPlanSequence": [reference(plan.sop_class_uid, plan.uid)],
        "PixelData": np.rint(gray.astype(float) / float(scaling)).astype("<u2").tobytes(),
    }
    save(attributes, path)
