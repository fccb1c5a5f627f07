"""Keeps the comparison with the planning CT in step with the scene."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ClearConeLib.background import Lane, in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.colour_maps import Ramp, ScratchRamp
from ClearConeLib.scene.parameters import Role, choices, chosen, clear_chosen
from ClearConeLib.scene.volumes import Node, Scan, grid_of, voxels_of
from ClearConeLib.server.planning import Planning
from ClearConeLib.workflows.comparison import Comparison
from ClearConeLib.workflows.error_table import ErrorTable
from ClearConeLib.workflows.results import Result
from ClearConeLib.workflows.scores import Scores, discard_scores
from ClearConeLib.workflows.segments import segment_members, version_of

_NAME = "sCT - CT"
_RAMP_HU = Ramp((-200, 200), ((0.13, 0.33, 0.75), (1, 1, 1), (0.75, 0.12, 0.15)))


class Reference:
    def __init__(self, cbct: Scan, on_error: Callable[[Exception], None]) -> None:
        self._cbct = cbct
        self._planning = self._chosen_planning()
        self._scored: object = None
        self._subtracted: object = None
        self.lane = Lane(on_error)
        self.difference, self.slice_difference = ScratchRamp(cbct.node, _RAMP_HU), ScratchRamp(cbct.node, _RAMP_HU)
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
        if self._scored:  # the first look finds a scene as it was saved
            discard_scores()
        self._scored, self.table = inputs, None
        self.lane.cancel()
        if self.comparison and sct and not sct.settings.is_anchored:
            self.lane.start(self._score(self.comparison, sct, segmentation, is_on_ct))

    def difference_to(self, volume: Node, index: int | None) -> Node:
        """`index` is the slice that `volume` holds, if it holds just one. The whole sCT's comes with the table."""
        if index is None:
            return self.difference.node if self.table else None
        inputs = (self.comparison, volume.GetImageData().GetMTime(), index)
        if self.comparison and inputs != self._subtracted:
            self._subtracted = inputs
            self.slice_difference.show(_NAME, self.comparison.difference(voxels_of(volume), index), grid_of(volume))
        return self.slice_difference.node

    async def _score(self, comparison: Comparison, sct: Result, segmentation: Node, is_on_ct: bool) -> None:
        cbct = self._cbct.node
        segments = await segment_members(segmentation, cbct, comparison, is_on_ct=is_on_ct) if segmentation else []
        voxels = voxels_of(sct.node)  # an edit cancels this
        await self.difference.load(_NAME, await in_thread(comparison.difference, voxels), self._cbct.grid)
        self.table = await in_thread(ErrorTable, comparison, segments, voxels)
        rows = [[row.name, row.cbct_mae_hu, row.sct_mae_hu, row.sct_bias_hu] for row in self.table.rows]
        verdict = comparison.archive.figures["verdict"] if comparison.settings == sct.settings else None
        Scores(sct.record.checksum, rows, verdict, comparison.site.checksum).save()

    def _chosen_planning(self) -> Planning | None:
        with suppress(ExplainedError):  # it is told when the user asks for a registration
            return Planning.chosen(self._cbct.node)
        return None
