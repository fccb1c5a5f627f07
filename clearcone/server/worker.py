"""The one lasting inference thread with its queue, and the threads on which the physicist's tasks run beside it."""

import heapq
import itertools
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from enum import IntEnum
from functools import partial
from typing import Any, Generic, TypeVar

from clearcone.progress import Progress

Result = TypeVar("Result")
Work = Callable[[Progress], Result]


MOST_TASKS_AT_ONCE = 4
_TASK_NICENESS = 10
_GIL_TURN_SECONDS = 1e-4  # a preview asks for the lock after each of its tensor operations


class Priority(IntEnum):
    PREVIEW = 0
    SHADING = 1  # previews wait for it
    VOLUME = 2


class Job(Generic[Result]):
    """It does not keep its work, which refers to whoever keeps the job: such a cycle would hold a scan in memory."""

    def __init__(self) -> None:
        self.future: Future[Result] = Future()
        self.share_done = 0.0
        self.is_cancelled = False

    def cancel(self) -> None:
        """A running job stops when it next reports progress."""
        self.is_cancelled = True
        self.future.cancel()

    @property
    def state(self) -> str:
        if self.is_cancelled:
            return "cancelled"
        if not self.future.done():
            return "running" if self.future.running() else "queued"
        return "failed" if self.future.exception() else "done"


class Worker:
    """Whenever a job reports progress, more urgent ones run first, inside that call."""

    def __init__(self) -> None:
        self._queue: list[tuple[Priority, int, Job[Any], Work[Any]]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()
        self._task_places = threading.Semaphore(MOST_TASKS_AT_ONCE)
        threading.Thread(target=self._serve, name="inference", daemon=True).start()

    def submit(self, priority: Priority, work: Work[Result]) -> Job[Result]:
        job = Job[Result]()
        with self._changed:
            heapq.heappush(self._queue, (priority, next(self._arrivals), job, work))
            self._changed.notify()
        return job

    def run_beside(self, work: Work[Result], turn: threading.Lock) -> Job[Result]:
        """For long work that seldom reports progress. It waits for its `turn`, and yields the processor to previews."""
        job = Job[Result]()

        def run() -> None:
            if sys.platform == "linux":  # where it is this thread's alone, and that of what it starts
                os.nice(_TASK_NICENESS)
            with turn, self._task_places:
                _run(job, work, at_progress=lambda: None)

        sys.setswitchinterval(_GIL_TURN_SECONDS)
        threading.Thread(target=run, name="task", daemon=True).start()
        return job

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
            self._run_more_urgent_than(len(Priority))

    def _run_more_urgent_than(self, limit: int) -> None:
        while True:
            with self._changed:
                if not self._queue or self._queue[0][0] >= limit:
                    return
                priority, _, job, work = heapq.heappop(self._queue)
            _run(job, work, partial(self._run_more_urgent_than, priority))


def _run(job: Job[Result], work: Work[Result], at_progress: Callable[[], None]) -> None:
    def progress(share: float) -> None:
        job.share_done = share
        at_progress()
        if job.is_cancelled:
            raise CancelledError

    if job.future.set_running_or_notify_cancel():
        try:
            job.future.set_result(work(progress))
        except Exception as error:  # it belongs to whoever waits for the job
            job.future.set_exception(error)
