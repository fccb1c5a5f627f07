from pathlib import Path

import typer

from clearcone.cli.assess import Assessment
from clearcone.cli.options import (
    CbctArgument,
    CtArgument,
    DeviceOption,
    LabelsOption,
    ModelOption,
    OffsetOption,
    OutOption,
    RegistrationOption,
    SeriesOption,
)


def register(
    cbct: CbctArgument,
    ct: CtArgument,
    out: OutOption = Path("registration"),
    registration: RegistrationOption = "deformable",
    labels: LabelsOption = None,
    model: ModelOption = "fgdm",
    hu_offset: OffsetOption = None,
    series: SeriesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Register the planning CT to the synthetic CT."""
    job = Assessment(
        cbct=cbct,
        out=out,
        ct=ct,
        registration=registration,
        labels=labels,
        model=model,
        hu_offset=hu_offset,
        series=series,
        device=device,
    )
    for name, value in job.run("register").items():
        typer.echo(f"{name}: {value}")
    job.say_done()
