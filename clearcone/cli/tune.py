from pathlib import Path

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.options import (
    CtArgument,
    OutOption,
    PlanningOptions,
    ScanOptions,
)
from clearcone.files import check_is_new


def tune(scan: ScanOptions, ct: CtArgument, planning: PlanningOptions, out: OutOption = Path("tuning")) -> None:
    """Find the η and T̃ that suit this patient."""
    check_is_new(out)
    scans, options = (scan.read(), planning.read(ct)), scan.keywords() | planning.keywords()
    with progress_bar("Tuning") as progress:
        tuning = clearcone.tune(*scans, progress=progress, **options)
    typer.echo(tuning.patient_match.sentence)
    typer.echo("  eta  steps  error, HU  structure kept  small lesions kept")
    for row in tuning.candidates:
        line = "{eta:5g} {steps:6} {mae_hu:10.1f} {structure_kept_percent:14.0f}% {lesions_kept_percent:18.0f}%"
        typer.echo(line.format(**vars(row)) + ("" if row.allowed else "  loses anatomy"))
    best = tuning.best
    typer.echo(f"Best: --eta {best.eta:g} --steps {best.steps}" if best else "No setting keeps the anatomy.")
    write_and_list(tuning, out)
