"""Lines in the slice views: where a volume crosses a level. They are cut from a surface, so any plane has them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import slicer
import vtk
from numpy.typing import NDArray

from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.scratch import Colour, Scratch
from ClearConeLib.scene.volumes import image_of


def surface(voxels: NDArray[Any], grid: Grid, level: float) -> Any:
    """Touches no scene, so it may run in a thread. It is open where the volume ends."""
    contour, to_ras, placing = vtk.vtkFlyingEdges3D(), vtk.vtkTransform(), vtk.vtkTransformFilter()
    contour.SetInputData(image_of(voxels))
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    to_ras.SetMatrix(grid.ijk_to_ras.ravel())
    placing.SetTransform(to_ras)
    placing.SetInputConnection(contour.GetOutputPort())
    placing.Update()
    return placing.GetOutput()


class Outline(Scratch):
    def __init__(self, name: str, mesh: Any, colour: Colour, width_px: int, view_ids: Iterable[str]) -> None:
        super().__init__()
        display = slicer.vtkMRMLModelDisplayNode()
        display.SetColor(*colour)
        display.SetSliceIntersectionThickness(width_px)
        display.Visibility2DOn()
        display.Visibility3DOff()
        display.SetViewNodeIDs(list(view_ids))
        self._add(display)
        model = slicer.vtkMRMLModelNode()
        model.SetName(name)
        model.SetAndObservePolyData(mesh)
        self._add(model).SetAndObserveDisplayNodeID(display.GetID())
