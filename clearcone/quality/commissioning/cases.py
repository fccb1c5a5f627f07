"""Sorts a physicist's folder into CBCTs, clean CTs and phantoms, by their headers and names."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from clearcone.errors import InputError
from clearcone.formats.search import FoundScan, find_scans
from clearcone.quality.commissioning.whole_scan import Reference
from clearcone.records.geometry import AxialView, has_same_grid
from clearcone.records.header import Kind
from clearcone.records.pairing import check_pair
from clearcone.records.scan import Scan
from clearcone.synthesis.stack import Stack

_REFERENCE_NAMES = ("registered_ct", "ct")
_PHANTOM = re.compile("catphan|phantom")
_PASSED_OVER_FOLDERS = {"train", "mr"}


class Role(StrEnum):
    CBCT = "CBCT"
    CT = "clean CT"
    PHANTOM = "CatPhan"


@dataclass(frozen=True)
class Case:
    role: Role
    scan: FoundScan
    reference: FoundScan | None = None
    mask: FoundScan | None = None

    def read(self) -> tuple[Stack, Reference | None]:
        scan = self.scan.read()
        stack = Stack.of(scan)
        if not self.reference:
            return stack, None
        check_pair(self.scan.header, self.reference.header)
        ct = Stack.of(_on_grid_of(scan, self.reference))
        mask = AxialView(_on_grid_of(scan, self.mask).image).voxels > 0 if self.mask else stack.body & ct.body
        if not mask.any():
            raise InputError(f"It shares no body with {self.reference.path}.")
        return stack, Reference(ct.hu, mask)


def find_cases(folder: Path) -> list[Case]:
    scans = [scan for scan in find_scans(folder) if not _PASSED_OVER_FOLDERS & set(scan.path.parent.parts)]
    cases = []
    companions: list[FoundScan] = []
    for scan in scans:
        if scan.stem == "cbct":
            beside = {other.stem: other for other in scans if other.path.parent == scan.path.parent}
            reference = next((beside[name] for name in _REFERENCE_NAMES if name in beside), None)
            cases.append(Case(_role(scan), scan, reference, beside.get("mask")))
            companions += beside.values()
    cases += [Case(_role(scan), scan) for scan in scans if scan not in companions]
    if not cases:
        raise InputError(f"{folder} holds no scans. Give a folder of CBCTs, clean CTs and CatPhan scans.")
    return cases


def _role(scan: FoundScan) -> Role:
    names = [*(part.lower() for part in scan.path.parent.parts), scan.stem or scan.root.name.lower()]
    if any(map(_PHANTOM.search, names)):
        return Role.PHANTOM
    return Role.CT if scan.kind is Kind.CT else Role.CBCT


def _on_grid_of(scan: Scan, other: FoundScan) -> Scan:
    companion = other.read()
    if not has_same_grid(companion.image, scan.image):
        raise InputError(f"{other.path} is not on the CBCT's grid. Register and resample it, or name it planning_ct.")
    return companion
