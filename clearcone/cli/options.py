"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
StyleFromOption = Annotated[Path | None, typer.Option(help="A CT whose style the result should have.")]
OffsetOption = Annotated[float | None, typer.Option(help="What was added to the CBCT's HU when it was stored.")]
SeriesOption = Annotated[str | None, typer.Option(help="The CBCT's DICOM series, by number or UID.")]
TagsOption = Annotated[list[str] | None, typer.Option("--tag", help="A DICOM attribute to state, as in PatientID=123.")]

CbctArgument = Annotated[Path, typer.Argument(help="A NIfTI, NRRD or MetaImage file, or a DICOM folder.")]
CtArgument = Annotated[Path, typer.Argument(help="The planning CT, in any of those forms.")]
OutOption = Annotated[Path, typer.Option(help="A new folder for the results.")]
RegistrationOption = Annotated[Literal["deformable", "rigid", "none"], typer.Option(help="How to register the CT.")]
TransformOption = Annotated[Path | None, typer.Option(help="An earlier run's transform.h5, in place of registering.")]
LabelsOption = Annotated[Path | None, typer.Option(help="A label map drawn on the planning CT.")]
