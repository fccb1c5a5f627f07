"""Keeps a deformation to where the CBCT gives evidence of it. Beyond that, the CT lies as it does rigidly."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView, corners_mm
from clearcone.records.masks import Mask, box_around, grown
from clearcone.registration.resampling import coarsened, displacements, mapped, on_grid_of, upright_grid
from clearcone.units import AIR_HU

Share = NDArray[np.float32]

_NORMAL_MM, _AROUND_BODY_MM = 6.0, 30.0
_REACH_RANGE_MM, _FADE_PER_MM = (40.0, 100.0), 0.35  # a steeper fade would come near to folding
_SKIN_LEEWAY_MM = ((0, 6, 25), (15, 3.5, 0))  # by the distance from what was seen. It tapers, so the seam has no step
_LEEWAY_PER_DEPTH = 0.5  # organs slide under a skin that stays
_LEEWAY_PER_GAP = 0.7  # from the couch or a mask
_NODE_MM, _FINE_MM, _SUPPORT_VOXEL_MM = 10.0, 3.0, 2.0
_SUPPORT_FROM_HU, _SUPPORT_AT_SKIN_FROM_HU = -800, -350  # the skin's own blurred edge is none


def confined(transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image, ct: sitk.Image) -> sitk.Transform:
    """As `rigid` and a B-spline. `ct` lies on an upright grid of cubes."""
    reach_mm = fade_length_mm(transform, rigid, seen)
    grid = _grid_around(seen, _NODE_MM, reach_mm + 2 * _NODE_MM)
    inside = _share(_body(ct), grid, rigid, extends=True)
    shifts_mm, beyond_mm = _faded_shifts_mm(transform, rigid, grid, seen, reach_mm)
    shifts_mm = _limited(shifts_mm, grid, inside, _leeway_mm(grid, beyond_mm, inside))
    nodes = [on_grid_of(grid, ndimage.spline_filter(shifts_mm[..., axis], mode="nearest")) for axis in range(3)]
    return sitk.CompositeTransform([rigid, sitk.BSplineTransform(nodes, 3)])


def with_rigid_supports(
    transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image, ct: sitk.Image
) -> sitk.Transform:
    """Confined more finely, and so that outside `seen` neither the couch nor any immobilisation bends."""
    reach_mm = fade_length_mm(transform, rigid, seen)
    grid = _grid_around(seen, _FINE_MM, reach_mm + _FINE_MM)
    ct = coarsened(_slices_under(grid, ct, rigid), _SUPPORT_VOXEL_MM, np.nan)
    body, hu = _body(ct), sitk.GetArrayViewFromImage(ct)
    grid = _near_body(grid, body, rigid)
    is_body = sitk.GetArrayViewFromImage(body) > 0
    supports = ~is_body & (hu > np.where(grown(is_body, (3, 3, 3)), _SUPPORT_AT_SKIN_FROM_HU, _SUPPORT_FROM_HU))
    inside = _share(body, grid, rigid, extends=True)
    gap_mm = _distance_mm(_share(on_grid_of(ct, supports.astype(np.uint8)), grid, rigid) > 0, grid) - _FINE_MM
    shifts_mm, beyond_mm = _faded_shifts_mm(transform, rigid, grid, seen, reach_mm)
    leeway_mm = np.minimum(_leeway_mm(grid, beyond_mm, inside), _LEEWAY_PER_GAP * gap_mm.clip(min=0))
    field = on_grid_of(grid, _limited(shifts_mm, grid, inside, leeway_mm))
    return sitk.CompositeTransform([rigid, sitk.DisplacementFieldTransform(field)])


def largest_edge_shift_mm(transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image) -> float:
    """The deformation that must fade out, where what was seen ends."""
    grid = _grid_around(seen, _NODE_MM, _NODE_MM)
    is_seen = _share(seen, grid, sitk.Transform()) > 0.5
    edge = is_seen & ~ndimage.binary_erosion(is_seen)
    return float(np.linalg.norm(_shifts_mm(transform, rigid, grid)[edge], axis=-1).max(initial=0))


def fade_length_mm(transform: sitk.Transform, rigid: sitk.Transform, seen: sitk.Image) -> float:
    """How far beyond what was seen the deformation reaches."""
    return float(np.clip(largest_edge_shift_mm(transform, rigid, seen) / _FADE_PER_MM, *_REACH_RANGE_MM))


def _shifts_mm(transform: sitk.Transform, rigid: sitk.Transform, grid: sitk.Image) -> NDArray[np.float64]:
    """The deformation that comes before `rigid`."""
    return sitk.GetArrayFromImage(displacements(sitk.CompositeTransform([rigid.GetInverse(), transform]), grid))


def _faded_shifts_mm(
    transform: sitk.Transform, rigid: sitk.Transform, grid: sitk.Image, seen: sitk.Image, reach_mm: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """And the distance from what was seen. There each place follows the nearest seen one, ever less.

    A B-spline's own course out there rests on no evidence, and can fold an organ over itself.
    """
    step_mm, is_seen = grid.GetSpacing()[0], _share(seen, grid, sitk.Transform()) > 0.5
    if not is_seen.any():
        return np.zeros((*is_seen.shape, 3)), np.full(is_seen.shape, reach_mm)
    box = box_around(is_seen)
    beyond_mm, nearest = ndimage.distance_transform_edt(~is_seen, step_mm, return_indices=True)
    beyond_mm = (beyond_mm - step_mm / 2).clip(min=0)
    in_box = tuple(index - side.start for index, side in zip(nearest, box, strict=True))
    followed_mm = _shifts_mm(transform, rigid, grid[box[::-1]])[in_box]
    return followed_mm * (1 - beyond_mm / reach_mm).clip(min=0)[..., None], beyond_mm


def _grid_around(seen: sitk.Image, voxel_mm: float, margin_mm: float) -> sitk.Image:
    corners = corners_mm(seen)
    return upright_grid(np.array([corners.min(0) - margin_mm, corners.max(0) + margin_mm]), voxel_mm)


def _slices_under(grid: sitk.Image, ct: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
    axis = AxialView(ct).slice_axis
    numbers = [ct.TransformPhysicalPointToIndex(corner)[axis] for corner in mapped(rigid, corners_mm(grid)).tolist()]
    part = slice(min(max(min(numbers), 0), ct.GetSize()[axis] - 1), max(max(numbers), 0) + 1)
    return ct[tuple(part if one == axis else slice(None) for one in range(3))]


def _near_body(grid: sitk.Image, body: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
    """Without the air in which nothing is left to deform."""
    inside = _share(body, grid, rigid, extends=True) > 0
    return grid[box_around(inside, round(_AROUND_BODY_MM / grid.GetSpacing()[0]))[::-1]] if inside.any() else grid


def _body(ct: sitk.Image) -> sitk.Image:
    hu = np.nan_to_num(sitk.GetArrayViewFromImage(ct), nan=AIR_HU)
    return on_grid_of(ct, body_mask(hu, ct.GetSpacing()[:2]).astype(np.uint8))


def _leeway_mm(grid: sitk.Image, beyond_mm: NDArray[np.float64], inside: Share) -> NDArray[np.float64]:
    """By how much each place may be deformed. `inside` is its share of the rigid CT's body."""
    depth_mm = (_distance_mm(inside < 0.5, grid) - grid.GetSpacing()[0]).clip(min=0)
    return np.where(beyond_mm > 0, np.interp(beyond_mm, *_SKIN_LEEWAY_MM) + _LEEWAY_PER_DEPTH * depth_mm, np.inf)


