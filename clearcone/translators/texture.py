"""Measures of an image's noise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.translators.fgdm.edges import magnitude, sobel
from clearcone.translators.filters import blur

CT_NOISE_ATTENUATION = 0.01  # the unit in which texture enters and leaves the networks
FLATNESS_PX = 3.0
_CELL_PX = 8
_LARGEST_NOISE_STEP_ATTENUATION = 0.06  # a larger step between pixels is an edge
_SOFT_TISSUE_SPREAD, _FLAT_SOBEL_ATTENUATION = 0.2, 0.04
_MATTER_ATTENUATION = (0.05, 0.6)


def roughness(images: Tensor) -> Tensor:
    """How much neighbouring pixels differ, from 0 to 1, in cells of 8 by 8."""
    corner = images[..., :-1, :-1]
    steps = (images[..., 1:, :-1] - corner).abs() + (images[..., :-1, 1:] - corner).abs()
    shares = (steps / (2 * _LARGEST_NOISE_STEP_ATTENUATION)).clamp(max=1)
    return F.avg_pool2d(shares, _CELL_PX, ceil_mode=True)


def flatness(images: Tensor) -> Tensor:
    """Near 1 in soft tissue where noise is all there is to see, and 0 elsewhere."""
    smooth = blur(images.detach(), FLATNESS_PX)
    is_level = torch.exp(-(magnitude(sobel(smooth)) / _FLAT_SOBEL_ATTENUATION).square().clamp(max=20))
    return is_level * ((smooth - 1).abs() < _SOFT_TISSUE_SPREAD)


def flat_tissue(images: Tensor) -> Tensor:
    """`flatness` as weights that sum to 1 in each image."""
    weights = flatness(images) + 1e-9
    return weights / weights.sum((2, 3), keepdim=True)


def matter(images: Tensor) -> Tensor:
    """0 in air, where no texture belongs, and 1 in tissue."""
    low, high = _MATTER_ATTENUATION
    return ((images.detach() - low) / (high - low)).clamp(0, 1)
