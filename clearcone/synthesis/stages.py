"""The stages of a translation. Each takes some slices and returns them changed, so any list of them is a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from clearcone.errors import InputError
from clearcone.records.masks import Box
from clearcone.settings import Settings
from clearcone.synthesis.detail import real_detail
from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.model import Model
from clearcone.synthesis.working_scan import Slices
from clearcone.translators.filters import enclosed
from clearcone.translators.stages import WINDOW_TOP_ATTENUATION
from clearcone.translators.translator import keep_low_band, low_band
from clearcone.units import TISSUE_FROM_ATTENUATION

Stage = Callable[[Slices, Settings], Slices]

_MOST_GAIN_OUTSIDE_BODY = 3.0


def run_stages(stages: Sequence[Stage], slices: Slices, settings: Settings) -> Slices:
    for stage in stages:
        slices = stage(slices, settings)
    return slices


@dataclass(frozen=True)
class OnGrid:
    """Runs other stages on a working grid, and brings their result back to the scan's."""

    grid: WorkingGrid
    stages: Sequence[Stage]
    keeps_detail: bool = False  # that is finer than the grid

    def __call__(self, slices: Slices, settings: Settings) -> Slices:
        canvas = self.grid.to_canvas(slices.values)
        done = run_stages(self.stages, replace(slices, values=canvas), settings)
        values = self.grid.to_scan(done.values)
        if self.keeps_detail:
            smooth = self.grid.to_scan(canvas)
            detail = real_detail(slices.values - smooth, smooth)
            values = values.add_(detail) if done.gain is None else values.addcmul_(detail, self.grid.to_scan(done.gain))
        return replace(slices, values=values)


@dataclass(frozen=True)
class Translate:
    """The model's translator, on the part of the canvas that holds matter."""

    model: Model
    box: Box | None
    first_estimate: bool = False

    def __call__(self, slices: Slices, settings: Settings) -> Slices:
        translator, run, stages = self.model.translator, self.model.run_translator, self.model.stages
        if not (translator and run and self.box):
            return slices
        matter = slices.values[..., *self.box]
        seen = matter.clamp(max=WINDOW_TOP_ATTENUATION) if stages.windowed else matter
        estimate = run(seen, *translator.conditions(seen, settings, slices.ranks, first_estimate=self.first_estimate))
        if stages.kept_low_band:
            estimate = keep_low_band(seen, estimate, settings.steps)
        values = slices.values.clone()
        values[..., *self.box] += estimate - seen  # as a change, so that bone above the window survives
        return replace(slices, values=values)


@dataclass(frozen=True)
class ShowHighPass:
    model: Model

    def __call__(self, slices: Slices, settings: Settings) -> Slices:
        translator = self.model.translator
        if not translator or (edges := translator.edges(slices.values, settings)) is None:
            raise InputError(f"The model {self.model.name} has no high_pass.")
        return replace(slices, values=edges)


@dataclass(frozen=True)
class ShowLowBand:
    model: Model

    def __call__(self, slices: Slices, settings: Settings) -> Slices:
        if not (self.model.translator and self.model.stages.kept_low_band):
            raise InputError(f"The model {self.model.name} has no low_band.")
        return replace(slices, values=low_band(slices.values, settings.steps))


def clear_beyond_field(slices: Slices, settings: Settings) -> Slices:
    """Beyond the field of view lies air, and nothing is thinner than that."""
    in_field: Tensor = enclosed(slices.measured > 0)
    return replace(slices, values=slices.values.clamp(min=0).mul_(in_field))


def clear_air(slices: Slices, settings: Settings) -> Slices:
    """The smooth offset that lifts dark skin also reaches the air above it, where a beam would count it as bolus.

    Outside all tissue, a gain may still act. Lung that the field's edge cuts open needs that.
    """
    in_body = enclosed(slices.values > TISSUE_FROM_ATTENUATION)
    cleared = slices.values.minimum(slices.measured.clamp(min=0).mul_(_MOST_GAIN_OUTSIDE_BODY))
    return replace(slices, values=slices.values.where(in_body, cleared))


def restore_metal(slices: Slices, settings: Settings) -> Slices:
    for section, metal in zip(slices.values, slices.metal, strict=True):
        if metal:
            metal.measured.paste(section)
    return slices
