from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import list_left_out, progress_bar
from clearcone.cli.options import DeviceOption


def add_centre(
    folder: Annotated[Path, typer.Argument(help="The centre's CT scans, at any depth.")],
    output: Annotated[Path, typer.Argument(help="A new folder for the bundle.")],
    name: Annotated[str | None, typer.Option(help="The style's name. By default, the folder's.")] = None,
    model: Annotated[str, typer.Option(help="The model to add it to.")] = "stylenet",
    device: DeviceOption = "auto",
) -> None:
    """Give a StyleNet model the style of one more centre, without training."""
    with progress_bar("Reading") as progress:
        added = clearcone.add_centre(folder, output, name=name, model=model, device=device, progress=progress)
    list_left_out(added.left_out)
    typer.echo(f"Wrote {output}, with the new style {added.style}")
