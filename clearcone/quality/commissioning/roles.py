"""What a scan is good for in a commissioning. A phantom is known by its voxels, as names can mislead."""

from enum import StrEnum

from clearcone.formats.search import FoundScan
from clearcone.records.header import Kind
from clearcone.synthesis.calibration import CALIBRATED_BELOW_HU, shading_change_hu
from clearcone.synthesis.catphan import is_catphan
from clearcone.synthesis.stack import Stack


class Role(StrEnum):
    CBCT = "CBCT"
    CT = "clean CT"
    PHANTOM = "CatPhan"


def role_of(found: FoundScan) -> Role:
    scan = found.read()
    if is_catphan(Stack.of(scan)):
        return Role.PHANTOM
    # An anonymiser can leave a planning CT's header with nothing that tells.
    is_unnamed_ct = found.series and not found.kind and shading_change_hu(scan) < CALIBRATED_BELOW_HU
    return Role.CT if found.kind is Kind.CT or is_unnamed_ct else Role.CBCT
