from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption, EtaOption, StepsOption
from clearcone.settings import DEFAULTS, Settings


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A SynthRAD tree, or folders that each hold cbct and ct.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables. A run resumes from it.")] = Path("evaluation"),
    models: Annotated[list[str] | None, typer.Option("--model", help="By default, fgdm and stylenet.")] = None,
    eta: EtaOption = DEFAULTS.eta,
    steps: StepsOption = DEFAULTS.steps,
    fid: Annotated[bool, typer.Option(help="FID and 1-NN, which download a pretrained network.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Score models over a data set, and print the papers' tables."""
    from clearcone.quality.evaluation import run

    settings, names = Settings(eta=eta, steps=steps), models or ["fgdm", "stylenet"]
    with progress_bar("Scoring") as progress:
        tables = run.evaluate(dataset, out, names, settings, fid=fid, device=device, progress=progress)
    if tables:
        typer.echo(tables)
