from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar, quiet_libraries
from clearcone.cli.options import (
    DeviceOption,
    EtaOption,
    ModelOption,
    SeedOption,
    ShadingOption,
    StepsOption,
    StyleOption,
)
from clearcone.errors import InputError
from clearcone.settings import Settings


def translate(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A NIfTI, NRRD or MetaImage file, or a DICOM folder.")
    ],
    output: Annotated[Path, typer.Argument(help="A .nii.gz, .nii, .nrrd or .mha file.")],
    model: ModelOption = "fgdm",
    eta: EtaOption = Settings.eta,
    steps: StepsOption = Settings.steps,
    style: StyleOption = None,
    style_from: Annotated[Path | None, typer.Option(help="A CT whose style the result should have.")] = None,
    seed: SeedOption = Settings.seed,
    shading: ShadingOption = Settings.shading,
    hu_offset: Annotated[float | None, typer.Option(help="What was added to HU when the scan was stored.")] = None,
    series: Annotated[str | None, typer.Option(help="The DICOM series to read, by number or UID.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Turn a CBCT into a synthetic CT."""
    from clearcone.volumes.reading import read_volume
    from clearcone.volumes.writing import check_output, write_volume

    Settings(eta=eta, steps=steps, seed=seed)  # refuse bad settings before the slow part
    check_output(output)
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in (source, style_from)):
        raise InputError("The output would overwrite the input. Name another file.")
    with quiet_libraries():
        cbct = read_volume(source, series=series)
        ct = read_volume(style_from) if style_from else None
    with progress_bar("Translating") as progress:
        from clearcone.pipeline import api  # only now, so that a bad file is refused without waiting for torch

        sct = api.translate(
            cbct,
            model,
            eta,
            steps,
            style=style,
            style_from=ct,
            seed=seed,
            shading=shading,
            hu_offset=hu_offset,
            device=device,
            progress=progress,
        )
        write_volume(sct, output)
    typer.echo(f"Wrote {output}")
