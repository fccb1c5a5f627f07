"""Input that is right already must stay so: a clean CT, and a calibrated CatPhan."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from clearcone.quality.commissioning.check import Check, ModelRun
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean

_CHILD_SIZE_RATIO = 0.6
_MOST_CT_SLICES = 24
_MOST_CHANGE_HU, _MOST_CHILD_BIAS_HU, _MOST_PHANTOM_SHIFT_HU = 6.0, 10.0, 25.0

# The CatPhan 500 and 600 series.
_ROD_ORBIT_MM, _ROD_REGION_MM, _ROD_PLACES = 58.5, 3.5, 12
_UNIFORM_ORBIT_MM, _UNIFORM_REGION_MM, _MODULE_RADIUS_MM = 53.0, 10.0, 80.0
_LEAST_ROD_SPREAD_HU = 800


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
