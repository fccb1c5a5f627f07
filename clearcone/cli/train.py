import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption
from clearcone.config import changes_in


def train(
    kind: Annotated[str, typer.Argument(help="shading, fgdm, stylenet, fgdm-paper, fgdm-paper-mr or stylenet-paper.")],
    cache: Annotated[Path, typer.Argument(help="A slice cache from `clearcone prepare`.")],
    output: Annotated[Path, typer.Argument(help="A new folder for the bundle.")],
    init: Annotated[str | None, typer.Option(help="A model to start from, by name or folder.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Finish within this time.")] = None,
    steps: Annotated[int | None, typer.Option(help="Finish after this many steps.")] = None,
    shading: Annotated[str, typer.Option(help="The shading model that a translator works behind.")] = "shading",
    config: Annotated[Path | None, typer.Option(help="A JSON file of settings to change.")] = None,
    changes: Annotated[list[str] | None, typer.Option("--set", help="A setting, as in schedule.batch=64.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a model. The same command resumes a run that was killed."""
    from clearcone.training.loop import format_row

    with progress_bar("Training") as progress:
        bundle = clearcone.train(
            kind,
            cache,
            output,
            init=init,
            minutes=minutes,
            steps=steps,
            config=config,
            changes=changes_in(changes or []),
            shading=shading,
            device=device,
            command=shlex.join(["clearcone", *sys.argv[1:]]),
            progress=progress,
            report=lambda row: print(format_row(row), flush=True),
        )
    if bundle:
        typer.echo(f"Wrote {output}")
