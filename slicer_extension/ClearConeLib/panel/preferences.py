"""What belongs to this computer and not to a scene. It is kept in Slicer's own settings."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import qt

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.parameters import from_text, to_text
from ClearConeLib.server.client import DEFAULT_ADDRESS, Server
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.patient_settings import PatientSettings

_KEY, _PATIENTS_KEY = "ClearCone/Preferences", "ClearCone/Patients"


@dataclass
class Preferences:
    address: str = DEFAULT_ADDRESS
    token: str = field(default="", repr=False)
    tolerances: dict[str, float] = field(default_factory=dict)
    density_table_path: str = ""
    program_path: str = ""
    site_file_path: str = ""

    @classmethod
    def load(cls) -> Preferences:
        return from_text(cls, qt.QSettings().value(_KEY)) or cls()

    def change(self, **changes: Any) -> None:
        vars(self).update(changes)
        qt.QSettings().setValue(_KEY, to_text(self))

    @property
    def server(self) -> Server:
        return Server(self.address, self.token)

    def site(self) -> Site:
        path = self.density_table_path
        try:
            return Site(self.tolerances, Path(path).read_text("utf-8-sig", errors="replace") if path else "")
        except OSError as error:
            raise ExplainedError(f"Cannot read the density table {path}: {error.strerror}.") from error


def patient_settings() -> PatientSettings:
    return PatientSettings(
        lambda key: qt.QSettings().value(f"{_PATIENTS_KEY}/{key}"),
        lambda key, text: qt.QSettings().setValue(f"{_PATIENTS_KEY}/{key}", text),
    )
