"""Which scans under a folder are to be trained on, and whose they are."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clearcone.formats.search import FoundScan, find_scans
from clearcone.training.cache import TRAIN, VALIDATION

_MOST_SCANS_IN_A_PATIENT_FOLDER = 5
_NO_PATIENT = ("", TRAIN, VALIDATION)
_SYNTHRAD_CASE = re.compile(r"[12][A-Z]{1,2}([A-E])\d{3}")
_CBCT_DEVICE = re.compile(r"on-board imager|\bobi\b|\bxvi\b|cbct|cone.?beam|truebeam|halcyon|ethos", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    scan: FoundScan
    patient: str
    is_cbct: bool
    centre: str


def find_sources(root: Path, modality: str, *, by_centre: bool = False) -> list[Source]:
    """`by_centre` takes each subfolder as a centre, and keeps the CBCTs of SynthRAD cases."""
    scans = find_scans(root)
    cases = {scan.path.parent for scan in scans if scan.stem == modality}  # as in SynthRAD: ct, cbct and mask
    wanted = (modality, "cbct") if by_centre else (modality,)
    scans = [scan for scan in scans if scan.series or scan.stem in wanted or scan.path.parent not in cases]
    neighbours = Counter(scan.path.parent for scan in scans)
    sources = []
    for scan in scans:
        centre = _centre(scan) if by_centre else ""
        has_own_folder = neighbours[scan.path.parent] <= _MOST_SCANS_IN_A_PATIENT_FOLDER
        has_own_folder &= scan.path.parent.name not in (*_NO_PATIENT, centre)
        sources.append(Source(scan, _patient(scan, has_own_folder), _is_cbct(scan), centre))
    return sources


def _centre(scan: FoundScan) -> str:
    if case := _SYNTHRAD_CASE.fullmatch(scan.path.parent.name):
        return f"centre-{case[1]}"
    folders = scan.path.parts if scan.series else scan.path.parent.parts
    return next((name for name in folders if name not in _NO_PATIENT), "")


def _patient(scan: FoundScan, has_own_folder: bool) -> str:
    if scan.series:
        return scan.series.tag("PatientID") or scan.series.tag("StudyInstanceUID") or str(scan.path)
    return str(scan.path.parent if has_own_folder else scan.path)


def _is_cbct(scan: FoundScan) -> bool:
    device = [scan.series.tag(name) for name in ("ManufacturerModelName", "SeriesDescription")] if scan.series else []
    # The innermost name that speaks of either decides. One that has both, such as a collection's, does not.
    words = (set(re.findall("[a-z]+", name.lower())) for name in reversed(scan.path.parts))
    named = next((name for name in words if ("ct" in name) != any("cbct" in word for word in name)), {"ct"})
    return "ct" not in named or any(map(_CBCT_DEVICE.search, device))
