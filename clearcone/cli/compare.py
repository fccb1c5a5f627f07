from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar, write_and_list
from clearcone.cli.inputs import read_labels
from clearcone.cli.option_groups import PlanningCtOptions, ScanOptions, SettingOptions
from clearcone.cli.options import MISSED_TOLERANCE_STATUS, CheckOption, CtArgument, LabelsOption, OutOption, SiteOption
from clearcone.config import changes_in
from clearcone.files import check_is_new


def compare(
    scan: ScanOptions,
    ct: CtArgument,
    planning: PlanningCtOptions,
    chosen: SettingOptions,
    out: OutOption = Path("comparison"),
    labels: LabelsOption = None,
    point: Annotated[tuple[float, float, float] | None, typer.Option(help="The beams' target, in LPS mm.")] = None,
    site: SiteOption = None,
    density_table: Annotated[Path | None, typer.Option(help="Your CSV of HU and relative density.")] = None,
    tolerance: Annotated[list[str] | None, typer.Option(help="A tolerance, as in mae_hu=60.")] = None,
    check: CheckOption = False,
) -> None:
    """Report how right the synthetic CT is, against the planning CT."""
    check_is_new(out)
    scans, options = (scan.read(), planning.read(ct)), scan.keywords(chosen) | planning.keywords()
    structures = read_labels(labels)
    with progress_bar("Comparing") as progress:
        comparison = clearcone.compare(
            *scans,
            labels=structures,
            point_mm=point,
            site=site,
            density_table=density_table,
            tolerances=changes_in(tolerance or []),
            progress=progress,
            **options,
        )
    before_hu, after_hu = comparison.cbct_scores.mae_hu, comparison.sct_scores.mae_hu
    typer.echo(comparison.alignment.patient_match.sentence)
    typer.echo(f"Mean absolute error: CBCT {before_hu:.1f} HU, sCT {after_hu:.1f} HU")
    sections: dict[str, Sequence[object]] = {
        "Is the synthetic CT right?": comparison.sct_verdict,
        "Has the patient changed? A missed limit means yes.": comparison.change_verdict,
        "Findings": comparison.findings or ["Nothing stands out."],
    }
    for heading, lines in sections.items():
        typer.echo("\n".join(map(str, ["", heading, *lines])))
    if outside := comparison.structures_not_compared:
        typer.echo(f"These structures lie outside the compared region: {', '.join(outside)}.")
    typer.echo(f"\n{comparison.conclusion}")
    write_and_list(comparison, out)
    if check and not comparison.passed:
        raise typer.Exit(MISSED_TOLERANCE_STATUS)
