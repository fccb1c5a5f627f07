"""One window for all linked views, as HU can only be compared under the same one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ClearConeLib.panel.layers import Layer
from ClearConeLib.scene.parameters import choices, set_choices
from ClearConeLib.scene.volumes import WINDOWS_HU, Node, set_window

Window = tuple[float, float]  # width and level


class SharedWindow:
    def __init__(self) -> None:
        self._dragged_window_hu: Window | None = None
        self._windowed: list[tuple[Node, float, Window]] = []  # each with its offset, and the window it was given

    def choose(self, name: str) -> None:
        set_choices(window=name)
        self._dragged_window_hu, self._windowed = None, []

    def release(self) -> None:
        self._windowed = []

    def share(self, layers: Sequence[Layer]) -> None:
        """A window that the user drags in one view goes to all."""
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
