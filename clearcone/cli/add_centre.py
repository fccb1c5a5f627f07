from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption, ModelOption


def add_centre(
    folder: Annotated[Path, typer.Argument(help="The centre's CT scans, at any depth.")],
    output: Annotated[Path, typer.Argument(help="A new folder for the bundle.")],
    name: Annotated[str | None, typer.Option(help="The style's name. By default, the folder's.")] = None,
    model: ModelOption = "stylenet",
    device: DeviceOption = "auto",
) -> None:
    """Give a StyleNet model the style of one more centre, without training."""
    from clearcone.synthesis.model import load_model
    from clearcone.training import add_centre as adding

    style = name or folder.resolve().name
    with progress_bar("Reading") as progress:
        left_out = adding.add_centre(load_model(model, device), style, folder, output, progress)
    for line in left_out:
        typer.echo(f"Left out {line}", err=True)
    typer.echo(f"Wrote {output}, with the new style {style}")
