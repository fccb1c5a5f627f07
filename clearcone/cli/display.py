"""What the terminal shows while a command works."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clearcone.progress import Progress

_STDERR = 2


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on standard error. It leaves nothing behind, so a failure's message stands alone."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """ITK's C code prints its own account of a bad file straight to standard error."""
    saved = os.dup(_STDERR)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), _STDERR)
    try:
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)
