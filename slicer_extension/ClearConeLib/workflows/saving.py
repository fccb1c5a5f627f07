"""Files for the user. They go into a new folder, whole or not at all, so nothing is ever overwritten."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from ClearConeLib.errors import ExplainedError


def save_in_new_folder(parent: Path, kind: str, files: Iterable[tuple[str, bytes]]) -> Path:
    staging = parent / f".clearcone-{uuid4().hex}"  # not tempfile's, whose rights would shut out a planning system
    try:
        staging.mkdir()
        for name, content in files:
            (staging / name).write_bytes(content)
        stem = f"ClearCone-{kind}-{datetime.now():%Y%m%d-%H%M%S}"
        names = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
        return staging.rename(next(name for name in names if not name.exists()))
    except OSError as error:
        raise ExplainedError(f"Cannot write to {parent}: {error.strerror}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
