"""Requests about one CBCT. Each scan is sent once, and again if the server has lost it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from ClearConeLib.background import in_thread, pause, result_of, start_thread
from ClearConeLib.errors import GoneError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.volumes import Scan
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.client import Server, Slices
from ClearConeLib.server.settings import Settings
from ClearConeLib.server.upload import Upload

Reply = TypeVar("Reply")
Ask = Callable[[str, Mapping[str, Any]], Awaitable[Reply]]

_POLL_SECONDS = 0.15


class Remote:
    def __init__(self, server: Server, cbct: Scan) -> None:
        self.server, self.cbct = server, cbct
        self._uploads: list[Upload] = []

    @property
    def is_sending(self) -> bool:
        return any(upload.is_sending for upload in self._uploads)

    async def slices(self, settings: Settings, indices: Sequence[int], output: str, progress: Progress) -> Slices:
        async def ask(session: str, request: Mapping[str, Any]) -> Slices:
            return await in_thread(self.server.slices, session, {**request, "slices": indices, "output": output})

        return await self._with_sessions(ask, settings, None, progress)

    async def job(self, task: Mapping[str, Any], settings: Settings, ct: Scan | None, progress: Progress) -> Archive:
        async def ask(session: str, request: Mapping[str, Any]) -> Archive:
            started = start_thread(self.server.start_job, session, {**request, **task})
            try:
                job = await result_of(started)
                while (status := await in_thread(self.server.job_status, job))["state"] != "done":
                    progress.share_done = status["progress"]
                    await pause(_POLL_SECONDS)
            except GeneratorExit:
                start_thread(lambda: self.server.cancel_job(started.result()))
                raise
            return Archive(status["result"], await in_thread(self.server.job_result, job))

        return await self._with_sessions(ask, settings, ct, progress)

    def stop_sending(self) -> None:
        for upload in self._uploads:
            if upload.is_sending:
                upload.end()

    def close(self) -> None:
        for upload in self._uploads:
            upload.end()

    async def _with_sessions(
        self, ask: Ask[Reply], settings: Settings, ct: Scan | None, progress: Progress, may_retry: bool = True
    ) -> Reply:
        scans = {"cbct": self.cbct, "ct": ct, "style_from": settings.style_scan()}
        uploads = {name: self._upload(scan) for name, scan in scans.items() if scan}
        stage = progress.text, progress.share_done
        sessions = {name: await upload.session(progress) for name, upload in uploads.items()}
        progress.report(*stage)
        try:
            return await ask(sessions.pop("cbct"), {"model": settings.model, **settings.values, **sessions})
        except GoneError:
            if not may_retry:
                raise
        for upload in uploads.values():
            upload.end()
        return await self._with_sessions(ask, settings, ct, progress, may_retry=False)

    def _upload(self, scan: Scan) -> Upload:
        self._uploads = [upload for upload in self._uploads if upload.is_usable]
        for upload in self._uploads:
            if upload.scan == scan:
                return upload
        self._uploads.append(Upload(self.server, scan))
        return self._uploads[-1]
