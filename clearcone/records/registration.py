"""How one scan lies on another."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import SimpleITK as sitk

MOST_UNCERTAINTY_MM = 3.0
SLAB_MM = 60.0  # an organ that moves toward the head or foot can leave a shorter scan


class Method(StrEnum):
    DEFORMABLE = "deformable"
    RIGID = "rigid"
    NONE = "none"


@dataclass(frozen=True, eq=False)
class Registration:
    """A figure is None where nothing was registered or checked."""

    transform: sitk.Transform  # from a place in the CBCT to the same place in the CT
    method: str = "given"  # or a `Method`
    shift_mm: list[float] | None = None
    rotation_degrees: list[float] | None = None
    overlap: float | None = None  # the share of the body in the CBCT that the CT covers
    correlation: float | None = None
    smallest_jacobian: float | None = None
    uncertainty_mm: float | None = None  # by how much the rigid part may misplace the body
    held_still: list[str] | None = None  # the motions that the scans do not pin down
    overlap_mm: float | None = None  # the length that both scans show
    rigid_part: sitk.Transform | None = None
    series_digests: dict[str, str] | None = None  # of the "CBCT" and the "planning CT" that it was made for

    @property
    def rigid(self) -> sitk.Transform:
        """The treatment alignment, under which a change of anatomy shows."""
        return self.transform if self.rigid_part is None else self.rigid_part

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.held_still:
            motions = ", ".join(self.held_still)
            notes.append(f"The scans do not pin the registration down, so these were held still: {motions}.")
        if self.overlap_mm and self.overlap_mm < SLAB_MM and not self.transform.IsLinear():
            notes.append(
                f"The scans share only {self.overlap_mm:.0f} mm of length, so the deformation is uncertain: "
                "it cannot follow an organ that moved out of that."
            )
        if self.uncertainty_mm and self.uncertainty_mm > MOST_UNCERTAINTY_MM:
            notes.append(f"The registration is uncertain by {self.uncertainty_mm:.0f} mm. Check it by eye.")
        return notes

    @property
    def figures(self) -> dict[str, Any]:
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "series_digests"}
        return {name: value for name, value in values.items() if not isinstance(value, sitk.Transform | None)}
