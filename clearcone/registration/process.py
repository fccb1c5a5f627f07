"""Elastix's worker process. It takes longer to load than to register, so one can be started ahead."""

import atexit
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from clearcone.progress import Progress
from clearcone.registration import worker

_POLL_SECONDS, _USUAL_SECONDS = 0.01, 10.0

_waiting: list[subprocess.Popen[bytes]] = []


def start_ahead() -> None:
    if not _waiting or _waiting[0].poll() is not None:
        command = [sys.executable, "-P", worker.__file__]
        _waiting[:] = [
            subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        ]


def run_on(folder: Path, progress: Progress) -> int:
    """The worker's exit status, which is negative if it was killed."""
    start_ahead()
    began = time.monotonic()
    with _waiting.pop() as process:
        try:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:  # if it has died, its status says so
                process.stdin.write(bytes(folder))
            while process.poll() is None:
                progress(1 - 0.3 ** ((time.monotonic() - began) / _USUAL_SECONDS))  # elastix reports none
                time.sleep(_POLL_SECONDS)
        finally:
            process.kill()
    return process.returncode


@atexit.register
def _stop_waiting() -> None:
    for process in _waiting:
        process.kill()
