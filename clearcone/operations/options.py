"""The options that operations share, and what they come to."""

import warnings
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import SimpleITK as sitk

from clearcone.config import parsed, updated
from clearcone.formats.tuning_file import read_tuned_settings
from clearcone.progress import Progress
from clearcone.records.header import Kind
from clearcone.records.registration import Registration
from clearcone.records.scan import Scan
from clearcone.settings import DEFAULTS, Settings
from clearcone.synthesis.model import Model, load_model
from clearcone.synthesis.style import style_code
from clearcone.synthesis.translation import Translation

DEFAULT_MODEL = "fgdm"
_OFFSETS = ("hu_offset", "ct_hu_offset")

ScanOrImage: TypeAlias = Scan | sitk.Image
ModelChoice = str | Path | Model
RegistrationChoice = str | Registration | Path  # a method, an earlier result, or its transform file


class Adjustments(TypedDict, total=False):
    """None is the same as leaving an option out."""

    settings: Settings | Path | str | None  # or a tuning.json. The other options go over it
    style: str | None
    style_from: ScanOrImage | None
    seed: int | None
    shading: bool | None
    hu_offset: float | None  # what was added to HU when the scan was stored
    device: str | None


class TranslationOptions(Adjustments, total=False):
    model: ModelChoice | None
    eta: float | None
    steps: int | None


class PlanningOptions(TranslationOptions, total=False):
    ct_hu_offset: float | None  # as `hu_offset`, for the planning CT


def model_and_settings(options: TranslationOptions) -> tuple[Model, Settings]:
    base = options.get("settings")
    values: dict[str, Any] = read_tuned_settings(Path(base)) if isinstance(base, str | Path) else dict(base or DEFAULTS)
    values |= {name: value for name, value in options.items() if value is not None and name != "settings"}
    name, device, style_ct = values.pop("model", None), values.pop("device", "auto"), values.pop("style_from", None)
    settings = parsed(Settings, {name: value for name, value in values.items() if name not in _OFFSETS})
    model = load_model(name or DEFAULT_MODEL, device)
    model.check(settings)
    if style_ct is not None:
        settings = updated(settings, {"style_code": style_code(Scan.of(style_ct), model)})
    return model, settings


def start_translation(
    cbct: ScanOrImage, options: TranslationOptions, progress: Progress
) -> tuple[Translation, Settings]:
    """All that comes before the first slice."""
    model, settings = model_and_settings(options)
    translation = Translation(
        cbct, model, shading=settings.shading, hu_offset=options.get("hu_offset"), progress=progress
    )
    if translation.source.header.kind is Kind.SYNTHETIC_CT:
        warnings.warn("By its DICOM header, the scan is a synthetic CT already.", stacklevel=3)
    for note in translation.scan.scale.notes:
        warnings.warn(note, stacklevel=3)
    return translation, settings
