"""What a review finds, as it is stored. A change is today less planned, and a dose is that of the whole course."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict

from clearcone.quality.measure import Measure
from clearcone.records.course import PlacedBy
from clearcone.records.pairing import PatientMatch


class Verdict(StrEnum):
    WITHIN = "within"
    BEYOND = "beyond"
    UNSURE = "unsure"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @property
    def figures(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class BeamChange(_Stored):
    """Of a beam or an arc's sector, on average over its rays to the target."""

    name: str
    weight: float
    planned_depth_mm: float  # water-equivalent
    depth_change_mm: float
    skin_change_mm: float
    unseen_percent: float  # of its path through the patient
    range_shift_mm: float | None = None  # of an ion beam. It is positive where the beam goes further
    range_shift_p95_mm: float | None = None


class StructureChange(_Stored):
    is_target: bool
    planned_volume_cc: float
    today_volume_cc: float
    seen_percent: float | None = None
    in_dose_grid_percent: float | None = None
    planned_mean_gy: float | None = None
    today_mean_gy: float | None = None
    planned_d95_gy: float | None = None
    today_d95_gy: float | None = None
    planned_d2_gy: float | None = None
    today_d2_gy: float | None = None

    @property
    def mean_change_percent(self) -> float | None:
        if not self.planned_mean_gy or self.today_mean_gy is None:
            return None
        return 100 * (self.today_mean_gy / self.planned_mean_gy - 1)


class GoalChange(_Stored):
    goal: str
    unit: str
    planned: float
    today: float
    planned_met: bool
    today_met: bool

    @property
    def is_lost(self) -> bool:
        return self.planned_met and not self.today_met


class Opinion(_Stored):
    """What one picture of today's patient says."""

    depth_change_mm: float
    skin_change_mm: float
    unseen_percent: float
    gamma_percent: float | None = None
    target_dose_change_percent: float | None = None  # the mean, in the plan's high-dose volume
    beams: list[BeamChange]
    structures: dict[str, StructureChange] = {}
    goals: list[GoalChange] = []


class SetUp(_Stored):
    placed_by: PlacedBy
    bone_offset_mm: float  # of the bones around the target from their planned place, as the patient was treated
    bone_shift_mm: list[float]  # in LPS
    bone_turn_degrees: float
    registration: dict[str, Any]


class FractionResult(Opinion):
    """The figures are the synthetic CT's."""

    folder: str
    acquired: datetime | None
    series_number: str
    series_uid: str
    patient_match: PatientMatch
    is_of_this_plan: bool
    verdict: Verdict
    reasons: list[str]
    notes: list[str]
    checks: list[Measure]
    set_up: SetUp
    second_opinion: Opinion  # of the deformed planning CT
    derivation: str


class Sum(_Stored):
    """The fractions' doses on the planning CT. Its structures and goals have it scaled to the whole course."""

    fractions: int
    unsure_fractions: int
    planned_fractions: int
    gamma_percent: float | None
    structures: dict[str, StructureChange]
    goals: list[GoalChange]

    @property
    def warning(self) -> str:
        lost = [one.goal for one in self.goals if one.is_lost]
        return f"The dose so far, scaled to the whole course, misses: {'; '.join(lost)}." if lost else ""
