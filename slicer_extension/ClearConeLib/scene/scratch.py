"""Volumes that are only for looking at. No selector, save dialog, export or saved scene has them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import SOURCE_ROLE, Node, set_voxels

CLEAR = np.iinfo(np.int16).min  # a colour map lets the CBCT through where it holds this
_COLOUR_COUNT = 256


@dataclass(frozen=True)
class ColourBar:
    title: str
    range_hu: tuple[float, float]
    colours: tuple[tuple[float, float, float], ...]  # evenly spread over the range


class ScratchVolume:
    def __init__(self, cbct: Node, bar: ColourBar | None = None) -> None:
        self._cbct, self._bar = cbct, bar
        self._nodes: list[Node] = []
        self.node: Node = None

    def show(self, name: str, voxels: NDArray[Any], grid: Grid) -> None:
        self.node = self.node or self._create()
        self.node.SetName(name)
        self.node.SetAndObserveTransformNodeID(self._cbct.GetTransformNodeID())
        set_voxels(self.node, voxels, grid)

    def remove(self) -> None:
        for node in self._nodes:
            if node.GetScene():
                slicer.mrmlScene.RemoveNode(node)
        self._nodes, self.node = [], None

    def _create(self) -> Node:
        volume = self._add(slicer.vtkMRMLScalarVolumeNode())
        volume.SetNodeReferenceID(SOURCE_ROLE, self._cbct.GetID())
        display = self._add(slicer.vtkMRMLScalarVolumeDisplayNode())
        display.AutoWindowLevelOff()
        display.SetDefaultColorMap()
        volume.SetAndObserveDisplayNodeID(display.GetID())
        if self._bar:
            self._add_colour_bar(volume, display, self._bar)
        return volume

    def _add_colour_bar(self, volume: Node, display: Node, bar: ColourBar) -> None:
        table = slicer.vtkMRMLColorTableNode()
        table.SetTypeToUser()
        table.SetNumberOfColors(_COLOUR_COUNT)
        places = np.linspace(0, len(bar.colours) - 1, _COLOUR_COUNT)
        channels = [np.interp(places, range(len(bar.colours)), channel) for channel in zip(*bar.colours)]
        for number, colour in enumerate(zip(*channels)):
            table.SetColor(number, *colour, 1.0)
        display.SetAndObserveColorNodeID(self._add(table).GetID())
        display.SetWindowLevelMinMax(*bar.range_hu)
        display.SetThreshold(CLEAR + 1, -CLEAR)
        display.ApplyThresholdOn()
        display.InterpolateOff()  # or the clear value would bleed into the edge
        legend = self._add(slicer.vtkMRMLColorLegendDisplayNode())
        legend.SetAndObservePrimaryDisplayNode(display)
        volume.AddAndObserveDisplayNodeID(legend.GetID())
        legend.SetLabelFormat("%.0f")
        legend.SetTitleText(bar.title)  # last, as only a change makes the views draw a new legend

    def _add(self, node: Node) -> Node:
        node.HideFromEditorsOn()
        node.SaveWithSceneOff()
        self._nodes.append(node)
        return slicer.mrmlScene.AddNode(node)
