"""Lays a bolus on the skin of a real CBCT, and measures how much water it counts as."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from clearcone.compute.lanes import in_lanes
from clearcone.quality.commissioning.check import Check, ModelRun, Scene, came_through
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.units import AIR_HU, HU_PER_ATTENUATION

BOLUS_ERROR = "Error in a 10 mm bolus, worst"
_SLABS = 4
_THICKNESS_MM, _WIDTH_MM = 10.0, 80.0
_GAPS_MM = (0.0, 4.0)
_MEASURED_MARGIN_MM = 10.0  # beyond the bolus, on both sides: density may have moved there
_SKIN_DEPTH_MM = (3.0, 15.0)
_MOST_ERROR_MM = 1.0


@dataclass(frozen=True)
class _Scene(Scene):
    gap_mm: float
    path: Mask  # vertical rays through the bolus' central half

    def thickness_mm(self, added_hu: Hu) -> float:
        per_ray = added_hu[self.path].sum() / self.path.any(0).sum()
        return float(per_ray / HU_PER_ATTENUATION * self.plain.stack.pixel_mm[0])


class Bolus(Check):
    def __init__(self, cbct: Stack, model: Model) -> None:
        self._scenes = list(
            chain(*in_lanes(lambda slab: _scenes(*slab, model), cbct.slabs(_SLABS), model.runtime.device))
        )

    def measure(self, settings: Settings) -> list[Measure]:
        if not self._scenes:
            return []
        thicknesses_mm = self._thicknesses_mm(settings)
        error_mm = max(abs(thickness - _THICKNESS_MM) for thickness in thicknesses_mm)
        spread = f"counts as {min(thicknesses_mm):.1f} to {max(thicknesses_mm):.1f} mm of water"
        return [Measure(BOLUS_ERROR, error_mm, "mm", at_most=_MOST_ERROR_MM, worst_case=spread)]

    def pictures(self, settings: Settings) -> list[Picture]:
        scene = self._scenes[np.abs(np.subtract(self._thicknesses_mm(settings), _THICKNESS_MM)).argmax()]
        stack, title = scene.painted.stack, f"The worst bolus, over a gap of {scene.gap_mm:g} mm"
        return [stack.picture(title, stack.hu[scene.middle], scene.painted.slice(settings, scene.middle), (-1000, 500))]

    def _thicknesses_mm(self, settings: Settings) -> list[float]:
        return [scene.thickness_mm(added_hu) for scene, added_hu in came_through(self._scenes, settings)]


def _scenes(slab: Stack, middle: int, model: Model) -> list[_Scene]:
    plain = ModelRun(slab, model)
    corrected = plain.slice(Settings(), middle)
    body = replace(slab, hu=corrected[None]).body[0]
    if not body.any():
        return []
    row_mm, column_mm = slab.pixel_mm
    from_centre_mm = np.abs(np.arange(body.shape[1]) - np.argwhere(body)[:, 1].mean()) * column_mm
    covered = from_centre_mm < _WIDTH_MM / 2
    skin_mm = (body.argmax(0) - 0.5) * row_mm
    height_mm = skin_mm - np.arange(len(body))[:, None] * row_mm
    has_room = skin_mm[covered].min() > max(_GAPS_MM) + _THICKNESS_MM + row_mm
    if not has_room or not body.any(0)[covered].all():
        return []
    # Water as this scanner would show it here, judged by the tissue just below.
    below = covered & (-height_mm > _SKIN_DEPTH_MM[0]) & (-height_mm < _SKIN_DEPTH_MM[1])
    water_hu = AIR_HU + HU_PER_ATTENUATION * mean(slab.hu[middle][below] - AIR_HU) / mean(corrected[below] - AIR_HU)
    scenes = []
    for gap_mm in _GAPS_MM:
        depth_mm = _THICKNESS_MM / 2 - np.abs(height_mm - gap_mm - _THICKNESS_MM / 2)
        share = (depth_mm / row_mm + 0.5).clip(0, 1) * covered
        painted = replace(slab, hu=(slab.hu + share * (water_hu - AIR_HU)).astype(np.float32))
        path = (depth_mm > -_MEASURED_MARGIN_MM) & (from_centre_mm < _WIDTH_MM / 4)
        scenes.append(_Scene(plain, ModelRun(painted, model), middle, gap_mm, path))
    return scenes
