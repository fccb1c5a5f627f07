"""Today's dose: the planning system's own, changed as ClearCone's engine says that the anatomy changes it.

Without a clinic's beam data the engine's dose is some per cent off. That error is the same on both anatomies.
"""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.course.anatomy import Anatomy
from clearcone.dosimetry.engine import DoseEngine
from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.errors import InputError
from clearcone.formats.site import Site
from clearcone.records.dose import Dose
from clearcone.records.geometry import corners_mm
from clearcone.records.masks import box_around, window_px
from clearcone.records.plan import Plan
from clearcone.registration.resampling import on_grid_of, upright_grid

_VOXEL_MM, _MOST_VOXELS = 2.5, 1_500_000
_ROOM_MM, _BUILD_UP_MM = 15.0, 6.0
_LOW_DOSE_SHARE, HIGH_DOSE_SHARE = 0.1, 0.8  # of the highest dose
_LOOSE_CRITERION = {"percent": 5, "distance_mm": 3, "cutoff_percent": 30}


class DoseChange:
    def __init__(self, plan: Plan, dose: Dose | None, planned: Anatomy, site: Site, device: str) -> None:
        self._criteria, self._planned_body = site.review, planned.body
        if dose and not (sitk.GetArrayViewFromImage(dose.image) * _on(dose.image, planned.body)).any():
            raise InputError("The plan's dose lies outside the patient in the planning CT.")
        self._grid = _engine_grid(dose, planned.body)
        self._engine = DoseEngine(plan, self._grid, site.beams, device)
        own = self._engine(planned.density, boluses=planned.boluses)
        self.planned: sitk.Image = dose.image if dose else own
        self._own_gy, self._was_body = sitk.GetArrayFromImage(own), _on(self._grid, planned.body) > 0.5
        theirs_gy = _on(self._grid, self.planned)
        high = self._was_body & (theirs_gy > theirs_gy.max() / 2)
        self.scale = float(theirs_gy[high].sum() / max(self._own_gy[high].sum(), 1e-6))
        # A change is weighted by the two doses' ratio where they are high, and by `scale` where a ratio would be noise.
        low_gy = _LOW_DOSE_SHARE * self._own_gy.max() + 1e-6
        self._weight = (theirs_gy + low_gy * self.scale) / (self._own_gy + low_gy)
        self._theirs_gy = theirs_gy
        self.agreement_percent = pass_percent(
            gamma(on_grid_of(self._grid, theirs_gy * self._was_body), own * self.scale, **_LOOSE_CRITERION)
        )
        planned_gy = sitk.GetArrayViewFromImage(self.planned) * (_on(self.planned, planned.body) > 0.5)
        self.high_dose = planned_gy > HIGH_DOSE_SHARE * planned_gy.max()

    def on(self, today: Anatomy) -> sitk.Image:
        """The dose on today's anatomy, on the grid of `planned`."""
        own_gy = sitk.GetArrayFromImage(self._engine(today.density, boluses=today.boluses))
        is_new = (_on(self._grid, today.body) > 0.5) & ~self._was_body  # where the plan may have no dose at all
        change_gy = np.where(is_new, self.scale * own_gy - self._theirs_gy, self._weight * (own_gy - self._own_gy))
        change = sitk.Resample(on_grid_of(self._grid, change_gy.astype(np.float32)), self.planned)
        return sitk.Maximum(self.planned + change, 0.0)

    def gamma_of(self, dose: sitk.Image, body: sitk.Image) -> tuple[sitk.Image, float | None]:
        """The gamma index against the planned dose, within both skins, and the percentage that passes."""
        criteria, inside = self._criteria, _on(self.planned, sitk.Minimum(self._planned_body, body)) > 0.5
        index = gamma(
            self.planned,
            dose,
            percent=criteria.gamma_percent,
            distance_mm=criteria.gamma_distance_mm,
            cutoff_percent=criteria.gamma_cutoff_percent,
        )
        index = on_grid_of(index, np.where(inside, sitk.GetArrayViewFromImage(index), np.float32(np.nan)))
        return index, pass_percent(index) if np.isfinite(sitk.GetArrayViewFromImage(index)).any() else None

    def target_change_percent(self, dose: sitk.Image, body: sitk.Image) -> float:
        """Of the mean high dose. What is now air, or build-up under a new skin, is no longer target and is left out."""
        depth_px = window_px(_BUILD_UP_MM, body.GetSpacing()[1::-1])
        deep = on_grid_of(body, ndimage.minimum_filter(sitk.GetArrayViewFromImage(body), depth_px, axes=(1, 2)))
        inner = self.high_dose & (_on(self.planned, deep) > 0.5)
        where = inner if inner.any() else self.high_dose
        today_gy, planned_gy = (sitk.GetArrayViewFromImage(one)[where].mean() for one in (dose, self.planned))
        return float(100 * (today_gy / planned_gy - 1))


def _on(grid: sitk.Image, image: sitk.Image) -> NDArray[np.float32]:
    return sitk.GetArrayFromImage(sitk.Resample(image, grid))


def _engine_grid(dose: Dose | None, body: sitk.Image) -> sitk.Image:
    """The planning system's grid around the patient, thinned if it is very large."""
    grid = dose.image if dose else upright_grid(corners_mm(body), _VOXEL_MM)
    box = box_around(_on(grid, body) > 0.5, int(_ROOM_MM / min(grid.GetSpacing())))
    grid = grid[box[::-1]]
    if grid.GetNumberOfPixels() <= _MOST_VOXELS:
        return grid
    return grid[tuple(slice(None, None, max(round(_VOXEL_MM / mm), 1)) for mm in grid.GetSpacing())]
