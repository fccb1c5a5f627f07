"""How the patient has changed since the planning CT. That is asked under the rigid alignment, which hides nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage, spatial

from clearcone.formats.site import Tolerances
from clearcone.quality.comparison.thickness import Beams
from clearcone.quality.measure import Measure
from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView
from clearcone.records.masks import Mask, box_around
from clearcone.records.registration import Registration
from clearcone.registration.resampling import averaged, mapped, upright_grid
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Stack, mean
from clearcone.units import AIR_HU

_VOXEL_MM = 2.0
_PATCH_MM2 = 2500.0  # a change of skin counts if it covers this much
_WIDEST_BODY_MM = 700.0
_OTHER_MATTER_HU = 300  # a smaller difference is an error of the sCT's, and no change
_DEFORMATION_POINTS = 3000


@dataclass(frozen=True)
class Change:
    """Today less planned, so lost weight is negative. The skin's figures are None if the CBCT shows too little."""

    skin_mm: float | None  # the largest that holds over a patch
    mean_skin_mm: float | None
    depth_mm: float  # water-equivalent, on average over the beams
    depth_by_gantry_angle_mm: list[float]
    deformation_mm: float | None  # the 95th percentile, if the registration deforms
    uncertainty_mm: float | None  # of the alignment, if it was found here

    @classmethod
    def of(cls, view: AxialView, sct: Stack, ct: RegisteredCt, seen: Mask, region: Mask, beams: Beams) -> Self:
        skin_mm = _skin_changes_mm(view, sct, ct, seen, region)
        patch = round(_PATCH_MM2 / _VOXEL_MM**2)
        largest_mm = mean_mm = None
        if len(skin_mm) >= 2 * patch:
            lost_mm, gained_mm = np.sort(skin_mm)[[patch, -patch]]
            largest_mm, mean_mm = float(max(lost_mm, gained_mm, key=abs)), mean(skin_mm)
        depth_mm = _depth_changes_mm(sct, ct, seen, beams)
        deformation_mm = _deformation_mm(view, ct.registration, region)
        by_angle_mm = depth_mm.mean(0).round(2).tolist()
        return cls(largest_mm, mean_mm, mean(depth_mm), by_angle_mm, deformation_mm, ct.registration.uncertainty_mm)

    def verdict(self, limits: Tolerances) -> list[Measure]:
        figures = (
            ("Change of the skin since planning", self.skin_mm, limits.skin_change_mm, True),
            ("Change of depth since planning", self.depth_mm, limits.depth_change_mm, True),
            ("Deformation, 95th percentile", self.deformation_mm, limits.deformation_mm, False),
            ("Uncertainty of the alignment", self.uncertainty_mm, limits.registration_mm, False),
        )
        return [
            Measure(name, abs(mm), "mm", at_most=limit_mm, worst_case=f"{mm:+.1f} mm" if is_signed else "")
            for name, mm, limit_mm, is_signed in figures
            if mm is not None
        ]


def _depth_changes_mm(sct: Stack, ct: RegisteredCt, seen: Mask, beams: Beams) -> NDArray[np.float64]:
    """Today's patient is the planned one, but where the sCT shows other matter."""
    planned, known = beams.ct(ct.original, ct.registration.rigid)
    shown = beams.scan(sct)
    differs = beams.mask(seen) & known & (np.abs(shown.hu - planned.hu) > _OTHER_MATTER_HU)
    today = replace(planned, hu=np.where(differs, shown.hu, planned.hu))
    either = planned.body | beams.mask(sct.body)
    return beams.thickness_mm(today, either) - beams.thickness_mm(planned, either)


def _skin_changes_mm(view: AxialView, sct: Stack, ct: RegisteredCt, seen: Mask, region: Mask) -> NDArray[np.float64]:
    """From each place on the planned skin that the CBCT saw, to the nearest of today's."""
    corners_mm = np.array([view.position_mm(index) for index in _corners(region)])
    middle_mm, reach_mm = corners_mm.mean(0), np.array([_WIDEST_BODY_MM / 2, _WIDEST_BODY_MM / 2, 0])
    grid = upright_grid(np.array([*corners_mm, middle_mm - reach_mm, middle_mm + reach_mm]), _VOXEL_MM)

    def on_grid(image: sitk.Image, transform: sitk.Transform, outside: float) -> NDArray[np.float32]:
        return sitk.GetArrayFromImage(
            sitk.Resample(averaged(image, _VOXEL_MM), grid, transform, defaultPixelValue=outside)
        )

    planned_hu = on_grid(ct.original, ct.registration.rigid, np.nan)
    today_hu = on_grid(view.to_image(np.where(seen, sct.hu, np.nan)), sitk.Transform(), np.nan)
    planned, today = (body_mask(np.nan_to_num(hu, nan=AIR_HU), (_VOXEL_MM, _VOXEL_MM)) for hu in (planned_hu, today_hu))
    box = box_around(planned | today, 2)
    known, shown = (~np.isnan(hu[box]) for hu in (planned_hu, today_hu))
    planned, today = planned[box], np.where(shown, today[box], planned[box])
    before, after = np.argwhere(_skin(planned, known & shown)), np.argwhere(_skin(today, known))
    if not (len(before) and len(after)):
        return np.zeros(0)
    return spatial.KDTree(after).query(before)[0] * np.where(today[*before.T], _VOXEL_MM, -_VOXEL_MM)


def _skin(body: Mask, known: Mask) -> Mask:
    """Where a scan merely ends, there is none."""
    return body & ~ndimage.binary_erosion(body, border_value=1) & ndimage.binary_erosion(known, border_value=1)


def _corners(mask: Mask) -> NDArray[np.intp]:
    return np.array(np.meshgrid(*((side.start, side.stop - 1) for side in box_around(mask)))).reshape(3, -1).T


def _deformation_mm(view: AxialView, registration: Registration, region: Mask) -> float | None:
    if registration.transform.IsLinear():
        return None
    places = np.random.default_rng(0).choice(np.flatnonzero(region), _DEFORMATION_POINTS)
    points_mm = np.array([view.position_mm(index) for index in np.transpose(np.unravel_index(places, region.shape))])
    shifts_mm = mapped(registration.transform, points_mm) - mapped(registration.rigid, points_mm)
    return float(np.percentile(np.linalg.norm(shifts_mm, axis=1), 95))
