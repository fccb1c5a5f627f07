from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption, EtaOption, StepsOption


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A SynthRAD tree, or folders that each hold cbct and ct.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables. A run resumes from it.")] = Path("evaluation"),
    models: Annotated[list[str] | None, typer.Option("--model", help="By default, fgdm and stylenet.")] = None,
    eta: EtaOption = None,
    steps: StepsOption = None,
    fid: Annotated[bool, typer.Option(help="FID and 1-NN, which download a pretrained network.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Score models over a data set, and print the papers' tables."""
    from clearcone.reports.evaluation import tables

    with progress_bar("Scoring") as progress:
        evaluation = clearcone.evaluate(
            dataset, out, models, eta=eta, steps=steps, fid=fid, device=device, progress=progress
        )
    if evaluation:
        typer.echo(tables(evaluation))
