"""The planned skin and today's, under the rigid alignment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage, spatial

from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView
from clearcone.records.masks import Mask, box_around
from clearcone.registration.resampling import averaged, on_grid_of, upright_grid
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Stack
from clearcone.units import AIR_HU

VOXEL_MM = 2.0
_WIDEST_BODY_MM = 700.0


@dataclass(frozen=True, eq=False)
class Skins:
    planned: sitk.Image  # 1 within the skin, and NaN where the scan shows nothing
    today: sitk.Image
    changes_mm: NDArray[np.float64]  # from each place on the planned skin that the CBCT saw, to the nearest of today's
    seen_percent: float

    @classmethod
    def of(cls, view: AxialView, sct: Stack, ct: RegisteredCt, seen: Mask, region: Mask) -> Self:
        corners_mm = np.array([view.position_mm(index) for index in _corners(region)])
        middle_mm, reach_mm = corners_mm.mean(0), np.array([_WIDEST_BODY_MM / 2, _WIDEST_BODY_MM / 2, 0])
        grid = upright_grid(np.array([*corners_mm, middle_mm - reach_mm, middle_mm + reach_mm]), VOXEL_MM)
        scans = (ct.original, ct.registration.rigid), (view.to_image(np.where(seen, sct.hu, np.nan)), sitk.Transform())
        both_hu = [
            sitk.GetArrayFromImage(sitk.Resample(averaged(image, VOXEL_MM), grid, transform, defaultPixelValue=np.nan))
            for image, transform in scans
        ]
        planned, today = (body_mask(np.nan_to_num(hu, nan=AIR_HU), (VOXEL_MM, VOXEL_MM)) for hu in both_hu)
        box = box_around(planned | today, 2)
        planned, today, (known, shown) = planned[box], today[box], (~np.isnan(hu[box]) for hu in both_hu)
        images = (
            on_grid_of(grid[box[::-1]], np.where(is_there, body, np.float32(np.nan)))
            for body, is_there in ((planned, known), (today, shown))
        )
        today_or_planned = np.where(shown, today, planned)
        before, after = np.argwhere(_skin(planned, known & shown)), np.argwhere(_skin(today_or_planned, known))
        if not (len(before) and len(after)):
            return cls(next(images), next(images), np.zeros(0), 0.0)
        changes_mm = spatial.KDTree(after).query(before)[0] * np.where(today[*before.T], VOXEL_MM, -VOXEL_MM)
        seen_percent = 100 * len(before) / _skin(planned, known & shown.any((1, 2), keepdims=True)).sum()
        return cls(next(images), next(images), changes_mm, float(seen_percent))


def _skin(body: Mask, known: Mask) -> Mask:
    """Where a scan merely ends, there is none."""
    return body & ~ndimage.binary_erosion(body, border_value=1) & ndimage.binary_erosion(known, border_value=1)


def _corners(mask: Mask) -> NDArray[np.intp]:
    return np.array(np.meshgrid(*((side.start, side.stop - 1) for side in box_around(mask)))).reshape(3, -1).T
