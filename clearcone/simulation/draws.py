"""Random values, one for each image of a batch, shaped to broadcast over it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

Range = tuple[float, float]


class Draws:
    """Takes its numbers from torch's global generator."""

    def __init__(self, like: Tensor) -> None:
        self._count, self._device = len(like), like.device

    def uniform(self, bounds: Range) -> Tensor:
        low, high = bounds
        return low + (high - low) * torch.rand(self._count, 1, 1, 1, device=self._device)

    def log_uniform(self, bounds: Range) -> Tensor:
        return self.uniform((math.log(bounds[0]), math.log(bounds[1]))).exp()

    def chance(self, probability: float) -> Tensor:
        return self.uniform((0, 1)) < probability

    def sign(self) -> Tensor:
        return torch.where(self.chance(0.5), 1.0, -1.0)

    def sometimes(self, probability: float, bounds: Range) -> Tensor:
        """A uniform value with the given probability, else zero."""
        return self.chance(probability) * self.uniform(bounds)

    def smooth_field(self, like: Tensor, knots: tuple[int, int], channels: int = 1) -> Tensor:
        """Noise of about unit deviation that bends `knots` times down and across the image."""
        values = torch.randn(self._count, channels, *knots, device=self._device)
        return F.interpolate(values, like.shape[-2:], mode="bicubic", align_corners=True)

    def place(self, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """The row and column of one pixel of each mask, or of any pixel where a mask is empty."""
        share = (allowed.flatten(1) + 1e-9).cumsum(1)
        index = torch.searchsorted(share, share[:, -1:] * self.uniform((0, 0.999)).flatten(1)).view(-1, 1, 1, 1)
        return index // allowed.shape[-1], index % allowed.shape[-1]
