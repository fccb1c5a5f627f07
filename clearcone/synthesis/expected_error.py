"""A map of how far off the synthetic CT is likely to be, from the CBCT alone."""

from dataclasses import replace

import numpy as np

from clearcone.records.masks import box_around
from clearcone.synthesis.stack import Hu, Stack

_NEAR_MM, _FAR_MM = 3.0, 15.0
_FLOOR_HU = 15.0
# A non-negative fit to the true error on simulated CBCT of training patients: `benchmarks/expected_error.py --fit`.
_WEIGHTS = (0.02, 0.15, 0.22, 0.13)


def signs_of_error(cbct: Stack, corrected: Hu, sct: Hu) -> list[Hu]:
    """Error is likely where shading was strong, or uneven; where the translator changed much; and at edges."""
    shading = cbct.smoothed(corrected - cbct.hu, _NEAR_MM)
    uneven = shading - cbct.smoothed(shading, _FAR_MM)
    edges = sct - cbct.smoothed(sct, _NEAR_MM)
    return [cbct.smoothed(np.abs(sign), _NEAR_MM) for sign in (shading, uneven, sct - corrected, edges)]


def expected_error_hu(cbct: Stack, corrected: Stack, sct: Stack) -> Hu:
    """Zero outside the body."""
    box, error = box_around(sct.body, 12), np.zeros_like(sct.hu)
    signs = signs_of_error(replace(cbct, hu=cbct.hu[box]), corrected.hu[box], sct.hu[box])
    error[box] = _FLOOR_HU + sum(weight * sign for weight, sign in zip(_WEIGHTS, signs, strict=True))
    return error * sct.body
