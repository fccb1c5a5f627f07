"""One scan under one model. What the sliders do not affect is worked out once."""

from collections.abc import Sequence
from enum import StrEnum
from functools import partial

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray

from clearcone import __version__
from clearcone.errors import InputError
from clearcone.progress import Progress, silent
from clearcone.records.scan import Derivation, Scan
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stages import (
    OnGrid,
    ShowHighPass,
    ShowLowBand,
    Stage,
    Translate,
    clear_air,
    clear_beyond_field,
    restore_metal,
    run_stages,
)
from clearcone.synthesis.survey import Survey
from clearcone.synthesis.working_scan import WorkingScan

SURVEY_SHARE_OF_WORK = 0.3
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
        source: Scan | sitk.Image,
        model: Model,
        *,
        shading: bool | None = None,
        hu_offset: float | None = None,
        interruptible: bool = False,
        progress: Progress = silent,
    ) -> None:
        self.source, self.model = Scan.of(source), model
        if unevenness := self.source.header.uneven_spacing:  # a CBCT is reconstructed evenly, so slices are missing
            raise InputError(unevenness)
        self._runtime = model.runtime.interruptible() if interruptible else model.runtime
        self.scan = WorkingScan(self.source, model.stages.modality, model.runtime.device, hu_offset)
        self.corrects_shading = model.corrects_shading(shading)
        self._stages = self._choose_stages(self.corrects_shading, progress)

    def volume(self, settings: Settings, output: Output = Output.SCT, progress: Progress = silent) -> Scan:
        """The whole result, as int16 on the input's grid."""
        view = self.scan.view
        image = view.to_image(self.slices(range(len(view.voxels)), settings, output, progress))
        return self.source.derived(image, self.derivation(settings))

    @torch.inference_mode()
    def slices(
        self, numbers: Sequence[int], settings: Settings, output: Output = Output.SCT, progress: Progress = silent
    ) -> NDArray[np.int16]:
        """Axial slices of the result. Each is the same whichever others are asked for with it."""
        self.model.check(settings)
        scan = self.scan
        blank = 0 if output is Output.HIGH_PASS else round(scan.scale.result_air)
        result = torch.full((len(numbers), *scan.view.voxels.shape[1:]), blank, dtype=torch.int16)

        def render(places: list[int]) -> None:
            done = run_stages(self._stages[output], scan.slices([numbers[place] for place in places]), settings)
            stored = done.values[:, 0].mul_(scan.scale.per_attenuation).add_(blank).round_()
            for place, section in zip(places, stored.clamp_(_INT16.min, _INT16.max).short().cpu(), strict=True):
                result[place, *scan.box] = section

        self._runtime.in_batches(render, [at for at, number in enumerate(numbers) if number in scan.rank_of], progress)
        return result.numpy()

    def derivation(self, settings: Settings) -> Derivation:
        scale = self.scan.scale
        how = f"{self.model.describe(settings)}, HU offset {scale.hu_offset:g}"
        how += f", values scaled by {scale.gain:.3f}" if scale.gain != 1 else ""
        return Derivation(f"ClearCone {__version__}, {how}")

    def _choose_stages(self, corrects_shading: bool, progress: Progress) -> dict[Output, list[Stage]]:
        model, scan, runtime = self.model, self.scan, self._runtime
        run_shading = model.run_shading if corrects_shading else None
        survey_of = partial(Survey.of, scan, runtime=runtime, normalises_gain=model.stages.normalised_gain)
        first: list[Stage] = []
        if run_shading and model.stages.size_px:  # the shading network needs pixels of the standard size
            shaded = survey_of(scan.grid(), run_shading, progress)
            first = [OnGrid(shaded.grid, shaded.shading, keeps_detail=True), clear_beyond_field]
            run_shading, progress = None, silent
        survey = survey_of(scan.grid(model.stages.size_px), run_shading, progress)
        box = survey.box_around_matter(model.translator.side_multiple_px) if model.translator else None

        air = [clear_air] if corrects_shading and model.stages.clear_air else []

        def image(*stages: Stage) -> list[Stage]:
            on_grid = OnGrid(survey.grid, [*survey.shading, *stages], model.stages.kept_detail)
            return [*first, on_grid, *air, clear_beyond_field, restore_metal]

        def guidance(stage: Stage) -> list[Stage]:
            return [*first, OnGrid(survey.grid, [*survey.shading, stage]), clear_beyond_field]

        return {
            Output.SCT: image(Translate(model, box)),
            Output.FIRST_ESTIMATE: image(Translate(model, box, first_estimate=True)),
            Output.CORRECTED: image(),
            Output.HIGH_PASS: guidance(ShowHighPass(model)),
            Output.LOW_BAND: guidance(ShowLowBand(model)),
        }
