from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.assess import Assessment
from clearcone.cli.options import (
    CbctArgument,
    CtArgument,
    DeviceOption,
    EtaOption,
    LabelsOption,
    ModelOption,
    OffsetOption,
    OutOption,
    RegistrationOption,
    SeedOption,
    SeriesOption,
    ShadingOption,
    StepsOption,
    StyleFromOption,
    StyleOption,
    TransformOption,
)
from clearcone.config import assigned
from clearcone.settings import Settings


def compare(
    cbct: CbctArgument,
    ct: CtArgument,
    out: OutOption = Path("comparison"),
    registration: RegistrationOption = "deformable",
    transform: TransformOption = None,
    labels: LabelsOption = None,
    point: Annotated[tuple[float, float, float] | None, typer.Option(help="The beams' target, in LPS mm.")] = None,
    density_table: Annotated[Path | None, typer.Option(help="Your CSV of HU and relative density.")] = None,
    tolerance: Annotated[list[str] | None, typer.Option(help="A tolerance, as in mae_hu=60.")] = None,
    model: ModelOption = "fgdm",
    eta: EtaOption = Settings.eta,
    steps: StepsOption = Settings.steps,
    style: StyleOption = None,
    style_from: StyleFromOption = None,
    seed: SeedOption = Settings.seed,
    shading: ShadingOption = Settings.shading,
    hu_offset: OffsetOption = None,
    series: SeriesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Report how right the synthetic CT is, against the planning CT."""
    from clearcone.assessment.comparison.compare import Options, Tolerances
    from clearcone.assessment.comparison.density_table import DEFAULT_TABLE, read_density_table
    from clearcone.assessment.measure import Measure

    table = read_density_table(density_table) if density_table else DEFAULT_TABLE
    options = Options(point_mm=point, table=table, tolerances=assigned(Tolerances(), tolerance or []))
    job = Assessment(
        cbct=cbct,
        out=out,
        ct=ct,
        registration=registration,
        transform=transform,
        labels=labels,
        model=model,
        settings=Settings(eta=eta, steps=steps, style=style or "", seed=seed, shading=shading),
        style_from=style_from,
        hu_offset=hu_offset,
        series=series,
        device=device,
    )
    figures = job.run("compare", options)
    typer.echo(f"Mean absolute error: CBCT {figures['cbct']['mae_hu']:.1f} HU, sCT {figures['sct']['mae_hu']:.1f} HU")
    for row in figures["verdict"]:
        typer.echo(Measure(**{name: value for name, value in row.items() if name != "passed"}))
    job.say_done()
