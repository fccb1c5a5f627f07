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
_MARGIN = 1.1


def in_world(cbct: Scan, ras_mm: ArrayLike) -> tuple[float, float, float]:
    return between(cbct.node, None).TransformPoint(*np.asarray(ras_mm))


def index_in(view: Node, cbct: Scan) -> int | None:
    """None unless the view lies within one axial slice of the CBCT."""
    plane, grid = _plane_of(view), cbct.grid
    corners_mm = transformed(np.linalg.inv(plane), [in_world(cbct, corner) for corner in grid.corners_mm])
    indices = _indices_at(cbct, transformed(plane, corners_mm * (1, 1, 0)))
    index = round(indices.mean())
    return index if np.ptp(indices) < _MOST_TILT_SLICES and 0 <= index < grid.slice_count else None


def nearest_index(view: Node, cbct: Scan) -> int:
    """The slice at the view's centre, or the middle one if that is outside the scan."""
    index = round(_indices_at(cbct, [_plane_of(view)[:3, 3]])[0])
    return index if 0 <= index < cbct.grid.slice_count else cbct.grid.slice_count // 2


def align(view: Node, cbct: Scan, index: int) -> None:
    """Onto one of the CBCT's slices, around its field of view."""
    centre = _field_ijk(cbct).mean(0)
    centre[cbct.grid.slice_axis] = index
    view.SetOrientationToAxial()
    view.RotateToVolumePlane(cbct.node)
    view.SetXYZOrigin(0, 0, 0)
    view.JumpSliceByCentering(*in_world(cbct, transformed(cbct.grid.ijk_to_ras, centre)))


def zoom_to_field(view: Node, cbct: Scan) -> None:
    width_px, height_px, _ = view.GetDimensions()
    field_mm = (np.ptp(_field_ijk(cbct), axis=0) + 1) * cbct.grid.spacing_mm
    _set_pixel_mm(view, _MARGIN * field_mm.max() / min(width_px, height_px))


def copy_plane(lead: Node, view: Node) -> None:
    view.GetSliceToRAS().DeepCopy(lead.GetSliceToRAS())
    view.SetXYZOrigin(*lead.GetXYZOrigin())
    _set_pixel_mm(view, lead.GetFieldOfView()[0] / lead.GetDimensions()[0])
    view.UpdateMatrices()


def _set_pixel_mm(view: Node, pixel_mm: float) -> None:
    width_px, height_px, _ = view.GetDimensions()
    view.SetFieldOfView(pixel_mm * width_px, pixel_mm * height_px, view.GetFieldOfView()[2])


def _field_ijk(cbct: Scan) -> NDArray[np.float64]:
    """The corners of what is not padding in the middle slice. A CBCT's grid is often twice as wide as its field."""
    section = cbct.grid.take_slice(voxels_of(cbct.node), cbct.grid.slice_count // 2)
    kji = np.argwhere(section != section.flat[0])
    if not kji.size:
        kji = np.argwhere(np.ones(section.shape))
    return np.array([kji.min(0), kji.max(0)], float)[:, ::-1]


def _plane_of(view: Node) -> Matrix:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _indices_at(cbct: Scan, world_mm: Any) -> NDArray[np.float64]:
    to_cbct = between(None, cbct.node)
    return cbct.grid.ijk_at([to_cbct.TransformPoint(*point) for point in world_mm])[:, cbct.grid.slice_axis]
