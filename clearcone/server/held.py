"""What the server holds for a client under a session's ID, with the jobs on it."""

import secrets
import threading
from typing import Any, ClassVar

from clearcone.errors import Code, InputError
from clearcone.records.contours import StructureSet
from clearcone.server.results import VolumeJob

MOST_JOBS_PER_SESSION = 4


class Held:
    WHAT: ClassVar[str] = "upload"

    def __init__(self) -> None:
        self._jobs: dict[str, VolumeJob] = {}
        self._lock = threading.RLock()

    @property
    def memory_bytes(self) -> int:
        return 1

    def describe(self) -> dict[str, Any]:
        return {}

    def keep(self, job: VolumeJob) -> str:
        """An ID by which to find the job again. The oldest job gives way when there are too many."""
        job_id = secrets.token_hex(8)
        with self._lock:
            self._jobs[job_id] = job
            if len(self._jobs) > MOST_JOBS_PER_SESSION:
                self._jobs.pop(next(iter(self._jobs))).work.cancel()
        return job_id

    def job(self, job_id: str) -> VolumeJob:
        if not (job := self._jobs.get(job_id)):
            raise InputError("There is no such job in this session.", Code.NOT_FOUND)
        return job

    def close(self) -> None:
        with self._lock:
            for job in self._jobs.values():
                job.work.cancel()
            # A failed job's traceback refers back to the session, which would keep the voxels in memory.
            self._jobs.clear()


class HeldStructures(Held):
    WHAT = "structure set"

    def __init__(self, structures: StructureSet) -> None:
        super().__init__()
        self.structures = structures

    def describe(self) -> dict[str, Any]:
        return {"structures": [roi.name for roi in self.structures.rois]}
