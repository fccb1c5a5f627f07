"""Reads a plan's dose from its RT Dose files."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from clearcone.errors import InputError
from clearcone.formats.dicom.dose_grid import read_dose_grid, summed
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.objects import (
    opened,
)
from clearcone.records.dose import Dose
from clearcone.records.header import Header
from clearcone.records.plan import Plan

_BY_PREFERENCE = ("PLAN", "FRACTION", "FRACTION_SESSION", "BEAM", "BEAM_SESSION")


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
