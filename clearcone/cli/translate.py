from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.inputs import attributes_in, check_is_no_input
from clearcone.cli.option_groups import PlanningCtOptions, ScanOptions, SettingOptions
from clearcone.cli.options import AnchorOption, SiteOption, TagsOption


def translate(
    scan: ScanOptions,
    output: Annotated[Path, typer.Argument(help="A .nii.gz, .nii, .nrrd or .mha file, or a new folder for DICOM.")],
    chosen: SettingOptions,
    planning: PlanningCtOptions,
    anchor: AnchorOption = None,
    tags: TagsOption = None,
    site: SiteOption = None,
) -> None:
    """Turn a CBCT into a synthetic CT."""
    from clearcone.formats.writing import check_output

    check_is_no_input(output, scan.cbct, chosen.style_from, anchor)
    check_output(output)
    # The files are read before torch is loaded, so that a bad one is refused at once.
    cbct, options, clinic = scan.read(), scan.keywords(chosen), clearcone.Site.of(site)
    if anchor:
        options |= planning.keywords() | {"anchor": planning.read(anchor)}
    with progress_bar("Translating") as progress:
        sct = clearcone.translate(cbct, progress=progress, **options)
    clearcone.write_volume(sct, output, attributes_in(tags), site=clinic)
    typer.echo(f"Wrote {output}")
