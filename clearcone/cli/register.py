from pathlib import Path

import typer

from clearcone.cli.assess import Inputs, assess, list_files
from clearcone.cli.options import (
    CtArgument,
    LabelsOption,
    OutOption,
    PlanningOptions,
    ScanOptions,
)


def register(
    scan: ScanOptions,
    ct: CtArgument,
    planning: PlanningOptions,
    out: OutOption = Path("registration"),
    labels: LabelsOption = None,
) -> None:
    """Register the planning CT to the synthetic CT."""
    for name, value in assess("register", Inputs(scan, ct=ct, planning=planning, labels=labels), out).items():
        typer.echo(f"{name}: {value}")
    list_files(out)
