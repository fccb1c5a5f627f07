"""What each of the linked views shows, under a title that says what it is. A long title would widen its view."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from ClearConeLib.scene.parameters import choices
from ClearConeLib.scene.volumes import Node, voxels_of
from ClearConeLib.workflows.case import Case

_GREY, _GREEN, _AMBER, _BLUE = (0.72, 0.72, 0.72), (0.45, 0.75, 0.5), (1.0, 0.72, 0.2), (0.5, 0.68, 0.92)
_PREVIEW_TITLES = {"corrected": "Shading only", "high_pass": "High-pass", "low_band": "Low band"}
_HIGH_PASS_WINDOW_HU = (500, 250)


@dataclass(frozen=True)
class Layer:
    node: Node
    title: str
    colour: tuple[float, float, float]
    window_offset_hu: float | None = 0.0  # None for a volume that does not share the views' window
    own_window_hu: tuple[float, float] | None = None
    is_sct: bool = False  # and so worth comparing with the CT
    index: int | None = None  # of the one slice that it holds
    exceeds_cbct: bool = False


def layers_of(case: Case) -> list[Layer]:
    """The CBCT, the result, and the reference if there is one."""
    sct, preview = case.sct, case.previews.shown
    offset_hu = preview.scale.hu_offset if preview else sct.record.hu_offset if sct else 0.0
    cbct = Layer(case.cbct.node, "CBCT", _GREY, offset_hu)
    result = _result(case) or replace(cbct, title="CBCT")
    reference = _reference(case, result)
    return [cbct, result, *([reference] if reference else [])]


def sct_in_view(case: Case) -> NDArray[Any] | None:
    """The slice of synthetic CT in view, as a volume of one slice."""
    layer, index, grid = _result(case), case.index_in_view, case.cbct.grid
    if not layer or not layer.is_sct or index is None:
        return None
    voxels = voxels_of(layer.node)
    return grid.take_slice(voxels, index) if layer.index is None else voxels


def _result(case: Case) -> Layer | None:
    preview = case.previews.shown
    if filled := case.filled_in_view:
        return Layer(filled.node, "Filled sCT", _GREEN, exceeds_cbct=True)
    if preview and preview.request.index == case.index_in_view:
        request = preview.request
        title = _PREVIEW_TITLES.get(request.output, "Preview" if preview.is_final else "First estimate")
        layer = Layer(case.previews.volume.node, title, _AMBER)
        if request.output == "high_pass":
            return replace(layer, window_offset_hu=None, own_window_hu=_HIGH_PASS_WINDOW_HU)
        return replace(layer, is_sct=request.output == "sct", index=request.index)
    if case.stream and case.stream.volume.node:
        return Layer(case.stream.volume.node, "Unfinished", _AMBER)
    if sct := case.sct:
        return Layer(sct.node, "sCT", _GREEN, is_sct=True)
    return None


def _reference(case: Case, result: Layer) -> Layer | None:
    beside = choices().beside
    if beside == "difference" and result.is_sct and (node := case.reference.difference_to(result.node, result.index)):
        return Layer(node, "sCT – CT", _BLUE, None)
    if beside == "expected_error" and (node := case.expected_error):
        return Layer(node, "Risk of error", _BLUE, None)
    return Layer(ct.node, "Planning CT", _BLUE) if (ct := case.registered_ct) else None
