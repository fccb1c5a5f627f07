"""The layouts with two and three views side by side. Saved scenes hold these numbers and names."""

from __future__ import annotations

from typing import Any

import slicer

VIEW_NAMES = ("ClearConeCBCT", "ClearConeResult", "ClearConeReference")
LAYOUT_BY_VIEW_COUNT = {2: 7452, 3: 7453}
_VIEW = (
    '<item><view class="vtkMRMLSliceNode" singletontag="{}">'
    '<property name="orientation" action="default">Axial</property></view></item>'
)


def layout_node() -> Any:
    """None where Slicer runs without its main window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def register_layouts() -> None:
    if node := layout_node():
        for count, layout in LAYOUT_BY_VIEW_COUNT.items():
            views = "".join(map(_VIEW.format, VIEW_NAMES[:count]))
            node.AddLayoutDescription(layout, f'<layout type="horizontal">{views}</layout>')
