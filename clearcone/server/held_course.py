"""An uploaded export, and its review. A course is too large for memory, so it lies in a private folder."""

import secrets
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from fastapi import UploadFile

import clearcone
from clearcone.errors import InputError
from clearcone.formats.site import Site
from clearcone.progress import Progress, part_of
from clearcone.scratch import scratch_folder
from clearcone.server.held import Held
from clearcone.server.parameters import ReviewParameters
from clearcone.server.results import Reply, VolumeJob, pack
from clearcone.server.transfer import save
from clearcone.server.worker import Worker
from clearcone.translators.bundles import Bundle

MOST_COURSE_BYTES = 16 * 2**30


class HeldCourse(Held):
    WHAT = "course"

    def __init__(self, worker: Worker, device: str, site: Site) -> None:
        super().__init__()
        self._worker, self._device, self._site = worker, device, site
        self._files, self._turn = ExitStack(), threading.Lock()
        self._folder = self._files.enter_context(scratch_folder())
        self._count = self._bytes = 0
        (self._folder / "export").mkdir()

    def describe(self) -> dict[str, Any]:
        return {"files": self._count, "bytes": self._bytes}

    def add(self, files: Sequence[UploadFile]) -> None:
        with self._lock, scratch_folder(self._folder) as arriving:
            if self._bytes + (size := sum(file.size or 0 for file in files)) > MOST_COURSE_BYTES:
                raise InputError(f"A course may have {MOST_COURSE_BYTES // 2**30} GiB.")
            (batch := arriving / "files").mkdir()
            for number, file in enumerate(files):
                save(file, batch / f"upload-{number}")
            batch.rename(self._folder / "export" / str(self._count))  # a running review sees all of them or none
            self._count, self._bytes = self._count + len(files), self._bytes + size

    def review(self, bundle: Bundle, given: ReviewParameters) -> VolumeJob:
        """A later one does only the fractions that were added."""

        def work(progress: Progress) -> Reply:
            course = clearcone.read_course(
                self._folder / "export",
                given.plan or None,
                patient=given.patient or None,
                ct_series=given.ct_series or None,
                same_patient=given.same_patient,
            )
            review = clearcone.review(
                course,
                self._folder / f"review-{course.digest}",
                site=self._site,
                prescription_gy=given.prescription_gy,
                match_bones=given.match_bones,
                for_viewer=True,
                progress=part_of(progress, 0, 0.95),
                model=bundle.folder,
                settings=given.settings,
                device=self._device,
                hu_offset=given.hu_offset,
                ct_hu_offset=given.ct_hu_offset,
            )
            pack(review.folder, path := self._folder / f"{secrets.token_hex(8)}.zip")
            reply = Reply(review.figures, ".zip", path)
            weakref.finalize(reply, path.unlink, missing_ok=True)
            progress(1)
            return reply

        return VolumeJob(None, self._worker.run_beside(work, self._turn))

    def close(self) -> None:
        """The files go as soon as a running job has stopped."""
        super().close()

        def remove() -> None:
            with self._turn:
                self._files.close()

        if self._turn.locked():
            threading.Thread(target=remove, name="removal").start()
        else:
            remove()
