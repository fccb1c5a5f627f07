"""Moves images between grids."""

from itertools import product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.records.geometry import AxialView, as_volume, corners_mm
from clearcone.records.intensity import PADDING_BELOW_AIR, interpret, to_hu
from clearcone.records.masks import box_around
from clearcone.records.scan import Scan
from clearcone.units import AIR_HU

_FIELD_MM, _STILL_MM = 4.0, 0.1
_SAME_VOXEL = 1e-3


def in_hu(source: Scan | sitk.Image, hu_offset: float | None = None) -> sitk.Image:
    """Float HU, with NaN where the scan has padding. It spreads to whatever is interpolated from there."""
    view, scale = interpret(Scan.of(source), hu_offset=hu_offset, is_calibrated=True)
    hu = to_hu(view, scale)
    hu[view.is_blank] = np.nan
    hu[view.voxels < scale.air - PADDING_BELOW_AIR] = np.nan
    return as_volume(view.to_image(hu))


def on_grid_of(grid: sitk.Image, voxels: NDArray[Any]) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim > 3)
    image.CopyInformation(grid)
    return image


def upright_grid(points_mm: NDArray[np.float64], voxel_mm: float | tuple[float, float, float]) -> sitk.Image:
    """An empty image along the patient's axes that covers the points."""
    grid = sitk.Image((np.ceil(np.ptp(points_mm, axis=0) / voxel_mm).astype(int) + 1).tolist(), sitk.sitkUInt8)
    grid.SetOrigin(points_mm.min(0))
    grid.SetSpacing(np.broadcast_to(voxel_mm, 3).tolist())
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


def averaged(image: sitk.Image, voxel_mm: float) -> sitk.Image:
    """In float voxels of up to about this size, so that sampling it that coarsely does not alias."""
    factors = [
        min(side, max(1, int(1.1 * voxel_mm / mm)))
        for side, mm in zip(image.GetSize(), image.GetSpacing(), strict=True)
    ]
    floats = image if image.GetPixelID() == sitk.sitkFloat32 else sitk.Cast(image, sitk.sitkFloat32)
    return sitk.BinShrink(floats, factors) if max(factors) > 1 else floats


def coarsened(image: sitk.Image, voxel_mm: float, outside: float) -> sitk.Image:
    """On an upright grid of cubes."""
    shrunk = averaged(image, voxel_mm)
    return sitk.Resample(shrunk, upright_grid(corners_mm(shrunk), voxel_mm), defaultPixelValue=outside)


def parts_of(transform: sitk.Transform) -> list[sitk.Transform]:
    """Its steps, of which the last is applied first."""
    if not isinstance(whole := transform.Downcast(), sitk.CompositeTransform):
        return [whole]
    return [part for number in range(whole.GetNumberOfTransforms()) for part in parts_of(whole.GetNthTransform(number))]


def mapped(transform: sitk.Transform, points_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([transform.TransformPoint(point) for point in points_mm.tolist()])


def displacements(transform: sitk.Transform, grid: sitk.Image) -> sitk.Image:
    return sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, grid.GetSize(), grid.GetOrigin(), grid.GetSpacing(), grid.GetDirection()
    )


def moved(
    image: sitk.Image,
    grid: sitk.Image,
    transform: sitk.Transform,
    *,
    nearest: bool = False,
    without_holes: bool = False,
) -> sitk.Image:
    """An image from `in_hu`, or a label map, on another grid. A label map needs the `nearest` voxels.

    `without_holes` keeps the rigid image wherever the deformation points past its end.
    """
    how = (sitk.sitkNearestNeighbor, 0) if nearest else (sitk.sitkLinear, np.nan)
    if transform.IsLinear():
        return sitk.Resample(image, grid, transform, *how)
    # Resampling is several times faster where the transform is linear, and from a field than from a B-spline.
    *later, first = parts_of(transform)
    linear = sitk.CompositeTransform([sitk.Transform(), *(part for part in later if part.IsLinear())])
    box = _deformed_box(first, grid) if all(part.IsLinear() for part in later) else (slice(None),) * 3
    size = tuple(len(range(side)[part]) for side, part in zip(grid.GetSize(), box, strict=True))

    def bent_onto(part: sitk.Image) -> sitk.Image:
        field = displacements(transform, upright_grid(corners_mm(part), _FIELD_MM))
        return sitk.Resample(image, part, sitk.DisplacementFieldTransform(field), *how)

    if size == grid.GetSize() and not without_holes:
        return bent_onto(grid)
    result = sitk.Resample(image, grid, linear, *how)
    if min(size):
        bent = bent_onto(part := result[box])
        if without_holes:
            bent_hu, still_hu = sitk.GetArrayViewFromImage(bent), sitk.GetArrayViewFromImage(part)
            bent = on_grid_of(part, np.where(np.isnan(bent_hu), still_hu, bent_hu))
        result[box] = bent
    return result


def _deformed_box(deformation: sitk.Transform, grid: sitk.Image) -> tuple[slice, ...]:
    """The grid's voxels that a B-spline's nodes or a field move. Any other deformation may move them all."""
    if isinstance(deformation, sitk.BSplineTransform):
        nodes = deformation.GetCoefficientImages()[0]
        shifts_mm = np.stack([sitk.GetArrayFromImage(image) for image in deformation.GetCoefficientImages()], -1)
    elif isinstance(deformation, sitk.DisplacementFieldTransform):
        shifts_mm = sitk.GetArrayViewFromImage(nodes := deformation.GetDisplacementField())
    else:
        return (slice(None),) * 3
    moves = np.einsum("...i,...i", shifts_mm, shifts_mm) > _STILL_MM**2
    ends = [(side.start - 1, side.stop) for side in box_around(moves)[::-1]]
    corners = (nodes.TransformContinuousIndexToPhysicalPoint(index) for index in product(*ends))
    indices = np.array([grid.TransformPhysicalPointToIndex(corner) for corner in corners])
    return tuple(map(slice, indices.min(0).clip(min=0).tolist(), (indices.max(0) + 1).clip(min=0).tolist()))
