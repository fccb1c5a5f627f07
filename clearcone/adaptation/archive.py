"""The patients of an archive, each with a few CBCTs and the planning CTs. Their names never leave this file."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from clearcone.digests import digest
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan, ct_before, find_scans
from clearcone.quality.commissioning.roles import Role, role_of
from clearcone.records.header import Kind
from clearcone.training.cache import VALIDATION

MOST_CBCTS_OF_A_PATIENT = 3  # more fractions show the same anatomy again, and each costs a registration
RESULTS_FOLDER = "labels"  # where MONAI Label stores what its clients save


@dataclass(frozen=True)
class PastPatient:
    cbcts: list[FoundScan]
    cts: list[FoundScan]

    @property
    def is_set_aside(self) -> bool:
        return any(VALIDATION in scan.path.parts for scan in (*self.cbcts, *self.cts))

    def ct_of(self, cbct: FoundScan) -> FoundScan | None:
        return ct_before(cbct, self.cts)


def digest_of(scan: FoundScan) -> str:
    """Stands for a scan in the files that a run keeps."""
    state = len(scan.series.files) if scan.series else (scan.root / scan.path).stat().st_size
    return digest(ascii((scan.header.series_uid or str(scan.path), state)))


def find_patients(archive: Path) -> list[PastPatient]:
    """In an order that is arbitrary, and the same in every run."""
    by_patient = defaultdict(list)
    for scan in find_scans(archive):
        if scan.kind not in (Kind.MR, Kind.SYNTHETIC_CT) and scan.path.parts[:1] != (RESULTS_FOLDER,):
            by_patient[_whose(scan)].append(scan)
    patients = [patient for scans in by_patient.values() if (patient := _patient(scans)).cbcts or patient.cts]
    return sorted(patients, key=lambda patient: digest_of([*patient.cbcts, *patient.cts][0]))


def _whose(scan: FoundScan) -> object:
    """The DICOM patient ID, or else the folder that the scan lies in."""
    header = scan.header
    return (header.patient_id, header.patient_id_issuer) if header.patient_id else scan.path.parent


def _patient(scans: list[FoundScan]) -> PastPatient:
    kinds = [(scan, _kind(scan)) for scan in scans]
    cbcts, cts = ([scan for scan, kind in kinds if kind is wanted] for wanted in (Kind.CBCT, Kind.CT))
    cbcts.sort(key=lambda scan: scan.header.acquired or datetime.min)
    spread = np.linspace(0, len(cbcts) - 1, min(len(cbcts), MOST_CBCTS_OF_A_PATIENT)).round()
    return PastPatient([cbcts[int(place)] for place in spread], cts)


def _kind(scan: FoundScan) -> Kind | None:
    """An image file must say what it is, as it may be a mask or a dose. An anonymised series is known by its voxels."""
    if not scan.series:
        return scan.kind if "mask" not in scan.stem else None
    with suppress(InputError):
        return scan.header.kind or {Role.CT: Kind.CT, Role.CBCT: Kind.CBCT}.get(role_of(scan))
    return Kind.CBCT  # reading it again will say what is wrong
