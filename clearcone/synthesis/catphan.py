"""Tells a CatPhan from a patient by its voxels."""

import numpy as np

from clearcone.synthesis.stack import Stack

_SAMPLED_SLICES = 12
_CATPHAN_DIAMETER_MM, _LEAST_ROUNDNESS = (190, 212), 0.97
_ANATOMY_MM, _MOST_ANATOMY_HU = (2.0, 8.0), 6.0


def is_catphan(stack: Stack) -> bool:
    """Most of its slices are discs of 20 cm, and some are even. A patient who fills a 20 cm field has anatomy."""
    sample = Stack(stack.hu[:: max(1, len(stack.hu) // _SAMPLED_SLICES)], stack.pixel_mm, stack.slice_mm)
    anatomy_hu = []
    for hu, body in zip(sample.hu[sample.full_slices()], sample.body[sample.full_slices()], strict=True):
        diameter_mm = 2 * np.sqrt(body.sum() * np.prod(stack.pixel_mm) / np.pi)
        from_centre_mm = stack.distance_mm(*np.argwhere(body).mean(0))
        roundness = body[from_centre_mm < diameter_mm / 2].mean()
        if _CATPHAN_DIAMETER_MM[0] < diameter_mm < _CATPHAN_DIAMETER_MM[1] and roundness > _LEAST_ROUNDNESS:
            fine, coarse = (stack.smoothed(hu, mm)[from_centre_mm < diameter_mm / 3] for mm in _ANATOMY_MM)
            anatomy_hu.append(np.median(np.abs(fine - coarse)))
    return len(anatomy_hu) > len(sample.full_slices()) / 2 and bool(min(anatomy_hu) < _MOST_ANATOMY_HU)
