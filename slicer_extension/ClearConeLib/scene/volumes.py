"""Volume nodes as arrays on a grid."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import slicer
import vtk
from numpy.typing import NDArray

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.grid import Grid

Node = Any  # MRML's classes carry no types

SOURCE_ROLE = "ClearCone.CBCT"  # the reference from whatever was made of a CBCT to that CBCT
AIR_HU = -1000
WINDOWS_HU = {"soft_tissue": (400, 40), "lung": (1500, -600), "bone": (1800, 400)}  # width and level

_checksums: dict[tuple[int, bool], int] = {}


def voxels_of(node: Node) -> NDArray[Any]:
    """The node's own memory, in (k, j, i) order."""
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
        version = (image.GetMTime(), grid.is_left_handed)  # VTK never gives out the same time twice
        if version not in _checksums:
            checksum = 0
            # Slicer reverses a left-handed volume when it loads one, so a saved scene comes back in this order.
            for section in voxels_of(node)[:: -1 if grid.is_left_handed else 1]:
                checksum = zlib.crc32(section.data, checksum)
            _checksums[version] = checksum
        return cls(node, grid, _checksums[version])


def new_volume(name: str, voxels: NDArray[Any], grid: Grid, *, kind: str = "vtkMRMLScalarVolumeNode") -> Node:
    """A node that is not in the scene yet."""
    node = getattr(slicer, kind)()
    node.SetName(name)
    set_voxels(node, voxels, grid)
    return node


def set_voxels(node: Node, voxels: NDArray[Any], grid: Grid) -> None:
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
        slicer.util.updateVolumeFromArray(node, voxels)


def set_window(node: Node, width_hu: float, level_hu: float) -> None:
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.AutoWindowLevelOff()
    display.SetWindowLevel(width_hu, level_hu)
