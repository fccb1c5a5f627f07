from pathlib import Path

import typer

from clearcone.cli.assess import Assessment
from clearcone.cli.options import (
    CbctArgument,
    CtArgument,
    DeviceOption,
    ModelOption,
    OffsetOption,
    OutOption,
    RegistrationOption,
    SeriesOption,
    TransformOption,
)


def tune(
    cbct: CbctArgument,
    ct: CtArgument,
    out: OutOption = Path("tuning"),
    registration: RegistrationOption = "deformable",
    transform: TransformOption = None,
    model: ModelOption = "fgdm",
    hu_offset: OffsetOption = None,
    series: SeriesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Find the η and T̃ that suit this patient."""
    job = Assessment(
        cbct=cbct,
        out=out,
        ct=ct,
        registration=registration,
        transform=transform,
        model=model,
        hu_offset=hu_offset,
        series=series,
        device=device,
    )
    figures = job.run("tune")
    typer.echo("  eta  steps  error, HU  structure kept  small lesions kept")
    for row in figures["table"]:
        line = "{eta:5g} {steps:6} {mae_hu:10.1f} {structure_kept_percent:14.0f}% {lesions_kept_percent:18.0f}%"
        typer.echo(line.format(**row) + ("" if row["allowed"] else "  loses anatomy"))
    best = figures["best"]
    typer.echo(f"Best: --eta {best['eta']:g} --steps {best['steps']}" if best else "No setting keeps the anatomy.")
    job.say_done()
