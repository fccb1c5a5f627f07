from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.display import progress_bar, quiet_libraries
from clearcone.cli.options import ScanOptions, SettingOptions, TagsOption
from clearcone.errors import InputError
from clearcone.progress import part_of


def translate(
    scan: ScanOptions,
    output: Annotated[Path, typer.Argument(help="A .nii.gz, .nii, .nrrd or .mha file, or a new folder for DICOM.")],
    chosen: SettingOptions,
    tags: TagsOption = None,
) -> None:
    """Turn a CBCT into a synthetic CT."""
    from clearcone.formats.reading import read_volume
    from clearcone.formats.writing import check_output, write_volume

    settings, cbct, style_from = chosen.settings(), scan.cbct, chosen.style_from
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in (cbct, style_from)):
        raise InputError("The output would overwrite the input. Name another.")
    check_output(output)
    with quiet_libraries():
        image, ct = read_volume(cbct, series=scan.series), read_volume(style_from) if style_from else None
    identity = None
    if not output.suffix:
        from clearcone.formats.dicom.identity import identity_for

        identity = identity_for(cbct, scan.series, tags or [])
    with progress_bar("Translating") as progress:
        from clearcone.operations.translate import (
            SHADING_SHARE_OF_WORK,
            begin,
        )  # only now: a bad file need not wait for torch

        translation, settings = begin(
            image, scan.model, settings, ct, scan.hu_offset, scan.device, part_of(progress, 0, SHADING_SHARE_OF_WORK)
        )
        if not output.suffix and translation.model.stages.modality != "ct":
            raise InputError("Only CT can be written as DICOM. Name an image file.")
        sct = translation.volume(settings, progress=part_of(progress, SHADING_SHARE_OF_WORK, 1))
        write_volume(sct, output, identity=identity, derivation=translation.model.derivation(settings))
    typer.echo(f"Wrote {output}")
