"""Options that several commands share, in groups that a command takes as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from clearcone.settings import DEFAULTS, Settings, describe_settings


def _setting(name: str) -> Any:
    about = describe_settings()[name]
    limits = f" From {about['minimum']} to {about['maximum']}." if "minimum" in about else ""
    return typer.Option(help=about["description"] + limits)


ModelOption = Annotated[str, typer.Option(help="fgdm, stylenet, fgdm-paper, shading, or a bundle's folder.")]
EtaOption = Annotated[float, _setting("eta")]
StepsOption = Annotated[int, _setting("steps")]
StyleOption = Annotated[str | None, _setting("style")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
TagsOption = Annotated[list[str] | None, typer.Option("--tag", help="A DICOM attribute to state, as in PatientID=123.")]
CtArgument = Annotated[Path, typer.Argument(help="The planning CT, in any of those forms.")]
OutOption = Annotated[Path, typer.Option(help="A new folder for the results.")]
LabelsOption = Annotated[Path | None, typer.Option(help="A label map drawn on the planning CT.")]


@dataclass(frozen=True)
class ScanOptions:
    """Which CBCT, and what translates it."""

    cbct: Annotated[Path, typer.Argument(help="A NIfTI, NRRD or MetaImage file, or a DICOM folder.")]
    model: ModelOption = "fgdm"
    hu_offset: Annotated[float | None, typer.Option(help="What was added to the CBCT's HU when it was stored.")] = None
    series: Annotated[str | None, typer.Option(help="The CBCT's DICOM series, by number or UID.")] = None
    device: DeviceOption = "auto"


@dataclass(frozen=True)
class SettingOptions:
    eta: EtaOption = DEFAULTS.eta
    steps: StepsOption = DEFAULTS.steps
    style: StyleOption = None
    style_from: Annotated[Path | None, typer.Option(help="A CT whose style the result should have.")] = None
    seed: Annotated[int, _setting("seed")] = DEFAULTS.seed
    shading: Annotated[bool, _setting("shading")] = DEFAULTS.shading

    def settings(self) -> Settings:
        return Settings(eta=self.eta, steps=self.steps, style=self.style or "", seed=self.seed, shading=self.shading)


@dataclass(frozen=True)
class PlanningOptions:
    """How the planning CT is read and brought onto the CBCT."""

    registration: Annotated[Literal["deformable", "rigid", "none"], typer.Option(help="How to register the CT.")] = (
        "deformable"
    )
    transform: Annotated[Path | None, typer.Option(help="An earlier run's transform.h5, in place of registering.")] = (
        None
    )
    ct_series: Annotated[str | None, typer.Option(help="The planning CT's DICOM series, by number or UID.")] = None


_GROUPS = (ScanOptions, SettingOptions, PlanningOptions)


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: with each group's fields in place of the group."""
    declared = inspect.signature(command).parameters
    members = {
        name: inspect.signature(one.annotation).parameters
        for name, one in declared.items()
        if one.annotation in _GROUPS
    }

    @wraps(command)
    def regroup(**given: Any) -> None:
        groups = {
            name: declared[name].annotation(**{field: given.pop(field) for field in fields})
            for name, fields in members.items()
        }
        command(**given, **groups)

    flat = [field for name, one in declared.items() for field in members.get(name, {name: one}).values()]
    regroup.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    regroup.__annotations__ = {one.name: one.annotation for one in flat}
    return regroup
