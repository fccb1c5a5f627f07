"""The fractions' doses, added up on the planning CT."""

from collections.abc import Callable, Sequence
from datetime import time, timedelta

import SimpleITK as sitk

from clearcone.course.baseline import Baseline
from clearcone.course.results import FractionResult, Sum, Verdict
from clearcone.course.structure_doses import StructureDose, doses_in, structure_change

_ONE_SESSION = timedelta(hours=1)


class SummedDose:
    """`dose_of` gives a fraction's dose on the planning CT, as if the whole course were given so."""

    def __init__(
        self, baseline: Baseline, counted: Sequence[FractionResult], dose_of: Callable[[FractionResult], sitk.Image]
    ) -> None:
        assert baseline.dose and baseline.course.plan
        planned_count = baseline.course.plan.fraction_count
        total = dose_of(counted[0])
        for fraction in counted[1:]:
            total += dose_of(fraction)
        total.CopyInformation(baseline.dose.planned)
        self.so_far: sitk.Image = total * (1 / planned_count)
        self.whole_course: sitk.Image = total * (1 / len(counted))
        self.structure_doses: dict[str, StructureDose] = doses_in(baseline.shapes, self.whole_course)
        planned = baseline.structure_doses
        self.result = Sum(
            fractions=len(counted),
            unsure_fractions=sum(one.verdict is Verdict.UNSURE for one in counted),
            planned_fractions=planned_count,
            gamma_percent=baseline.dose.gamma_of(self.whole_course, baseline.room.planned.body)[1],
            structures={name: structure_change(planned[name], one) for name, one in self.structure_doses.items()},
            goals=baseline.goals.changes(self.structure_doses),
        )


def treated(fractions: Sequence[FractionResult]) -> list[FractionResult]:
    """The last scan of each session. A scan without a time of day is a session of its own."""
    last: list[FractionResult] = []
    began = None
    for fraction in (one for one in fractions if one.is_of_this_plan):
        when = fraction.acquired if fraction.acquired and fraction.acquired.time() != time() else None
        if when and began and when - began < _ONE_SESSION:
            last[-1] = fraction
        else:
            last, began = [*last, fraction], when
    return last
