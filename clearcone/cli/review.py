from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import list_left_out, progress_bar
from clearcone.cli.option_groups import CourseOptions, SettingOptions
from clearcone.cli.options import MISSED_TOLERANCE_STATUS, CtSeriesOption, SamePatientOption, SiteOption
from clearcone.operations.warm_up import expect_registration

_ReviewFolderOption = Annotated[Path, typer.Option(help="A new folder, or an earlier review's to add fractions to.")]


def review(
    folder: Annotated[Path, typer.Argument(help="A planning system's DICOM export, with the CBCTs.")],
    scans: CourseOptions,
    chosen: SettingOptions,
    out: _ReviewFolderOption = Path("review"),
    plan: Annotated[str | None, typer.Option(help="One of several plans, by label or UID.")] = None,
    patient: Annotated[str | None, typer.Option(help="One of several patients, by ID.")] = None,
    site: SiteOption = None,
    prescription: Annotated[float | None, typer.Option(help="In Gy for the whole course, over the plan's own.")] = None,
    match_bones: Annotated[
        bool, typer.Option("--match-bones", help="Place each CBCT by its bones, whatever the export says.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help=f"Exit with status {MISSED_TOLERANCE_STATUS} unless all is within.")
    ] = False,
    ct_series: CtSeriesOption = None,
    same_patient: SamePatientOption = False,
) -> None:
    """Tell, for each fraction, whether the plan still fits the patient."""
    clinic = clearcone.Site.of(site)
    course = clearcone.read_course(folder, plan, patient=patient, ct_series=ct_series, same_patient=same_patient)
    expect_registration("deformable")
    options = scans.keywords(chosen)
    with progress_bar("Reviewing") as progress:
        result = clearcone.review(
            course,
            out,
            site=clinic,
            prescription_gy=prescription,
            match_bones=match_bones,
            progress=progress,
            **options,
        )
    show(result)
    if check and not result.passed:
        raise typer.Exit(MISSED_TOLERANCE_STATUS)


def show(result: "clearcone.Review") -> None:
    for number, fraction in enumerate(result.fractions, 1):
        when = f"{fraction.acquired:%Y-%m-%d %H:%M}" if fraction.acquired else "undated"
        figures = [f"depth {fraction.depth_change_mm:+z.1f} mm"]
        if fraction.target_dose_change_percent is not None and fraction.gamma_percent is not None:
            figures += [
                f"high dose {fraction.target_dose_change_percent:+z.1f}%",
                f"gamma {fraction.gamma_percent:.1f}%",
            ]
        typer.echo(f"Fraction {number}, {when}: {fraction.verdict} ({', '.join(figures)})")
        for reason in fraction.reasons if fraction.verdict != "within" else []:
            typer.echo(f"    {reason}")
    if result.summed and result.summed.warning:
        typer.echo(result.summed.warning)
    for note in (*result.gaps, *result.notes):
        typer.echo(f"Note: {note}", err=True)
    list_left_out(result.left_out)
    typer.echo(f"Wrote {result.folder / 'report.html'}. New fractions: {result.new_count} of {len(result.fractions)}.")
