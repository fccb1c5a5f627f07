"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the share done, from 0 to 1. It may raise to cancel the work."""


def silent(share: float) -> None:
    """For callers who do not follow the work."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a stage that spans `start` to `end` of the whole."""
    return lambda share: progress(start + share * (end - start))
