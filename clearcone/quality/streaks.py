"""How much a result is still streaked, where no CT can tell."""

import numpy as np

from clearcone.records.masks import Mask
from clearcone.synthesis.stack import Hu, Stack, mean

_STREAK_MM, _CLEAR_OF_EDGES_MM, _PLAIN_TISSUE_HU = 4.0, 6.0, 150


def plain_tissue(stack: Stack, hu: Hu) -> Mask:
    """Soft tissue that lies clear of bone, gas and skin."""
    return stack.eroded(np.abs(stack.smoothed(hu, 3.0)) < _PLAIN_TISSUE_HU, _CLEAR_OF_EDGES_MM)


def streaks_hu(stack: Stack, hu: Hu, tissue: Mask) -> float:
    """The deviation from a blurred copy: streaks and noise, but also the finest anatomy."""
    return mean(np.square(hu - stack.smoothed(hu, _STREAK_MM))[tissue]) ** 0.5
