"""The planning CT, as the server gets it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.frames import placed
from ClearConeLib.scene.parameters import Role, choices, chosen
from ClearConeLib.scene.volumes import Node, Scan


@dataclass(frozen=True)
class Planning:
    """All that decides a registration."""

    ct: Scan  # at its placement in the CBCT's frame
    method: str
    is_same_patient: bool  # by the user's word, although the IDs differ

    @classmethod
    def chosen(cls, cbct: Node) -> Planning:
        node = chosen(Role.PLANNING_CT)
        if not node or node is cbct:
            raise ExplainedError("Choose a planning CT other than the CBCT.")
        return cls(placed(node, cbct), choices().registration, choices().same_patient)

    @property
    def fingerprint(self) -> str:
        """Stands for it in a saved scene, where Slicer may reverse the order of its slices."""
        corners = np.sort(np.rint(10 * self.ct.grid.corners_mm + 0.123).astype("<i8"), axis=0)  # off any round number
        return f"{self.method} {zlib.crc32(corners.tobytes(), self.ct.checksum)}"
