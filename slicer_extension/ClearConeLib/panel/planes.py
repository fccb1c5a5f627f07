"""Where a slice view's plane lies against the CBCT."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike, NDArray

from ClearConeLib.scene.frames import between
from ClearConeLib.scene.grid import Matrix, transformed
from ClearConeLib.scene.volumes import Node, Scan, voxels_of

_MOST_TILT_SLICES = 0.25  # from one side of the scan to the other
_FILLED_SHARES = (0.78, 0.88)  # of a view's width and height
_BODY_FROM_HU, _SHELL_PX, _LEAST_BULK_SHARE = -300, 2, 0.1


def in_world(cbct: Scan, ras_mm: ArrayLike) -> tuple[float, float, float]:
    return between(cbct.node, None).TransformPoint(*np.asarray(ras_mm))


def index_in(view: Node, cbct: Scan) -> int | None:
    """None unless the view lies within one axial slice of the CBCT."""
    plane, grid = _plane_of(view), cbct.grid
    corners_mm = _in_plane(view, [in_world(cbct, corner) for corner in grid.corners_mm])
    indices = _indices_at(cbct, transformed(plane, corners_mm * (1, 1, 0)))
    index = round(indices.mean())
    return index if np.ptp(indices) < _MOST_TILT_SLICES and 0 <= index < grid.slice_count else None


def nearest_index(view: Node, cbct: Scan) -> int:
    """The slice at the view's centre, or the middle one if that is outside the scan."""
    index = round(_indices_at(cbct, [_plane_of(view)[:3, 3]])[0])
    return index if 0 <= index < cbct.grid.slice_count else cbct.grid.slice_count // 2


def misses(view: Node, cbct: Scan) -> bool:
    heights_mm = _in_plane(view, [in_world(cbct, corner) for corner in cbct.grid.corners_mm])[:, 2]
    return bool(heights_mm.min() > 0 or heights_mm.max() < 0)


def align(view: Node, cbct: Scan, index: int) -> None:
    """Onto one of the CBCT's slices."""
    view.SetOrientationToAxial()
    view.RotateToVolumePlane(cbct.node)
    view.JumpSliceByCentering(*in_world(cbct, cbct.grid.of_slice(index).corners_mm.mean(0)))


def field_corners_mm(scan: Scan, *, of_body: bool = False) -> list[tuple[float, float, float]]:
    """In the world, of what the middle slice shows. A CBCT's grid is often twice as wide as its field."""
    middle = scan.grid.slice_count // 2
    section = scan.grid.take_slice(voxels_of(scan.node), middle)
    shown = _bulk(section > _BODY_FROM_HU) if of_body else section != section.flat[0]
    return [in_world(scan, corner) for corner in scan.grid.of_slice(middle).corners_around(shown)]


def frame(view: Node, world_mm: ArrayLike) -> None:
    """Pans and zooms within its plane until it holds these points, with room for a colour bar beside them."""
    places_mm, (width_px, height_px, _) = _in_plane(view, world_mm), view.GetDimensions()
    low_mm, high_mm = places_mm.min(0), places_mm.max(0)
    view.SetXYZOrigin(0, 0, 0)
    view.JumpSliceByCentering(*transformed(_plane_of(view), (low_mm + high_mm) / 2 * (1, 1, 0)))
    _set_pixel_mm(view, max((high_mm - low_mm)[:2] / (width_px, height_px) / _FILLED_SHARES))


def pose_of(view: Node) -> NDArray[np.float64]:
    """Equal for views that show the same place at the same scale."""
    return np.array([*_plane_of(view).ravel(), *view.GetXYZOrigin(), 100 * _pixel_mm(view)])


def copy_plane(lead: Node, view: Node) -> None:
    with slicer.util.NodeModify(view):
        view.GetSliceToRAS().DeepCopy(lead.GetSliceToRAS())
        view.SetXYZOrigin(*lead.GetXYZOrigin())
        _set_pixel_mm(view, _pixel_mm(lead))
        view.UpdateMatrices()


def _bulk(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Without thin shells, and rows and columns that hold little. That leaves the body without the couch."""
    for axis in range(3):
        mask = mask & np.roll(mask, _SHELL_PX, axis) & np.roll(mask, -_SHELL_PX, axis)
    for others in ((1, 2), (0, 2), (0, 1)):
        counts = mask.sum(others, keepdims=True)
        mask = mask & (counts >= _LEAST_BULK_SHARE * counts.max())
    return mask


def _pixel_mm(view: Node) -> float:
    return float(view.GetFieldOfView()[0] / view.GetDimensions()[0])


def _set_pixel_mm(view: Node, pixel_mm: float) -> None:
    width_px, height_px, _ = view.GetDimensions()
    view.SetFieldOfView(pixel_mm * width_px, pixel_mm * height_px, view.GetFieldOfView()[2])


def _in_plane(view: Node, world_mm: ArrayLike) -> NDArray[np.float64]:
    return transformed(np.linalg.inv(_plane_of(view)), world_mm)


def _plane_of(view: Node) -> Matrix:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _indices_at(cbct: Scan, world_mm: Any) -> NDArray[np.float64]:
    to_cbct = between(None, cbct.node)
    return cbct.grid.ijk_at([to_cbct.TransformPoint(*point) for point in world_mm])[:, cbct.grid.slice_axis]
