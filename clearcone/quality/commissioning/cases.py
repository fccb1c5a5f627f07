"""Finds the scans in a physicist's folder, and for a CBCT the registered CT and mask beside it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clearcone.errors import InputError
from clearcone.formats.search import FoundScan, ct_before, find_scans
from clearcone.quality.commissioning.roles import Role, role_of
from clearcone.quality.commissioning.whole_scan import Reference
from clearcone.records.geometry import AxialView, has_same_grid
from clearcone.records.header import Kind
from clearcone.records.pairing import check_pair
from clearcone.records.scan import Scan
from clearcone.synthesis.stack import Stack

_REFERENCE_NAMES = ("registered_ct", "ct")
_PASSED_OVER_FOLDERS = {"train", "mr"}


@dataclass(frozen=True)
class Case:
    scan: FoundScan
    reference: FoundScan | None = None
    mask: FoundScan | None = None
    planning_ct: FoundScan | None = None  # not yet registered

    @cached_property
    def role(self) -> Role:
        with suppress(InputError):  # `read` says why
            return Role.CBCT if self.reference else role_of(self.scan)
        return Role.CBCT

    def read(self) -> tuple[Stack, Reference | None]:
        """The scan, and the reference that lies beside it."""
        scan = self.scan.read()
        stack = Stack.of(scan)
        if not self.reference:
            return stack, None
        check_pair(self.scan.header, self.reference.header)
        given = Stack.of(_on_grid_of(scan, self.reference))
        mask = AxialView(_on_grid_of(scan, self.mask).image).voxels > 0 if self.mask else stack.body & given.body
        if not mask.any():
            raise InputError(f"It shares no body with {self.reference.path}.")
        return stack, Reference(given.hu, mask)


def find_cases(folder: Path) -> list[Case]:
    scans = [scan for scan in find_scans(folder) if not _PASSED_OVER_FOLDERS & set(scan.path.parent.parts)]
    cases = []
    companions: list[FoundScan] = []
    for scan in scans:
        if scan.stem == "cbct":
            beside = {other.stem: other for other in scans if other.path.parent == scan.path.parent}
            reference = next((beside[name] for name in _REFERENCE_NAMES if name in beside), None)
            planning_ct = None if reference else beside.get("planning_ct") or _planning_ct_of(scan, scans)
            cases.append(Case(scan, reference, beside.get("mask"), planning_ct))
            companions += beside.values()
    cases += [Case(scan, planning_ct=_planning_ct_of(scan, scans)) for scan in scans if scan not in companions]
    if not cases:
        raise InputError(f"{folder} holds no scans. Give a folder of CBCTs, clean CTs and CatPhan scans.")
    return cases


def _planning_ct_of(cbct: FoundScan, scans: list[FoundScan]) -> FoundScan | None:
    if cbct.kind is Kind.CT or not cbct.header.patient_id:
        return None
    own = [one for one in scans if one.kind is Kind.CT and one.header.patient_id == cbct.header.patient_id]
    return ct_before(cbct, own)


def _on_grid_of(scan: Scan, other: FoundScan) -> Scan:
    companion = other.read()
    if not has_same_grid(companion.image, scan.image):
        raise InputError(f"{other.path} is not on the CBCT's grid. Register and resample it, or name it planning_ct.")
    return companion
