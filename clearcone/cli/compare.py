from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.assess import Inputs, assess, list_files
from clearcone.cli.options import (
    CtArgument,
    LabelsOption,
    OutOption,
    PlanningOptions,
    ScanOptions,
    SettingOptions,
)
from clearcone.config import assigned


def compare(
    scan: ScanOptions,
    ct: CtArgument,
    planning: PlanningOptions,
    chosen: SettingOptions,
    out: OutOption = Path("comparison"),
    labels: LabelsOption = None,
    point: Annotated[tuple[float, float, float] | None, typer.Option(help="The beams' target, in LPS mm.")] = None,
    density_table: Annotated[Path | None, typer.Option(help="Your CSV of HU and relative density.")] = None,
    tolerance: Annotated[list[str] | None, typer.Option(help="A tolerance, as in mae_hu=60.")] = None,
) -> None:
    """Report how right the synthetic CT is, against the planning CT."""
    from clearcone.quality.comparison.compare import Options, Tolerances
    from clearcone.formats.density_csv import DEFAULT_TABLE, read_density_table
    from clearcone.quality.measure import Measure

    table = read_density_table(density_table) if density_table else DEFAULT_TABLE
    options = Options(point_mm=point, table=table, tolerances=assigned(Tolerances(), tolerance or []))
    figures = assess("compare", Inputs(scan, chosen, ct, planning, labels), out, options)
    typer.echo(f"Mean absolute error: CBCT {figures['cbct']['mae_hu']:.1f} HU, sCT {figures['sct']['mae_hu']:.1f} HU")
    for row in figures["verdict"]:
        typer.echo(Measure(**{name: value for name, value in row.items() if name != "passed"}))
    list_files(out)
