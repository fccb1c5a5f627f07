"""The page that says which server is used, and the button that starts one."""

from __future__ import annotations

from typing import Any

import slicer

from ClearConeLib.panel.actions import Actions
from ClearConeLib.panel.controls import Caption, say, set_tab_text
from ClearConeLib.panel.preferences import Preferences
from ClearConeLib.workflows.logic import Logic, Message


class ServerPage:
    def __init__(self, ui: Any, logic: Logic, actions: Actions, preferences: Preferences) -> None:
        self._ui, self._logic, self._preferences = ui, logic, preferences
        ui.addressEdit.text, ui.tokenEdit.text = preferences.address, preferences.token
        ui.programEdit.currentPath, ui.siteFileEdit.currentPath = preferences.program_path, preferences.site_file_path
        actions.on_click(ui.connectButton, self._connect)
        for edit in (ui.addressEdit, ui.tokenEdit):
            actions.on(edit, "returnPressed()", self._connect)
        actions.on_path(ui.programEdit, lambda path: preferences.change(program_path=path))
        actions.on_path(ui.siteFileEdit, lambda path: preferences.change(site_file_path=path))
        actions.on_click(ui.startButton, self._start)

    def redraw(self) -> None:
        state, advice = self._state()
        set_tab_text(self._ui.pages, self._ui.pages.count - 1, f"Server: {state}")
        say(self._ui.connectionLabel, *advice)

    def _state(self) -> tuple[str, Caption]:
        connection = self._logic.connection
        if connection.lane.is_busy:
            return "connecting…", ("", False)
        if connection.problem or not connection.catalogue:
            return "not connected", ("", False)
        if connection.server.is_overheard:
            return "unencrypted", ("Scans and the token cross the network unencrypted. Use an https:// address.", True)
        return "connected", (f"ClearCone {connection.catalogue.version}. No name or ID is sent.", False)

    def _connect(self) -> None:
        self._preferences.change(address=self._ui.addressEdit.text.strip(), token=self._ui.tokenEdit.text.strip())
        self._logic.connect(self._preferences.server)

    def _start(self) -> None:
        program, site_file = self._preferences.program_path, self._preferences.site_file_path
        self._logic.message = Message()
        self._logic.connection.start_server(program, site_file, slicer.util.startupEnvironment())
