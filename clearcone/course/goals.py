"""A site's dose goals, on one plan's structures."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from clearcone.course.results import GoalChange
from clearcone.course.structure_doses import StructureDose
from clearcone.records.goal import Goal

_LEAST_LIKENESS = 0.85
_NUMBER_SIDE_OR_KIND = re.compile(r"\d+|(?<![a-z])(?:[lr]t?|left|right|[pcgi]tv)(?![a-z])")


class Goals:
    """A site lists the goals of all its treatments, so those on other structures are only named."""

    def __init__(
        self, texts: Sequence[str], planned: Mapping[str, StructureDose], prescription_gy: float | None
    ) -> None:
        self._planned, self._prescription_gy = planned, prescription_gy
        self.checked: list[tuple[Goal, str]] = []  # each with its structure's name
        self.gaps: list[str] = []
        names, others = {name.casefold(): name for name, dose in planned.items() if dose.dvh}, []
        for goal in map(Goal.parse, texts):
            name = goal.structure if goal.structure in names.values() else names.get(goal.structure.casefold())
            if name and goal.needs_prescription and not prescription_gy:
                self.gaps.append(f"The goal {goal.text} is not checked, as the plan states no prescription.")
            elif name:
                self.checked.append((goal, name))
            elif like := _nearly(goal.structure.casefold(), names):
                self.gaps.append(f"The goal {goal.text} is not checked. Is its structure {like!r}?")
            else:
                others.append(goal.text)
        self.notes = [f"The plan has no structure for these goals: {'; '.join(others)}."] if others else []

    def changes(self, today: Mapping[str, StructureDose]) -> list[GoalChange]:
        changes = []
        for goal, name in self.checked:
            if (before := self._planned[name].dvh) and (after := today[name].dvh):
                was, now = (dvh.value(goal, self._prescription_gy) for dvh in (before, after))
                met = {"planned_met": goal.is_met(was), "today_met": goal.is_met(now)}
                changes.append(GoalChange(goal=goal.text, unit=goal.unit, planned=was, today=now, **met))
        return changes


def _nearly(wanted: str, names: dict[str, str]) -> str | None:
    """The structure that a misspelt name means. Another number, side or kind of target names another one."""
    alike = [name for name in names if _NUMBER_SIDE_OR_KIND.findall(name) == _NUMBER_SIDE_OR_KIND.findall(wanted)]
    return next((names[name] for name in get_close_matches(wanted, alike, 1, _LEAST_LIKENESS)), None)
