"""Options that several commands share."""

from typing import Annotated, Any

import typer

from clearcone.settings import describe_settings


def _setting(name: str) -> Any:
    about = describe_settings()[name]
    limits = f" From {about['minimum']} to {about['maximum']}." if "minimum" in about else ""
    return typer.Option(help=about["description"] + limits)


ModelOption = Annotated[str, typer.Option(help="fgdm, stylenet, fgdm-paper, shading, or a bundle's folder.")]
EtaOption = Annotated[float, _setting("eta")]
StepsOption = Annotated[int, _setting("steps")]
StyleOption = Annotated[str | None, _setting("style")]
SeedOption = Annotated[int, _setting("seed")]
ShadingOption = Annotated[bool, _setting("shading")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
