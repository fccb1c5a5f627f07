"""Requests about one CBCT. Each scan is sent once, and again if the server has lost it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError, GoneError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.dicom import attributes_to_send
from ClearConeLib.scene.volumes import Scan
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.client import Server, Slices
from ClearConeLib.server.jobs import run_job
from ClearConeLib.server.planning import Planning
from ClearConeLib.server.settings import Settings
from ClearConeLib.server.upload import Upload

Reply = TypeVar("Reply")
Ask = Callable[[str, Mapping[str, Any]], Awaitable[Reply]]


class Remote:
    def __init__(self, server: Server, cbct: Scan) -> None:
        self.server, self.cbct = server, cbct
        self._uploads: list[Upload] = []

    @property
    def is_sending(self) -> bool:
        return any(upload.is_sending for upload in self._uploads)

    async def slices(self, settings: Settings, indices: Sequence[int], output: str, progress: Progress) -> Slices:
        anchor = self._anchor(settings)
        own = {"slices": indices, "output": output, **(self._about_scans(anchor) if anchor else {})}

        async def ask(session: str, request: Mapping[str, Any]) -> Slices:
            return await in_thread(self.server.slices, session, {**request, **own})

        return await self._with_sessions(ask, settings, {"anchor": anchor}, progress)

    async def job(
        self,
        task: Mapping[str, Any],
        settings: Settings,
        planning: Planning | None,
        progress: Progress,
        export_aliases: Aliases | None = None,
    ) -> Archive:
        anchor = self._anchor(settings)
        own = {**task, **self._about_scans(planning or anchor, export_aliases)}

        async def ask(session: str, request: Mapping[str, Any]) -> Archive:
            return await run_job(self.server, session, {**request, **own}, progress)

        return await self._with_sessions(ask, settings, {"ct": planning, "anchor": anchor}, progress)

    def stop_sending(self) -> None:
        for upload in self._uploads:
            if upload.is_sending:
                upload.end()

    def close(self) -> None:
        for upload in self._uploads:
            upload.end()

    def _anchor(self, settings: Settings) -> Planning | None:
        if not settings.is_anchored:
            return None
        planning = Planning.chosen(self.cbct.node)
        if planning.fingerprint != settings.values["anchor"]:
            raise ExplainedError("The synthetic CT was anchored to another planning CT or registration. Make it again.")
        return planning

    def _about_scans(self, planning: Planning | None, export_aliases: Aliases | None = None) -> dict[str, Any]:
        aliases = export_aliases or Aliases()
        headers = {"cbct": attributes_to_send(self.cbct.node, aliases, for_export=bool(export_aliases))}
        if not planning:
            return {"headers": headers}
        headers["ct"] = attributes_to_send(planning.ct.node, aliases)
        return {"headers": headers, "registration": planning.method, "same_patient": planning.is_same_patient}

    async def _with_sessions(
        self,
        ask: Ask[Reply],
        settings: Settings,
        cts: Mapping[str, Planning | None],
        progress: Progress,
        may_retry: bool = True,
    ) -> Reply:
        scans = {"cbct": self.cbct, "style_from": settings.style_scan()}
        scans.update((name, planning.ct) for name, planning in cts.items() if planning)
        uploads = {name: self._upload(scan) for name, scan in scans.items() if scan}
        stage = progress.text, progress.share_done
        sessions = {name: await upload.session(progress) for name, upload in uploads.items()}
        progress.report(*stage)
        try:
            return await ask(sessions.pop("cbct"), {"model": settings.model, **settings.values, **sessions})
        except GoneError:
            if not may_retry:
                raise
        for upload in set(uploads.values()):
            upload.end()
        return await self._with_sessions(ask, settings, cts, progress, may_retry=False)

    def _upload(self, scan: Scan) -> Upload:
        self._uploads = [upload for upload in self._uploads if upload.is_usable]
        for upload in self._uploads:
            if upload.scan == scan:
                return upload
        self._uploads.append(Upload(self.server, scan))
        return self._uploads[-1]
