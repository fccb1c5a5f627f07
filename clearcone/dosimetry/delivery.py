"""A beam's delivery, cut into moments so short that its angles stand still and its leaves move evenly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearcone.records.plan import Beam, Floats

_LEAF_STEP_MM, _MOST_LEAF_STEPS, _MOST_SWEEP_STEPS = 5.0, 4, 64


@dataclass(frozen=True)
class Moments:
    """Their ends count control points, so 2.5 is half way from the third to the fourth."""

    starts: Floats
    ends: Floats
    shares: Floats  # of the beam's meterset

    @classmethod
    def of(cls, beam: Beam, cuts: Floats) -> "Moments":
        """Those in which the beam is on. They also end at each of `cuts`."""
        travel_mm = np.zeros(len(beam.cumulative_weights) - 1)
        for bank in beam.banks:
            travel_mm = np.maximum(travel_mm, np.abs(np.diff(bank.positions_mm, axis=0)).max((1, 2)))
        # A whole beam can be one interval, as where a jaw sweeps the field.
        most = max(_MOST_LEAF_STEPS, _MOST_SWEEP_STEPS // len(travel_mm))
        steps = np.ceil(travel_mm / _LEAF_STEP_MM).clip(1, most).astype(int)
        even = [index + np.arange(count + 1) / count for index, count in enumerate(steps)]
        knots = np.unique(np.concatenate([*even, cuts]).round(9))
        shares = np.diff(at(beam.cumulative_weights, knots))
        return cls(knots[:-1], knots[1:], shares)[shares > 0]

    def __getitem__(self, which: Any) -> "Moments":
        return Moments(*(part[which] for part in (self.starts, self.ends, self.shares)))

    @property
    def middles(self) -> Floats:
        return (self.starts + self.ends) / 2


def at(values: Floats, places: Floats) -> Floats:
    """What is given by control point, at places between them."""
    before = np.minimum(places.astype(int), len(values) - 2)
    shares = (places - before).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + shares * (values[before + 1] - values[before])


def mean_angles_degrees(beam: Beam, moments: Moments) -> Floats:
    """Weighted by meterset. The moments' angles must lie close together, apart from whole turns."""
    degrees = at(beam.angles_degrees, moments.middles)
    return degrees[0] + np.average((degrees - degrees[0] + 180) % 360 - 180, 0, moments.shares)


def crossings(degrees: Floats, step_degrees: float) -> Floats:
    """The places where an angle passes a multiple of the step."""
    places = [np.empty(0)]
    for index in np.flatnonzero(np.diff(degrees)):
        start, end = degrees[index : index + 2] / step_degrees
        passed = np.arange(np.ceil(min(start, end)), max(start, end))
        places.append(index + (passed - start) / (end - start))
    return np.concatenate(places)
