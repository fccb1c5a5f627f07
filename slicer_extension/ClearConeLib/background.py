"""Waiting without freezing Slicer.

Work is written as coroutines. They run on the main thread, so they may touch the scene, and hand whatever blocks to a
thread, which may not. Unlike in asyncio, cancelling takes effect at once: a cancelled task never sees a late reply.
"""

from __future__ import annotations

import threading
import time
import types
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

Value = TypeVar("Value")
Work = Coroutine[Any, Any, None]

_unfinished: set[Future[Any]] = set()  # of the whole process, as the interpreter's lock is


def start_thread(function: Callable[..., Value], *arguments: Any) -> Future[Value]:
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:  # it belongs to whoever waits for the result
            future.set_exception(error)

    _unfinished.add(future)
    threading.Thread(target=run, name="ClearCone", daemon=True).start()  # a silent server must not hold up the exit
    return future


@types.coroutine
def result_of(future: Future[Value]) -> Generator[Future[Value], None, Value]:
    yield future
    return future.result()


async def in_thread(function: Callable[..., Value], *arguments: Any) -> Value:
    return await result_of(start_thread(function, *arguments))


async def pause(seconds: float) -> None:
    await in_thread(time.sleep, max(seconds, 0))


class Lane:
    """Runs one task at a time. A new one cancels the one before."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._work: Work | None = None
        self._awaited: Future[Any] | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None

    @property
    def can_advance(self) -> bool:
        return self._awaited is not None and self._awaited.done()

    def start(self, work: Work) -> None:
        self.cancel()
        self._work = work
        self._step(work)

    def cancel(self) -> None:
        work, self._work, self._awaited = self._work, None, None
        if work:
            work.close()

    def advance(self) -> None:
        if self._work and self.can_advance:
            self._step(self._work)

    def _step(self, work: Work) -> None:
        self._awaited = None
        try:
            self._awaited = work.send(None)
        except StopIteration:
            self._work = None
        except Exception as error:
            self._work = None
            self._on_error(error)


def are_threads_running() -> bool:
    return bool(_unfinished)


def let_threads_finish(seconds: float) -> None:
    wait(_unfinished, seconds)


def let_threads_run(seconds: float) -> None:
    """Slicer's idle event loop holds the interpreter's lock, which starves threads. This ends when one finishes."""
    if _unfinished:
        _unfinished.difference_update(wait(_unfinished, seconds, FIRST_COMPLETED).done)
