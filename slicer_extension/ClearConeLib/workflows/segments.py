"""Which of the compared voxels lie in each segment. Segments are taken one by one, so they may overlap."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.frames import before_registration, between
from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import Node
from ClearConeLib.workflows.comparison import Comparison, Members


def version_of(segmentation: Node, cbct: Node) -> list[Any]:
    """It changes whenever a segment is added, removed, renamed, edited or moved."""
    segments = segmentation.GetSegmentation()
    version: list[Any] = [segmentation.GetID()]
    for segment in map(segments.GetSegment, segments.GetSegmentIDs()):
        source = segment.GetRepresentation(segments.GetSourceRepresentationName())
        version += [segment.GetName(), None if source is None else source.GetMTime()]
    for parent in (segmentation.GetParentTransformNode(), cbct.GetParentTransformNode()):
        version.append(parent and (parent.GetID(), parent.GetTransformToWorldMTime()))
    return version


async def segment_members(
    segmentation: Node, cbct: Node, comparison: Comparison, *, is_on_ct: bool
) -> list[tuple[str, Members]]:
    """Segments that were drawn on the planning CT go with it through the registration."""
    segments = segmentation.GetSegmentation()
    if segments.GetNumberOfSegments() and not segmentation.CreateBinaryLabelmapRepresentation():
        raise ExplainedError("Slicer cannot turn this segmentation into a label map.")
    positions_mm = await in_thread(lambda: comparison.ct_positions_mm if is_on_ct else comparison.cbct_positions_mm)
    to_cbct = (before_registration if is_on_ct else between)(segmentation, cbct)
    members = []
    for segment_id in segments.GetSegmentIDs():
        name, image = segments.GetSegment(segment_id).GetName(), slicer.vtkOrientedImageData()
        segmentation.GetBinaryLabelmapRepresentation(segment_id, image)
        if image.IsEmpty():
            members.append((name, np.empty(0, np.intp)))
        else:
            slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, to_cbct)
            members.append((name, await in_thread(_members, *_mask_of(image), positions_mm)))
    return members


def _mask_of(image: Any) -> tuple[NDArray[np.bool_], Grid]:
    matrix, to_extent = vtk.vtkMatrix4x4(), np.eye(4)
    image.GetImageToWorldMatrix(matrix)
    to_extent[:3, 3] = image.GetExtent()[::2]
    grid = Grid(image.GetDimensions()[::-1], slicer.util.arrayFromVTKMatrix(matrix) @ to_extent)
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape) > 0, grid


def _members(mask: NDArray[np.bool_], grid: Grid, positions_mm: NDArray[np.float32]) -> Members:
    near = np.arange(len(positions_mm))
    for axis, corners_mm in enumerate(grid.corners_mm.T):  # most segments are small
        along_mm = positions_mm[near, axis]
        near = near[(along_mm >= corners_mm.min()) & (along_mm <= corners_mm.max())]
    kji = np.rint(grid.ijk_at(positions_mm[near])).astype(np.intp)[:, ::-1]
    is_on_grid = ((kji >= 0) & (kji < mask.shape)).all(1)
    return near[is_on_grid][mask[tuple(kji[is_on_grid].T)]]
