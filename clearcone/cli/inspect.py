from pathlib import Path

import typer

from clearcone.cli.assess import Inputs, assess, list_files
from clearcone.cli.options import (
    OutOption,
    ScanOptions,
    SettingOptions,
)


def inspect(scan: ScanOptions, chosen: SettingOptions, out: OutOption = Path("inspection")) -> None:
    """Say where to distrust the synthetic CT, without a planning CT."""
    from clearcone.synthesis.findings import Finding

    findings = [Finding(**finding) for finding in assess("inspect", Inputs(scan, chosen), out)["findings"]]
    typer.echo("\n".join(map(str, findings)) or "Nothing stands out.")
    list_files(out)
