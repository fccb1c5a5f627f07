"""What the terminal shows while a command works."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from clearcone.progress import Progress

if TYPE_CHECKING:
    from clearcone.operations.result import Result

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


def write_and_list(result: "Result", out: Path) -> None:
    result.write(out)
    typer.echo(f"Wrote {out}: {', '.join(sorted(path.name for path in out.iterdir()))}")


def list_left_out(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(f"Left out {line}", err=True)
