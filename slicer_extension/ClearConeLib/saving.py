"""Files for the user. They go into a new folder, whole or not at all, so nothing is ever overwritten."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path

from ClearConeLib.errors import ExplainedError


def save_in_new_folder(parent: Path, kind: str, files: Iterable[tuple[str, bytes]]) -> Path:
    try:
        with tempfile.TemporaryDirectory(prefix=".clearcone-", dir=parent) as staging:
            folder = Path(staging, kind)
            folder.mkdir()
            for name, content in files:
                (folder / name).write_bytes(content)
            stem = f"ClearCone-{kind}-{datetime.now():%Y%m%d-%H%M%S}"
            names = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
            return folder.rename(next(name for name in names if not name.exists()))
    except OSError as error:
        raise ExplainedError(f"Cannot write to {parent}: {error.strerror}.") from error
