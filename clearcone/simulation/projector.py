"""Parallel-beam projection and filtered back-projection, through the Fourier slice theorem.

Reading rays out of the image's spectrum takes a fiftieth of the work of tracing them.
"""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.units import WORKING_PIXEL_MM

VIEWS = 361  # over a full turn; odd, so that opposite views interleave
WATER_ATTENUATION_PER_MM = 0.02
_ATTENUATION_PER_PIXEL = WATER_ATTENUATION_PER_MM * WORKING_PIXEL_MM
_KERNEL_WIDTH = 4


def _kernel(distance: Tensor) -> Tensor:
    """The "exponential of a semicircle", good to 0.1% on a spectrum sampled twice as densely as needed."""
    height = (1 - (2 * distance / _KERNEL_WIDTH) ** 2).clamp(min=0).sqrt()
    return torch.exp(2.3 * _KERNEL_WIDTH * (height - 1))


def _weighted_sums(values: Tensor, index: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    """A sparse matrix times each complex image of a batch."""
    table = torch.view_as_real(values.flatten(1).T.contiguous()).flatten(1)
    sums = F.embedding_bag(index, table, starts, mode="sum", per_sample_weights=weights)
    return torch.view_as_complex(sums.view(len(starts), -1, 2)).T


class Projector:
    """Sinograms are (batch, 1, views, side) line integrals of attenuation. `side_px` must be even."""

    def __init__(self, side_px: int, device: torch.device) -> None:
        self._side, self._padded = side_px, 2 * side_px
        angle = torch.arange(VIEWS)[:, None] * 2 * math.pi / VIEWS
        frequency = torch.arange(side_px + 1)
        columns, column_weights = self._neighbours(frequency * angle.cos())
        rows, row_weights = self._neighbours(frequency * angle.sin())
        cells = (rows[..., :, None] * self._padded + columns[..., None, :]).flatten()
        weights = (row_weights[..., :, None] * column_weights[..., None, :]).flatten()
        self._read = [part.to(device) for part in (cells, weights, torch.arange(0, len(cells), _KERNEL_WIDTH**2))]
        by_cell, order = cells.sort()
        starts = torch.searchsorted(by_cell, torch.arange(self._padded**2))
        self._spread = [part.to(device) for part in (order // _KERNEL_WIDTH**2, weights[order], starts)]
        self._taper = self._kernel_taper().to(device)
        self._ramp = self._ramp_filter().to(device)

    def project(self, images: Tensor) -> Tensor:
        spectrum = torch.fft.fft2(self._centre_to_origin(images / self._taper, (-2, -1)))
        rays = _weighted_sums(spectrum, *self._read).reshape(len(images), 1, VIEWS, -1)
        return self._origin_to_centre(torch.fft.irfft(rays), (-1,)) * _ATTENUATION_PER_PIXEL

    def reconstruct(self, sinograms: Tensor) -> Tensor:
        rays = torch.fft.rfft(self._centre_to_origin(sinograms, (-1,))) * self._ramp
        spectrum = _weighted_sums(rays, *self._spread).reshape(len(rays), 1, self._padded, self._padded)
        images = self._origin_to_centre(torch.fft.ifft2(spectrum).real, (-2, -1))
        return images / self._taper * (2 * self._padded * math.pi / VIEWS / _ATTENUATION_PER_PIXEL)

    def _neighbours(self, position: Tensor) -> tuple[Tensor, Tensor]:
        nearby = (position[..., None] - _KERNEL_WIDTH / 2).ceil() + torch.arange(_KERNEL_WIDTH)
        return nearby.long() % self._padded, _kernel(nearby - position[..., None])

    def _kernel_taper(self) -> Tensor:
        """Interpolating the spectrum multiplies the image by the kernel's Fourier transform."""
        distance = torch.linspace(-_KERNEL_WIDTH / 2, _KERNEL_WIDTH / 2, 201)
        phase = (torch.arange(self._side)[:, None] - self._side // 2) * 2 * math.pi / self._padded
        taper = torch.trapezoid(_kernel(distance) * torch.cos(phase * distance), distance)
        return taper[:, None] * taper

    def _ramp_filter(self) -> Tensor:
        """The Ram-Lak filter from its taps, which gets the mean right where |f| itself does not."""
        lag = torch.fft.fftfreq(self._padded, 1 / self._padded).round()
        taps = torch.where(lag % 2 == 1, -((math.pi * lag) ** -2), 0.25 * (lag == 0))
        ramp: Tensor = torch.fft.rfft(taps).real
        ramp[[0, -1]] /= 2  # every other frequency also stands for its negative
        return ramp

    def _centre_to_origin(self, values: Tensor, axes: tuple[int, ...]) -> Tensor:
        return F.pad(values, (0, self._side) * len(axes)).roll([-self._side // 2] * len(axes), axes)

    def _origin_to_centre(self, values: Tensor, axes: tuple[int, ...]) -> Tensor:
        half = self._side // 2
        for axis in axes:
            values = torch.cat([values.narrow(axis, -half, half), values.narrow(axis, 0, half)], axis)
        return values


@cache
def projector_for(side_px: int, device: torch.device) -> Projector:
    return Projector(side_px, device)
