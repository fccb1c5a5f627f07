"""A clean CT is right already, so a model must leave it as it is, at a child's size too."""

from dataclasses import replace

import numpy as np

from clearcone.quality.commissioning.check import Check, ModelRun
from clearcone.quality.measure import Measure
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean

_CHILD_SIZE_RATIO = 0.6
_MOST_CT_SLICES = 24
_MOST_CHANGE_HU, _MOST_CHILD_BIAS_HU = 6.0, 10.0


class CleanCT(Check):
    def __init__(self, ct: Stack, model: Model) -> None:
        self._numbers = ct.full_slices()[:: max(1, len(ct.hu) // _MOST_CT_SLICES)].tolist()
        self._ct, self._body = ct.hu[self._numbers], ct.body[self._numbers]
        child = replace(ct, pixel_mm=(ct.pixel_mm[0] * _CHILD_SIZE_RATIO, ct.pixel_mm[1] * _CHILD_SIZE_RATIO))
        self._adult, self._child = ModelRun(ct, model), ModelRun(child, model)

    def measure(self, settings: Settings) -> list[Measure]:
        if not self._numbers:
            return []
        change, bias = np.abs(self._change(self._adult, settings)), self._change(self._child, settings)
        change_hu, bias_hu = mean(change[self._body]), abs(mean(bias[self._body]))
        return [
            Measure("Change to clean CT", change_hu, "HU", at_most=_MOST_CHANGE_HU, worst_case=self._worst(change)),
            Measure("Bias at a child's size", bias_hu, "HU", at_most=_MOST_CHILD_BIAS_HU, worst_case=self._worst(bias)),
        ]

    def pictures(self, settings: Settings) -> list[Picture]:
        change = self._change(self._adult, settings)
        worst = self._by_slice(np.abs(change)).argmax()
        title = f"Slice {self._numbers[worst]}, the most changed"
        return [self._adult.stack.picture(title, self._ct[worst], self._ct[worst] + change[worst])]

    def _change(self, run: ModelRun, settings: Settings) -> Hu:
        return run.slices(settings, self._numbers) - self._ct

    def _by_slice(self, change: Hu) -> Hu:
        return np.abs(change.mean((1, 2), where=self._body))

    def _worst(self, change: Hu) -> str:
        by_slice = self._by_slice(change)
        return f"{by_slice.max():.0f} HU in slice {self._numbers[by_slice.argmax()]}"
