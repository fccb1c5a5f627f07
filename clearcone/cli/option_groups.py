"""Options that belong together, in groups that a command takes as one parameter."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clearcone
from clearcone.cli.inputs import read
from clearcone.cli.options import (
    CtHuOffsetOption,
    CtSeriesOption,
    DeviceOption,
    EtaOption,
    HuOffsetOption,
    ModelOption,
    RegistrationOption,
    SamePatientOption,
    SeedOption,
    SettingsOption,
    ShadingOption,
    StepsOption,
    StyleOption,
    TransformOption,
)
from clearcone.operations.warm_up import expect_registration
from clearcone.records.header import Kind

if TYPE_CHECKING:
    from clearcone.operations.options import TranslationOptions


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
    seed: SeedOption = None
    shading: ShadingOption = None

    def keywords(self) -> Any:
        return vars(self) | {"style_from": read(self.style_from) if self.style_from else None}


@dataclass(frozen=True)
class PlanningCtOptions:
    """How the planning CT is read and brought onto the CBCT."""

    registration: RegistrationOption = "deformable"
    transform: TransformOption = None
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
