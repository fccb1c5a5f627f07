"""The one call that most Python users need."""

import warnings
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from clearcone.synthesis.model import load_model
from clearcone.synthesis.style import style_code
from clearcone.synthesis.translation import Translation
from clearcone.progress import Progress, part_of, silent
from clearcone.settings import DEFAULTS, Settings

SHADING_SHARE_OF_WORK = 0.3


def translate(
    image: sitk.Image,
    model: str | Path = "fgdm",
    eta: float = DEFAULTS.eta,
    steps: int = DEFAULTS.steps,
    *,
    style: str | None = None,
    style_from: sitk.Image | None = None,
    seed: int = DEFAULTS.seed,
    shading: bool = DEFAULTS.shading,
    hu_offset: float | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> sitk.Image:
    """Turn a CBCT into a synthetic CT: int16 HU on exactly the input's grid.

    `model` is a shipped model's name or a bundle's folder. `eta` and `steps` are the paper's η and T̃.
    A model with styles takes one by name as `style`, or that of a given CT as `style_from`.
    `hu_offset` is what was added to HU when the scan was stored. Unusable input raises `InputError`.
    """
    settings = Settings(eta=eta, steps=steps, seed=seed, shading=shading, style=style or "")
    shading_progress = part_of(progress, 0, SHADING_SHARE_OF_WORK)
    translation, settings = begin(image, model, settings, style_from, hu_offset, device, shading_progress)
    return translation.volume(settings, progress=part_of(progress, SHADING_SHARE_OF_WORK, 1))


def begin(
    image: sitk.Image,
    model: str | Path,
    settings: Settings,
    style_from: sitk.Image | None,
    hu_offset: float | None,
    device: str,
    progress: Progress,
) -> tuple[Translation, Settings]:
    """All that comes before the first slice. The settings come back with the style of `style_from`."""
    loaded = load_model(model, device)
    loaded.check(settings)
    if style_from is not None:
        settings = replace(settings, style_code=style_code(style_from, loaded))
    translation = Translation(image, loaded, shading=settings.shading, hu_offset=hu_offset, progress=progress)
    for note in translation.scan.scale.notes:
        warnings.warn(note, stacklevel=3)
    return translation, settings
