from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.options import SiteOption


def send(
    folder: Annotated[Path, typer.Argument(help="A DICOM file, or a folder with such files at any depth.")],
    peer: Annotated[str, typer.Argument(help="As TITLE@HOST:PORT.")],
    site: SiteOption = None,
) -> None:
    """Send DICOM files to a planning system or an archive."""
    with progress_bar("Sending") as progress:
        delivery = clearcone.send(folder, peer, site=site, progress=progress)
    for word, remarks in (("Stored, with a warning", delivery.warnings), ("Refused", delivery.refusals)):
        for path, remark in remarks.items():
            typer.echo(f"{word}: {path}: {remark}", err=True)
    typer.echo(f"{peer} took {len(delivery.stored)} of {len(delivery.stored) + len(delivery.refusals)} files.")
    if delivery.refusals:
        raise typer.Exit(1)
