"""A treatment plan. Angles and collimator positions are those of IEC 61217, and points are the patient's, in LPS."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearcone.records.header import Header

Floats = NDArray[np.float64]
PLAN_CLASS_UID, ION_PLAN_CLASS_UID = "1.2.840.10008.5.1.4.1.1.481.5", "1.2.840.10008.5.1.4.1.1.481.8"
_ANGLES = ("gantry_degrees", "collimator_degrees", "couch_degrees", "pitch_degrees", "roll_degrees")


@dataclass(frozen=True, eq=False)
class Bank:
    """A pair of jaws, or one layer of leaves, as projected to the isocentre."""

    axis: int  # along which they travel: 0 for the collimator's X, and 1 for its Y
    positions_mm: Floats  # by control point, side (negative first) and pair
    boundaries_mm: Floats | None = None  # between the pairs of leaves, rising. Jaws have none

    @classmethod
    def jaws(cls, axis: int, low_mm: float, high_mm: float) -> "Bank":
        """Jaws that stand still."""
        return cls(axis, np.array([[[low_mm], [high_mm]]], float))

    @property
    def is_jaws(self) -> bool:
        return self.boundaries_mm is None


@dataclass(frozen=True, eq=False)
class Block:
    """A cast block, a cut-out or a cone."""

    outline_mm: Floats  # corners in the collimator's X and Y, at the isocentre
    is_aperture: bool  # whether the beam passes inside the outline, and not around it
    transmission: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Beam:
    """Angles and banks have a value for each control point. One that is given once holds for all.

    Angles run on without a jump at 360, so an arc from 181 clockwise to 179 is from 181 to 539.
    """

    number: int
    name: str = ""
    isocentre_mm: Floats  # NaN if the plan states none
    meterset: float  # monitor units in one fraction
    fraction_count: int | None = None  # where it is not the plan's, as in a plan with several fraction groups
    cumulative_weights: Floats = field(default_factory=lambda: np.array([0.0, 1.0]))  # from 0 to 1
    gantry_degrees: Floats = field(default_factory=lambda: np.zeros(1))
    collimator_degrees: Floats = field(default_factory=lambda: np.zeros(1))
    couch_degrees: Floats = field(default_factory=lambda: np.zeros(1))  # with the table top's eccentric angle
    pitch_degrees: Floats = field(default_factory=lambda: np.zeros(1))
    roll_degrees: Floats = field(default_factory=lambda: np.zeros(1))
    banks: tuple[Bank, ...] = ()
    blocks: tuple[Block, ...] = ()
    spots_mm: Floats | None = None  # of a scanned ion beam, in the gantry's X and Y at the isocentre
    machine: str = ""
    energy_mv: float = 6.0
    is_unflattened: bool = False
    source_distance_mm: float = 1000.0
    patient_position: str = ""  # where it is not the plan's
    bolus_roi_numbers: tuple[int, ...] = ()
    unmodelled: str = ""  # what keeps it from being calculated, such as "a wedge"

    def __post_init__(self) -> None:
        count = len(self.cumulative_weights)

        def for_each_point(values: Any, *shape: int) -> Floats:
            return np.broadcast_to(np.asarray(values, float), (count, *shape))

        changes: dict[str, object] = {name: for_each_point(getattr(self, name)) for name in _ANGLES}
        changes |= {name: np.asarray(getattr(self, name), float) for name in ("isocentre_mm", "cumulative_weights")}
        changes["banks"] = tuple(
            Bank(one.axis, for_each_point(one.positions_mm, *one.positions_mm.shape[-2:]), one.boundaries_mm)
            for one in self.banks
        )
        for name, value in changes.items():
            object.__setattr__(self, name, value)

    @property
    def title(self) -> str:
        return self.name or str(self.number)

    @property
    def angles_degrees(self) -> Floats:
        """By control point: gantry, collimator, couch, pitch and roll."""
        return np.stack([getattr(self, name) for name in _ANGLES], 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    uid: str
    sop_class_uid: str = PLAN_CLASS_UID  # Halcyon and Ethos have a private one
    label: str = ""
    header: Header = field(default_factory=Header)
    structure_set_uid: str = ""
    fraction_count: int = 1  # of all fraction groups together
    # By each group's number: how many fractions it has, and the numbers of its beams.
    fraction_groups: dict[int, tuple[int, tuple[int, ...]]] = field(default_factory=dict)
    patient_position: str = "HFS"
    prescription_gy: float | None = None  # for the whole course
    beams: tuple[Beam, ...] = ()  # those that treat
    cautions: tuple[str, ...] = ()  # what the file left open, and what was assumed

    @property
    def is_ion(self) -> bool:
        return self.sop_class_uid == ION_PLAN_CLASS_UID

    @property
    def unmodelled(self) -> str:
        """A sentence on why no dose can be calculated, or nothing if it can."""
        titles_by_cause: dict[str, list[str]] = {}
        for beam in self.beams:
            if beam.unmodelled:
                titles_by_cause.setdefault(beam.unmodelled, []).append(beam.title)
        causes = [
            f"{cause} (beam{'s' * (len(titles) > 1)} {', '.join(titles[:4])}{' and more' * (len(titles) > 4)})"
            for cause, titles in titles_by_cause.items()
        ]
        if not self.beams:
            causes = ["a plan without external treatment beams, such as one for brachytherapy"]
        return f"ClearCone cannot calculate {', or '.join(causes)}." if causes else ""

    def fractions_of(self, beam: Beam) -> int:
        return self.fraction_count if beam.fraction_count is None else beam.fraction_count

    def position_for(self, beam: Beam) -> str:
        return beam.patient_position or self.patient_position
