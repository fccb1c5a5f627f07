"""The site file's `[[beams]]`: what is known of the linacs' beams."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from clearcone.config import Checked, parsed
from clearcone.records.plan import Beam

_SELECTORS = ("machine", "energy_mv", "unflattened")


class BeamEntry(Checked, coerce_numbers_to_str=True):
    """The first three values choose beams, and each matches all if left out. What else is left out is estimated."""

    machine: str | None = None
    energy_mv: float | None = Field(None, gt=0)
    unflattened: bool | None = None
    tpr_20_10: float | None = Field(None, ge=0.6, le=0.81)
    cgy_per_mu: float | None = Field(None, ge=0.3, le=3)  # in a 10 x 10 cm field, under the next two conditions
    calibration_depth_mm: float | None = Field(None, ge=10, le=200)
    calibration_ssd_mm: float | None = Field(None, ge=500, le=1500)
    leaf_transmission: float | None = Field(None, ge=0, le=0.1)
    leaf_gap_mm: float | None = Field(None, ge=-2, le=5)
    head_scatter: float | None = Field(None, ge=0, le=0.2)
    profile: tuple[tuple[float, float], ...] | None = None  # mm from the axis, and the fluence there

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.profile is not None:
            radii = [radius for radius, _ in self.profile]
            is_ordered = radii[:1] == [0] and len(radii) > 1 and all(low < high for low, high in pairwise(radii))
            if not is_ordered or self.profile[0][1] <= 0 or min(value for _, value in self.profile) < 0:
                raise ValueError("A profile is pairs of a distance, rising from 0, and a positive fluence")
        if self.energy_mv is None and (self.tpr_20_10 or self.profile):
            raise ValueError("tpr_20_10 and profile belong to one energy, so state energy_mv beside them")
        return self

    def matches(self, beam: Beam) -> bool:
        """An entry for an energy is for its flattened beam, unless it says otherwise."""
        unflattened = False if self.unflattened is None and self.energy_mv else self.unflattened
        return (
            (self.machine is None or self.machine.casefold() == beam.machine.casefold())
            and self.energy_mv in (None, beam.energy_mv)
            and unflattened in (None, beam.is_unflattened)
        )


def _entries(values: Any) -> Any:
    """Each is checked alone, so that an error names its setting."""
    values = [values] if isinstance(values, dict) else values
    if not isinstance(values, list | tuple):
        return values
    return [parsed(BeamEntry, one) if isinstance(one, dict) else one for one in values]


BeamData = Annotated[tuple[BeamEntry, ...], BeforeValidator(_entries)]


def stated_for(beam: Beam, entries: Sequence[BeamEntry]) -> dict[str, Any]:
    """The values of all entries that match. One that chooses more narrowly goes over the others."""
    matching = [entry for entry in entries if entry.matches(beam)]
    matching.sort(key=lambda entry: sum(getattr(entry, name) is not None for name in _SELECTORS))
    return {name: value for one in matching for name, value in one if value is not None and name not in _SELECTORS}
