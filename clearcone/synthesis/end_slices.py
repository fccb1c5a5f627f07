"""The slices at a CBCT's ends that the cone did not expose in full. A head that merely tapers passes."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask
from clearcone.synthesis.stack import Hu, Stack
from clearcone.units import AIR_HU

_END_MM, _LEAST_EXPOSURE = 24.0, 0.9
_FAINTEST_SHARE = 0.1  # of tissue's density
_TIP_MM2 = 3500.0  # a slice that grazes the top of a head is faint, and no larger than this
_LEAST_NARROWING = 2.5  # of the radius, in mm for each mm. A cone's is over 5
_LEAST_CUT_SHARE = 0.15
_COARSE_PIXEL_MM = 4.0


def sound_slices(cbct: Stack, axes: list[NDArray[np.float64]]) -> Mask:
    """`axes` holds maps of the distance from where the scanner's axis may lie."""
    sound = cbct.hu.max((1, 2)) > AIR_HU
    occupied = np.flatnonzero(sound)
    for inward in (occupied, occupied[::-1]):
        count = max(_dim_count(cbct, inward), *(_narrowed_count(cbct, inward, radius_mm) for radius_mm in axes))
        sound[inward[:count]] = False
    return sound


def _dim_count(cbct: Stack, inward: NDArray[np.intp]) -> int:
    """Rays reach the last slices from some angles only, so their tissue is fainter than that further in."""
    reach = min(int(_END_MM / cbct.slice_mm), (len(inward) - 1) // 3)
    if reach < 1:
        return 0
    step = max(int(_COARSE_PIXEL_MM / max(cbct.pixel_mm)), 1)
    pixel_mm2 = float(np.prod(cbct.pixel_mm)) * step**2
    *ends, inner = cbct.smoothed(cbct.hu[inward[: reach + 1]] - AIR_HU, 2.0)[:, ::step, ::step]
    level = _tissue_level(cbct.hu[inward[reach:-reach], ::step, ::step] - AIR_HU)
    body = inner > level / 2
    if not body.any():
        return 0
    further_in, count = body, 0
    for number, end in reversed(list(enumerate(ends))):
        own_level = np.clip(np.percentile(end[body], 90), 2 * _FAINTEST_SHARE * level, level)
        matter = body & (end > own_level / 2)
        core = ndimage.binary_erosion(matter)
        is_tip = matter.sum() < min(_TIP_MM2 / pixel_mm2, 0.7 * body.sum())
        breaks_off = further_in.sum() > max(2 * _TIP_MM2 / pixel_mm2, 10 * matter.sum())
        is_dim = core.any() and (end[core] / inner[core].clip(max=level)).clip(max=1).mean() < _LEAST_EXPOSURE
        if breaks_off or (is_dim and not is_tip):
            count = max(count, number + 1)
        further_in = matter
    return count


def _tissue_level(above_air: Hu) -> float:
    matter = above_air[above_air > min(float(np.percentile(above_air, 99)), -AIR_HU) / 2]
    return float(np.median(matter)) if matter.size else -AIR_HU


def _narrowed_count(cbct: Stack, inward: NDArray[np.intp], radius_mm: NDArray[np.float64]) -> int:
    """Many scanners blank what the cone missed, which leaves ever smaller circles that run through the body."""

    def reach_mm(number: int) -> float:
        return float(radius_mm[cbct.hu[number] > AIR_HU].max())

    for count, (number, next_number) in enumerate(pairwise(inward[: len(inward) // 2 + 1])):
        edge_mm = reach_mm(number)
        edge = (radius_mm <= edge_mm) & (radius_mm > edge_mm - max(cbct.pixel_mm))
        is_cut = np.mean(cbct.hu[number][edge] > AIR_HU / 2) > _LEAST_CUT_SHARE
        if not is_cut or reach_mm(next_number) - edge_mm < _LEAST_NARROWING * cbct.slice_mm:
            return count
    return len(inward) // 2
