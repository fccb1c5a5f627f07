"""Rows of cells, and the matrices that take values from one such row to another."""

import math

import torch
from torch import Tensor


def overlaps(new_edges: Tensor, old_edges: Tensor) -> Tensor:
    """The matrix that averages old cells into new ones. Beyond the old ones lies 0."""
    low, high = torch.maximum(new_edges[:-1, None], old_edges[:-1]), torch.minimum(new_edges[1:, None], old_edges[1:])
    return (high - low).clamp_(min=0) / new_edges.diff()[:, None]


def centres(edges: Tensor) -> Tensor:
    return (edges[:-1] + edges[1:]) / 2


def gaussians(edges_mm: Tensor, at_mm: Tensor, sigmas_mm: Tensor) -> Tensor:
    """By standard deviation, the matrix that blurs pixels with these edges and samples them at these places."""
    reach = (edges_mm - at_mm[:, None]) / (sigmas_mm[:, None, None] * math.sqrt(2))
    return torch.erf_(reach).diff().mul_(0.5)


def tents(places: Tensor, count: int) -> Tensor:
    """The matrix that interpolates so many values linearly, at places that count them from 0."""
    return (1 - (places[:, None] - torch.arange(count)).abs()).clamp(min=0)
