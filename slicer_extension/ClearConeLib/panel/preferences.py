"""What belongs to this computer and not to a scene. It is kept in Slicer's own settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import qt

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.parameters import from_text, to_text
from ClearConeLib.server.client import DEFAULT_ADDRESS, Server
from ClearConeLib.workflows.comparison import Site

_KEY = "ClearCone/Preferences"


@dataclass(frozen=True)
class Preferences:
    address: str = DEFAULT_ADDRESS
    token: str = field(default="", repr=False)
    tolerances: dict[str, float] = field(default_factory=dict)
    density_table_path: str = ""

    @classmethod
    def load(cls) -> Preferences:
        return from_text(cls, qt.QSettings().value(_KEY)) or cls()

    def changed(self, **changes: Any) -> Preferences:
        preferences = replace(self, **changes)
        qt.QSettings().setValue(_KEY, to_text(preferences))
        return preferences

    @property
    def server(self) -> Server:
        return Server(self.address, self.token)

    def site(self) -> Site:
        path = self.density_table_path
        try:
            return Site(self.tolerances, Path(path).read_text("utf-8-sig", errors="replace") if path else "")
        except OSError as error:
            raise ExplainedError(f"Cannot read the density table {path}: {error.strerror}.") from error