def _limited(
    shifts_mm: NDArray[np.float64], grid: sitk.Image, inside: Share, leeway_mm: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Sliding along the skin uses up none of the leeway across it."""
    smooth = ndimage.gaussian_filter(inside, _NORMAL_MM / grid.GetSpacing()[0])
    too_far = np.einsum("...i,...i", shifts_mm, shifts_mm) > leeway_mm**2
    slopes = np.stack([slope[too_far] for slope in np.gradient(smooth)[::-1]], -1)
    normals = slopes / np.linalg.norm(slopes, axis=-1, keepdims=True).clip(min=1e-3)
    whole_mm, most_mm = shifts_mm[too_far], leeway_mm[too_far]
    across_mm = normals * (whole_mm * normals).sum(-1, keepdims=True)
    shifts_mm[too_far] = _at_most(across_mm, most_mm) + _at_most(whole_mm - across_mm, most_mm)
    return shifts_mm


def _at_most(shifts_mm: NDArray[np.float64], length_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    return shifts_mm * (length_mm / np.linalg.norm(shifts_mm, axis=-1).clip(min=1e-6)).clip(max=1)[..., None]


def _share(mask: sitk.Image, grid: sitk.Image, transform: sitk.Transform, extends: bool = False) -> Share:
    return sitk.GetArrayFromImage(sitk.Resample(mask, grid, transform, sitk.sitkLinear, 0, sitk.sitkFloat32, extends))


def _distance_mm(mask: Mask, grid: sitk.Image) -> NDArray[np.float64]:
    if not mask.any():
        return np.full(mask.shape, float(np.ptp(corners_mm(grid))))
    return ndimage.distance_transform_edt(~mask, grid.GetSpacing()[0])
