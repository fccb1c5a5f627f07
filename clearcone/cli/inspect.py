from pathlib import Path

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.option_groups import ScanOptions, SettingOptions
from clearcone.cli.options import OutOption
from clearcone.files import check_is_new


def inspect(scan: ScanOptions, chosen: SettingOptions, out: OutOption = Path("inspection")) -> None:
    """Say where the synthetic CT may be wrong, without a planning CT."""
    check_is_new(out)
    cbct, options = scan.read(), scan.keywords(chosen)
    with progress_bar("Inspecting") as progress:
        inspection = clearcone.inspect(cbct, progress=progress, **options)
    typer.echo("\n".join(map(str, inspection.findings)) or "Nothing stands out.")
    write_and_list(inspection, out)
