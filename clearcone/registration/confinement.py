"""Keeps a deformation to where the CBCT gives evidence of it. Beyond that, the CT lies as it does rigidly."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.records.geometry import corners_mm
from clearcone.records.masks import Mask
from clearcone.registration.resampling import coarsened, displacements, on_grid_of, upright_grid
from clearcone.units import AIR_HU

Share = NDArray[np.float32]

_REACH_MM, _NORMAL_MM = 40.0, 6.0
_SKIN_LEEWAY_MM = ((0, 6, 25), (15, 4.5, 0))  # by the distance from what was seen. It tapers, so the seam has no step
_LEEWAY_PER_DEPTH = 0.5  # organs slide under a skin that stays
_LEEWAY_PER_GAP = 0.7  # from the couch or a mask
_NODE_MM, _FINE_MM, _SUPPORT_VOXEL_MM = 10.0, 3.0, 2.0
_SUPPORT_FROM_HU, _SUPPORT_AT_SKIN_FROM_HU = -800, -350  # the skin's own blurred edge is none


def confined(transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image, ct: sitk.Image) -> sitk.Transform:
    """As `rigid` and a B-spline. `ct` lies on an upright grid of cubes."""
    grid = _grid_around(seen, _NODE_MM, _REACH_MM + 2 * _NODE_MM)
    inside = _share(_body(ct), grid, rigid, extends=True)
    shifts_mm = _limited_shifts_mm(transform, rigid, grid, inside, _leeway_mm(grid, seen, inside))
    nodes = [on_grid_of(grid, ndimage.spline_filter(shifts_mm[..., axis], mode="nearest")) for axis in range(3)]
    return sitk.CompositeTransform([rigid, sitk.BSplineTransform(nodes, 3)])


def with_rigid_supports(
    transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image, ct: sitk.Image
) -> sitk.Transform:
    """Confined more finely, and so that outside `seen` neither the couch nor any immobilisation bends."""
    grid, ct = _grid_around(seen, _FINE_MM, _REACH_MM + _FINE_MM), coarsened(ct, _SUPPORT_VOXEL_MM, np.nan)
    body, hu = _body(ct), sitk.GetArrayViewFromImage(ct)
    is_body = sitk.GetArrayViewFromImage(body) > 0
    supports = ~is_body & (
        hu > np.where(ndimage.maximum_filter(is_body, 3), _SUPPORT_AT_SKIN_FROM_HU, _SUPPORT_FROM_HU)
    )
    inside = _share(body, grid, rigid, extends=True)
    gap_mm = _distance_mm(_share(on_grid_of(ct, supports.astype(np.uint8)), grid, rigid) > 0, grid) - _FINE_MM
    leeway_mm = np.minimum(_leeway_mm(grid, seen, inside), _LEEWAY_PER_GAP * gap_mm.clip(min=0))
    field = on_grid_of(grid, _limited_shifts_mm(transform, rigid, grid, inside, leeway_mm))
    return sitk.CompositeTransform([rigid, sitk.DisplacementFieldTransform(field)])


def _grid_around(seen: sitk.Image, voxel_mm: float, margin_mm: float) -> sitk.Image:
    corners = corners_mm(seen)
    return upright_grid(np.array([corners.min(0) - margin_mm, corners.max(0) + margin_mm]), voxel_mm)


def _body(ct: sitk.Image) -> sitk.Image:
    hu = np.nan_to_num(sitk.GetArrayViewFromImage(ct), nan=AIR_HU)
    return on_grid_of(ct, body_mask(hu, ct.GetSpacing()[:2]).astype(np.uint8))


def _leeway_mm(grid: sitk.Image, seen: sitk.Image, inside: Share) -> NDArray[np.float64]:
    """By how much each place may be deformed. `inside` is its share of the rigid CT's body."""
    step_mm = grid.GetSpacing()[0]
    beyond_mm = (_distance_mm(_share(seen, grid, sitk.Transform()) > 0.5, grid) - step_mm / 2).clip(min=0)
    depth_mm = (_distance_mm(inside < 0.5, grid) - step_mm).clip(min=0)
    inner_mm = _LEEWAY_PER_DEPTH * depth_mm * (1 - beyond_mm / _REACH_MM).clip(min=0)
    return np.where(beyond_mm > 0, np.interp(beyond_mm, *_SKIN_LEEWAY_MM) + inner_mm, np.inf)


def _limited_shifts_mm(
    transform: sitk.Transform, rigid: sitk.Transform, grid: sitk.Image, inside: Share, leeway_mm: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The deformation that comes before `rigid`. Sliding along the skin uses up none of the leeway across it."""
    shifts_mm = sitk.GetArrayFromImage(displacements(sitk.CompositeTransform([rigid.GetInverse(), transform]), grid))
    slopes = np.stack(np.gradient(ndimage.gaussian_filter(inside, _NORMAL_MM / grid.GetSpacing()[0]))[::-1], -1)
    normals = slopes / np.linalg.norm(slopes, axis=-1, keepdims=True).clip(min=1e-3)
    across_mm = normals * (shifts_mm * normals).sum(-1, keepdims=True)
    return _at_most(across_mm, leeway_mm) + _at_most(shifts_mm - across_mm, leeway_mm)


def _at_most(shifts_mm: NDArray[np.float64], length_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    return shifts_mm * (length_mm / np.linalg.norm(shifts_mm, axis=-1).clip(min=1e-6)).clip(max=1)[..., None]


def _share(mask: sitk.Image, grid: sitk.Image, transform: sitk.Transform, extends: bool = False) -> Share:
    return sitk.GetArrayFromImage(sitk.Resample(mask, grid, transform, sitk.sitkLinear, 0, sitk.sitkFloat32, extends))


def _distance_mm(mask: Mask, grid: sitk.Image) -> NDArray[np.float64]:
    if not mask.any():
        return np.full(mask.shape, float(np.ptp(corners_mm(grid))))
    return ndimage.distance_transform_edt(~mask, grid.GetSpacing()[0])
