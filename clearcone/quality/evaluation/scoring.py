"""Scores one case under one model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.quality.commissioning.cases import Case
from clearcone.quality.commissioning.check import ModelRun
from clearcone.quality.comparison import metrics
from clearcone.quality.evaluation.features import HISTOGRAM_EDGES_HU, Features
from clearcone.records.masks import Mask, box_around
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu
from clearcone.units import AIR_HU

_SWEEP = [*(("eta", eta) for eta in (5, 10, 15, 20, 25)), *(("steps", steps) for steps in (1, 2, 3, 4, 5))]
_SWEEP_SLICES, _FEATURE_SLICES = 8, 32


def score(
    case: Case, model: Model | None, settings: Settings, describe: Callable[[Hu], Features] | None
) -> dict[str, Any]:
    """Without a model, the CBCT itself is scored."""
    cbct, reference = case.read()
    if not reference:
        raise InputError("It has no ct or registered_ct beside it.")
    ct, mask = reference.hu, reference.mask
    run = ModelRun(cbct, model) if model else None
    hu = run.slices(settings) if run else cbct.hu
    numbers = np.flatnonzero(mask.any((1, 2)))
    record = _fidelity(hu, cbct.hu, ct, mask, cbct.pixel_mm)
    record["ms_ssim"] = metrics.ms_ssim(hu, ct, mask)
    images = {"result": hu, "ct": ct}
    record["histograms"] = {
        name: np.histogram(image[mask].clip(-1000, 1000), HISTOGRAM_EDGES_HU)[0].tolist()
        for name, image in images.items()
    }
    box = box_around(mask)[1:]

    def features(image: Hu, inside: Mask) -> list[list[float]] | None:
        shown = np.where(inside, image, np.float32(AIR_HU))[:, *box]
        return describe(shown).round(4).tolist() if describe else None

    some = numbers[:: -(-len(numbers) // _FEATURE_SLICES)]
    record["features"] = {name: features(image[some], mask[some]) for name, image in images.items()}
    record["sweeps"] = {}
    slab = numbers[max(0, (len(numbers) - _SWEEP_SLICES) // 2) :][:_SWEEP_SLICES].tolist()
    record["features"]["slab_ct"] = features(ct[slab], mask[slab])
    if run and model:
        for name, value in (change for change in _SWEEP if change[0] in model.setting_names):
            swept, title = run.slices(updated(settings, {name: value}), slab), f"{name} {value}"
            record["sweeps"][title] = _fidelity(swept, cbct.hu[slab], ct[slab], mask[slab], cbct.pixel_mm)
            record["features"][title] = features(swept, mask[slab])
    return record


def _fidelity(hu: Hu, cbct: Hu, ct: Hu, mask: Mask, pixel_mm: tuple[float, float]) -> dict[str, Any]:
    return {
        "mae_hu": metrics.errors_hu(hu, ct, mask)["mae_hu"],
        "source_psnr_db": metrics.psnr_db(hu, cbct, mask),
        "source_ssim": metrics.ssim(hu, cbct, mask),
        "psnr_db": metrics.psnr_db(hu, ct, mask),
        "ssim": metrics.ssim(hu, ct, mask),
        "frequency_error_hu2": float(np.mean(metrics.frequency_error(hu, ct, mask, pixel_mm))),
    }
