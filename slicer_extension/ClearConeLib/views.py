"""The linked slice views. They are the module's own, so Slicer's usual views stay as the user left them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from ClearConeLib.frames import between
from ClearConeLib.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.layers import Layer
from ClearConeLib.layouts import LAYOUT_BY_VIEW_COUNT, VIEW_NAMES, layout_node, register_layouts
from ClearConeLib.parameters import choices, set_choices
from ClearConeLib.volumes import WINDOWS_HU, Node, Scan, set_window

_VIEW_GROUP = 745
_MOST_TILT_SLICES = 0.25  # from one side of the scan to the other


class Views:
    def __init__(self) -> None:
        self._dragged_window_hu: tuple[float, float] | None = None  # width and level
        self._windowed: list[tuple[Node, float, tuple[float, float]]] = []  # each with its offset and last window
        self._needs_fit = False

    @property
    def count(self) -> int:
        """Zero while another layout is up."""
        layout = layout_node() and layout_node().GetViewArrangement()
        return next((count for count, own in LAYOUT_BY_VIEW_COUNT.items() if own == layout), 0)

    @property
    def logics(self) -> list[Any]:
        return [slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) for name in VIEW_NAMES[: self.count]]

    @property
    def nodes(self) -> list[Node]:
        return [node for logic in self.logics for node in (logic.GetSliceNode(), logic.GetSliceCompositeNode())]

    def open(self, cbct: Scan) -> None:
        """On the CBCT's slice that is nearest to what the user was looking at, or else on its middle one."""
        looked_at = self.logics[0].GetSliceNode() if self.count else slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
        grid, centre = cbct.grid, np.array(cbct.grid.shape[::-1]) // 2
        index = round(_ijk_at(cbct, [_plane_of(looked_at)[:3, 3]])[0, grid.slice_axis])
        if 0 <= index < grid.slice_count:
            centre[grid.slice_axis] = index
        self._set_count(self.count or 2)
        for logic in self.logics:
            logic.GetSliceNode().SetOrientationToAxial()
            logic.GetSliceNode().RotateToVolumePlane(cbct.node)
            logic.GetSliceNode().JumpSliceByCentering(*_in_world(cbct, transformed(grid.ijk_to_ras, centre)))

    def show(self, layers: Sequence[Layer]) -> None:
        """Each layer lies over the CBCT, which so sets the range of scrolling, and is what the fade fades to."""
        if not (self.count and layers):
            self._clear()
            return
        if len(layers) != self.count:
            self._set_count(len(layers))
        cbct, cbct_share = layers[0].node, choices().cbct_share
        for logic, layer, opacity in zip(self.logics, layers, (0, 1 - cbct_share, 1)):
            view, composite = logic.GetSliceNode(), logic.GetSliceCompositeNode()
            is_faded = layer is layers[1] and cbct_share and layer.node is not cbct
            view.SetLayoutLabel(f"{layer.title} + CBCT" if is_faded else layer.title)
            view.SetLayoutColor(*layer.colour)
            view.SetViewGroup(_VIEW_GROUP)
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)
            composite.SetDoPropagateVolumeSelection(False)
            composite.SetBackgroundVolumeID(cbct.GetID())
            composite.SetForegroundVolumeID(None if layer.node is cbct else layer.node.GetID())
            composite.SetForegroundOpacity(opacity)
        self._share_window(layers)

    def fit_new_layout(self) -> None:
        """For a later turn of the event loop than the layout's change, as Qt must first give the views their sizes."""
        needs_fit, self._needs_fit = self._needs_fit, False
        if needs_fit and (logics := self.logics):
            lead = logics[0].GetSliceNode()
            offset_mm = lead.GetSliceOffset()
            logics[0].FitSliceToAll()
            lead.SetSliceOffset(offset_mm)
            for logic in logics[1:]:
                _copy_plane(lead, logic.GetSliceNode())

    def choose_window(self, name: str) -> None:
        set_choices(window=name)
        self._dragged_window_hu, self._windowed = None, []

    def index_in_view(self, cbct: Scan) -> int | None:
        """None unless the result's view lies within one axial slice of the CBCT."""
        if not self.count:
            return None
        plane, grid = _plane_of(self.logics[1].GetSliceNode()), cbct.grid
        corners_mm = transformed(np.linalg.inv(plane), [_in_world(cbct, corner) for corner in grid.corners_mm])
        indices = _ijk_at(cbct, transformed(plane, corners_mm * (1, 1, 0)))[:, grid.slice_axis]
        index = round(indices.mean())
        return index if np.ptp(indices) < _MOST_TILT_SLICES and 0 <= index < grid.slice_count else None

    def jump_to(self, cbct: Scan, lps_mm: Sequence[float]) -> None:
        if not self.count:
            self.open(cbct)
        place_mm = _in_world(cbct, transformed(SWAP_LPS_RAS, lps_mm))
        for logic in self.logics:
            logic.GetSliceNode().JumpSliceByCentering(*place_mm)
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        crosshair.SetCrosshairRAS(*place_mm)
        crosshair.SetCrosshairMode(slicer.vtkMRMLCrosshairNode.ShowSmallBasic)

    def _clear(self) -> None:
        self._windowed = []
        for logic in self.logics:
            logic.GetSliceNode().SetLayoutLabel("No CBCT")
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(None)
            logic.GetSliceCompositeNode().SetForegroundVolumeID(None)

    def _set_count(self, count: int) -> None:
        register_layouts()
        layout_node().SetViewArrangement(LAYOUT_BY_VIEW_COUNT[count])
        self._needs_fit = True
        for logic in self.logics[1:]:  # a view that joins shows the same place from its first frame
            _copy_plane(self.logics[0].GetSliceNode(), logic.GetSliceNode())

    def _share_window(self, layers: Sequence[Layer]) -> None:
        """A window that the user drags in one view goes to all: HU can only be compared under the same one."""
        for node, offset_hu, given_hu in self._windowed:
            display = node.GetDisplayNode() if node.GetScene() else None
            if display and not np.allclose(now_hu := (display.GetWindow(), display.GetLevel()), given_hu, atol=0.01):
                self._dragged_window_hu = now_hu[0], now_hu[1] - offset_hu
        width_hu, level_hu = self._dragged_window_hu or WINDOWS_HU[choices().window]
        self._windowed = [
            (layer.node, offset_hu, (width_hu, level_hu + offset_hu))
            for layer in layers
            if (offset_hu := layer.window_offset_hu) is not None
        ]
        for node, _, window_hu in self._windowed:
            set_window(node, *window_hu)
        for layer in layers:
            if layer.own_window_hu:
                set_window(layer.node, *layer.own_window_hu)


def _ijk_at(cbct: Scan, world_mm: Any) -> Any:
    to_cbct = between(None, cbct.node)
    return cbct.grid.ijk_at([to_cbct.TransformPoint(*point) for point in world_mm])


def _in_world(cbct: Scan, ras_mm: Any) -> tuple[float, float, float]:
    return between(cbct.node, None).TransformPoint(*ras_mm)


def _plane_of(view: Node) -> Any:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _copy_plane(lead: Node, view: Node) -> None:
    width_mm, _, depth_mm = lead.GetFieldOfView()
    width_px, height_px, _ = view.GetDimensions()
    view.GetSliceToRAS().DeepCopy(lead.GetSliceToRAS())
    view.SetXYZOrigin(*lead.GetXYZOrigin())
    view.SetFieldOfView(width_mm, width_mm * height_px / width_px, depth_mm)
    view.UpdateMatrices()
