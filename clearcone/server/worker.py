"""The one lasting inference thread, and its queue."""

import heapq
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from enum import IntEnum
from typing import Any, Generic, TypeVar

from clearcone.progress import Progress

Result = TypeVar("Result")
Work = Callable[[Progress], Result]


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
        threading.Thread(target=self._serve, name="inference", daemon=True).start()

    def submit(self, priority: Priority, work: Work[Result]) -> Job[Result]:
        job = Job[Result]()
        with self._changed:
            heapq.heappush(self._queue, (priority, next(self._arrivals), job, work))
            self._changed.notify()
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
            if job.future.set_running_or_notify_cancel():
                self._run(job, work, priority)

    def _run(self, job: Job[Any], work: Work[Any], priority: Priority) -> None:
        def progress(share: float) -> None:
            job.share_done = share
            self._run_more_urgent_than(priority)
            if job.is_cancelled:
                raise CancelledError

        try:
            job.future.set_result(work(progress))
        except Exception as error:  # it belongs to whoever waits for the job
            job.future.set_exception(error)
