"""The review's colours. Isodoses are warm, structures cool and skins white, so no line passes for another kind.

A planning system's own colours are not used, as they are often those of the isodoses.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ClearConeLib.scene.colour_maps import Bands
from ClearConeLib.scene.scratch import Colour


def _rgb(*codes: str) -> list[Colour]:
    return [tuple(channel / 255 for channel in bytes.fromhex(code)) for code in codes]


SKIN, NOT_SEEN = _rgb("ffffff", "a15cff")
VERDICTS = dict(zip(("within", "beyond", "unsure"), _rgb("1a8038", "c72929", "b36b00")))
ISODOSES = _rgb("ff2fd0", "ff2a1a", "ff8c00", "ffe600", "c49a6c")  # from the highest down
STRUCTURES = _rgb("00f0ff", "22e03c", "b794ff", "3d8bff", "b8ff8a", "009e8a", "7a3dff", "a8d4ff", "6e9e1f", "2f4bd8")
WASHES = {
    "difference": Bands(
        (-5, -3, -1, 1, 3, 5), [*_rgb("1414c8", "1e64ff", "6eb4ff"), None, *_rgb("ffd900", "ff7a00", "e60000")], True
    ),
    "gamma": Bands((0.5, 1, 1.5), [None, *_rgb("3c64a0", "ff1400", "ff00dc")], False),
}


def structure_colours(names: Sequence[str], before: Mapping[str, Colour]) -> dict[str, Colour]:
    """Each keeps its colour while it is shown, and a new one gets the first that is least in use."""
    colours = {name: before[name] for name in names if name in before}
    for name in names:
        colours.setdefault(name, min(STRUCTURES, key=list(colours.values()).count))
    return colours
