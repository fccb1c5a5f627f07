"""Keeps the comparison with the planning CT in step with the scene."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ClearConeLib.background import Lane, in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.frames import placed
from ClearConeLib.scene.parameters import Role, choices, chosen, clear_chosen
from ClearConeLib.scene.scratch import ColourBar, ScratchVolume
from ClearConeLib.scene.volumes import Node, Scan, grid_of, voxels_of
from ClearConeLib.workflows.comparison import Comparison
from ClearConeLib.workflows.error_table import ErrorTable
from ClearConeLib.workflows.results import Result
from ClearConeLib.workflows.segments import segment_members, version_of

_BAR = ColourBar("sCT – CT, HU", (-200, 200), ((0.13, 0.33, 0.75), (1, 1, 1), (0.75, 0.12, 0.15)))


@dataclass(frozen=True)
class Planning:
    """All that decides a registration."""

    ct: Scan  # at its placement in the CBCT's frame
    method: str
    is_same_patient: bool  # by the user's word, although the IDs differ

    @classmethod
    def chosen(cls, cbct: Scan) -> Planning:
        node = chosen(Role.PLANNING_CT)
        if not node or node is cbct.node:
            raise ExplainedError("Choose a planning CT other than the CBCT.")
        return cls(placed(node, cbct.node), choices().registration, choices().same_patient)


class Reference:
    def __init__(self, cbct: Scan, on_error: Callable[[Exception], None]) -> None:
        self._cbct = cbct
        self._planning = self._chosen_planning()
        self._scored: object = None
        self._subtracted: object = None
        self.lane = Lane(on_error)
        self.difference = ScratchVolume(cbct.node, _BAR)
        self.comparison: Comparison | None = None
        self.table: ErrorTable | None = None

    def drop_if_outdated(self) -> bool:
        """Says whether the planning CT has been replaced, edited or moved, or the method changed."""
        before, self._planning = self._planning, self._chosen_planning()
        if before == self._planning:
            return False
        self.comparison = None
        clear_chosen(Role.REGISTERED_CT, Role.TRANSFORM, Role.FILLED)
        return True

    def score(self, sct: Result | None) -> None:
        """Starts on a new table if anything that it depends on has changed."""
        segmentation, is_on_ct = chosen(Role.SEGMENTATION), choices().segments_on == "ct"
        inputs = (
            self.comparison,
            sct and sct.node,
            is_on_ct,
            segmentation and version_of(segmentation, self._cbct.node),
        )
        if inputs == self._scored:
            return
        self._scored, self.table = inputs, None
        self.lane.cancel()
        if self.comparison and sct:
            self.lane.start(self._score(self.comparison, sct, segmentation, is_on_ct))

    def difference_to(self, volume: Node, index: int | None) -> Node:
        """`index` is the slice that `volume` holds, if it holds just one."""
        if not self.comparison:
            return None
        inputs = (self.comparison, volume, volume.GetImageData().GetMTime(), index)
        if inputs != self._subtracted:
            self._subtracted = inputs
            self.difference.show("sCT – CT", self.comparison.difference(voxels_of(volume), index), grid_of(volume))
        return self.difference.node

    async def _score(self, comparison: Comparison, sct: Result, segmentation: Node, is_on_ct: bool) -> None:
        cbct = self._cbct.node
        segments = await segment_members(segmentation, cbct, comparison, is_on_ct=is_on_ct) if segmentation else []
        self.table = await in_thread(ErrorTable, comparison, segments, voxels_of(sct.node).copy())

    def _chosen_planning(self) -> Planning | None:
        with suppress(ExplainedError):  # it is told when the user asks for a registration
            return Planning.chosen(self._cbct)
        return None
