"""Which scans under a folder are to be trained on, and whose they are."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePath

from clearcone.formats.search import FoundScan, find_scans
from clearcone.records.header import Kind
from clearcone.training.cache import TRAIN, VALIDATION

_MOST_SCANS_IN_A_PATIENT_FOLDER = 5
_NO_PATIENT = ("", TRAIN, VALIDATION)
_SYNTHRAD_CASE = re.compile(r"[12][A-Z]{1,2}([A-E])\d{3}")
_REPEAT = re.compile(r"[-_ ]?((?<![a-z])(phase|ph|bin|fraction|fx|visit|week|day)[-_ ]?\d+|\d+(\.\d+)? ?%)", re.I)


@dataclass(frozen=True)
class Source:
    scan: FoundScan
    patient: str
    centre: str
    registered_ct: FoundScan | None = None  # for a CBCT in a case, as SynthRAD lays them out
    mask: FoundScan | None = None

    @property
    def is_cbct(self) -> bool:
        """A synthetic CT counts too: it is no more a target to learn from."""
        return self.scan.kind in (Kind.CBCT, Kind.SYNTHETIC_CT)


def find_sources(root: Path, modality: str, *, by_centre: bool = False) -> list[Source]:
    """`by_centre` takes each subfolder as a centre, and keeps the CBCTs of SynthRAD cases."""
    found = find_scans(root)
    files = {(scan.path.parent, scan.stem): scan for scan in found if not scan.series}
    cases = {scan.path.parent for scan in found if scan.stem == modality}  # as in SynthRAD: ct, cbct and mask
    wanted = (modality, "cbct") if by_centre else (modality,)
    scans = [scan for scan in found if scan.series or scan.stem in wanted or scan.path.parent not in cases]
    names_by_folder = defaultdict(set)
    for path in (_without_repeats(scan.path) for scan in scans):
        names_by_folder[path.parent].add(path.name)
    sources = []
    for scan in scans:
        centre = _centre(scan) if by_centre else ""
        beside = [files.get((scan.path.parent, stem)) for stem in ("ct", "mask") if scan.stem == "cbct"]
        sources.append(Source(scan, _patient(scan, centre, names_by_folder), centre, *beside))
    return sources


def _centre(scan: FoundScan) -> str:
    if case := _SYNTHRAD_CASE.fullmatch(scan.path.parent.name):
        return f"centre-{case[1]}"
    folders = scan.path.parts if scan.series else scan.path.parent.parts
    return next((name for name in folders if name not in _NO_PATIENT), "")


def _without_repeats(path: PurePath) -> PurePath:
    """Breathing phases and fractions are one patient's, however many there are."""
    return PurePath(*(_REPEAT.sub("", part) for part in path.parts))


def _patient(scan: FoundScan, centre: str, names_by_folder: dict[PurePath, set[str]]) -> str:
    if scan.series:
        return scan.header.patient_id or scan.header.study_uid or str(scan.path)
    path = _without_repeats(scan.path)
    folder, names = path.parent, names_by_folder[path.parent]
    if folder.name in (*_NO_PATIENT, centre):
        return str(path)
    # Names that recur in the folder beside it cannot be what tells patients apart.
    names_recur = any(other != folder and names == theirs for other, theirs in names_by_folder.items())
    return str(folder if len(names) <= _MOST_SCANS_IN_A_PATIENT_FOLDER or names_recur else path)
