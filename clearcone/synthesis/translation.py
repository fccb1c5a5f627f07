"""One scan under one model. What the sliders do not affect is worked out once."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import SimpleITK as sitk
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from clearcone.errors import InputError
from clearcone.synthesis.detail import real_detail
from clearcone.compute.device import Network
from clearcone.synthesis.shading_field import consistent_across_slices, near_tissue
from clearcone.synthesis.model import Model
from clearcone.synthesis.working_scan import Batch, WorkingScan
from clearcone.progress import Progress, silent
from clearcone.settings import Settings
from clearcone.translators.filters import enclosed
from clearcone.translators.shading import KNOT_PX, correct
from clearcone.translators.stages import WINDOW_TOP_ATTENUATION
from clearcone.translators.translator import keep_low_band, low_band
from clearcone.records.masks import Box, bounding_box

_MATTER_ATTENUATION = 0.2
_CONTEXT_PX = 8
_INT16 = np.iinfo(np.int16)


class Output(StrEnum):
    SCT = "sct"
    FIRST_ESTIMATE = "first_estimate"
    CORRECTED = "corrected"
    HIGH_PASS = "high_pass"
    LOW_BAND = "low_band"


class Translation:
    """Building one runs the shading network over the scan. After that, any slice costs only itself."""

    @torch.inference_mode()
    def __init__(
        self,
        image: sitk.Image,
        model: Model,
        *,
        shading: bool = True,
        hu_offset: float | None = None,
        interruptible: bool = False,
        progress: Progress = silent,
    ) -> None:
        self.model = model
        self._runtime = model.runtime.interruptible() if interruptible else model.runtime
        self.scan = WorkingScan(image, model.stages, model.runtime.device, hu_offset)
        self._rank = {number: rank for rank, number in enumerate(self.scan.occupied)}
        self._knots, densest = self._survey(model.run_shading if shading else None, progress)
        self._matter = self._box_around(densest > _MATTER_ATTENUATION)

    def volume(self, settings: Settings, output: Output = Output.SCT, progress: Progress = silent) -> sitk.Image:
        """The whole result, as int16 on the input's grid."""
        view = self.scan.view
        return view.to_image(self.slices(range(len(view.voxels)), settings, output, progress))

    @torch.inference_mode()
    def slices(
        self, numbers: Sequence[int], settings: Settings, output: Output = Output.SCT, progress: Progress = silent
    ) -> NDArray[np.int16]:
        """Axial slices of the result. Each is the same whichever others are asked for with it."""
        self.model.check(settings)
        blank = 0 if output is Output.HIGH_PASS else round(self.scan.scale.result_air)
        result = torch.full((len(numbers), *self.scan.view.voxels.shape[1:]), blank, dtype=torch.int16)

        def render(places: list[int]) -> None:
            rendered = self._render([numbers[place] for place in places], settings, output, blank)
            for place, section in zip(places, rendered.cpu(), strict=True):
                result[place, *self.scan.box] = section

        self._runtime.in_batches(render, [at for at, number in enumerate(numbers) if number in self._rank], progress)
        return result.numpy()

    def _survey(self, run_shading: Network | None, progress: Progress) -> tuple[Tensor | None, Tensor]:
        """One pass over the scan, for the shading field and for the highest attenuation at each of its knots."""

        def survey(numbers: list[int]) -> tuple[Tensor, ...]:
            canvas = self.scan.batch(numbers).canvas
            coarse = F.avg_pool2d(canvas, KNOT_PX)
            if not run_shading:
                return (coarse,)
            # Every other slice is seen in a mirror, so that evening out the field also averages two opinions.
            mirrored = canvas.new_tensor([self._rank[number] % 2 for number in numbers]).view(-1, 1, 1, 1) > 0
            return coarse, _mirror(run_shading(_mirror(canvas, mirrored)), mirrored)

        if not (batches := self._runtime.in_batches(survey, self.scan.occupied, progress)):
            return None, torch.zeros(1)
        coarse, *knots = map(torch.cat, zip(*batches, strict=True))
        if not knots:
            return None, coarse.amax((0, 1))
        field = consistent_across_slices(knots[0], near_tissue(coarse), self.scan.view.slice_mm)
        return field, correct(coarse, knots[0])[0].amax((0, 1))

    def _box_around(self, matter_cells: Tensor) -> Box | None:
        """The part of the canvas worth translating, with some context, in sides that the network takes."""
        if not self.model.translator or not matter_cells.any():
            return None
        multiple = self.model.translator.side_multiple_px
        sides = []
        for cells, limit in zip(bounding_box(matter_cells.cpu().numpy()), self.scan.grid.shape_px, strict=True):
            start, stop = cells.start * KNOT_PX - _CONTEXT_PX, cells.stop * KNOT_PX + _CONTEXT_PX
            sides.append(slice(max(start // multiple * multiple, 0), min(-(-stop // multiple) * multiple, limit)))
        return sides[0], sides[1]

    def _render(self, numbers: list[int], settings: Settings, output: Output, blank: int) -> Tensor:
        batch, grid, scale = self.scan.batch(numbers), self.scan.grid, self.scan.scale
        ranks = [self._rank[number] for number in numbers]
        source, gain = batch.canvas, None
        if self._knots is not None:  # indexing by a list would make a GPU wait for the processor
            source, gain = correct(source, torch.stack([self._knots[rank] for rank in ranks]))
        is_sct = output not in (Output.HIGH_PASS, Output.LOW_BAND)
        if is_sct:
            if output is not Output.CORRECTED:
                source = self._translate(source, settings, ranks, output is Output.FIRST_ESTIMATE)
            attenuation = self._on_scan_grid(source, gain, batch)
        else:
            attenuation = grid.to_scan(self._guidance(source, settings, output))
        attenuation = attenuation.clamp_(min=0).mul_(enclosed(batch.slices > 0))  # beyond the field of view lies air
        for section, metal in zip(attenuation, batch.metal, strict=True):
            if is_sct and metal:
                metal.measured.paste(section)
        return attenuation[:, 0].mul_(scale.per_attenuation).add_(blank).round_().clamp_(_INT16.min, _INT16.max).short()

    def _translate(self, source: Tensor, settings: Settings, ranks: list[int], first_estimate: bool) -> Tensor:
        translator, run, stages = self.model.translator, self.model.run_translator, self.model.stages
        if not (translator and run and self._matter):
            return source
        matter = source[..., *self._matter]
        seen = matter.clamp(max=WINDOW_TOP_ATTENUATION) if stages.windowed else matter
        estimate = run(seen, *translator.conditions(seen, settings, ranks, first_estimate=first_estimate))
        if stages.kept_low_band:
            estimate = keep_low_band(seen, estimate, settings.steps)
        result = source.clone()
        result[..., *self._matter] += estimate - seen  # as a change, so that bone above the window survives
        return result

    def _on_scan_grid(self, canvas: Tensor, gain: Tensor | None, batch: Batch) -> Tensor:
        grid = self.scan.grid
        result = grid.to_scan(canvas)
        if not self.model.stages.kept_detail:
            return result
        smooth = grid.to_scan(batch.canvas)
        detail = real_detail(batch.slices - smooth, smooth)
        return result.add_(detail) if gain is None else result.addcmul_(detail, grid.to_scan(gain))

    def _guidance(self, source: Tensor, settings: Settings, output: Output) -> Tensor:
        translator = self.model.translator
        if translator and output is Output.LOW_BAND and self.model.stages.kept_low_band:
            return low_band(source, settings.steps)
        if translator and output is Output.HIGH_PASS and (edges := translator.edges(source, settings)) is not None:
            return edges
        raise InputError(f"The model {self.model.name} has no {output}.")


def _mirror(images: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(chosen, images.flip(-1), images)
