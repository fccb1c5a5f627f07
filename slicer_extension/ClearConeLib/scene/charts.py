"""Curves for Slicer's plot views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import slicer
from vtk.util.numpy_support import numpy_to_vtk

from ClearConeLib.scene.scratch import Colour, Scratch
from ClearConeLib.scene.volumes import Node

_FONT_PT = 12


@dataclass(frozen=True)
class Curve:
    name: str  # the key leaves out a curve that has none
    x: Sequence[float]
    y: Sequence[float]
    colour: Colour
    line: str = "solid"  # by Slicer's names
    marker: str = "none"
    width_px: float = 2


class Chart(Scratch):
    def __init__(self, title: str, axes: tuple[str, str], curves: Sequence[Curve], *, has_key: bool = False) -> None:
        super().__init__()
        self.node = chart = slicer.vtkMRMLPlotChartNode()
        chart.SetTitle(title)
        chart.SetXAxisTitle(axes[0])
        chart.SetYAxisTitle(axes[1])
        chart.SetLegendVisibility(has_key)
        chart.SetLegendFontSize(_FONT_PT)
        for set_size in (chart.SetTitleFontSize, chart.SetAxisTitleFontSize, chart.SetAxisLabelFontSize):
            set_size(_FONT_PT)
        self._add(chart)
        for curve in curves or [Curve("", (0, 1), (0, 0), (0, 0, 0), "none")]:  # with none, the view stays black
            chart.AddAndObservePlotSeriesNodeID(self._series(curve).GetID())

    def set_ranges(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        self.node.XAxisRangeAutoOff()
        self.node.YAxisRangeAutoOff()
        self.node.SetXAxisRange(*x)
        self.node.SetYAxisRange(*y)

    def _series(self, curve: Curve) -> Node:
        table, series = slicer.vtkMRMLTableNode(), slicer.vtkMRMLPlotSeriesNode()
        for name, values in (("x", curve.x), ("y", curve.y)):
            column = numpy_to_vtk(np.array(values, float), deep=True)
            column.SetName(name)
            table.GetTable().AddColumn(column)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName("x")
        series.SetYColumnName("y")
        series.SetColor(*curve.colour)
        series.SetLineStyle(series.GetLineStyleFromString(curve.line))
        series.SetLineWidth(curve.width_px)
        series.SetMarkerStyle(series.GetMarkerStyleFromString(curve.marker))
        series.SetMarkerSize(11)
        self._add(table)
        self._add(series).SetAndObserveTableNodeID(table.GetID())
        series.SetName(curve.name)  # only now, as the scene names a node that has none
        return series
