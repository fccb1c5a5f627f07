"""Scratch volumes that are shown in colour."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer

from ClearConeLib.scene.scratch import Colour, ScratchVolume
from ClearConeLib.scene.volumes import Node

CLEAR = np.iinfo(np.int16).min  # a ramp lets what lies below through where it holds this
_TRANSPARENT = (0.0, 0.0, 0.0, 0.0)
_COLOUR_COUNT = 256  # a window has no more steps
_STEPS_BETWEEN_EDGES = 240  # it has many divisors, so that each edge falls on a step


@dataclass(frozen=True)
class Ramp:
    range: tuple[float, float]
    colours: Sequence[Colour]  # evenly spread over the range


@dataclass(frozen=True)
class Bands:
    edges: Sequence[float]
    colours: Sequence[Colour | None]  # one more than the edges; None is clear
    is_smooth: bool  # else each voxel keeps its own value


class ScratchRamp(ScratchVolume):
    """With a colour bar. That has no title, as Slicer would size it by the view and clip it."""

    def __init__(self, cbct: Node, ramp: Ramp) -> None:
        super().__init__(cbct)
        self._ramp = ramp

    def _create(self) -> Node:
        volume, colours = super()._create(), self._ramp.colours
        places = np.linspace(0, len(colours) - 1, _COLOUR_COUNT)
        channels = [np.interp(places, range(len(colours)), channel) for channel in zip(*colours)]
        table = colour_table([("", (*colour, 1.0)) for colour in zip(*channels)])
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID(self._add(table).GetID())
        display.SetWindowLevelMinMax(*self._ramp.range)
        display.SetThreshold(CLEAR + 1, -CLEAR)
        display.ApplyThresholdOn()
        display.InterpolateOff()  # or the clear value would bleed into the edge
        legend = self._add(slicer.vtkMRMLColorLegendDisplayNode())
        legend.SetAndObservePrimaryDisplayNode(display)
        volume.AddAndObserveDisplayNodeID(legend.GetID())
        legend.GetLabelTextProperty().SetFontFamilyToArial()
        legend.SetLabelFormat("%.0f")
        legend.SetPosition(0.99, 0.5)
        legend.SetSize(0.07, 0.36)  # of the view, which leaves that margin beside the body
        legend.SetNumberOfLabels(3)
        return volume


class ScratchBands(ScratchVolume):
    def __init__(self, bands: Bands) -> None:
        super().__init__()
        self._bands = bands

    def _create(self) -> Node:
        volume, edges = super()._create(), self._bands.edges
        step = (edges[-1] - edges[0]) / _STEPS_BETWEEN_EDGES
        starts = edges[0] + step * (np.arange(_COLOUR_COUNT) - 1)
        colours = (self._bands.colours[bisect(edges, start + step / 2)] for start in starts)
        table = colour_table([("", (*colour, 1.0) if colour else _TRANSPARENT) for colour in colours])
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID(self._add(table).GetID())
        display.SetWindowLevelMinMax(starts[0], starts[-1])
        display.SetInterpolate(self._bands.is_smooth)
        return volume


class ScratchTint(ScratchVolume):
    """A label map that colours what is 1, and leaves the image visible."""

    def __init__(self, name: str, colour: Colour, opacity: float) -> None:
        super().__init__()
        self._entries = [("", _TRANSPARENT), (name, (*colour, opacity))]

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
