"""Moves images between grids."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.records.geometry import AxialView, as_volume, corners_mm
from clearcone.records.intensity import PADDING_BELOW_AIR, interpret, to_hu
from clearcone.records.scan import Scan
from clearcone.units import AIR_HU

_FIELD_MM = 4.0
_SAME_VOXEL = 1e-3


def in_hu(source: Scan | sitk.Image, hu_offset: float | None = None) -> sitk.Image:
    """Float HU, with NaN where the scan has padding. It spreads to whatever is interpolated from there."""
    view, scale = interpret(Scan.of(source), hu_offset=hu_offset, is_calibrated=True)
    hu = to_hu(view, scale)
    hu[view.is_blank] = np.nan
    hu[view.voxels < scale.air - PADDING_BELOW_AIR] = np.nan
    return as_volume(view.to_image(hu))


def upright_grid(points_mm: NDArray[np.float64], voxel_mm: float) -> sitk.Image:
    """An empty image along the patient's axes that covers the points."""
    grid = sitk.Image((np.ceil(np.ptp(points_mm, axis=0) / voxel_mm).astype(int) + 1).tolist(), sitk.sitkUInt8)
    grid.SetOrigin(points_mm.min(0))
    grid.SetSpacing([voxel_mm] * 3)
    return grid


def on_square_axial_grid(image: sitk.Image) -> sitk.Image:
    """int16 HU on untilted, square pixels in a square matrix. They are the image's own voxels wherever they can be."""
    view, corners = AxialView(image), corners_mm(image)
    spacing_mm = np.array([min(view.pixel_mm), min(view.pixel_mm), view.slice_mm])
    needed = np.ceil(np.ptp(corners, axis=0) / spacing_mm - _SAME_VOXEL).astype(int) + 1
    size = np.array([needed[:2].max(), needed[:2].max(), needed[2]])
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetOrigin(corners.min(0) - (size - needed) // 2 * spacing_mm)
    grid.SetSpacing(spacing_mm)
    hu = sitk.Resample(image, grid, defaultPixelValue=AIR_HU, outputPixelType=sitk.sitkFloat32)
    return sitk.Cast(sitk.Round(hu), sitk.sitkInt16)


def coarsened(image: sitk.Image, voxel_mm: float, outside: float) -> sitk.Image:
    """On an upright grid of cubes, averaged first so that it does not alias."""
    factors = [
        min(side, max(1, int(voxel_mm / mm))) for side, mm in zip(image.GetSize(), image.GetSpacing(), strict=True)
    ]
    shrunk = sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors)
    return sitk.Resample(shrunk, upright_grid(corners_mm(shrunk), voxel_mm), defaultPixelValue=outside)


def displacements(transform: sitk.Transform, grid: sitk.Image) -> sitk.Image:
    """The transform sampled every few millimetres over a grid."""
    coarse = upright_grid(corners_mm(grid), _FIELD_MM)
    return sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, coarse.GetSize(), coarse.GetOrigin(), coarse.GetSpacing()
    )


def moved(image: sitk.Image, grid: sitk.Image, transform: sitk.Transform, *, is_labels: bool = False) -> sitk.Image:
    """An image from `in_hu`, or a label map, on another grid."""
    if not transform.IsLinear():  # evaluating the B-spline at every voxel would take several times as long
        transform = sitk.DisplacementFieldTransform(displacements(transform, grid))
    if is_labels:
        return sitk.Resample(image, grid, transform, sitk.sitkNearestNeighbor, 0)
    return sitk.Resample(image, grid, transform, sitk.sitkLinear, np.nan)
