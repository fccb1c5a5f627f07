"""The fluence of a part of a beam, in Gy of the kernel: fine where the field is open, and coarse all round."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from clearcone.dosimetry.apertures import centres, overlaps, reach_mm, transmitted
from clearcone.dosimetry.beam_model import BLOCK_TRANSMISSION, HEAD_SCATTER_PARTS, JAW_TRANSMISSION, BeamModel
from clearcone.dosimetry.delivery import Moments
from clearcone.dosimetry.spread import SIGMAS_MM, Ladder, gaussians, mixture
from clearcone.records.plan import Beam

_COARSE_MM, _FINE_MM, _LEAST_REACH_MM, _MOST_REACH_MM = 5.0, 1.0, 200.0, 300.0
_OPEN_SHARE = 0.01  # of the highest fluence, above what leaks


@dataclass(frozen=True)
class Fluence:
    values: Tensor  # by the collimator's Y and X
    edges_mm: tuple[Tensor, Tensor]  # along X and Y

    def blurred(self, at_mm: tuple[Tensor, Tensor], sigmas_mm: Tensor) -> Tensor:
        columns, rows = (gaussians(edges, at, sigmas_mm) for edges, at in zip(self.edges_mm, at_mm, strict=True))
        return rows @ self.values @ columns.mT

    def spread(self, ladder: Ladder, x_mm: Tensor, y_mm: Tensor, pitch_mm: float, own_sigma_mm: float) -> Tensor:
        """By the ladder's width, at points that lie about `pitch_mm` apart."""
        lattice = [torch.arange(float(one.min()), float(one.max()) + 2 * pitch_mm, pitch_mm) for one in (x_mm, y_mm)]
        blurred = self.blurred((lattice[0], lattice[1]), (SIGMAS_MM**2 + own_sigma_mm**2).sqrt())
        rungs = torch.tensordot(mixture(ladder.widths_mm), blurred, 1)
        places = [
            (one - axis[0]) / (axis[-1] - axis[0]) * 2 - 1 for one, axis in zip((x_mm, y_mm), lattice, strict=True)
        ]
        return torch.nn.functional.grid_sample(rungs[None], torch.stack(places, -1)[None], align_corners=True)[0]


@dataclass(frozen=True)
class Exposure:
    direct: Fluence  # straight from the focal spot, in a box around the open field
    stray: Fluence  # what leaks outside that box, and what the head scatters
    whole: Fluence

    @classmethod
    def of(cls, beam: Beam, moments: Moments, model: BeamModel, monitor_units: float) -> "Exposure":
        def through(edges_mm: tuple[Tensor, Tensor]) -> Tensor:
            leaks = {"leaves": model.leaf_transmission, "jaws": JAW_TRANSMISSION, "blocks": BLOCK_TRANSMISSION}
            return transmitted(beam, moments, edges_mm, leaf_gap_mm=model.leaf_gap_mm, **leaks)

        def in_gray(passed: Tensor, edges_mm: tuple[Tensor, Tensor]) -> Tensor:
            radius_mm = torch.hypot(centres(edges_mm[0]), centres(edges_mm[1])[:, None])
            return passed * model.off_axis(radius_mm) * (monitor_units * model.gy_per_mu)

        count = math.ceil(min(max(reach_mm(beam), _LEAST_REACH_MM), _MOST_REACH_MM) / _COARSE_MM)
        side_mm = torch.arange(-count, count + 1) * _COARSE_MM
        coarse_mm, passed = (side_mm, side_mm), through((side_mm, side_mm))
        above_leak = passed - min(model.leaf_transmission * moments.shares.sum(), passed.max().item() / 2)
        rows, columns = (above_leak >= _OPEN_SHARE * above_leak.max()).nonzero().T
        box = [slice(max(int(one.min()) - 1, 0), min(int(one.max()) + 2, 2 * count)) for one in (columns, rows)]
        x_mm, y_mm = (torch.arange(side_mm[one.start], side_mm[one.stop] + _FINE_MM / 2, _FINE_MM) for one in box)
        fine = in_gray(through((x_mm, y_mm)), (x_mm, y_mm))
        outside = in_gray(passed, coarse_mm)
        outside[box[1], box[0]] = 0
        inside = overlaps(side_mm, y_mm) @ fine @ overlaps(side_mm, x_mm).T
        shares, sigmas_mm = torch.tensor(HEAD_SCATTER_PARTS).T
        scattered = Fluence(inside + outside, coarse_mm).blurred((centres(side_mm), centres(side_mm)), sigmas_mm)
        focal = 1 - model.head_scatter
        stray = focal * outside + model.head_scatter * torch.tensordot(shares, scattered, 1)
        return cls(
            Fluence(focal * fine, (x_mm, y_mm)),
            *map(partial(Fluence, edges_mm=coarse_mm), (stray, stray + focal * inside)),
        )
