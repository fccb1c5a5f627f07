from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.options import DeviceOption


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the picture and volumes.")] = Path("clearcone-demo"),
    device: DeviceOption = "auto",
) -> None:
    """Simulate a CBCT of a digital phantom and translate it."""
    result = clearcone.demo(device)
    result.write(out)
    typer.echo("Mean absolute error in the body of a simulated phantom")
    typer.echo(f"  before, CBCT:        {result.error_before_hu:5.1f} HU")
    typer.echo(f"  after, synthetic CT: {result.error_after_hu:5.1f} HU")
    typer.echo(f"Wrote {out / 'demo.png'} and the three volumes")
