from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.options import DeviceOption
from clearcone.cli.review import show


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the picture and volumes.")] = Path("clearcone-demo"),
    course: Annotated[
        bool, typer.Option("--course", help="Simulate a course of five fractions, and review it.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Simulate a CBCT of a digital phantom and translate it."""
    if course:
        _review_a_course(out, device)
        return
    result = clearcone.demo(device)
    result.write(out)
    typer.echo("Mean absolute error in the body of a simulated phantom")
    typer.echo(f"  before, CBCT:        {result.error_before_hu:5.1f} HU")
    typer.echo(f"  after, synthetic CT: {result.error_after_hu:5.1f} HU")
    typer.echo(f"Wrote {out / 'demo.png'} and the three volumes")
    typer.echo("With --course, the phantom gets a plan and five fractions to review.")


def _review_a_course(out: Path, device: str) -> None:
    export = out / "course"
    if not export.exists():
        with progress_bar("Simulating") as progress:
            clearcone.demo_course(export, progress)
    typer.echo(f"{export} holds a simulated phantom with a plan. It loses weight over five fractions.")
    with progress_bar("Reviewing") as progress:
        result = clearcone.review(export, out / "review", site=export / "site.toml", device=device, progress=progress)
    show(result)
