"""The module's own layouts and their views. Saved scenes hold these numbers and names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import slicer

VIEW_NAMES = ("ClearConeCBCT", "ClearConeResult", "ClearConeReference", "ClearConeMap")
LAYOUT_BY_VIEW_COUNT = {2: 7452, 3: 7453, 4: 7454}
REVIEW_LAYOUT = 7455
REVIEW_VIEWS = {"ClearConeAxial": "Axial", "ClearConeCoronal": "Coronal", "ClearConeSagittal": "Sagittal"}
DVH_VIEW, TREND_VIEW = "ClearConeDVH", "ClearConeTrend"


def _slice_view(name: str, orientation: str = "Axial") -> str:
    default = f'<property name="orientation" action="default">{orientation}</property>'
    return f'<view class="vtkMRMLSliceNode" singletontag="{name}">{default}</view>'


def _plot_view(name: str) -> str:
    return f'<view class="vtkMRMLPlotViewNode" singletontag="{name}"/>'


def _box(direction: str, *parts: str, sizes: tuple[int, ...] = ()) -> str:
    """With `sizes`, the user can drag the border between the parts."""
    sized = [f' splitSize="{size}"' for size in sizes] or [""] * len(parts)
    items = "".join(f"<item{size}>{part}</item>" for size, part in zip(sized, parts))
    return f'<layout type="{direction}" split="{str(bool(sizes)).lower()}">{items}</layout>'


def _descriptions() -> dict[int, str]:
    views = [_slice_view(name) for name in VIEW_NAMES]
    rows = {count: [views[:2], views[2:count]] for count in LAYOUT_BY_VIEW_COUNT}
    layouts = {
        layout: _box("vertical", *(_box("horizontal", *row) for row in rows[count] if row))
        for count, layout in LAYOUT_BY_VIEW_COUNT.items()
    }
    axial, *others = (_slice_view(*view) for view in REVIEW_VIEWS.items())
    scans = _box("horizontal", axial, _box("vertical", *others), sizes=(580, 420))
    plots = _box("horizontal", _plot_view(DVH_VIEW), _plot_view(TREND_VIEW), sizes=(580, 420))
    return {**layouts, REVIEW_LAYOUT: _box("vertical", scans, plots, sizes=(630, 370))}


DESCRIPTIONS = _descriptions()
_VIEW = re.compile(r'class="(\w+)" singletontag="(\w+)"')


def layout_node() -> Any:
    """None where Slicer runs without its main window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def current_layout() -> int | None:
    return layout_node().GetViewArrangement() if layout_node() else None


def slice_node_id(name: str) -> str:
    """Also of a view that has not been made yet."""
    return f"vtkMRMLSliceNode{name}"


def slice_logics(names: Iterable[str]) -> list[Any]:
    logics = [slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) for name in names]
    return logics if all(logics) else []


def prepare_view(layout: int) -> bool:
    """Makes one of the views that a layout still lacks, if any. Making all at once would hold Slicer up."""
    for kind, name in _VIEW.findall(DESCRIPTIONS[layout]):
        if not slicer.mrmlScene.GetSingletonNode(name, kind):
            view = slicer.mrmlScene.CreateNodeByClass(kind)
            view.UnRegister(None)
            view.SetLayoutName(name)
            view.SetName(name)
            slicer.mrmlScene.AddNode(view)
            return True
    return False
