from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.option_groups import PlanningCtOptions, ScanOptions
from clearcone.cli.options import OutOption
from clearcone.files import check_is_new


def tune(
    scan: ScanOptions,
    planning: PlanningCtOptions,
    ct: Annotated[Path | None, typer.Argument(help="The planning CT. Without it, the strongest cleaning wins.")] = None,
    out: OutOption = Path("tuning"),
) -> None:
    """Find the η and T̃ that suit this patient."""
    check_is_new(out)
    scans, options = (scan.read(), planning.read(ct) if ct else None), scan.keywords() | planning.keywords()
    with progress_bar("Tuning") as progress:
        tuning = clearcone.tune(*scans, progress=progress, **options)
    if tuning.patient_match:
        typer.echo(tuning.patient_match.sentence)
    typer.echo(f"  eta  steps  {'error, HU' if ct else 'streaks, HU':>11}  structure kept  small lesions kept")
    for row in tuning.candidates:
        kept = f"{row.structure_kept_percent:14.0f}% {row.lesions_kept_percent:18.0f}%"
        typer.echo(f"{row.eta:5g} {row.steps:6} {row.cost_hu:12.1f} {kept}{'' if row.allowed else '  loses anatomy'}")
    for measure in tuning.missed_anyway:
        typer.echo(f"Missed at the gentlest setting too: {measure.name}, {measure.value:.1f} {measure.unit}.")
    best = tuning.best
    typer.echo(f"Best: --eta {best.eta:g} --steps {best.steps}" if best else "No setting keeps the anatomy.")
    write_and_list(tuning, out)
