from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.option_groups import CourseOptions, SettingOptions
from clearcone.cli.options import SiteOption


def listen(
    store: Annotated[Path, typer.Argument(help="A new folder for all that the node keeps, or its earlier one.")],
    scans: CourseOptions,
    chosen: SettingOptions,
    site: SiteOption = None,
    host: Annotated[str, typer.Option(help="Any other address needs callers in the site file.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 11112,
) -> None:
    """Run a DICOM node that reviews each fraction as it arrives."""
    clearcone.listen(store, host=host, port=port, site=site, **scans.keywords(chosen))
