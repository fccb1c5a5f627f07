"""From a CBCT to a synthetic CT."""

import warnings
from typing import TypeVar, Unpack, cast

import SimpleITK as sitk

from clearcone.operations.options import (
    Adjustments,
    ModelChoice,
    PlanningOptions,
    RegistrationChoice,
    ScanOrImage,
    start_translation,
)
from clearcone.progress import Progress, part_of, silent
from clearcone.records.registration import Method
from clearcone.records.scan import Scan
from clearcone.synthesis.translation import SURVEY_SHARE_OF_WORK

Volume = TypeVar("Volume", Scan, sitk.Image)


def translate(
    image: Volume,
    model: ModelChoice | None = None,
    eta: float | None = None,
    steps: int | None = None,
    *,
    anchor: ScanOrImage | None = None,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    ct_hu_offset: float | None = None,
    progress: Progress = silent,
    **options: Unpack[Adjustments],
) -> Volume:
    """Turn a CBCT into a synthetic CT: int16 HU on exactly the input's grid.

    A `Scan` gives a `Scan` of the same patient, and a plain image gives a plain image. `model` is a loaded one, a
    shipped one's name or a bundle's folder. `eta` and `steps` are the paper's η and T̃. `anchor` is a planning
    CT whose HU the result is to have, and the three options after it are about that CT.
    """
    chosen = cast(
        PlanningOptions, {**options, "model": model, "eta": eta, "steps": steps, "ct_hu_offset": ct_hu_offset}
    )
    if anchor is None:
        translation, settings = start_translation(image, chosen, part_of(progress, 0, SURVEY_SHARE_OF_WORK))
        sct = translation.volume(settings, progress=part_of(progress, SURVEY_SHARE_OF_WORK, 1))
    else:
        from clearcone.operations.anchored import translate_anchored  # a plain translation need not load all that

        sct, notes = translate_anchored(image, anchor, registration, same_patient, chosen, progress)
        for note in notes:
            warnings.warn(note, stacklevel=2)
    return sct if isinstance(image, Scan) else sct.as_image()
