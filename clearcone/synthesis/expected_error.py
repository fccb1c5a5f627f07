"""A map of how far off the synthetic CT is likely to be, from the CBCT alone."""

import numpy as np

from clearcone.records.masks import box_around
from clearcone.synthesis.stack import Hu, Stack, by_slices

NEAR_MM, _FAR_MM = 3.0, 15.0
_FLOOR_HU = 15.0
# A non-negative fit to the true error on simulated CBCT of training patients: `benchmarks/expected_error.py --fit`.
_WEIGHTS = (0.02, 0.15, 0.22, 0.13)


def signs_of_error(stack: Stack, cbct: Hu, corrected: Hu, sct: Hu) -> list[Hu]:
    """Error is likely where shading was strong, or uneven; where the translator changed much; and at edges."""
    shading = stack.smoothed(corrected - cbct, NEAR_MM)
    uneven = shading - stack.smoothed(shading, _FAR_MM)
    edges = sct - stack.smoothed(sct, NEAR_MM)
    return [np.abs(sign) for sign in (shading, uneven, sct - corrected, edges)]


def expected_error_hu(cbct: Stack, corrected: Stack, sct: Stack) -> Hu:
    """Zero outside the body."""

    def weighed(*volumes: Hu) -> Hu:
        signs = zip(_WEIGHTS, signs_of_error(cbct, *volumes), strict=True)
        return cbct.smoothed(np.asarray(sum(weight * sign for weight, sign in signs)), NEAR_MM) + _FLOOR_HU

    box, error = box_around(sct.body, 12), np.zeros(sct.hu.shape, np.float32)
    np.multiply(by_slices(weighed, cbct.hu[box], corrected.hu[box], sct.hu[box]), sct.body[box], out=error[box])
    return error
