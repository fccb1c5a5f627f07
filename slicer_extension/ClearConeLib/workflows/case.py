"""The work on one CBCT, as it is now, with one server. Closing it drops every reply that is still to come."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ClearConeLib.background import Lane
from ClearConeLib.errors import ExplainedError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.frames import ParentFollower
from ClearConeLib.scene.parameters import Role, choices, chosen
from ClearConeLib.scene.scratch import ScratchVolume
from ClearConeLib.scene.volumes import Node, Scan
from ClearConeLib.server.client import Server
from ClearConeLib.server.remote import Remote
from ClearConeLib.workflows.inspection import Inspection
from ClearConeLib.workflows.previews import Previews
from ClearConeLib.workflows.reference import Reference
from ClearConeLib.workflows.results import Result
from ClearConeLib.workflows.streaming import Stream


class Case:
    def __init__(self, cbct: Scan, server: Server, on_error: Callable[[Exception], None]) -> None:
        if Result.of(cbct.node):
            raise ExplainedError("This volume was made by ClearCone. Choose the CBCT itself.")
        self.cbct, self.remote, self.parent = cbct, Remote(server, cbct), ParentFollower(cbct.node)
        self.previews, self.inspection = Previews(self.remote, on_error), Inspection(self.remote)
        self.reference = Reference(cbct, on_error)
        self.backdrop = ScratchVolume(cbct.node)
        self.task, self.progress = Lane(on_error), Progress()  # what the user started, and can cancel
        self.task_uses_ct = False
        self.stream: Stream | None = None
        self.is_live = False  # nothing is sent before the user asks for something
        self.index_in_view: int | None = None  # None while the views show no axial slice of the CBCT

    @property
    def lanes(self) -> Iterator[Lane]:
        yield from (self.previews.lane, self.task, self.inspection.lane, self.reference.lane)

    @property
    def focus(self) -> int:
        return self.cbct.grid.slice_count // 2 if self.index_in_view is None else self.index_in_view

    @property
    def sct(self) -> Result | None:
        """The chosen synthetic CT, if it still is what its record says."""
        return self._sound(Role.SCT)

    @property
    def registered_ct(self) -> Result | None:
        return self._sound(Role.REGISTERED_CT)

    @property
    def filled(self) -> Result | None:
        filled, sct = self._sound(Role.FILLED, on_its_grid=False), self.sct
        return filled if filled and sct and filled.settings == sct.settings else None

    @property
    def filled_in_view(self) -> Result | None:
        return self.filled if choices().shown == "filled" else None

    @property
    def expected_error(self) -> Node:
        sct = self.sct
        return self.inspection.expected_error.node if sct and sct.node is self.inspection.sct_node else None

    def finished_sct(self) -> Result:
        sct = Result.of(chosen(Role.SCT))
        if not sct:
            raise ExplainedError("Make the synthetic CT first.")
        if fault := sct.fault(self.cbct):
            raise ExplainedError(fault)
        return sct

    def cancel(self) -> None:
        self.is_live = False
        self.task.cancel()
        self.previews.stop()
        self.remote.stop_sending()

    def close(self) -> None:
        for lane in self.lanes:
            lane.cancel()
        maps = (self.inspection.expected_error, self.reference.difference, self.reference.slice_difference)
        for volume in (self.previews.volume, self.backdrop, *maps):
            volume.remove()
        self.remote.close()

    def _sound(self, role: Role, *, on_its_grid: bool = True) -> Result | None:
        result = Result.of(chosen(role))
        return result if result and not result.fault(self.cbct, on_its_grid=on_its_grid) else None
