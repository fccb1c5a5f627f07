"""How one scan lies on another."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import SimpleITK as sitk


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

    @property
    def figures(self) -> dict[str, Any]:
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        return {name: value for name, value in values.items() if not isinstance(value, sitk.Transform | None)}
