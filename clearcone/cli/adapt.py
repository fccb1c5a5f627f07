from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import list_left_out, progress_bar
from clearcone.cli.options import MISSED_TOLERANCE_STATUS, DeviceOption


def adapt(
    archive: Annotated[Path, typer.Argument(help="Past patients of one scanner: DICOM exports, or a SynthRAD tree.")],
    output: Annotated[Path, typer.Argument(help="A new folder for the model. The report goes to OUTPUT.report.")],
    model: Annotated[str, typer.Option(help="fgdm learns from pairs, and stylenet without. Or a folder.")] = "fgdm",
    minutes: Annotated[float, typer.Option(help="How long to train. Registering and checking come on top.")] = 20.0,
    steps: Annotated[int | None, typer.Option(help="End each of the two runs after this many steps.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Make a model for your scanner from its past patients. The same command resumes a run that was killed."""
    from clearcone.operations.adapt import PAGE, report_folder_of
    from clearcone.training.loop import format_row

    with progress_bar("Adapting") as progress:
        result = clearcone.adapt(
            archive,
            output,
            model=model,
            minutes=minutes,
            steps=steps,
            device=device,
            left_out=lambda scan, cause: list_left_out([f"{scan.name}: {cause}"]),
            announce=typer.echo,
            progress=progress,
            report=lambda row: print(format_row(row), flush=True),
        )
    if not result:
        return
    for number, (cbct, _) in enumerate(result.gathered.held_out, 1):
        typer.echo(f"Held-out patient {number} is {', '.join(filter(None, (cbct.header.patient_id, cbct.name)))}")
    for line in (result.summary, *result.verdict, f"Wrote {report_folder_of(output) / PAGE}"):
        typer.echo(line)
    if not result.passed:
        typer.echo("The new model misses a limit, so it was not written. More patients or minutes may help.", err=True)
        raise typer.Exit(MISSED_TOLERANCE_STATUS)
    typer.echo(f"Wrote {output}")
