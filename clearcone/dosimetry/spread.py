"""A fluence, spread sideways by the kernel exp(-r / w) / r at a ladder of widths w.

That kernel is a mixture of Gaussians whose standard deviation is half-normal with the scale w. Gaussians are separable,
so a blur is two matrix products, from any pixels to any others.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

SIGMAS_MM = 0.4 * 1.7 ** torch.arange(15.0)
_RUNG = math.log(1.5)


def mixture(widths_mm: Tensor) -> Tensor:
    """For each width, the share of each of `SIGMAS_MM`."""
    between_mm = (SIGMAS_MM[:-1] * SIGMAS_MM[1:]).sqrt()
    edges_mm = torch.cat([torch.zeros(1), between_mm, torch.tensor([math.inf])])
    return torch.erf(edges_mm / (widths_mm[:, None] * math.sqrt(2))).diff()


def gaussians(edges_mm: Tensor, at_mm: Tensor, sigmas_mm: Tensor) -> Tensor:
    """By standard deviation, the matrix that blurs pixels with these edges and samples them at these places."""
    reach = (edges_mm - at_mm[:, None]) / (sigmas_mm[:, None, None] * math.sqrt(2))
    return torch.erf_(reach).diff().mul_(0.5)


@dataclass(frozen=True)
class Ladder:
    """Widths that rise by a constant factor."""

    least_mm: float
    count: int

    @property
    def widths_mm(self) -> Tensor:
        return self.least_mm * torch.exp(_RUNG * torch.arange(self.count))

    def look_up(self, rungs: Tensor, width_mm: Tensor) -> Tensor:
        """`rungs` holds an image for each width. The result has one for each image in `width_mm`, which is used up."""
        place = width_mm.log_().sub_(math.log(self.least_mm)).div_(_RUNG).clamp_(0, self.count - 1.001)
        below = place.long()
        return rungs.gather(0, below).lerp_(rungs[1:].gather(0, below), place.frac_())
