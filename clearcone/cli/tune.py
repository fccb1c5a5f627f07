from pathlib import Path

import typer

from clearcone.cli.assess import Inputs, assess, list_files
from clearcone.cli.options import (
    CtArgument,
    OutOption,
    PlanningOptions,
    ScanOptions,
)


def tune(scan: ScanOptions, ct: CtArgument, planning: PlanningOptions, out: OutOption = Path("tuning")) -> None:
    """Find the η and T̃ that suit this patient."""
    figures = assess("tune", Inputs(scan, ct=ct, planning=planning), out)
    typer.echo("  eta  steps  error, HU  structure kept  small lesions kept")
    for row in figures["table"]:
        line = "{eta:5g} {steps:6} {mae_hu:10.1f} {structure_kept_percent:14.0f}% {lesions_kept_percent:18.0f}%"
        typer.echo(line.format(**row) + ("" if row["allowed"] else "  loses anatomy"))
    best = figures["best"]
    typer.echo(f"Best: --eta {best['eta']:g} --steps {best['steps']}" if best else "No setting keeps the anatomy.")
    list_files(out)
