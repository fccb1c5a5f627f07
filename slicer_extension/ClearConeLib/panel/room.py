"""Room for the panel on a small screen, where Slicer's Data Probe takes a third of its height."""

from __future__ import annotations

import slicer

from ClearConeLib.panel.controls import Widget

_ROOMY_WINDOW_PX = 900


class Room:
    def __init__(self) -> None:
        self._folded: Widget = None

    def take(self) -> None:
        window = slicer.util.mainWindow()
        if window and window.height < _ROOMY_WINDOW_PX:
            for probe in slicer.util.findChildren(window, name="DataProbeCollapsibleWidget"):
                if not probe.collapsed:
                    self._folded, probe.collapsed = probe, True

    def give_back(self) -> None:
        if self._folded:
            self._folded.collapsed, self._folded = False, None
