from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.assess import Assessment
from clearcone.cli.options import (
    CbctArgument,
    DeviceOption,
    EtaOption,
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
    TagsOption,
    TransformOption,
)
from clearcone.settings import Settings


def export(
    cbct: CbctArgument,
    out: OutOption = Path("export"),
    fill_from: Annotated[Path | None, typer.Option(help="The planning CT, for what the CBCT did not see.")] = None,
    registration: RegistrationOption = "deformable",
    transform: TransformOption = None,
    tags: TagsOption = None,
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
    """Write a DICOM series for a planning system, with the field of view filled in."""
    from clearcone.volumes.identity import identity_for

    job = Assessment(
        cbct=cbct,
        out=out,
        ct=fill_from,
        registration=registration,
        transform=transform,
        model=model,
        settings=Settings(eta=eta, steps=steps, style=style or "", seed=seed, shading=shading),
        style_from=style_from,
        hu_offset=hu_offset,
        series=series,
        device=device,
    )
    job.run("export", identity=identity_for(cbct, series, tags or []))
    job.say_done()
