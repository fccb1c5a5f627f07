"""How deep within a slice's mask its pixels lie. Every few pixels are enough to tell how thick a thing is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask

COARSE_PIXEL_MM = 4.0


def coarse(section: NDArray[Any], pixel_mm: tuple[float, float]) -> NDArray[Any]:
    return section[:: _step(pixel_mm), :: _step(pixel_mm)]


def _step(pixel_mm: tuple[float, float]) -> int:
    return max(int(COARSE_PIXEL_MM / max(pixel_mm)), 1)


def coarse_depth_mm(mask: Mask, pixel_mm: tuple[float, float]) -> NDArray[np.float64]:
    padded = np.pad(coarse(mask, pixel_mm), 1)
    return ndimage.distance_transform_edt(padded, np.multiply(pixel_mm, _step(pixel_mm)))[1:-1, 1:-1]
