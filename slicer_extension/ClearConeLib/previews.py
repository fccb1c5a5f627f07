"""The slice in view at the sliders' settings.

One request is under way at a time, and the next is always for the newest wish. So replies cannot overtake each other,
and a drag builds up no queue. The node holds a single slice, which therefore never mixes settings.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from ClearConeLib.background import Lane, pause
from ClearConeLib.client import Scale
from ClearConeLib.progress import Progress
from ClearConeLib.remote import Remote
from ClearConeLib.scratch import ScratchVolume
from ClearConeLib.settings import Settings

_REST_SECONDS = 0.05  # without a move, before the final slice is asked for
_REST_CHECK_SECONDS = 0.01


@dataclass(frozen=True)
class Wish:
    settings: Settings
    output: str
    index: int


@dataclass(frozen=True)
class Preview:
    wish: Wish
    is_final: bool
    scale: Scale


class Previews:
    def __init__(self, remote: Remote, on_error: Callable[[Exception], None]) -> None:
        self._remote, self._on_error = remote, on_error
        self._wish: Wish | None = None
        self._wished_at = 0.0
        self.lane, self.progress = Lane(self._fail), Progress()
        self.volume = ScratchVolume(remote.cbct.node)
        self.shown: Preview | None = None

    def wish_for(self, wish: Wish | None) -> None:
        if wish == self._wish:
            return
        self._wish, self._wished_at = wish, time.monotonic()
        if not wish:
            self.stop()
        elif not self.lane.is_busy:
            self.lane.start(self._follow())

    def stop(self) -> None:
        self.lane.cancel()
        self.shown = None

    def forget_wish(self) -> None:
        """So that one which has failed is tried again."""
        if not self.shown and not self.lane.is_busy:
            self._wish = None

    async def _follow(self) -> None:
        while wish := self._wish:
            if not self.shown or self.shown.wish != wish:
                await self._fetch(wish, is_final=not (wish.output == "sct" and wish.settings.has_first_estimate))
            elif self.shown.is_final:
                return
            elif (rest_seconds := self._wished_at + _REST_SECONDS - time.monotonic()) > 0:
                await pause(min(rest_seconds, _REST_CHECK_SECONDS))
            else:
                await self._fetch(wish, is_final=True)

    async def _fetch(self, wish: Wish, *, is_final: bool) -> None:
        self.progress.report("Preparing the preview")
        output = wish.output if is_final else "first_estimate"
        reply = await self._remote.slices(wish.settings, [wish.index], output, self.progress)
        self.volume.show(f"PREVIEW ({wish.settings})", reply.voxels, self._remote.cbct.grid.of_slice(wish.index))
        self.shown = Preview(wish, is_final, reply.scale)

    def _fail(self, error: Exception) -> None:
        self.shown = None
        self._on_error(error)
