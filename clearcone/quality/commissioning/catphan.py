"""A calibrated CatPhan is right already, so a model must leave its HU as they are."""

import numpy as np
from scipy import ndimage

from clearcone.quality.commissioning.check import Check, ModelRun
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean

_MOST_PHANTOM_SHIFT_HU = 25.0

# The CatPhan 500 and 600 series.
_ROD_ORBIT_MM, _ROD_REGION_MM, _ROD_PLACES = 58.5, 3.5, 12
_UNIFORM_ORBIT_MM, _UNIFORM_REGION_MM, _MODULE_RADIUS_MM = 53.0, 10.0, 80.0
_LEAST_ROD_SPREAD_HU = 800


class CatPhan(Check):
    """Finds the slice with the rods and the most uniform one, and compares regions in them before and after."""

    def __init__(self, phantom: Stack, model: Model) -> None:
        self._phantom, self._run = phantom, ModelRun(phantom, model)
        self._sections: dict[str, tuple[int, list[Mask]]] = {}
        if not phantom.body.any():
            return
        self._centre = np.argwhere(phantom.body)[:, 1:].mean(0)
        smooth = phantom.smoothed(phantom.hu, 2.0)
        angles = np.radians(np.arange(360))
        orbit = self._points(_ROD_ORBIT_MM, angles).T
        profiles = np.array([ndimage.map_coordinates(section, orbit, order=1) for section in smooth])
        spread = np.ptp(profiles, axis=1)
        if spread.max() > _LEAST_ROD_SPREAD_HU:
            number = int(np.median(np.flatnonzero(spread > 0.9 * spread.max())))
            places = angles[profiles[number].argmax()] + np.arange(_ROD_PLACES) * 2 * np.pi / _ROD_PLACES
            self._sections["rods"] = number, self._regions(self._points(_ROD_ORBIT_MM, places), _ROD_REGION_MM)
        full, module = phantom.full_slices(), phantom.distance_mm(*self._centre) < _MODULE_RADIUS_MM
        number = int(full[smooth[full][:, module].std(1).argmin()])
        points = np.vstack([self._centre, self._points(_UNIFORM_ORBIT_MM, angles[::90])])
        self._sections["uniform section"] = number, self._regions(points, _UNIFORM_REGION_MM)

    def measure(self, settings: Settings) -> list[Measure]:
        measures = []
        for name, (number, regions) in self._sections.items():
            before, after = self._phantom.hu[number], self._run.slice(settings, number)
            pairs = [(mean(before[region]), mean(after[region])) for region in regions]
            old_hu, new_hu = max(pairs, key=lambda pair: abs(pair[1] - pair[0]))
            worst = f"{old_hu:.0f} to {new_hu:.0f} HU in slice {number}"
            shift_hu = abs(new_hu - old_hu)
            measures.append(
                Measure(f"Shift of the {name}", shift_hu, "HU", at_most=_MOST_PHANTOM_SHIFT_HU, worst_case=worst)
            )
        return measures

    def pictures(self, settings: Settings) -> list[Picture]:
        return [
            self._phantom.picture(
                f"The {name}, without judging the outer housing",
                self._phantom.hu[number],
                self._run.slice(settings, number),
            )
            for name, (number, _) in self._sections.items()
        ]

    def _points(self, orbit_mm: float, angles: Hu) -> Hu:
        return self._centre + orbit_mm * np.stack([np.sin(angles), np.cos(angles)], 1) / self._phantom.pixel_mm

    def _regions(self, points: Hu, radius_mm: float) -> list[Mask]:
        return [self._phantom.distance_mm(*point) < radius_mm for point in points]
