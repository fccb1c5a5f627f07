"""A measured figure beside its target."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    worst_case: str = ""

    @property
    def passed(self) -> bool | None:
        """None for a figure without a target."""
        if self.at_most is None and self.at_least is None:
            return None
        too_high = self.at_most is not None and not self.value <= self.at_most
        return not too_high and (self.at_least is None or self.value >= self.at_least)

    @property
    def miss(self) -> float:
        """How far the value lies beyond its target."""
        over = 0.0 if self.at_most is None else self.value - self.at_most
        return max(0.0, over, 0.0 if self.at_least is None else self.at_least - self.value)

    @property
    def target(self) -> str:
        if self.at_most is not None and self.at_least is not None:
            return f"{self.at_least:.3g} to {self.at_most:.3g}"
        if self.at_most is not None:
            return f"≤ {self.at_most:.3g}"
        return "" if self.at_least is None else f"≥ {self.at_least:.3g}"

    @property
    def figures(self) -> dict[str, Any]:
        return asdict(self) | {"passed": self.passed}

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.passed]
        return (
            f"{verdict:6} {self.name:42} {self.value:6.1f} {self.unit:2}  {self.target:6}  {self.worst_case}".rstrip()
        )
