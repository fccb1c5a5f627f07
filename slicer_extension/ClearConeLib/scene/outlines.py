"""Lines in the slice views: where a volume crosses a level. They are cut from a surface, so any plane has them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import numpy_to_vtk

from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.scratch import Colour, Scratch


def surface(voxels: NDArray[Any], grid: Grid, level: float) -> Any:
    """Touches no scene, so it may run in a thread. It is open where the volume ends."""
    image = vtk.vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(voxels).ravel()))
    contour, to_ras, placing = vtk.vtkFlyingEdges3D(), vtk.vtkTransform(), vtk.vtkTransformFilter()
    contour.SetInputData(image)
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
        self.display = slicer.vtkMRMLModelDisplayNode()
        self.display.SetColor(*colour)
        self.display.SetSliceIntersectionThickness(width_px)
        self.display.Visibility2DOn()
        self.display.Visibility3DOff()
        self.display.SetViewNodeIDs(list(view_ids))
        self._add(self.display)
        self.model = slicer.vtkMRMLModelNode()
        self.model.SetName(name)
        self.model.SetAndObservePolyData(mesh)
        self._add(self.model).SetAndObserveDisplayNodeID(self.display.GetID())
