"""What a job gives back."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from clearcone.errors import explained
from clearcone.server.worker import Job
from clearcone.synthesis.translation import SURVEY_SHARE_OF_WORK, Translation


def error_fields(error: BaseException) -> dict[str, str]:
    """For a client with controls of its own: the error's kind, and its text without the command's options."""
    known = explained(error)
    return {"code": known.code, "cause": known.cause}


def pack(folder: Path, target: Path | BinaryIO) -> None:
    """As a ZIP archive."""
    with zipfile.ZipFile(target, "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))


@dataclass(frozen=True)
class Reply:
    about: dict[str, Any]
    suffix: str
    source: Callable[[], bytes] | Path  # called by whoever downloads it, so that packing holds up no preview

    def content(self) -> bytes:
        return self.source.read_bytes() if isinstance(self.source, Path) else self.source()


@dataclass(frozen=True)
class VolumeJob:
    """Work on a whole volume, which begins once its shading is known."""

    shading: Job[Translation] | None
    work: Job[Reply]

    def result(self) -> Reply:
        """Waits for it."""
        return self.work.future.result()

    def status(self) -> dict[str, Any]:
        state = self.work.state
        failure = self.work.future.exception() if state == "failed" else None
        done = self.work.share_done
        if self.shading:
            done += SURVEY_SHARE_OF_WORK * (self.shading.share_done - done)
        return {
            "state": state,
            "progress": done,
            "error": str(explained(failure)) if failure else None,
            **(error_fields(failure) if failure else {"code": None, "cause": None}),
            "result": self.result().about if state == "done" else None,
        }
