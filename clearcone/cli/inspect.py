from pathlib import Path

import typer

from clearcone.cli.assess import Assessment
from clearcone.cli.options import (
    CbctArgument,
    DeviceOption,
    EtaOption,
    ModelOption,
    OffsetOption,
    OutOption,
    SeedOption,
    SeriesOption,
    ShadingOption,
    StepsOption,
    StyleFromOption,
    StyleOption,
)
from clearcone.settings import Settings


def inspect(
    cbct: CbctArgument,
    out: OutOption = Path("inspection"),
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
    """Say where to distrust the synthetic CT, without a planning CT."""
    from clearcone.assessment.findings import Finding

    job = Assessment(
        cbct=cbct,
        out=out,
        model=model,
        settings=Settings(eta=eta, steps=steps, style=style or "", seed=seed, shading=shading),
        style_from=style_from,
        hu_offset=hu_offset,
        series=series,
        device=device,
    )
    findings = [Finding(**finding) for finding in job.run("inspect")["findings"]]
    typer.echo("\n".join(map(str, findings)) or "Nothing stands out.")
    job.say_done()
