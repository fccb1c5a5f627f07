"""Which scans under a folder are to be trained on, and whose they are."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clearcone.training.cache import TRAIN, VALIDATION
from clearcone.volumes.search import FoundScan, find_scans

_MOST_SCANS_IN_A_PATIENT_FOLDER = 5
_NO_PATIENT = ("", TRAIN, VALIDATION)
_NAMED_CBCT = re.compile(r"^cbct(\b|_|\d)|(\b|_)cbct[-_ ]?\d*$", re.IGNORECASE)
_CBCT_DEVICE = re.compile(r"on-board imager|\bobi\b|\bxvi\b|cbct|cone.?beam|truebeam|halcyon|ethos", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    scan: FoundScan
    patient: str
    is_cbct: bool


def find_sources(root: Path, modality: str) -> list[Source]:
    scans = find_scans(root)
    cases = {scan.path.parent for scan in scans if scan.stem == modality}  # as in SynthRAD: ct, cbct and mask
    scans = [scan for scan in scans if scan.series or scan.stem == modality or scan.path.parent not in cases]
    neighbours = Counter(scan.path.parent for scan in scans)
    return [Source(scan, _patient(scan, neighbours[scan.path.parent]), _is_cbct(scan)) for scan in scans]


def _patient(scan: FoundScan, scans_in_folder: int) -> str:
    if scan.series:
        return scan.series.tag("PatientID") or scan.series.tag("StudyInstanceUID") or str(scan.path)
    is_own_folder = scans_in_folder <= _MOST_SCANS_IN_A_PATIENT_FOLDER and scan.path.parent.name not in _NO_PATIENT
    return str(scan.path.parent if is_own_folder else scan.path)


def _is_cbct(scan: FoundScan) -> bool:
    device = [scan.series.tag(name) for name in ("ManufacturerModelName", "SeriesDescription")] if scan.series else []
    names = [] if scan.stem == "ct" else [scan.stem, scan.path.parent.name]
    return any(map(_CBCT_DEVICE.search, device)) or any(map(_NAMED_CBCT.search, names))
