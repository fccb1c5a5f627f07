"""A course on the server. Each file is sent once, under aliases, and again if the server has lost it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ClearConeLib.background import in_thread, result_of, start_thread
from ClearConeLib.errors import ExplainedError, GoneError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.anonymiser import Anonymiser
from ClearConeLib.scene.sources import CourseFile
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.client import Server
from ClearConeLib.server.jobs import run_job

_BATCH_FILES = 32


class RemoteCourse:
    def __init__(self, server: Server) -> None:
        self.server, self.anonymiser = server, Anonymiser()
        self._session = ""
        self._sent: set[CourseFile] = set()
        self._turn = threading.Lock()  # a batch that was cancelled may still be on its way

    async def review(self, files: Sequence[CourseFile], options: Mapping[str, Any], progress: Progress) -> Archive:
        """The server keeps what it has reviewed, so a later call costs only the new fractions."""
        if not self._sent <= set(files):  # it must not go on using a file that was removed or replaced
            await result_of(self.forget())
        try:
            return await self._review(files, options, progress)
        except GoneError:
            await result_of(self.forget())
        return await self._review(files, options, progress)

    def forget(self) -> Future[None]:
        """Has the server delete the course."""
        return start_thread(self._forget)

    async def _review(self, files: Sequence[CourseFile], options: Mapping[str, Any], progress: Progress) -> Archive:
        missing = [file for file in files if file not in self._sent]
        for start in range(0, len(missing), _BATCH_FILES):
            progress.report("Sending the files, without names or IDs", start / len(missing))
            await in_thread(self._send, missing[start : start + _BATCH_FILES])
        progress.report("Reviewing the fractions")
        return await run_job(self.server, self._session, {"task": "review", **options}, progress)

    def _send(self, files: Sequence[CourseFile]) -> None:
        with self._turn:
            self._session = self.server.upload_course(self._session, [self._anonymised(file) for file in files])
            self._sent = self._sent.union(files)

    def _anonymised(self, file: CourseFile) -> bytes:
        try:
            return self.anonymiser.anonymised(file.path)
        except Exception as error:  # a damaged file can break the parser in any way
            raise ExplainedError(f"{file.path} is damaged. Export it again, or remove it.") from error

    def _forget(self) -> None:
        with self._turn:
            session, self._session, self._sent = self._session, "", set()
            with suppress(ExplainedError):
                if session:
                    self.server.end_session(session)
