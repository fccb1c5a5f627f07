"""One reviewed fraction, from the review's archive. Nothing here touches the scene, so it may run in a thread."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.outlines import surface
from ClearConeLib.scene.scratch import CLEAR, Colour
from ClearConeLib.server.archive import Archive, Volume

PLANNED_COLOUR, TODAY_COLOUR = (0.0, 0.78, 1.0), (1.0, 0.58, 0.0)
_FORMAT = 1
_EDGE_PERCENT = 49.5  # of a voxel that a structure fills
_FAINT_PERCENT = 1  # a change of dose that is left clear


@dataclass(frozen=True)
class Line:
    """Where one of the fraction's volumes crosses a level."""

    name: str
    volume: str
    level: float
    colour: tuple[float, ...]
    width_px: int = 2


@dataclass(frozen=True)
class Structure:
    line: Line
    is_external: bool
    dvh: dict[str, list[list[float]]]  # planned and today's: Gy, and % of the volume


SKINS = (
    Line("Planned skin", "planned_skin", _EDGE_PERCENT, PLANNED_COLOUR, 1),
    Line("Today's skin", "today_skin", _EDGE_PERCENT, TODAY_COLOUR, 1),
)


class Fraction:
    def __init__(self, archive: Archive, folder: str, aliases: Aliases) -> None:
        self._archive, self._folder = archive, folder
        name = f"{folder}/view/view.json"
        about = aliases.restored(json.loads(archive.read(name))) if name in archive else {}
        if about.get("format") != _FORMAT:
            raise ExplainedError("The server is of another release, so its fractions cannot be shown. Update both.")
        self.centre_mm: list[float] = about["centre_mm"]  # in LPS
        self.reference_gy: float | None = about.get("reference_gy")  # None without a dose
        self.isodose_colours = {int(percent): _rgb(text) for percent, text in about.get("isodoses", {}).items()}
        self.structures = [_structure(one) for one in about["structures"]]
        self.sct = archive.series(f"{folder}/dicom")
        self.not_seen, (body_percent, grid) = self._volume("not_seen"), self._volume("today_skin")
        self.body_corners_mm = grid.corners_around(body_percent > _EDGE_PERCENT)

    @property
    def isodoses(self) -> list[Line]:
        return [
            Line(
                f"{percent}%, {when}", f"{when}_dose", percent * (self.reference_gy or 0) / 100, tuple(colour), width_px
            )
            for when, width_px in (("planned", 1), ("today", 3))
            for percent, colour in self.isodose_colours.items()
        ]

    def surfaces(self, lines: list[Line]) -> dict[Line, Any]:
        volumes = {name: self._volume(name) for name in {line.volume for line in lines}}
        return {line: surface(*volumes[line.volume], line.level) for line in lines}

    def wash(self, name: str) -> Volume:
        """The dose's "difference" or "gamma", clear where it says nothing."""
        values, grid = self._volume(name)
        is_clear = values < 0 if name == "gamma" else np.abs(values) < _FAINT_PERCENT
        return np.where(is_clear, np.float32(CLEAR), values), grid

    def _volume(self, name: str) -> Volume:
        return self._archive.volume(f"{self._folder}/view/{name}.nii.gz")


def _structure(about: dict[str, Any]) -> Structure:
    colour = tuple(channel / 255 for channel in about["colour"])
    return Structure(Line(about["name"], about["volume"], _EDGE_PERCENT, colour), about["is_external"], about["dvh"])


def _rgb(text: str) -> Colour:
    return [channel / 255 for channel in bytes.fromhex(text.lstrip("#"))]
