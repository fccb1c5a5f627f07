"""Coordinates, soft-edged shapes and warps on the working grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.units import WORKING_PIXEL_MM

Number = Tensor | float


def axis_mm(size: int, device: torch.device, pixel_mm: float = WORKING_PIXEL_MM) -> Tensor:
    """Pixel positions along one axis, with zero at the centre."""
    return (torch.arange(size, device=device) - (size - 1) / 2) * pixel_mm


def coordinates_mm(like: Tensor) -> tuple[Tensor, Tensor]:
    """x as a row and y as a column, which broadcast to the image."""
    return axis_mm(like.shape[-1], like.device), axis_mm(like.shape[-2], like.device)[:, None]


def radius_mm(like: Tensor) -> Tensor:
    return torch.hypot(*coordinates_mm(like))


def inside(depth_mm: Tensor) -> Tensor:
    """The share of each pixel that a shape covers, from how deep inside it the pixel's centre lies."""
    return (depth_mm / WORKING_PIXEL_MM + 0.5).clamp_(0, 1)


def ellipse(like: Tensor, x_mm: Number, y_mm: Number, diameter_mm: Number, aspect: Number = 1.0) -> Tensor:
    """`aspect` is its width over its height."""
    x, y = coordinates_mm(like)
    return inside(diameter_mm / 2 - ((x - x_mm) ** 2 + ((y - y_mm) * aspect) ** 2).sqrt_())


def resample(images: Tensor, x_mm: Tensor, y_mm: Tensor) -> Tensor:
    """The images read at the given positions, with air beyond their border."""
    x, y = (2 * at / (size * WORKING_PIXEL_MM) for at, size in ((x_mm, images.shape[-1]), (y_mm, images.shape[-2])))
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)[:, 0]
    return F.grid_sample(images, grid, mode="bicubic", align_corners=False).clamp_(min=0)
