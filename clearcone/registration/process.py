"""Elastix's worker processes. Each serves one registration, and one can load ahead of time."""

import atexit
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from clearcone.progress import Progress
from clearcone.registration import worker

_POLL_SECONDS, _USUAL_SECONDS = 0.01, 3.0

_waiting: list[subprocess.Popen[bytes]] = []
_lock = threading.Lock()


def start_ahead() -> None:
    with _lock:
        _waiting[:] = [_loaded_or_new()]


def run_on(folder: Path, progress: Progress) -> int:
    """The worker's exit status, which is negative if it was killed."""
    began = time.monotonic()
    with _lock:
        process = _loaded_or_new()
    with process:  # its input stays open, as it ends when that closes
        try:
            assert process.stdin
            with suppress(BrokenPipeError):  # if it has died, its status says so
                process.stdin.write(f"{json.dumps(str(folder))}\n".encode())
            while process.poll() is None:
                progress(1 - 0.3 ** ((time.monotonic() - began) / _USUAL_SECONDS))  # elastix reports none
                time.sleep(_POLL_SECONDS)
        finally:
            process.kill()
    return process.returncode


def _loaded_or_new() -> subprocess.Popen[bytes]:
    if _waiting and (process := _waiting.pop()).poll() is None:
        return process
    command = [sys.executable, "-P", worker.__file__]
    return subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


@atexit.register
def _stop_waiting() -> None:
    for process in _waiting:
        process.kill()
