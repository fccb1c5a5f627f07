"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from clearcone.settings import describe_settings

MISSED_TOLERANCE_STATUS = 3  # 1 is unusable input, and 2 a wrong command line
_SETTINGS = describe_settings()


def _setting(name: str, *flags: str) -> Any:
    about = _SETTINGS[name]
    limits = (
        f" From {about['minimum']} to {about['maximum']}; by default {about['default']:g}."
        if "minimum" in about
        else ""
    )
    return typer.Option(*flags, help=about["description"] + limits, show_default=False)


ModelOption = Annotated[str | None, typer.Option(help="A shipped model, by default fgdm, or a bundle's folder.")]
EtaOption = Annotated[float | None, _setting("eta")]
StepsOption = Annotated[int | None, _setting("steps")]
StyleOption = Annotated[str | None, _setting("style")]
SeedOption = Annotated[int | None, _setting("seed")]
ShadingOption = Annotated[bool | None, _setting("shading", "--shading/--no-shading")]
SettingsOption = Annotated[Path | None, typer.Option(help="A tuning.json to take the model, η and T̃ from.")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
TagsOption = Annotated[list[str] | None, typer.Option("--tag", help="A DICOM attribute to state, as in PatientID=123.")]
CtArgument = Annotated[Path, typer.Argument(help="The planning CT, in any of those forms.")]
OutOption = Annotated[Path, typer.Option(help="A new folder for the results.")]
LabelsOption = Annotated[
    Path | None, typer.Option(help="An RTSTRUCT, label map or .seg.nrrd, drawn on the planning CT.")
]
SiteOption = Annotated[Path | None, typer.Option(envvar="CLEARCONE_SITE", help="Your clinic's site file.")]
HuOffsetOption = Annotated[float | None, typer.Option(help="What was added to the CBCT's HU when it was stored.")]
CtSeriesOption = Annotated[str | None, typer.Option(help="The planning CT's DICOM series, by number or UID.")]
CtHuOffsetOption = Annotated[float | None, typer.Option(help="What was added to the planning CT's HU.")]
SamePatientOption = Annotated[
    bool, typer.Option("--same-patient", help="The scans are one patient's, although their IDs differ.")
]
RegistrationOption = Annotated[Literal["deformable", "rigid", "none"], typer.Option(help="How to register the CT.")]
TransformOption = Annotated[Path | None, typer.Option(help="An earlier run's transform.h5, in place of registering.")]
AnchorOption = Annotated[Path | None, typer.Option(help="The planning CT, whose HU the result is to have.")]
CheckOption = Annotated[
    bool, typer.Option("--check", help=f"Exit with status {MISSED_TOLERANCE_STATUS} if a figure misses its limit.")
]
