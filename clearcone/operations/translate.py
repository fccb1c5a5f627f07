"""From a CBCT to a synthetic CT."""

from typing import TypeVar, Unpack

import SimpleITK as sitk

from clearcone.operations.options import Adjustments, ModelChoice, start_translation
from clearcone.progress import Progress, part_of, silent
from clearcone.records.scan import Scan
from clearcone.synthesis.translation import SURVEY_SHARE_OF_WORK

Volume = TypeVar("Volume", Scan, sitk.Image)


def translate(
    image: Volume,
    model: ModelChoice | None = None,
    eta: float | None = None,
    steps: int | None = None,
    *,
    progress: Progress = silent,
    **options: Unpack[Adjustments],
) -> Volume:
    """Turn a CBCT into a synthetic CT: int16 HU on exactly the input's grid.

    A `Scan` gives a `Scan` of the same patient, and a plain image gives a plain image. `model` is a loaded one, a
    shipped one's name or a bundle's folder. `eta` and `steps` are the paper's η and T̃.
    """
    translation, settings = start_translation(
        image, {**options, "model": model, "eta": eta, "steps": steps}, part_of(progress, 0, SURVEY_SHARE_OF_WORK)
    )
    sct = translation.volume(settings, progress=part_of(progress, SURVEY_SHARE_OF_WORK, 1))
    return sct if isinstance(image, Scan) else sct.as_image()
