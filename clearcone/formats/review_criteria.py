"""The site file's section on reviews: its limits and its dose goals."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat

from clearcone.config import Checked
from clearcone.records.goal import Goal

_Percent = Annotated[float, Field(ge=0, le=100)]
_Goal = Annotated[str, AfterValidator(lambda text: Goal.parse(text).text)]
_Step = Annotated[float, Field(gt=0, le=20)]


class ReviewCriteria(Checked):
    goals: tuple[_Goal, ...] = ()
    gamma_percent: _Step = 3.0
    gamma_distance_mm: _Step = 2.0
    gamma_cutoff_percent: Annotated[float, Field(ge=0, lt=100)] = 10.0
    gamma_pass_percent: _Percent = 95.0
    target_dose_percent: _Percent = 2.0
    depth_change_mm: NonNegativeFloat = 3.0
    beam_depth_change_mm: NonNegativeFloat = 5.0
    beam_skin_change_mm: NonNegativeFloat = 4.0
    range_shift_mm: NonNegativeFloat = 3.0
    bone_offset_mm: NonNegativeFloat = 3.0
    doubtful_offset_mm: NonNegativeFloat = 10.0
    unseen_percent: _Percent = 10.0

    @property
    def gamma_criterion(self) -> str:
        return f"{self.gamma_percent:g}%/{self.gamma_distance_mm:g} mm above {self.gamma_cutoff_percent:g}%"
