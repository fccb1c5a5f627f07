from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.options import (
    CtHuOffsetOption,
    DeviceOption,
    HuOffsetOption,
    ModelOption,
    SettingOptions,
    SiteOption,
)


def listen(
    store: Annotated[Path, typer.Argument(help="A new folder for all that the node keeps, or its earlier one.")],
    chosen: SettingOptions,
    site: SiteOption = None,
    host: Annotated[str, typer.Option(help="Any other address needs callers in the site file.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 11112,
    model: ModelOption = None,
    hu_offset: HuOffsetOption = None,
    ct_hu_offset: CtHuOffsetOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Run a DICOM node that reviews each fraction as it arrives."""
    options = {"model": model, "device": device, "hu_offset": hu_offset, "ct_hu_offset": ct_hu_offset}
    clearcone.listen(store, host=host, port=port, site=site, **chosen.keywords() | options)
