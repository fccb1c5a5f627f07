"""The linked slice views. They are the module's own, so Slicer's usual views stay as the user left them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from ClearConeLib.panel import planes
from ClearConeLib.panel.layers import Layer
from ClearConeLib.scene.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.scene.layouts import LAYOUT_BY_VIEW_COUNT, VIEW_NAMES, layout_node, register_layouts
from ClearConeLib.scene.parameters import choices, set_choices
from ClearConeLib.scene.volumes import WINDOWS_HU, Node, Scan, set_window

Window = tuple[float, float]  # width and level

_VIEW_GROUP = 745


class Views:
    def __init__(self) -> None:
        self._dragged_window_hu: Window | None = None
        self._windowed: list[tuple[Node, float, Window]] = []  # each with its offset, and the window it was given
        self._needs_zoom = False

    @property
    def logics(self) -> list[Any]:
        """Empty while another layout is up."""
        layout = layout_node() and layout_node().GetViewArrangement()
        count = next((count for count, own in LAYOUT_BY_VIEW_COUNT.items() if own == layout), 0)
        logics = [slicer.app.applicationLogic().GetSliceLogicByLayoutName(name) for name in VIEW_NAMES[:count]]
        return logics if all(logics) else []

    @property
    def slice_nodes(self) -> list[Node]:
        return [logic.GetSliceNode() for logic in self.logics]

    @property
    def nodes(self) -> list[Node]:
        return [*self.slice_nodes, *(logic.GetSliceCompositeNode() for logic in self.logics)]

    @property
    def are_open(self) -> bool:
        return bool(self.logics)

    def open(self, cbct: Scan) -> None:
        """On the CBCT's slice that the user was looking at."""
        looked_at = self.slice_nodes[0] if self.are_open else slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
        index = planes.nearest_index(looked_at, cbct)
        self._lay_out(len(self.logics) or 2)
        for view in self.slice_nodes:
            planes.align(view, cbct, index)

    def show(self, layers: Sequence[Layer]) -> None:
        """Each layer is blended with the CBCT. The larger lies below, as that crops the view and limits scrolling."""
        if not (self.are_open and layers):
            self._clear()
            return
        if len(layers) != len(self.logics):
            self._lay_out(len(layers))
        cbct, cbct_share = layers[0].node, choices().cbct_share
        for logic, layer, opacity in zip(self.logics, layers, (0, 1 - cbct_share, 1)):
            view, composite, is_cbct = logic.GetSliceNode(), logic.GetSliceCompositeNode(), layer.node is cbct
            view.SetLayoutLabel(layer.title if is_cbct or opacity == 1 else f"{layer.title} + CBCT")
            view.SetLayoutColor(*layer.colour)
            view.SetViewGroup(_VIEW_GROUP)
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)
            composite.SetInteractionFlagsModifier(0)  # or the link would also pass on each view's layers and opacity
            composite.SetDoPropagateVolumeSelection(False)
            if layer.exceeds_cbct:
                _blend(logic, layer.node, cbct, 1 - opacity)
            else:
                _blend(logic, cbct, layer.node, 0 if is_cbct else opacity)
        self._share_window(layers)

    def zoom_if_new(self, cbct: Scan) -> None:
        """For a later turn of the event loop than a layout's change, as Qt must first give the views their sizes."""
        needs_zoom, self._needs_zoom = self._needs_zoom, False
        for view in self.slice_nodes if needs_zoom else ():
            planes.zoom_to_field(view, cbct)

    def choose_window(self, name: str) -> None:
        set_choices(window=name)
        self._dragged_window_hu, self._windowed = None, []

    def index_in_view(self, cbct: Scan) -> int | None:
        return planes.index_in(self.slice_nodes[1], cbct) if self.are_open else None

    def jump_to(self, cbct: Scan, lps_mm: Sequence[float]) -> None:
        place_mm = planes.in_world(cbct, transformed(SWAP_LPS_RAS, lps_mm))
        for view in self.slice_nodes:
            view.JumpSliceByCentering(*place_mm)
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        crosshair.SetCrosshairRAS(*place_mm)
        crosshair.SetCrosshairMode(slicer.vtkMRMLCrosshairNode.ShowSmallBasic)

    def _clear(self) -> None:
        self._windowed = []
        for logic in self.logics:
            logic.GetSliceNode().SetLayoutLabel("No CBCT")
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(None)
            logic.GetSliceCompositeNode().SetForegroundVolumeID(None)

    def _lay_out(self, count: int) -> None:
        register_layouts()
        layout_node().RemoveAllMaximizedViewNodes()  # one would hide any layout
        layout_node().SetViewArrangement(LAYOUT_BY_VIEW_COUNT[count])
        self._needs_zoom = True
        lead, *others = self.slice_nodes
        for view in others:
            planes.copy_plane(lead, view)

    def _share_window(self, layers: Sequence[Layer]) -> None:
        """A window that the user drags in one view goes to all: HU can only be compared under the same one."""
        for node, offset_hu, given_hu in self._windowed:
            display = node.GetDisplayNode() if node.GetScene() else None
            if display and not np.allclose(now_hu := (display.GetWindow(), display.GetLevel()), given_hu, atol=0.01):
                self._dragged_window_hu = now_hu[0], now_hu[1] - offset_hu
        width_hu, level_hu = self._dragged_window_hu or WINDOWS_HU[choices().window]
        self._windowed = [
            (layer.node, layer.window_offset_hu, (width_hu, level_hu + layer.window_offset_hu))
            for layer in layers
            if layer.window_offset_hu is not None
        ]
        for node, _, window_hu in self._windowed:
            set_window(node, *window_hu)
        for layer in layers:
            if layer.own_window_hu:
                set_window(layer.node, *layer.own_window_hu)


def _blend(logic: Any, below: Node, above: Node, opacity: float) -> None:
    """A layer that cannot be seen is left out: when Slicer loads a scene, it passes one view's opacity on to all."""
    composite, above_id = logic.GetSliceCompositeNode(), above.GetID() if opacity else None
    composite.SetBackgroundVolumeID(below.GetID())
    composite.SetForegroundOpacity(opacity or 1)
    if composite.GetForegroundVolumeID() != above_id:
        logic.StartSliceCompositeNodeInteraction(composite.ForegroundVolumeFlag)  # colour bars follow no other change
        composite.SetForegroundVolumeID(above_id)
        logic.EndSliceCompositeNodeInteraction()
