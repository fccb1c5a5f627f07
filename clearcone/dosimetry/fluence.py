"""The fluence of a part of a beam, in Gy of the kernel: fine where the field is open, and coarse all round."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from clearcone.dosimetry.apertures import reach_mm, transmitted
from clearcone.dosimetry.beam_model import BLOCK_TRANSMISSION, HEAD_SCATTER_PARTS, JAW_TRANSMISSION, BeamModel
from clearcone.dosimetry.cells import centres, gaussians, overlaps
from clearcone.dosimetry.delivery import Moments
from clearcone.records.plan import Beam

_COARSE_MM, _FINE_MM = 5.0, 1.0
_OPEN_SHARE = 0.01  # of the highest fluence, above what leaks


@dataclass(frozen=True)
class Fluence:
    values: Tensor  # by the collimator's Y and X
    edges_mm: tuple[Tensor, Tensor]  # along X and Y

    def blurred(self, at_mm: tuple[Tensor, Tensor], sigmas_mm: Tensor) -> Tensor:
        columns, rows = (gaussians(edges, at, sigmas_mm) for edges, at in zip(self.edges_mm, at_mm, strict=True))
        return rows @ self.values @ columns.mT

    def spread(self, sigmas_mm: Tensor, shares: Tensor, x_mm: Tensor, y_mm: Tensor, pixel_mm: float) -> Tensor:
        """For each row of `shares`, that mixture of blurs at these points. They are interpolated from such pixels."""
        x, y = (torch.arange(float(one.min()), float(one.max()) + 2 * pixel_mm, pixel_mm) for one in (x_mm, y_mm))
        mixed = torch.tensordot(shares, self.blurred((x, y), sigmas_mm), 1)
        places = [(one - axis[0]) / (axis[-1] - axis[0]) * 2 - 1 for one, axis in ((x_mm, x), (y_mm, y))]
        return torch.nn.functional.grid_sample(mixed[None], torch.stack(places, -1)[None], align_corners=True)[0]


@dataclass(frozen=True)
class Exposure:
    direct: Fluence  # straight from the focal spot, in and just around the open field
    stray: Fluence  # what leaks beyond that, and what the head scatters
    whole: Fluence
    open_mm: Tensor  # X and Y, in rows, of places that outline the direct fluence

    @classmethod
    def of(cls, beam: Beam, moments: Moments, model: BeamModel, monitor_units: float) -> "Exposure":
        def through(edges_mm: tuple[Tensor, Tensor]) -> Tensor:
            leaks = {"leaves": model.leaf_transmission, "jaws": JAW_TRANSMISSION, "blocks": BLOCK_TRANSMISSION}
            return transmitted(beam, moments, edges_mm, leaf_gap_mm=model.leaf_gap_mm, **leaks)

        def in_gray(passed: Tensor, edges_mm: tuple[Tensor, Tensor]) -> Tensor:
            radius_mm = torch.hypot(centres(edges_mm[0]), centres(edges_mm[1])[:, None])
            return passed * model.off_axis(radius_mm) * (monitor_units * model.gy_per_mu)

        count = math.ceil(reach_mm(beam) / _COARSE_MM)
        side_mm = torch.arange(-count, count + 1) * _COARSE_MM
        coarse_mm, passed = (side_mm, side_mm), through((side_mm, side_mm))
        above_leak = passed - min(model.leaf_transmission * moments.shares.sum(), passed.max().item() / 2)
        is_open = (above_leak >= _OPEN_SHARE * above_leak.max()).float()
        is_near = torch.nn.functional.max_pool2d(is_open[None], 3, 1, 1)[0]
        rows, columns = is_near.nonzero().T
        x_mm, y_mm = (
            torch.arange(float(side_mm[one.min()]), float(side_mm[one.max() + 1]) + _FINE_MM / 2, _FINE_MM)
            for one in (columns, rows)
        )
        near_shares = overlaps(y_mm, side_mm) @ is_near @ overlaps(x_mm, side_mm).T
        fine = in_gray(through((x_mm, y_mm)), (x_mm, y_mm)) * near_shares
        outside = in_gray(passed, coarse_mm) * (1 - is_near)
        inside = overlaps(side_mm, y_mm) @ fine @ overlaps(side_mm, x_mm).T
        shares, sigmas_mm = torch.tensor(HEAD_SCATTER_PARTS).T
        scattered = Fluence(inside + outside, coarse_mm).blurred((centres(side_mm), centres(side_mm)), sigmas_mm)
        focal = 1 - model.head_scatter
        stray = focal * outside + model.head_scatter * torch.tensordot(shares, scattered, 1)
        return cls(
            Fluence(focal * fine, (x_mm, y_mm)),
            Fluence(stray, coarse_mm),
            Fluence(stray + focal * inside, coarse_mm),
            centres(side_mm)[torch.stack([columns, rows], 1)],
        )
