"""Private folders for work in progress. They hold patients' data, so what a killed process leaves is cleared too."""

import os
import platform
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_PREFIX = f".clearcone-{zlib.crc32(platform.node().encode()):x}"  # another host's process cannot be looked up
_THIS_RUN = secrets.token_hex(4)  # in a container, every run has the same process ID


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that only this user can open, by default among the system's temporary files."""
    clear_abandoned(parent)
    with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}-{os.getpid()}-{_THIS_RUN}-", dir=parent) as folder:
        yield Path(folder)


def clear_abandoned(parent: Path | None = None) -> None:
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{_PREFIX}-[0-9]*-*-*"):
        _, _, process, run, _ = folder.name.split("-", 4)
        if run != _THIS_RUN and (int(process) == os.getpid() or not psutil.pid_exists(int(process))):
            shutil.rmtree(folder, ignore_errors=True)  # another user's is not ours to remove
