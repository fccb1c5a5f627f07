"""Options that several commands share, in groups that a command takes as one parameter."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import clearcone
from clearcone.cli.display import quiet_libraries
from clearcone.errors import Code, InputError
from clearcone.operations.warm_up import expect_registration
from clearcone.records.header import Kind
from clearcone.settings import describe_settings

if TYPE_CHECKING:
    from clearcone.operations.options import TranslationOptions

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
AnchorOption = Annotated[Path | None, typer.Option(help="The planning CT, whose HU the result is to have.")]
CheckOption = Annotated[
    bool, typer.Option("--check", help=f"Exit with status {MISSED_TOLERANCE_STATUS} if a figure misses its limit.")
]


def read(path: Path, series: str | None = None, role: Kind | None = None) -> "clearcone.Scan":
    with quiet_libraries():
        return clearcone.read_scan(path, series, role=role)


def read_labels(path: Path | None) -> Any:
    with quiet_libraries():
        return clearcone.read_labels(path) if path else None


def check_is_no_input(output: Path, *inputs: Path | None) -> None:
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError("The output would overwrite the input. Name another.", Code.OUTPUT_EXISTS)


def attributes_in(tags: list[str] | None) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in tags or [])


@dataclass(frozen=True)
class ScanOptions:
    """Which CBCT, and what translates it."""

    cbct: Annotated[Path, typer.Argument(help="A NIfTI, NRRD or MetaImage file, or a DICOM folder.")]
    model: ModelOption = None
    hu_offset: HuOffsetOption = None
    series: Annotated[str | None, typer.Option(help="The CBCT's DICOM series, by number or UID.")] = None
    device: DeviceOption = "auto"

    def read(self) -> "clearcone.Scan":
        return read(self.cbct, self.series, Kind.CBCT)

    def keywords(self, chosen: "SettingOptions | None" = None) -> Any:
        """For the library's operations."""
        options: TranslationOptions = {"model": self.model, "hu_offset": self.hu_offset, "device": self.device}
        return {**options, **chosen.keywords()} if chosen else options


@dataclass(frozen=True)
class SettingOptions:
    eta: EtaOption = None
    steps: StepsOption = None
    settings: SettingsOption = None
    style: StyleOption = None
    style_from: Annotated[Path | None, typer.Option(help="A CT whose style the result should have.")] = None
    seed: Annotated[int | None, _setting("seed")] = None
    shading: ShadingOption = None

    def keywords(self) -> Any:
        return vars(self) | {"style_from": read(self.style_from) if self.style_from else None}


@dataclass(frozen=True)
class PlanningOptions:
    """How the planning CT is read and brought onto the CBCT."""

    registration: Annotated[Literal["deformable", "rigid", "none"], typer.Option(help="How to register the CT.")] = (
        "deformable"
    )
    transform: Annotated[Path | None, typer.Option(help="An earlier run's transform.h5, in place of registering.")] = (
        None
    )
    ct_series: CtSeriesOption = None
    ct_hu_offset: CtHuOffsetOption = None
    same_patient: SamePatientOption = False

    def read(self, ct: Path) -> "clearcone.Scan":
        expect_registration(self.transform or self.registration)
        return read(ct, self.ct_series, Kind.CT)

    def keywords(self) -> dict[str, Any]:
        return {
            "registration": self.transform or self.registration,
            "ct_hu_offset": self.ct_hu_offset,
            "same_patient": self.same_patient,
        }


@dataclass(frozen=True)
class CourseOptions:
    """What translates the CBCTs of a course, and how its scans are stored."""

    model: ModelOption = None
    hu_offset: HuOffsetOption = None
    ct_hu_offset: CtHuOffsetOption = None
    device: DeviceOption = "auto"

    def keywords(self, chosen: SettingOptions) -> Any:
        return chosen.keywords() | vars(self)
