"""Boxes around masks, and the mask of the patient."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearcone.units import TISSUE_FROM_HU

Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

_THINNEST_BODY_MM = 12.0  # a couch top or a mask is thinner


def span(present: Mask) -> slice:
    """From the first true value to the last."""
    found = np.flatnonzero(present)
    return slice(int(found[0]), int(found[-1]) + 1) if found.size else slice(0, 0)


def bounding_box(mask: Mask) -> Box:
    return span(mask.any(1)), span(mask.any(0))


def box_around(mask: Mask, margin: int = 0) -> tuple[slice, ...]:
    """The bounding box of a mask of any dimension, widened on every side."""
    spans = (span(mask.any(tuple(set(range(mask.ndim)) - {axis}))) for axis in range(mask.ndim))
    return widened(spans, margin)


def widened(box: Iterable[slice], margin: int) -> tuple[slice, ...]:
    return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)


def window_px(reach_mm: float, pixel_mm: tuple[float, float]) -> list[int]:
    """The odd sides of a filter that reaches this far from its centre."""
    return [2 * round(reach_mm / mm) + 1 for mm in pixel_mm]


def body_mask(hu: NDArray[Any], pixel_mm: tuple[float, float]) -> Mask:
    """The patient in each axial slice, with lungs and gas, and without the couch."""
    from scipy import ndimage  # slow to import, and translation does not need it

    size = window_px(_THINNEST_BODY_MM / 2, pixel_mm)
    body = np.zeros(hu.shape, bool)
    for number, section in enumerate(hu):
        box = bounding_box(section > TISSUE_FROM_HU)  # most of a slice is air
        solid = ndimage.uniform_filter(section[box].astype(np.float32), 3) > TISSUE_FROM_HU
        gaps, _ = ndimage.label(np.pad(~solid, 1, constant_values=True))
        filled = gaps[1:-1, 1:-1] != gaps[0, 0]
        body[number][box] = ndimage.maximum_filter(ndimage.minimum_filter(filled, size, mode="constant"), size)
    return body
