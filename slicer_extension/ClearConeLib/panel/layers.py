"""What each of the linked views shows, under a title that says what it is. A long title would be clipped."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ClearConeLib.scene.parameters import choices
from ClearConeLib.scene.volumes import Node, set_window, voxels_of
from ClearConeLib.workflows.case import Case

_GREY, _GREEN, _AMBER, _BLUE = (0.72, 0.72, 0.72), (0.45, 0.75, 0.5), (1.0, 0.72, 0.2), (0.5, 0.68, 0.92)
_PREVIEW_TITLES = {"corrected": "Shading only", "high_pass": "High-pass", "low_band": "Low band"}
_HIGH_PASS_WINDOW_HU = (500, 250)
_DARK_GREY_WINDOW = (10, 3)  # for a volume of zeros


@dataclass(frozen=True)
class Layer:
    node: Node
    title: str
    colour: tuple[float, float, float]
    window_offset_hu: float | None = 0.0  # None for a volume that does not share the views' window
    own_window_hu: tuple[float, float] | None = None
    is_sct: bool = False  # and so worth comparing with the CT
    index: int | None = None  # of the one slice that it holds
    below: Node = None  # a view scrolls only as far as its lowest volume reaches
    exceeds_cbct: bool = False


def layers_of(case: Case) -> list[Layer]:
    """The CBCT and the result, and where there are such, the planning CT and a map."""
    sct, preview = case.sct, case.previews.shown
    offset_hu = preview.scale.hu_offset if preview else sct.record.hu_offset if sct else 0.0
    cbct = Layer(case.cbct.node, "No CBCT here" if _is_blank(case, case.cbct.node) else "CBCT", _GREY, offset_hu)
    result = _result(case) or cbct
    return [cbct, result, *filter(None, (_planning_ct(case), _map(case, result)))]


def sct_in_view(case: Case) -> NDArray[Any] | None:
    """The slice of synthetic CT in view, as a volume of one slice."""
    layer = _result(case)
    return _in_view(case, layer.node, layer.index) if layer and layer.is_sct else None


def _result(case: Case) -> Layer | None:
    preview = case.previews.shown
    if filled := case.filled_in_view:
        return Layer(filled.node, "Filled sCT", _GREEN, exceeds_cbct=True)
    if preview and preview.request.index == case.index_in_view:
        request = preview.request
        title = _PREVIEW_TITLES.get(request.output, "Preview" if preview.is_final else "First estimate")
        layer = Layer(case.previews.volume.node, title, _AMBER, index=request.index, below=case.cbct.node)
        if request.output == "high_pass":
            return replace(layer, window_offset_hu=None, own_window_hu=_HIGH_PASS_WINDOW_HU)
        return replace(layer, is_sct=request.output == "sct")
    if case.stream and case.stream.volume.node:
        return Layer(case.stream.volume.node, "Unfinished", _AMBER)
    if sct := case.sct:
        return Layer(sct.node, "sCT", _GREEN, is_sct=True)
    return None


def _planning_ct(case: Case) -> Layer | None:
    if not (ct := case.registered_ct):
        return None
    return Layer(ct.node, "No CT here" if _is_blank(case, ct.node) else "Planning CT", _BLUE)


def _map(case: Case, result: Layer) -> Layer | None:
    """A view that has no difference for the moment stays, or the layout would jump."""
    if choices().beside == "expected_error" and (node := case.expected_error):
        return Layer(node, "Risk of error", _BLUE, None)
    if not case.reference.comparison:
        return None
    if not case.backdrop.node:
        case.backdrop.show("not compared", np.zeros(case.cbct.grid.shape, np.uint8), case.cbct.grid)
        set_window(case.backdrop.node, *_DARK_GREY_WINDOW)
    node = case.reference.difference_to(result.node, result.index) if result.is_sct else None
    if not node or _is_blank(case, node, result.index):
        return Layer(case.backdrop.node, "Not compared", _BLUE, None)
    return Layer(node, "sCT – CT, HU", _BLUE, None, below=case.backdrop.node)


def _in_view(case: Case, node: Node, own_index: int | None) -> NDArray[Any] | None:
    if case.index_in_view is None:
        return None
    return case.cbct.grid.take_slice(voxels_of(node), case.index_in_view) if own_index is None else voxels_of(node)


def _is_blank(case: Case, node: Node, own_index: int | None = None) -> bool:
    section = _in_view(case, node, own_index)
    return section is not None and section.min() == section.max()
