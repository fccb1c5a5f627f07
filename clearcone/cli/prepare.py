from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import list_left_out, progress_bar


def prepare(
    folder: Annotated[Path, typer.Argument(help="Image files, DICOM series or a SynthRAD tree, at any depth.")],
    cache: Annotated[Path, typer.Argument(help="A new folder for the slices.")],
    modality: Annotated[str, typer.Option(help="ct or mr.")] = "ct",
    centres: Annotated[bool, typer.Option(help="Each subfolder is one centre, for StyleNet. Keeps CBCT too.")] = False,
) -> None:
    """Turn a folder of CT scans into a slice cache for training."""
    with progress_bar("Preparing") as progress:
        preparation = clearcone.prepare(folder, cache, modality=modality, centres=centres, progress=progress)
    list_left_out(preparation.left_out)
    written = preparation.cache
    for name, split in (("Training", written.train), ("Validation", written.validation)):
        typer.echo(f"{name}: {split.slices} slices of {split.patients} patients")
    for kind, splits in (("CT", written.ct_centres), ("CBCT", written.cbct_centres)):
        for name, split in splits.items():
            typer.echo(f"Centre {name}: {split.slices} {kind} slices")
    if paired := sum(split.slices for split in written.pairs.values()):
        typer.echo(f"{paired} CBCT slices are paired with a registered CT")
