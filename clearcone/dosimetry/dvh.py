"""A structure's cumulative dose-volume histogram, from samples of its dose and without bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clearcone.errors import Code, InputError
from clearcone.records.goal import Goal
from clearcone.records.plan import Floats


@dataclass(frozen=True, eq=False)
class Dvh:
    doses_gy: Floats  # falling
    volumes_cc: Floats  # of each sample

    @classmethod
    def of(cls, dose_gy: NDArray[Any], volumes_cc: ArrayLike) -> "Dvh":
        """`volumes_cc` is how much of the structure each sample stands for."""
        volumes = np.broadcast_to(np.asarray(volumes_cc, float), dose_gy.shape)
        doses, volumes = dose_gy[volumes > 0].astype(float), volumes[volumes > 0]
        if not (len(doses) and np.isfinite(doses).all()):
            raise InputError("A histogram needs a structure with some volume, and a dose all over it.")
        order = np.argsort(-doses)
        return cls(doses[order], volumes[order])

    @property
    def volume_cc(self) -> float:
        return float(self.volumes_cc.sum())

    @property
    def mean_gy(self) -> float:
        return float(np.average(self.doses_gy, weights=self.volumes_cc))

    @property
    def max_gy(self) -> float:
        return float(self.doses_gy[0])

    @property
    def min_gy(self) -> float:
        return float(self.doses_gy[-1])

    def dose_to_cc(self, volume_cc: float) -> float:
        """The least dose in the hottest so many cc. A smaller structure gives its lowest dose."""
        return float(np.interp(volume_cc, self.volumes_cc.cumsum() - self.volumes_cc / 2, self.doses_gy))

    def dose_to_percent(self, percent: float) -> float:
        return self.dose_to_cc(self.volume_cc * percent / 100)

    def cc_receiving(self, dose_gy: float) -> float:
        return float(self.volumes_cc[self.doses_gy >= dose_gy].sum())

    def percent_receiving(self, dose_gy: float) -> float:
        return 100 * self.cc_receiving(dose_gy) / self.volume_cc

    def curve(self, points: int = 200) -> tuple[Floats, Floats]:
        """Gy, and the percentage of the volume that receives at least that. The points crowd where it falls."""
        doses_gy = np.concatenate([[0], np.linspace(self.min_gy, np.nextafter(self.max_gy, np.inf), points - 1)])
        hotter = np.searchsorted(-self.doses_gy, -doses_gy, side="right")
        return doses_gy, 100 * np.concatenate([[0], self.volumes_cc.cumsum()])[hotter] / self.volume_cc

    def value(self, goal: Goal, prescription_gy: float | None) -> float:
        """In the unit of the goal's limit."""
        if goal.needs_prescription and not prescription_gy:
            cause = f"The goal {goal.text!r} is in % of the prescription, and the plan states none. Give it in Gy."
            raise InputError(cause, Code.BAD_SETTING)
        gy_per_unit = {"Gy": 1.0, "cGy": 0.01, "%": (prescription_gy or 0) / 100}
        if goal.metric == "V":
            receiving = self.percent_receiving if goal.unit == "%" else self.cc_receiving
            return receiving(goal.at * gy_per_unit[goal.at_unit])
        if goal.metric == "D":
            gray = self.dose_to_percent(goal.at) if goal.at_unit == "%" else self.dose_to_cc(goal.at)
        else:
            gray = {"Dmean": self.mean_gy, "Dmax": self.max_gy, "Dmin": self.min_gy}[goal.metric]
        return gray / gy_per_unit[goal.unit]
