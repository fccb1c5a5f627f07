from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption, EtaOption, ModelOption, StepsOption, StyleOption
from clearcone.errors import InputError
from clearcone.settings import DEFAULTS, Settings


def commission(
    folder: Annotated[Path, typer.Argument(help="Your CBCTs, clean CTs and CatPhan scans, at any depth.")],
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("commissioning"),
    model: ModelOption = "fgdm",
    eta: EtaOption = DEFAULTS.eta,
    steps: StepsOption = DEFAULTS.steps,
    style: StyleOption = None,
    sweep: Annotated[bool, typer.Option(help="Also run over the sliders' range, which takes longer.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Check on your own scans that a model keeps anatomy and HU."""
    from clearcone.quality.commissioning import run
    from clearcone.quality.commissioning.cases import find_cases
    from clearcone.reports.commissioning import PAGE, write_report
    from clearcone.synthesis.model import load_model

    settings = Settings(eta=eta, steps=steps, style=style or "")
    cases, loaded = find_cases(folder), load_model(model, device)
    if (out / PAGE).exists():
        raise InputError(f"{out} holds a report already. Name another folder with --out.")
    with progress_bar("Checking") as progress:
        result = run.commission(cases, loaded, settings, sweep=sweep, progress=progress)
    write_report(result, out)
    for scan in result.scans:
        typer.echo(f"{scan.name} ({scan.role})")
        for measure in scan.measures[settings]:
            typer.echo(f"  {measure}")
    for line in result.left_out:
        typer.echo(f"Left out {line}", err=True)
    if missing := result.missing():
        typer.echo(f"Some checks were not run, for lack of {', '.join(missing)}.")
    typer.echo(f"Wrote {out / PAGE}")
