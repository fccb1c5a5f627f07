"""Structures as a planning system draws them: closed outlines in the planes of a scan's slices."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clearcone.records.header import Header

Outline = NDArray[np.float64]  # its corners in LPS mm, n x 3

_TARGET_KINDS = ("PTV", "CTV", "GTV", "ITV")
_TARGET_NAME = re.compile(r"[pcgi]tv", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Roi:
    """One structure. An outline within another is a hole."""

    number: int
    name: str
    outlines: tuple[Outline, ...] = field(repr=False)
    kind: str = ""  # DICOM's term, such as PTV, ORGAN or EXTERNAL
    colour: tuple[int, int, int] = (255, 200, 0)
    density: float | None = None  # relative to water, if the plan overrides the CT's
    density_kind: str = "REL_ELEC_DENSITY"

    @property
    def is_target(self) -> bool:
        """By how its name begins, where the planning system states no kind."""
        return self.kind in _TARGET_KINDS if self.kind else bool(_TARGET_NAME.match(self.name))

    @property
    def is_external(self) -> bool:
        return self.kind == "EXTERNAL" if self.kind else self.name.casefold() in ("body", "external")

    @property
    def is_equipment(self) -> bool:
        """It stays where the plan has it, whatever the patient does."""
        return self.kind in ("SUPPORT", "FIXATION", "BOLUS")


@dataclass(frozen=True, eq=False)
class StructureSet:
    rois: tuple[Roi, ...]
    header: Header = field(default_factory=Header)
    uid: str = ""
    label: str = ""
    scan_uid: str = ""  # of the series that it was drawn on
