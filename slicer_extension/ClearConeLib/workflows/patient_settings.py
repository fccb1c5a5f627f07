"""The settings that a patient's last synthetic CT was made with, for the next day's CBCT."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ClearConeLib.scene.dicom import header_of
from ClearConeLib.scene.dicom_files import text_of
from ClearConeLib.scene.parameters import choices, from_text, set_choices, to_text
from ClearConeLib.scene.volumes import Node
from ClearConeLib.server.settings import Settings

_KEPT_VALUES = ("eta", "steps", "style")  # an offset belongs to one scan, and no shading correction to one trial


@dataclass(frozen=True)
class _Kept:
    """Stored under the rules in `parameters`."""

    model: str
    values: dict[str, Any]
    is_anchored: bool
    registration: str


@dataclass(frozen=True)
class PatientSettings:
    """A scan without a DICOM patient ID has none."""

    load: Callable[[str], str | None]
    store: Callable[[str, str], None]

    def keep(self, cbct: Node, settings: Settings) -> None:
        if key := _key_of(cbct):
            values = {name: value for name, value in settings.values.items() if name in _KEPT_VALUES}
            self.store(key, to_text(_Kept(settings.model, values, settings.is_anchored, choices().registration)))

    def bring_back(self, cbct: Node) -> bool:
        """Says whether there were any."""
        kept = from_text(_Kept, self.load(key)) if (key := _key_of(cbct)) else None
        if kept:
            set_choices(**vars(kept))
        return bool(kept)


def _key_of(cbct: Node) -> str:
    header = header_of(cbct)
    if not (header and text_of(header, "PatientID")):
        return ""
    patient = [text_of(header, keyword) for keyword in ("PatientID", "IssuerOfPatientID", "PatientBirthDate")]
    return hashlib.sha256("\\".join(patient).encode()).hexdigest()[:32]
