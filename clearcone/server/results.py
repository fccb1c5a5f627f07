"""What a job gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clearcone.errors import explain
from clearcone.operations.translate import SHADING_SHARE_OF_WORK
from clearcone.synthesis.translation import Translation
from clearcone.server.worker import Job


@dataclass(frozen=True)
class Result:
    about: dict[str, Any]
    suffix: str
    content: Callable[[], bytes]  # called by whoever downloads it, so that packing holds up no preview


@dataclass(frozen=True)
class VolumeJob:
    """Work on a whole volume, which begins once its shading is known."""

    shading: Job[Translation]
    work: Job[Result]

    def result(self) -> Result:
        """Waits for it."""
        return self.work.future.result()

    def status(self) -> dict[str, Any]:
        state = self.work.state
        return {
            "state": state,
            "progress": SHADING_SHARE_OF_WORK * self.shading.share_done
            + (1 - SHADING_SHARE_OF_WORK) * self.work.share_done,
            "error": explain(error) if state == "failed" and (error := self.work.future.exception()) else None,
            "result": self.result().about if state == "done" else None,
        }
