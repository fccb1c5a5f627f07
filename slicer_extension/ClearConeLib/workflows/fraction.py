"""One reviewed fraction, from the review's archive. Nothing here touches the scene, so it may run in a thread."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.outlines import surface
from ClearConeLib.scene.scratch import Colour
from ClearConeLib.server.archive import Archive, Volume
from ClearConeLib.workflows.review_colours import ISODOSES, SKIN

_FORMAT = 1
_EDGE_PERCENT = 49.5  # of a voxel that a structure fills
_WIDTHS_PX = {"planned": 1, "today": 3}


@dataclass(frozen=True)
class Line:
    """Where one of the fraction's volumes crosses a level."""

    name: str
    volume: str
    level: float
    colour: Colour
    width_px: int = 2


@dataclass(frozen=True)
class Structure:
    name: str
    volume: str
    is_external: bool
    dvh: dict[str, list[list[float]]]  # planned and today's: Gy, and % of the volume

    def line(self, colour: Colour) -> Line:
        return Line(self.name, self.volume, _EDGE_PERCENT, colour)


SKINS = [Line(f"Skin, {when}", f"{when}_skin", _EDGE_PERCENT, SKIN, width_px) for when, width_px in _WIDTHS_PX.items()]


class Fraction:
    def __init__(self, archive: Archive, folder: str, aliases: Aliases) -> None:
        self._archive, self._folder = archive, folder
        name = f"{folder}/view/view.json"
        about = aliases.restored(json.loads(archive.read(name))) if name in archive else {}
        if about.get("format") != _FORMAT:
            raise ExplainedError("The server is of another release, so its fractions cannot be shown. Update both.")
        self.centre_mm: list[float] = about["centre_mm"]  # in LPS
        self.reference_gy: float | None = about.get("reference_gy")  # None without a dose
        self.isodose_colours = dict(zip(sorted(map(int, about.get("isodoses", ())), reverse=True), ISODOSES))
        self.structures = [
            Structure(one["name"], one["volume"], one["is_external"], one["dvh"]) for one in about["structures"]
        ]
        self.sct = archive.series(f"{folder}/dicom")
        self.not_seen, (body_percent, grid) = self.volume("not_seen"), self.volume("today_skin")
        self.body_corners_mm = grid.corners_around(body_percent > _EDGE_PERCENT)

    @property
    def isodoses(self) -> list[Line]:
        return [
            Line(f"{percent}%, {when}", f"{when}_dose", percent * (self.reference_gy or 0) / 100, colour, width_px)
            for when, width_px in _WIDTHS_PX.items()
            for percent, colour in self.isodose_colours.items()
        ]

    def surfaces(self, lines: list[Line]) -> dict[Line, Any]:
        volumes = {name: self.volume(name) for name in {line.volume for line in lines}}
        return {line: surface(*volumes[line.volume], line.level) for line in lines}

    def volume(self, name: str) -> Volume:
        return self._archive.volume(f"{self._folder}/view/{name}.nii.gz")
