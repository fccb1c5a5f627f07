"""What the checks are made of: a model's run on a stack, and measured figures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from clearcone.compute.lanes import in_lanes
from clearcone.quality.measure import Measure
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translation import Translation


class ModelRun:
    """A model on one stack, ready for any settings."""

    def __init__(self, stack: Stack, model: Model) -> None:
        self.stack, self._model, self.device = stack, model, model.runtime.device
        self._translation = cache(lambda shading: Translation(stack.as_scan(), model, shading=shading, hu_offset=0))

    def slices(self, settings: Settings, numbers: Sequence[int] | None = None) -> Hu:
        numbers = range(len(self.stack.hu)) if numbers is None else numbers
        translation = self._translation(self._model.corrects_shading(settings.shading))
        return translation.slices(numbers, settings).astype(np.float32)

    def slice(self, settings: Settings, number: int) -> Hu:
        return self.slices(settings, [number])[0]


@dataclass(frozen=True)
class Scene:
    """A slab with something painted in, beside the same slab without. Scenes may share their `plain`."""

    plain: ModelRun
    painted: ModelRun
    middle: int


SomeScene = TypeVar("SomeScene", bound=Scene)


def came_through(scenes: Sequence[SomeScene], settings: Settings) -> list[tuple[SomeScene, Hu]]:
    """Each scene, with what its paint changes in the result's middle slice."""
    if not scenes:
        return []
    middles = {run: scene.middle for scene in scenes for run in (scene.plain, scene.painted)}
    results = in_lanes(lambda run: run.slice(settings, middles[run]), list(middles), scenes[0].plain.device)
    hu = dict(zip(middles, results, strict=True))
    return [(scene, hu[scene.painted] - hu[scene.plain]) for scene in scenes]


class Check(ABC):
    """Building a check does the work that all settings share."""

    @abstractmethod
    def measure(self, settings: Settings) -> list[Measure]:
        """Nothing, if the scan does not lend itself to this check."""

    @abstractmethod
    def pictures(self, settings: Settings) -> list[Picture]:
        """The worst case, for a person to look at."""
