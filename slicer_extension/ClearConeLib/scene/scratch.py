"""Nodes that are only for looking at. No selector, save dialog, export or saved scene has them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import slicer
from numpy.typing import NDArray

from ClearConeLib.background import in_thread
from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import SOURCE_ROLE, Image, Node, grey_display, grid_of, image_of, set_image, voxels_of

Colour = Sequence[float]  # red, green and blue, from 0 to 1


_leaving: deque[Node] = deque()


def are_nodes_leaving() -> bool:
    return bool(_leaving)


def let_nodes_leave(seconds: float) -> None:
    """Each takes Slicer some milliseconds, and a fraction has dozens."""
    deadline = time.monotonic() + seconds
    while _leaving and time.monotonic() < deadline:
        if (node := _leaving.popleft()).GetScene():
            node.GetScene().RemoveNode(node)


class Scratch:
    """Nodes that leave the scene together."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []

    def remove(self) -> None:
        """They go out of sight now, and out of the scene with `let_nodes_leave`."""
        for node in self._nodes:
            if node.IsA("vtkMRMLDisplayNode"):
                node.VisibilityOff()
        # A view knows a model's display node by its address. If that left first, a new line could take the address,
        # and would vanish with the old model.
        _leaving.extend(sorted(self._nodes, key=lambda node: node.IsA("vtkMRMLDisplayNode")))
        self._nodes = []

    def _add(self, node: Node) -> Node:
        node.HideFromEditorsOn()
        node.SaveWithSceneOff()
        self._nodes.append(node)
        return slicer.mrmlScene.AddNode(node)


class ScratchVolume(Scratch):
    """With a `cbct`, it goes under that one's parent transform."""

    def __init__(self, cbct: Node = None) -> None:
        super().__init__()
        self._cbct = cbct
        self.node: Node = None

    def show(self, name: str, voxels: NDArray[Any], grid: Grid) -> None:
        if self.node and grid_of(self.node) == grid:  # a new image would make the views rebuild their layers
            voxels_of(self.node)[:] = voxels
            slicer.util.arrayFromVolumeModified(self.node)
        else:
            self._show_image(name, image_of(voxels), grid)

    async def load(self, name: str, voxels: NDArray[Any], grid: Grid) -> None:
        """For a whole volume, whose copy would hold Slicer up."""
        self._show_image(name, await in_thread(image_of, voxels), grid)

    def remove(self) -> None:
        super().remove()
        self.node = None

    def _show_image(self, name: str, image: Image, grid: Grid) -> None:
        self.node = self.node or self._create()
        self.node.SetName(name)
        if self._cbct:
            self.node.SetNodeReferenceID(SOURCE_ROLE, self._cbct.GetID())
            self.node.SetAndObserveTransformNodeID(self._cbct.GetTransformNodeID())
        set_image(self.node, image, grid)

    def _create(self) -> Node:
        volume = self._add(slicer.vtkMRMLScalarVolumeNode())
        volume.SetAndObserveDisplayNodeID(self._add(grey_display()).GetID())
        return volume
