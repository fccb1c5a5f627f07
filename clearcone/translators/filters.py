"""Image filters on batches. A blur can have a width of its own for each image."""

import torch
from torch import Tensor

_REACH_SIGMAS = 4  # beyond it weights become denormal floats, which are slow


def blur_along_rows(images: Tensor, sigma_px: Tensor | float) -> Tensor:
    """Blur the last axis. Near the border the kernel is renormalised, so flat images stay flat."""
    size = images.shape[-1]
    if not isinstance(sigma_px, Tensor):
        sigma_px = images.new_full((1,), sigma_px)
    distance = torch.arange(1 - size, size, device=images.device) / sigma_px.reshape(-1, 1, 1).clamp(min=1e-3)
    profile = torch.exp(-0.5 * distance**2) * (distance.abs() < _REACH_SIGMAS)
    kernel = profile.unfold(-1, size, 1).flip(-2)
    with torch.autocast(images.device.type, enabled=False):  # half precision would cost whole HU
        return images @ kernel / kernel.sum(-2, keepdim=True)


def blur(images: Tensor, sigma_px: Tensor | float) -> Tensor:
    return blur_along_rows(blur_along_rows(images.mT, sigma_px).mT, sigma_px)


def enclosed(solid: Tensor) -> Tensor:
    """A mask with its holes filled: what has something solid on all four sides."""
    return _between_first_and_last(solid) & _between_first_and_last(solid.mT).mT


def _between_first_and_last(solid: Tensor) -> Tensor:
    from_start = torch.arange(1, solid.shape[-1] + 1, dtype=torch.int16, device=solid.device)
    from_end, counts = from_start.flip(0), solid.to(torch.int16)
    last, first = ((counts * place).amax(-1, keepdim=True) for place in (from_start, from_end))
    return (from_start <= last) & (from_end <= first)


def soft_limit(values: Tensor, limit: float) -> Tensor:
    """Small values as they are, and large ones squeezed to within ±`limit`."""
    return limit * torch.tanh(values / limit)
