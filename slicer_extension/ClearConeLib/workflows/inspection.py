"""Where a synthetic CT may be wrong. It runs by itself once the volume is finished, and holds nothing up."""

from __future__ import annotations

from ClearConeLib.background import Lane, in_thread
from ClearConeLib.errors import explain
from ClearConeLib.progress import Progress
from ClearConeLib.scene.colour_maps import Ramp, ScratchRamp
from ClearConeLib.scene.volumes import Node
from ClearConeLib.server.remote import Remote
from ClearConeLib.workflows.results import Result

_RAMP = Ramp((0, 200), ((0, 0, 0), (0.5, 0.1, 0.45), (0.95, 0.45, 0.1), (1, 1, 0.7)))


class Inspection:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.lane, self.problem = Lane(self._fail), ""
        self.expected_error = ScratchRamp(remote.cbct.node, _RAMP)
        self.sct_node: Node = None

    def start(self, sct: Result) -> None:
        self.expected_error.remove()
        self.sct_node, self.problem = sct.node, ""
        self.lane.start(self._inspect(sct))

    async def _inspect(self, sct: Result) -> None:
        """The server inspects the translation itself. An anchor only shifts that smoothly, and adds no finding."""
        archive = await self._remote.job({"task": "inspect"}, sct.settings.anchored_to(None), None, Progress())
        if not sct.settings.is_anchored:
            await sct.check_is_in(archive)
        error_hu, _ = await in_thread(archive.volume, "expected_error.nii.gz")
        await self.expected_error.load("Risk of error", error_hu, self._remote.cbct.grid)
        sct.amended(findings=archive.figures["findings"])

    def _fail(self, error: Exception) -> None:
        self.problem = explain(error)
