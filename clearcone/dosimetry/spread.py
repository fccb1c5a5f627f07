"""A fluence, spread sideways by the kernel exp(-r / w) / r at any width w.

That kernel is a mixture of Gaussians whose standard deviation is half-normal with the scale w. Gaussians are separable,
so a blur is two matrix products, from any pixels to any others.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

SIGMAS_MM = 0.4 * 1.75 ** torch.arange(14.0)


def mixture(widths_mm: Tensor) -> Tensor:
    """For each width, the share of each of `SIGMAS_MM`."""
    between_mm = (SIGMAS_MM[:-1] * SIGMAS_MM[1:]).sqrt()
    edges_mm = torch.cat([torch.zeros(1), between_mm, torch.tensor([math.inf])])
    return torch.erf(edges_mm / (widths_mm[:, None] * math.sqrt(2))).diff()


@dataclass(frozen=True)
class Widths:
    """A range of widths, over which a spread fluence is a polynomial in the width's logarithm.

    Evaluating that takes a third of the time that looking it up in a stack of images would.
    """

    least_mm: float
    most_mm: float
    terms: int

    def mixture(self) -> Tensor:
        """For each power of the polynomial, the share of each of `SIGMAS_MM`. It is exact at Chebyshev's nodes."""
        nodes = torch.cos((torch.arange(self.terms, dtype=torch.float64) + 0.5) * math.pi / self.terms)
        widths_mm = self.least_mm * (self.most_mm / self.least_mm) ** ((nodes + 1) / 2)
        return torch.linalg.solve(torch.vander(nodes, increasing=True), mixture(widths_mm)).float()

    def place(self, width_mm: Tensor) -> Tensor:
        """From -1 to 1. It uses up its argument."""
        scale = 2 / math.log(self.most_mm / self.least_mm)
        return width_mm.clamp_(self.least_mm, self.most_mm).log_().mul_(scale).sub_(1 + scale * math.log(self.least_mm))


def polynomial(coefficients: Tensor, places: Tensor) -> Tensor:
    """An image for each power gives one for each image of places. A fluence is never negative."""
    values = torch.addcmul(coefficients[-2], coefficients[-1], places)
    for coefficient in coefficients.unbind()[-3::-1]:
        torch.addcmul(coefficient, values, places, out=values)
    return values.clamp_(min=0)
