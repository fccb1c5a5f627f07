"""Volume nodes as arrays on a grid."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.grid import Grid

Node = Any  # MRML's classes carry no types
Image = Any  # VTK's, which a thread may work on until a node has it

SOURCE_ROLE = "ClearCone.CBCT"  # the reference from whatever was made of a CBCT to that CBCT
AIR_HU = -1000
WINDOWS_HU = {"soft_tissue": (400, 40), "lung": (1500, -600), "bone": (1800, 400)}  # width and level

_checksums: dict[tuple[int, bool], int] = {}


def voxels_of(node: Node) -> NDArray[Any]:
    """The node's own memory, in (k, j, i) order. It outlives the node, so a thread may read it."""
    return slicer.util.arrayFromVolume(node)


def grid_of(node: Node) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return Grid(node.GetImageData().GetDimensions()[::-1], slicer.util.arrayFromVTKMatrix(matrix))


@dataclass(frozen=True)
class Scan:
    """A volume as it is at one moment. Two are equal if they hold the same voxels in the same place."""

    node: Node = field(compare=False)
    grid: Grid
    checksum: int

    @classmethod
    def of(cls, node: Node) -> Scan:
        image = node.GetImageData()
        if image is None or image.GetPointData().GetScalars() is None or image.GetNumberOfScalarComponents() != 1:
            raise ExplainedError(f"“{node.GetName()}” holds no greyscale image.")
        grid = grid_of(node)
        return cls(node, grid, _checksum_of_image(image, grid))


def checksum_of(voxels: NDArray[Any], grid: Grid) -> int:
    """Slicer reverses a left-handed volume when it loads one, so it is summed in the order that it comes back in."""
    checksum = 0
    for section in voxels[:: -1 if grid.is_left_handed else 1]:
        checksum = zlib.crc32(section.data, checksum)
    return checksum


def image_of(voxels: NDArray[Any]) -> Image:
    image = vtk.vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.AllocateScalars(get_vtk_array_type(voxels.dtype), 1)
    np.copyto(_voxels_in(image), voxels)
    return image


def new_volume(name: str, image: Image, grid: Grid, *, kind: str = "vtkMRMLScalarVolumeNode") -> Node:
    """A node that is not in the scene yet."""
    node = getattr(slicer, kind)()
    node.SetName(name)
    set_image(node, image, grid)
    return node


async def load_volume(name: str, voxels: NDArray[Any], grid: Grid) -> Node:
    """As `new_volume`, with the copy and the checksum left to a thread."""
    image = await in_thread(image_of, voxels)
    await in_thread(_checksum_of_image, image, grid)
    return new_volume(name, image, grid)


def set_image(node: Node, image: Image, grid: Grid) -> None:
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
        node.SetAndObserveImageData(image)


def grey_display() -> Node:
    """Slicer's default one would first work out a window from the whole volume."""
    display = slicer.vtkMRMLScalarVolumeDisplayNode()
    display.AutoWindowLevelOff()
    display.SetDefaultColorMap()
    return display


def set_window(node: Node, width_hu: float, level_hu: float) -> None:
    if not node.GetDisplayNode():
        node.SetAndObserveDisplayNodeID(slicer.mrmlScene.AddNode(grey_display()).GetID())
    display = node.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevel(width_hu, level_hu)


def _voxels_in(image: Image) -> NDArray[Any]:
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def _checksum_of_image(image: Image, grid: Grid) -> int:
    version = (image.GetMTime(), grid.is_left_handed)  # VTK never gives out the same time twice
    if version not in _checksums:
        _checksums[version] = checksum_of(_voxels_in(image), grid)
    return _checksums[version]
