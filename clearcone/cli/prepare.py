from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar


def prepare(
    folder: Annotated[Path, typer.Argument(help="Image files, DICOM series or a SynthRAD tree, at any depth.")],
    cache: Annotated[Path, typer.Argument(help="A new folder for the slices.")],
    modality: Annotated[str, typer.Option(help="ct or mr.")] = "ct",
    centres: Annotated[bool, typer.Option(help="Each subfolder is one centre, for StyleNet. Keeps CBCT too.")] = False,
) -> None:
    """Turn a folder of CT scans into a slice cache for training."""
    from clearcone.training import prepare as preparation
    from clearcone.training.cache import SliceCache
    from clearcone.training.sources import find_sources

    with progress_bar("Preparing") as progress:
        left_out = preparation.prepare(
            find_sources(folder, modality, by_centre=centres), cache, modality=modality, progress=progress
        )
    for line in left_out:
        typer.echo(f"Left out {line}", err=True)
    written = SliceCache.open(cache)
    for name, split in (("Training", written.train), ("Validation", written.validation)):
        typer.echo(f"{name}: {split.slices} slices of {split.patients} patients")
    for kind, splits in (("CT", written.ct_centres), ("CBCT", written.cbct_centres)):
        for name, split in splits.items():
            typer.echo(f"Centre {name}: {split.slices} {kind} slices")
