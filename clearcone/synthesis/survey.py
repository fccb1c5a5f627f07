"""The one pass over a whole scan that comes before any slice: its shading field, and where it holds matter."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.compute.device import Network, Runtime
from clearcone.progress import Progress
from clearcone.records.masks import Box, bounding_box
from clearcone.synthesis.calibration import normalising_gain
from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.shading_field import ShadingField, consistent_across_slices, near_tissue
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.translators.shading import KNOT_PX, correct

_MATTER_ATTENUATION = 0.2
_CONTEXT_PX = 8


@dataclass(frozen=True)
class Survey:
    grid: WorkingGrid
    shading: list[ShadingField]  # as stages: one, or none
    densest: Tensor  # the highest attenuation at each of the field's knots

    @classmethod
    def of(
        cls,
        scan: WorkingScan,
        grid: WorkingGrid,
        run_shading: Network | None,
        progress: Progress,
        *,
        runtime: Runtime,
        normalises_gain: bool,
    ) -> "Survey":
        gain = 1.0
        if run_shading and normalises_gain and scan.occupied:
            gain = normalising_gain(scan, grid, run_shading, runtime)

        def look_at(numbers: list[int]) -> tuple[Tensor, ...]:
            slices = scan.slices(numbers)
            canvas = grid.to_canvas(slices.values).mul_(gain)
            coarse = F.avg_pool2d(canvas, KNOT_PX)
            if not run_shading:
                return (coarse,)
            # Every other slice is seen in a mirror, so that evening out the field also averages two opinions.
            mirrored = canvas.new_tensor([rank % 2 for rank in slices.ranks]).view(-1, 1, 1, 1) > 0
            return coarse, _mirror(run_shading(_mirror(canvas, mirrored)), mirrored)

        if not (batches := runtime.in_batches(look_at, scan.occupied, progress)):
            return cls(grid, [], torch.zeros(1))
        coarse, *knots = map(torch.cat, zip(*batches, strict=True))
        if not knots:
            return cls(grid, [], coarse.amax((0, 1)))
        field = consistent_across_slices(knots[0], near_tissue(coarse), scan.view.slice_mm)
        field = field * field.new_tensor([gain, 1]).view(2, 1, 1)
        return cls(grid, [ShadingField(field)], correct(coarse, knots[0])[0].amax((0, 1)))

    def box_around_matter(self, multiple_px: int) -> Box | None:
        """The part of the canvas worth translating, with some context, in sides that the network takes."""
        if not (matter := self.densest > _MATTER_ATTENUATION).any():
            return None
        sides = []
        for cells, limit in zip(bounding_box(matter.cpu().numpy()), self.grid.shape_px, strict=True):
            start, stop = cells.start * KNOT_PX - _CONTEXT_PX, cells.stop * KNOT_PX + _CONTEXT_PX
            start, stop = start // multiple_px * multiple_px, -(-stop // multiple_px) * multiple_px
            sides.append(slice(max(start, 0), min(stop, limit)))
        return sides[0], sides[1]


def _mirror(images: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(chosen, images.flip(-1), images)
