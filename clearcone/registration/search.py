"""Tries every shift of the CT, so that origins and frames of reference do not matter."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import fft, ndimage

from clearcone.registration.resampling import coarsened
from clearcone.registration.target import TISSUE_WINDOW_HU, Target
from clearcone.units import AIR_HU

_VOXEL_MM = 6.0
_LEAST_OVERLAP = 0.15
_MOST_SHIFTS, _LEAST_SHARE_OF_BEST, _APART_VOXELS = 6, 0.6, 2


def likely_shifts_mm(target: Target, ct: sitk.Image) -> NDArray[np.float64]:
    """The peaks of the masked correlation, highest first."""
    images = [
        coarsened(image, _VOXEL_MM, outside)
        for image, outside in ((target.image, AIR_HU), (target.as_image(target.mask), 0), (ct, np.nan))
    ]
    here, weight, there = (sitk.GetArrayFromImage(image) for image in images)
    score = _correlation(here.clip(*TISSUE_WINDOW_HU), weight > 0.5, there.clip(*TISSUE_WINDOW_HU))
    high = score >= min(_LEAST_SHARE_OF_BEST * score.max(), score.max())
    peaks = np.argwhere(high & (score == ndimage.maximum_filter(score, 2 * _APART_VOXELS + 1)))
    best = peaks[np.argsort(-score[*peaks.T], kind="stable")[:_MOST_SHIFTS]]
    return np.subtract(images[2].GetOrigin(), images[0].GetOrigin()) + (best - here.shape + 1)[:, ::-1] * _VOXEL_MM


def _correlation(here: NDArray[np.float32], mask: NDArray[np.bool_], there: NDArray[np.float32]) -> NDArray[np.float32]:
    """At every shift, over the voxels that both have, and a little less where those are few."""
    full = np.add(here.shape, there.shape) - 1
    padded = [fft.next_fast_len(int(side), real=True) for side in full]
    known, there = ~np.isnan(there), np.nan_to_num(there)
    of_here = [fft.rfftn(np.flip(here**power * mask), padded) for power in range(3)]
    of_there = [fft.rfftn(there**power * known, padded) for power in range(3)]

    def sums(power_here: int, power_there: int) -> NDArray[np.float32]:
        return fft.irfftn(of_here[power_here] * of_there[power_there], padded)[*map(slice, full)]

    count, sum_here, sum_there = sums(0, 0).clip(min=1), sums(1, 0), sums(0, 1)
    covariance = sums(1, 1) - sum_here * sum_there / count
    spreads = [
        (squares - total**2 / count).clip(min=100 * count)
        for squares, total in ((sums(2, 0), sum_here), (sums(0, 2), sum_there))
    ]
    overlap = count / count.max()
    return covariance / np.sqrt(spreads[0] * spreads[1]) * overlap**0.25 * (overlap > _LEAST_OVERLAP)
