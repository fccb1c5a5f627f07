"""A job on the server, from its start to its archive."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ClearConeLib.background import in_thread, pause, result_of, start_thread
from ClearConeLib.progress import Progress
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.client import Server

_POLL_SECONDS = 0.15


async def run_job(server: Server, session: str, request: Mapping[str, Any], progress: Progress) -> Archive:
    """Whoever stops waiting cancels it."""
    started = start_thread(server.start_job, session, request)
    try:
        job = await result_of(started)
        while (status := await in_thread(server.job_status, job))["state"] != "done":
            progress.share_done = status["progress"]
            await pause(_POLL_SECONDS)
    except GeneratorExit:
        start_thread(lambda: server.cancel_job(started.result()))
        raise
    return await in_thread(lambda: Archive(status["result"], server.job_result(job)))
