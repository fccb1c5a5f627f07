"""Nodes that are only for looking at. No selector, save dialog, export or saved scene has them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import SOURCE_ROLE, Node, set_voxels

Colour = Sequence[float]  # red, green and blue, from 0 to 1

CLEAR = np.iinfo(np.int16).min  # a colour map lets what lies below through where it holds this
BLUE_WHITE_RED = ((0.13, 0.33, 0.75), (1, 1, 1), (0.75, 0.12, 0.15))
_COLOUR_COUNT = 256


@dataclass(frozen=True)
class ColourBar:
    title: str
    range: tuple[float, float]
    colours: Sequence[Colour]  # evenly spread over the range


class Scratch:
    """Nodes that leave the scene together."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []

    def remove(self) -> None:
        for node in self._nodes:
            if node.GetScene():
                slicer.mrmlScene.RemoveNode(node)
        self._nodes = []

    def _add(self, node: Node) -> Node:
        node.HideFromEditorsOn()
        node.SaveWithSceneOff()
        self._nodes.append(node)
        return slicer.mrmlScene.AddNode(node)


class ScratchVolume(Scratch):
    """With a `cbct`, it goes under that one's parent transform."""

    def __init__(self, cbct: Node = None, bar: ColourBar | None = None) -> None:
        super().__init__()
        self._cbct, self._bar = cbct, bar
        self.node: Node = None

    def show(self, name: str, voxels: NDArray[Any], grid: Grid) -> None:
        self.node = self.node or self._create()
        self.node.SetName(name)
        if self._cbct:
            self.node.SetNodeReferenceID(SOURCE_ROLE, self._cbct.GetID())
            self.node.SetAndObserveTransformNodeID(self._cbct.GetTransformNodeID())
        set_voxels(self.node, voxels, grid)

    def remove(self) -> None:
        super().remove()
        self.node = None

    def _create(self) -> Node:
        volume = self._add(slicer.vtkMRMLScalarVolumeNode())
        display = self._add(slicer.vtkMRMLScalarVolumeDisplayNode())
        display.AutoWindowLevelOff()
        display.SetDefaultColorMap()
        volume.SetAndObserveDisplayNodeID(display.GetID())
        if self._bar:
            self._add_colours(display, self._bar)
            self._add_legend(volume, display, self._bar)
        return volume

    def _add_colours(self, display: Node, bar: ColourBar) -> None:
        places = np.linspace(0, len(bar.colours) - 1, _COLOUR_COUNT)
        channels = [np.interp(places, range(len(bar.colours)), channel) for channel in zip(*bar.colours)]
        table = colour_table([("", (*colour, 1.0)) for colour in zip(*channels)])
        display.SetAndObserveColorNodeID(self._add(table).GetID())
        display.SetWindowLevelMinMax(*bar.range)
        display.SetThreshold(CLEAR + 1, -CLEAR)
        display.ApplyThresholdOn()
        display.InterpolateOff()  # or the clear value would bleed into the edge

    def _add_legend(self, volume: Node, display: Node, bar: ColourBar) -> None:
        """Small, and in the margin that the views leave beside the body."""
        legend = self._add(slicer.vtkMRMLColorLegendDisplayNode())
        legend.SetAndObservePrimaryDisplayNode(display)
        volume.AddAndObserveDisplayNodeID(legend.GetID())
        legend.SetLabelFormat("%.0f")
        legend.SetPosition(0.99, 0.5)
        legend.SetSize(0.07, 0.36)  # of the view; the text grows with it
        legend.SetNumberOfLabels(3)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
        legend.SetTitleText(bar.title)  # last, as only a change makes the views draw a new legend


class ScratchTint(ScratchVolume):
    """A label map that colours what is 1, and leaves the image visible."""

    def __init__(self, name: str, colour: Colour, opacity: float) -> None:
        super().__init__()
        self._entries = [("", (0.0, 0.0, 0.0, 0.0)), (name, (*colour, opacity))]

    def _create(self) -> Node:
        volume = self._add(slicer.vtkMRMLLabelMapVolumeNode())
        display = self._add(slicer.vtkMRMLLabelMapVolumeDisplayNode())
        display.SetAndObserveColorNodeID(self._add(colour_table(self._entries)).GetID())
        volume.SetAndObserveDisplayNodeID(display.GetID())
        return volume


def colour_table(entries: Sequence[tuple[str, Sequence[float]]]) -> Node:
    """Each entry has a name, and a colour with its opacity. The node is not in the scene yet."""
    table = slicer.vtkMRMLColorTableNode()
    table.SetTypeToUser()
    table.SetNumberOfColors(len(entries))
    for number, (name, colour) in enumerate(entries):
        table.SetColor(number, name, *colour)
    return table
