from pathlib import Path
from typing import Annotated

import typer

import clearcone


def remove(
    store: Annotated[Path, typer.Argument(help="The DICOM node's folder.")],
    patient: Annotated[str | None, typer.Option(help="A patient's ID.")] = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", help="All patients for whom nothing has arrived for so long.")
    ] = None,
) -> None:
    """Delete patients, with their reviews, from the DICOM node's store."""
    typer.echo(f"Patients removed: {clearcone.remove(store, patient=patient, older_than_days=older_than)}.")
