from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import list_left_out, progress_bar
from clearcone.cli.options import (
    MISSED_TOLERANCE_STATUS,
    CheckOption,
    DeviceOption,
    EtaOption,
    ModelOption,
    SettingsOption,
    ShadingOption,
    SiteOption,
    StepsOption,
    StyleOption,
)


def commission(
    folder: Annotated[Path, typer.Argument(help="Your CBCTs, clean CTs and CatPhan scans, at any depth.")],
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("commissioning"),
    model: ModelOption = None,
    eta: EtaOption = None,
    steps: StepsOption = None,
    settings: SettingsOption = None,
    style: StyleOption = None,
    shading: ShadingOption = None,
    sweep: Annotated[bool, typer.Option(help="Also run over the sliders' range, which takes longer.")] = True,
    earlier: Annotated[Path | None, typer.Option(help="An earlier commissioning, to hold the CatPhan against.")] = None,
    catphan: Annotated[str | None, typer.Option(help="Its model, such as 504. By default the best fit.")] = None,
    site: SiteOption = None,
    check: CheckOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Check on your own scans that a model keeps anatomy and HU."""
    from clearcone.operations.commission import PAGE, check_holds_no_report

    check_holds_no_report(out)
    with progress_bar("Checking") as progress:
        commissioning = clearcone.commission(
            folder,
            sweep=sweep,
            earlier=earlier,
            catphan=catphan,
            site=site,
            progress=progress,
            model=model,
            eta=eta,
            steps=steps,
            settings=settings,
            style=style,
            shading=shading,
            device=device,
        )
    commissioning.write(out)
    checked = commissioning.checked
    for scan in checked.scans:
        typer.echo(", ".join(filter(None, [f"{scan.name} ({scan.role})", *scan.about.values()])))
        for line in (*scan.measures[checked.settings[0]], *scan.notes):
            typer.echo(f"  {line}")
    list_left_out(checked.left_out)
    if missing := checked.missing():
        typer.echo(f"Some checks were not run, for lack of {', '.join(missing)}.")
    typer.echo(f"Wrote {out / PAGE}")
    if check and not commissioning.passed:
        raise typer.Exit(MISSED_TOLERANCE_STATUS)
