"""CBCT faults that are simplest to state in the image. Each function takes and returns attenuation."""

import torch
from torch import Tensor

from clearcone.simulation.shapes import Number, coordinates_mm, radius_mm
from clearcone.translators.filters import blur
from clearcone.units import WORKING_PIXEL_MM

_BONE_FROM_ATTENUATION = 1.1
_SOFT_TISSUE_SPREAD = 0.15
_UNSEEN_REACH_PX = 25.0


def bone_contrast(image: Tensor, change: Number) -> Tensor:
    """Another tube voltage changes bone more than water."""
    return image + change * (image - _BONE_FROM_ATTENUATION).clamp(min=0)


def glare(image: Tensor, share: Number, width_mm: Number) -> Tensor:
    """Light that spreads in the detector moves a share of each pixel into its surroundings."""
    return image + share * (blur(image, width_mm / WORKING_PIXEL_MM) - image)


def calibrate(image: Tensor, truth: Tensor, field: Tensor) -> Tensor:
    """Scale soft tissue to its true mean, as a calibration for this size of patient would."""
    soft = field & ((truth - 1).abs() < _SOFT_TISSUE_SPREAD)
    level = (image * soft).sum((2, 3), keepdim=True) / (truth * soft).sum((2, 3), keepdim=True).clamp(min=1)
    return image / torch.where(level > 0.3, level, 1.0)  # too little soft tissue to tell


def gain(image: Tensor, error: Number) -> Tensor:
    """A wrong calibration, the same everywhere or varying over the image."""
    return image * (1 + error)


def cupping(image: Tensor, field_mm: Number, depth: Number, power: Number) -> Tensor:
    """The centre reads lower than the edge, or higher if `depth` is negative."""
    return gain(image, depth * ((2 * radius_mm(image) / field_mm).clamp(max=1) ** power - 0.3))


def crescent(image: Tensor, field_mm: Number, depth: Number, power: Number, direction_rad: Tensor) -> Tensor:
    """A bow-tie that sags as the gantry turns darkens one side of the periphery and brightens the other."""
    x, y = coordinates_mm(image)
    side = torch.cos(torch.atan2(y, x) - direction_rad)
    return image * torch.exp(depth * side * (2 * radius_mm(image) / field_mm).clamp(max=1) ** power)


def haze(image: Tensor, attenuation: Number, contrast_loss: Number) -> Tensor:
    """A veil that lifts air, and may flatten contrast."""
    return image * (1 - attenuation * contrast_loss) + attenuation


def bright_rim(image: Tensor, unseen: Tensor, field_mm: Number, strength: Number, width_mm: Number) -> Tensor:
    """Matter outside the field of view is reconstructed into its rim."""
    depth_mm = (field_mm / 2 - radius_mm(image)).clamp(min=0)
    return image + strength * blur(unseen, _UNSEEN_REACH_PX) * torch.exp(-depth_mm / width_mm)


def edge_ring(image: Tensor, field_mm: Number, attenuation: Number, width_mm: Number) -> Tensor:
    """The thin circle that the filter leaves at the detector's edge, in air too."""
    return image + attenuation * torch.exp(-((field_mm / 2 - radius_mm(image)).abs() / width_mm).clamp(max=20))
