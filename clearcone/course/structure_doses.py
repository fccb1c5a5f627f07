"""Structures as voxel shares, with their volumes and DVHs."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.course.anatomy import Shapes
from clearcone.course.results import StructureChange
from clearcone.dosimetry.dvh import Dvh
from clearcone.errors import InputError
from clearcone.records.contours import Roi, StructureSet
from clearcone.records.rasterising import shares_of, volume_cc
from clearcone.records.scan import Scan

_PIXELS_ACROSS, _PIXEL_RANGE_MM = 100, (0.5, 2.0)
_INSIDE_SHARE = 0.97
_DVH_PERCENTS = (95, 2)


@dataclass(frozen=True, eq=False)
class StructureDose:
    roi: Roi
    volume_cc: float
    dvh: Dvh | None
    in_dose_grid_percent: float | None

    @classmethod
    def of(cls, roi: Roi, shares: sitk.Image, dose: sitk.Image | None) -> "StructureDose":
        """Beyond its grid a dose is 0."""
        volume = volume_cc(shares)
        if dose is None or not volume:
            return cls(roi, volume, None, None)
        dose_gy, weights = values_in(shares, dose, np.nan)
        in_grid_percent = float(100 * weights[~np.isnan(dose_gy)].sum())
        return cls(roi, volume, Dvh.of(np.nan_to_num(dose_gy), weights * volume), in_grid_percent)


def shapes_of(structures: StructureSet | None, ct: Scan) -> tuple[Shapes, list[str]]:
    """The structures as voxel shares, and notes on those that are left out. Small ones get finer pixels."""
    shapes, notes = {}, []
    for roi in (roi for roi in (structures.rois if structures else ()) if roi.outlines):
        width_mm = np.ptp(np.concatenate(roi.outlines)[:, :2], axis=0).max()
        try:
            shapes[roi] = shares_of(roi, ct, float(np.clip(width_mm / _PIXELS_ACROSS, *_PIXEL_RANGE_MM)))
        except InputError as error:
            if roi.density is not None or roi.is_equipment:  # the dose would be wrong without it
                raise
            notes.append(f"{error.cause} The structure {roi.name!r} is left out.")
    return shapes, notes


def doses_in(shapes: Shapes, dose: sitk.Image | None) -> dict[str, StructureDose]:
    return {roi.name: StructureDose.of(roi, shares, dose) for roi, shares in shapes.items() if not roi.is_equipment}


def values_in(
    shares: sitk.Image, image: sitk.Image, outside: float = 0
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """An image's values in a structure, with weights that add up to 1."""
    weights = sitk.GetArrayViewFromImage(shares)
    inside = weights > 0
    values = sitk.GetArrayFromImage(sitk.Resample(image, shares, defaultPixelValue=outside))[inside]
    return values, weights[inside] / weights.sum(dtype=np.float64)


def lies_within_skin(shares: sitk.Image, body: sitk.Image) -> bool:
    inside, weights = values_in(shares, body)
    return bool(inside @ weights > _INSIDE_SHARE)


def within_skin(shares: sitk.Image, body: sitk.Image) -> sitk.Image:
    """Without what a deformation has left in the air. A structure that only touches the skin stays whole."""
    return sitk.Minimum(shares, sitk.Resample(body, shares, useNearestNeighborExtrapolator=True) * 2)


def structure_change(
    planned: StructureDose, today: StructureDose, seen_percent: float | None = None
) -> StructureChange:
    doses_gy = {}
    for when, dvh in (("planned", planned.dvh), ("today", today.dvh)):
        if dvh:
            doses_gy[f"{when}_mean_gy"] = dvh.mean_gy
            doses_gy |= {f"{when}_d{percent}_gy": dvh.dose_to_percent(percent) for percent in _DVH_PERCENTS}
    return StructureChange(
        is_target=planned.roi.is_target,
        planned_volume_cc=planned.volume_cc,
        today_volume_cc=today.volume_cc,
        seen_percent=seen_percent,
        in_dose_grid_percent=planned.in_dose_grid_percent,
        **doses_gy,
    )
