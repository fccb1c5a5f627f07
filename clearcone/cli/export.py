from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.assess import Inputs, assess, list_files
from clearcone.cli.options import (
    OutOption,
    PlanningOptions,
    ScanOptions,
    SettingOptions,
    TagsOption,
)


def export(
    scan: ScanOptions,
    planning: PlanningOptions,
    chosen: SettingOptions,
    out: OutOption = Path("export"),
    fill_from: Annotated[Path | None, typer.Option(help="The planning CT, for what the CBCT did not see.")] = None,
    tags: TagsOption = None,
) -> None:
    """Write a DICOM series for a planning system, with the field of view filled in."""
    from clearcone.formats.dicom.identity import identity_for

    identity = identity_for(scan.cbct, scan.series, tags or [])
    assess("export", Inputs(scan, chosen, fill_from, planning), out, identity=identity)
    list_files(out)
