"""Padding: a flat region that reaches the image's border. Its value means nothing, even if it is water's."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clearcone.records.masks import Mask

_FLAT_RUN_PX = 12  # two pixels deep: no measured tissue is so even


def padding_values(voxels: NDArray[Any]) -> list[float]:
    return np.unique(np.concatenate([edge[:, 0][_flat_runs(edge)] for edge in _edges(voxels)])).tolist()


def padding_mask(voxels: NDArray[Any], values: Collection[float], air_below: float) -> Mask:
    """The padding and its islands in the air around the body. Voxels of the same value inside the body are none."""
    from scipy import ndimage  # slow to import, and most padding is air as it is

    seeds, padding = np.zeros((2, *voxels.shape), bool)
    for edge, seeds_there in zip(_edges(voxels), _edges(seeds), strict=True):
        seeds_there[:, 0] |= _flat_runs(edge)
    for value in values:
        for number in np.flatnonzero((seeds & (voxels == value)).any((1, 2))):
            regions, count = ndimage.label(voxels[number] == value)
            beside = ndimage.maximum_filter(regions, 3) * (regions == 0)
            in_air, in_matter = (
                np.bincount(beside[side], minlength=count + 1)
                for side in (voxels[number] < air_below, voxels[number] >= air_below)
            )
            is_padding = (np.bincount(regions[seeds[number]], minlength=count + 1) > 0) | (in_air > 3 * in_matter)
            is_padding[0] = False
            padding[number] |= is_padding[regions]
    return padding


def _edges(voxels: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of the two outermost lines on each side of every slice."""
    turned = voxels.swapaxes(1, 2)
    return [voxels[:, :2], voxels[:, :-3:-1], turned[:, :2], turned[:, :-3:-1]]


def _flat_runs(edge: NDArray[Any]) -> Mask:
    """The places along an edge at which a run of one value starts."""
    starts = np.zeros(edge[:, 0].shape, bool)
    if edge.shape[-1] > _FLAT_RUN_PX:
        is_flat = (edge[:, 0, :-1] == edge[:, 0, 1:]) & (edge[:, 0, :-1] == edge[:, 1, :-1])
        starts[:, :-_FLAT_RUN_PX] = sliding_window_view(is_flat, _FLAT_RUN_PX, axis=-1).all(-1)
    return starts
