from pathlib import Path

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.inputs import read_labels
from clearcone.cli.option_groups import PlanningCtOptions, ScanOptions
from clearcone.cli.options import CtArgument, LabelsOption, OutOption
from clearcone.files import check_is_new


def register(
    scan: ScanOptions,
    ct: CtArgument,
    planning: PlanningCtOptions,
    out: OutOption = Path("registration"),
    labels: LabelsOption = None,
) -> None:
    """Register the planning CT to the synthetic CT."""
    check_is_new(out)
    scans, options = (scan.read(), planning.read(ct)), scan.keywords() | planning.keywords()
    structures = read_labels(labels)
    with progress_bar("Registering") as progress:
        alignment = clearcone.register(*scans, labels=structures, progress=progress, **options)
    typer.echo(alignment.patient_match.sentence)
    for name, value in alignment.registration.figures.items():
        typer.echo(f"{name}: {value}")
    for note in alignment.registration.notes:
        typer.echo(f"Note: {note}", err=True)
    write_and_list(alignment, out)
