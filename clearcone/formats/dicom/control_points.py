"""A beam's control points, of which the later ones leave out what does not change."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from clearcone.records.plan import Floats

_PLAIN_STEP_DEGREES = 90


def numbers_in(item: Dataset, keyword: str) -> Floats | None:
    """None if the attribute is missing or empty."""
    element = item.get_item(keyword) if keyword in item else None
    if element is not None and isinstance(element.value, bytes) and keyword == "LeafJawPositions":
        text = element.value.strip(b" \0")  # pydicom would make an object of each of an arc's 30,000 numbers
        return np.array(text.split(b"\\"), float) if text else None
    value = item.get(keyword)
    return None if value is None or value == "" or not np.size(value) else np.atleast_1d(np.array(value, float))


def number_in(item: Dataset, keyword: str) -> float | None:
    numbers = numbers_in(item, keyword)
    return None if numbers is None else float(numbers[0])


def carried(values: Iterable[Any], default: Any = None) -> list[Any]:
    """Each None replaced by the last value before it, or at the start by the first there is."""
    values = list(values)
    last = next((value for value in values if value is not None), default)
    return [last := last if value is None else value for value in values]


def values_of(points: Sequence[Dataset], keyword: str, default: float = 0.0) -> Floats:
    """By control point, and then by the attribute's values."""
    return np.array(carried((numbers_in(point, keyword) for point in points), np.array([default])))


def angles_of(points: Sequence[Dataset], keyword: str) -> Floats:
    """Each step takes the short way round."""
    return np.unwrap(values_of(points, keyword)[:, 0], period=360)


def gantry_angles(points: Sequence[Dataset], is_static: bool) -> Floats:
    """A long step takes the stated direction, and two equal angles with one are a full turn (PS3.3 C.8.8.14.8).

    Among many control points, a step that is short or none is taken as it is: planning systems keep stating the
    direction while the gantry rests. So they do in a beam that they call static.
    """
    angles = angles_of(points, "GantryAngle")
    directions = carried((point.get("GantryRotationDirection") or None for point in points), "NONE")
    signs, steps = np.array([{"CW": 1, "CC": -1}.get(one, 0) for one in directions[:-1]]), np.diff(angles)
    is_long = np.abs(steps) > _PLAIN_STEP_DEGREES if len(points) > 2 else True
    may_turn = (steps != 0) | (not is_static)
    steps = steps + np.where(is_long & may_turn & (steps * signs <= 0), 360 * signs, 0)
    return angles[0] + np.concatenate([[0], steps.cumsum()])
