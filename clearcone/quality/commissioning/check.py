"""What the checks are made of: a model's run on a stack, and measured figures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np

from clearcone.quality.measure import Measure
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translation import Translation


class ModelRun:
    """A model on one stack, ready for any settings."""

    def __init__(self, stack: Stack, model: Model) -> None:
        self.stack, self._model = stack, model
        self._translation = cache(lambda shading: Translation(stack.as_scan(), model, shading=shading, hu_offset=0))

    def slices(self, settings: Settings, numbers: Sequence[int] | None = None) -> Hu:
        numbers = range(len(self.stack.hu)) if numbers is None else numbers
        translation = self._translation(self._model.corrects_shading(settings.shading))
        return translation.slices(numbers, settings).astype(np.float32)

    def slice(self, settings: Settings, number: int) -> Hu:
        return self.slices(settings, [number])[0]


class Check(ABC):
    """Building a check does the work that all settings share."""

    @abstractmethod
    def measure(self, settings: Settings) -> list[Measure]:
        """Nothing, if the scan does not lend itself to this check."""

    @abstractmethod
    def pictures(self, settings: Settings) -> list[Picture]:
        """The worst case, for a person to look at."""
