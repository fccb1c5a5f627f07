"""Hands what the user does in a widget to the logic."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer

from ClearConeLib.errors import ExplainedError
from ClearConeLib.panel.controls import Widget


class Actions:
    def __init__(self, on_error: Callable[[Exception], None], afterwards: Callable[[], None]) -> None:
        self._on_error, self.afterwards = on_error, afterwards
        self.are_muted = False

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For while the panel itself writes into its widgets."""
        self.are_muted = True
        try:
            yield
        finally:
            self.are_muted = False

    def on(self, widget: Widget, signal: str, action: Callable[..., None]) -> None:
        def act(*values: Any) -> None:
            if self.are_muted:
                return
            try:
                action(*values)
            except ExplainedError as error:
                self._on_error(error)
            self.afterwards()

        widget.connect(signal, act)

    def on_click(self, button: Widget, action: Callable[[], None]) -> None:
        self.on(button, "clicked()", action)

    def on_item(self, combo: Widget, action: Callable[[str], None]) -> None:
        self.on(combo, "activated(int)", lambda row: action(combo.itemData(row)))

    def on_path(self, edit: Widget, action: Callable[[str], None]) -> None:
        """The widget's own signal keeps silent on text that its filter refuses, and so on an emptied field."""
        self.on(slicer.util.findChildren(edit, className="QLineEdit")[0], "textChanged(QString)", action)

    def on_folder(
        self, button: Widget, action: Callable[[Path], None], title: str = "Where to put the new folder"
    ) -> None:
        def ask() -> None:
            if folder := qt.QFileDialog.getExistingDirectory(button, title):
                action(Path(folder))

        self.on_click(button, ask)
