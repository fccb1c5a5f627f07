from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.inputs import attributes_in
from clearcone.cli.option_groups import PlanningCtOptions, ScanOptions, SettingOptions
from clearcone.cli.options import AnchorOption, OutOption, SiteOption, TagsOption
from clearcone.files import check_is_new


def export(
    scan: ScanOptions,
    planning: PlanningCtOptions,
    chosen: SettingOptions,
    out: OutOption = Path("export"),
    fill_from: Annotated[Path | None, typer.Option(help="The planning CT, for what the CBCT did not see.")] = None,
    anchor: AnchorOption = None,
    tags: TagsOption = None,
    site: SiteOption = None,
    square_grid: Annotated[
        bool | None,
        typer.Option(help="Resample a tilted or non-square grid to a square axial one.", show_default=False),
    ] = None,
) -> None:
    """Write a DICOM series for a planning system, with the field of view filled in."""
    check_is_new(out)
    scans = scan.read(), planning.read(fill_from) if fill_from else None
    options = scan.keywords(chosen) | planning.keywords()
    if anchor:
        options["anchor"] = scans[1] if anchor == fill_from else planning.read(anchor)
    with progress_bar("Exporting") as progress:
        exported = clearcone.export(
            *scans, identity=attributes_in(tags), site=site, square_grid=square_grid, progress=progress, **options
        )
    for note in exported.notes:
        typer.echo(f"Note: {note}", err=True)
    write_and_list(exported, out)
