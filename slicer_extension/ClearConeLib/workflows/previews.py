"""The slice in view at the sliders' settings.

One request is under way at a time, and the next is always the newest. So replies cannot overtake each other,
and a drag builds up no queue. The node holds a single slice, which therefore never mixes settings.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from ClearConeLib.background import Lane, pause
from ClearConeLib.progress import Progress
from ClearConeLib.scene.scratch import ScratchVolume
from ClearConeLib.server.client import Scale
from ClearConeLib.server.remote import Remote
from ClearConeLib.server.settings import Settings

_REST_SECONDS = 0.05  # without a move, before the final slice is asked for
_REST_CHECK_SECONDS = 0.01
_QUICK_SECONDS = 0.1  # a final slice that comes as soon as this needs no first estimate
_WORTHWHILE_SHARE = 0.6  # of the final slice's time; a slower estimate only delays it


@dataclass(frozen=True)
class PreviewRequest:
    settings: Settings
    output: str
    index: int


@dataclass(frozen=True)
class Preview:
    request: PreviewRequest
    is_final: bool
    scale: Scale


class Previews:
    def __init__(self, remote: Remote, on_error: Callable[[Exception], None]) -> None:
        self._remote, self._on_error = remote, on_error
        self._request: PreviewRequest | None = None
        self._requested_at = 0.0
        self._seconds: dict[str, float] = {}  # how long each output last took
        self.lane, self.progress = Lane(self._fail), Progress()
        self.volume = ScratchVolume(remote.cbct.node)
        self.shown: Preview | None = None

    def ask_for(self, request: PreviewRequest | None) -> None:
        if request == self._request:
            return
        self._request, self._requested_at = request, time.monotonic()
        if not request:
            self.stop()
        elif not self.lane.is_busy:
            self.lane.start(self._follow())

    def stop(self) -> None:
        self.lane.cancel()
        self.shown = None

    def forget_request(self) -> None:
        """So that one which has failed is tried again."""
        if not self.shown and not self.lane.is_busy:
            self._request = None

    def _needs_estimate(self, request: PreviewRequest) -> bool:
        if request.output != "sct" or not request.settings.has_first_estimate or "sct" not in self._seconds:
            return False
        final_seconds, estimate_seconds = self._seconds["sct"], self._seconds.get("first_estimate", 0)
        return final_seconds > _QUICK_SECONDS and estimate_seconds < _WORTHWHILE_SHARE * final_seconds

    async def _follow(self) -> None:
        while request := self._request:
            if not self.shown or self.shown.request != request:
                await self._fetch(request, is_final=not self._needs_estimate(request))
            elif self.shown.is_final:
                return
            elif (rest_seconds := self._requested_at + _REST_SECONDS - time.monotonic()) > 0:
                await pause(min(rest_seconds, _REST_CHECK_SECONDS))
            else:
                await self._fetch(request, is_final=True)

    async def _fetch(self, request: PreviewRequest, *, is_final: bool) -> None:
        self.progress.report("Preparing the preview")
        output, asked_at = request.output if is_final else "first_estimate", time.monotonic()
        reply = await self._remote.slices(request.settings, [request.index], output, self.progress)
        if self.volume.node:  # the first reply has waited for the upload and the shading
            self._seconds[output] = time.monotonic() - asked_at
        self.volume.show("PREVIEW", reply.voxels, self._remote.cbct.grid.of_slice(request.index))
        self.shown = Preview(request, is_final, reply.scale)

    def _fail(self, error: Exception) -> None:
        self.shown = None
        self._on_error(error)
