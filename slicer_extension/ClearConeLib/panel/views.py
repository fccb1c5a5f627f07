"""The linked slice views. They are the module's own, so Slicer's usual views stay as the user left them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from ClearConeLib.panel import planes
from ClearConeLib.panel.layers import Layer
from ClearConeLib.panel.shared_window import SharedWindow
from ClearConeLib.panel.slice_view import claim_view, set_layers
from ClearConeLib.scene.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.scene.layout_keeper import layout_keeper
from ClearConeLib.scene.layouts import LAYOUT_BY_VIEW_COUNT, VIEW_NAMES, current_layout, slice_logics
from ClearConeLib.scene.parameters import choices
from ClearConeLib.scene.volumes import Node, Scan

_VIEW_GROUP = 745
_SAME_POSE = 0.01


class Views:
    def __init__(self) -> None:
        self.window = SharedWindow()
        self._framed: Node = None  # the volume that the views were zoomed to
        self._needs_frame = False
        self._pose: NDArray[np.float64] | None = None
        self._last_count = 2

    @property
    def logics(self) -> list[Any]:
        """Empty while another layout is up."""
        count = next((count for count, layout in LAYOUT_BY_VIEW_COUNT.items() if layout == current_layout()), 0)
        return slice_logics(VIEW_NAMES[:count])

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

    def reopen(self, cbct: Scan) -> None:
        """As they were left, if that was on this CBCT."""
        if self._framed is cbct.node:
            layout_keeper().take(LAYOUT_BY_VIEW_COUNT[self._last_count])
        else:
            self.open(cbct)

    def show(self, cbct: Scan | None, layers: Sequence[Layer]) -> bool:
        """Says whether it is done. Laying out and zooming are slow, so each gets a turn of its own."""
        if not cbct:
            layout_keeper().give_back(only=LAYOUT_BY_VIEW_COUNT.values())
        if not (cbct and self.are_open):
            self.window.release()
            return True
        is_from_scene = not (self._needs_frame or (self._framed and self._framed.GetScene()))
        if is_from_scene and planes.misses(self.slice_nodes[0], cbct):  # Slicer moves the views that a scene adds
            self.open(cbct)
        if len(layers) != len(self.logics):
            self._lay_out(len(layers))
            return False
        was_framed = self._frame_if_due(cbct, layers[1])
        self._keep_in_step()
        if was_framed:
            return False
        is_beyond = planes.misses(self.slice_nodes[0], cbct)
        for number, (logic, layer) in enumerate(zip(self.logics, layers)):
            cbct_share = choices().cbct_share if number == 1 and layer.node is not cbct.node else 0
            title = f"{layer.title} + CBCT" if cbct_share else layer.title
            claim_view(
                logic, "Beyond the CBCT" if is_beyond and not layer.exceeds_cbct else title, layer.colour, _VIEW_GROUP
            )
            _link(logic.GetSliceCompositeNode())
            if layer.below:
                set_layers(logic, layer.below, layer.node, 1 - cbct_share)
            else:
                set_layers(logic, layer.node, cbct.node, cbct_share)
        self.window.share(layers)
        return True

    def index_in_view(self, cbct: Scan) -> int | None:
        return planes.index_in(self.slice_nodes[1], cbct) if self.are_open else None

    def jump_to(self, cbct: Scan, lps_mm: Sequence[float]) -> None:
        place_mm = planes.in_world(cbct, transformed(SWAP_LPS_RAS, lps_mm))
        for view in self.slice_nodes:
            view.JumpSliceByCentering(*place_mm)
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        crosshair.SetCrosshairRAS(*place_mm)
        crosshair.SetCrosshairMode(slicer.vtkMRMLCrosshairNode.ShowSmallBasic)

    def _lay_out(self, count: int) -> None:
        layout_keeper().take(LAYOUT_BY_VIEW_COUNT[count])
        self._last_count, self._needs_frame, self._pose = count, True, None
        for view in self.slice_nodes[1:]:
            planes.copy_plane(self.slice_nodes[0], view)

    def _frame_if_due(self, cbct: Scan, result: Layer) -> bool:
        """For a later turn of the event loop than a layout's change, as Qt must first give the views their sizes."""
        scan = Scan.of(result.node) if result.exceeds_cbct else cbct
        was_filled = self._framed is not None and self._framed is not cbct.node
        is_due = self._needs_frame or (scan.node is not self._framed and (result.exceeds_cbct or was_filled))
        if is_due:
            corners_mm = planes.field_corners_mm(scan, of_body=result.exceeds_cbct)
            if self.index_in_view(cbct) is not None:
                planes.frame(self.slice_nodes[1], corners_mm)
        self._needs_frame, self._framed = False, scan.node
        return is_due

    def _keep_in_step(self) -> None:
        """Slicer's link lets each view fit itself to its own volume. The result's view leads, if it has moved."""
        first, result, *others = views = self.slice_nodes
        moved = (view for view in (result, first, *others) if not _has_pose(view, self._pose))
        lead = next(moved, result)
        self._pose = planes.pose_of(lead)
        for view in views:
            if not _has_pose(view, self._pose):
                planes.copy_plane(lead, view)


def _link(composite: Node) -> None:
    composite.SetLinkedControl(True)
    composite.SetHotLinkedControl(True)
    composite.SetInteractionFlagsModifier(0)  # or the link would also pass on each view's layers and opacity


def _has_pose(view: Node, pose: NDArray[np.float64] | None) -> bool:
    return pose is not None and np.allclose(planes.pose_of(view), pose, rtol=0, atol=_SAME_POSE)
