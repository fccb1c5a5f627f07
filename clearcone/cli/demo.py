from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.options import DeviceOption
from clearcone.files import atomic


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the picture and volumes.")] = Path("clearcone-demo"),
    device: DeviceOption = "auto",
) -> None:
    """Simulate a CBCT of a digital phantom and translate it."""
    from clearcone.operations.demo import run_demo
    from clearcone.reports.pictures import png
    from clearcone.formats.writing import write_volume

    result = run_demo(device)
    for name, image in result.images.items():
        write_volume(image, out / f"phantom_{name}.nii.gz")
    with atomic(out / "demo.png") as draft:
        draft.write_bytes(png(result.figure))
    typer.echo("Mean absolute error in the body of a simulated phantom")
    typer.echo(f"  before, CBCT:        {result.error_before_hu:5.1f} HU")
    typer.echo(f"  after, synthetic CT: {result.error_after_hu:5.1f} HU")
    typer.echo(f"Wrote {out / 'demo.png'} and the three volumes")
