"""Searches η and T̃ for one patient."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.quality.commissioning.contrast import KINDS, KeptContrast
from clearcone.records.masks import Mask
from clearcone.settings import Settings
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Output

ETAS, STEPS = (2, 5, 10, 15, 25, 50), (1, 2, 3, 4, 5, 6)
LEAST_STRUCTURE_PERCENT = 85.0
TIE_HU, _ENOUGH_LESION_PERCENT = 0.5, 95.0  # among errors this close, keeping lesions decides
_SLICES, _SLABS = 3, 3
_STRUCTURE_MM = (2.5, 10.0)
_SMALLEST_KINDS = [kind for kind in KINDS if (kind.family, kind.diameter_mm) in (("Lesions", 10), ("Lung nodules", 5))]


@dataclass(frozen=True)
class Candidate:
    eta: float
    steps: int
    mae_hu: float
    structure_kept_percent: float
    lesions_kept_percent: float
    allowed: bool


def ranked_candidates(
    cbct: TranslatedCbct, ct: RegisteredCt, settings: Settings, progress: Progress
) -> list[Candidate]:
    """Every pair, best first. Blurring, or hiding today's anatomy, lowers the error too: such pairs are not allowed."""
    names = cbct.model.setting_names
    if "steps" not in names:
        raise InputError(f"The model {cbct.model.name} has no sliders to tune.")
    region = ct.compared_region(cbct.measured)
    area = region.sum((1, 2))
    full = np.flatnonzero(area > 0.7 * area.max())
    numbers = sorted({int(full[int(len(full) * (part + 0.5) / _SLICES)]) for part in range(_SLICES)})
    region, true_hu = region[numbers], ct.stack.hu[numbers]
    corrected = cbct.translation.slices(numbers, settings, Output.CORRECTED).astype(np.float32)
    inserts = KeptContrast(cbct.measured, cbct.model, _SMALLEST_KINDS, _SLABS)
    pairs, candidates = list(product(ETAS if "eta" in names else [settings.eta], STEPS)), []
    for done, (eta, steps) in enumerate(pairs):
        progress(done / len(pairs))
        tried = updated(settings, {"eta": eta, "steps": steps})
        hu = cbct.translation.slices(numbers, tried).astype(np.float32)
        structure = structure_kept_percent(cbct.measured, hu, corrected, region)
        if not (kept := inserts.measure(tried)):
            raise InputError("The CBCT has no soft tissue in which to check that lesions are kept.")
        allowed = structure >= LEAST_STRUCTURE_PERCENT and all(measure.passed for measure in kept)
        lesions = min(measure.value for measure in kept if measure.at_least)  # of the kinds' means
        candidates.append(Candidate(eta, steps, mean(np.abs(hu - true_hu)[region]), structure, lesions, allowed))
    ranked = sorted(candidates, key=lambda candidate: (not candidate.allowed, candidate.mae_hu))
    tied = [one for one in ranked if one.allowed and one.mae_hu <= ranked[0].mae_hu + TIE_HU]
    best = max(tied, key=lambda one: min(one.lesions_kept_percent, _ENOUGH_LESION_PERCENT), default=ranked[0])
    return [best, *(one for one in ranked if one is not best)]


def structure_kept_percent(stack: Stack, hu: Hu, corrected: Hu, region: Mask) -> float:
    """How much of the corrected CBCT's structure at the scale of organs' details is in the result, by regression."""
    fine_mm, coarse_mm = _STRUCTURE_MM
    after, before = (
        (stack.smoothed(image, fine_mm) - stack.smoothed(image, coarse_mm))[region] for image in (hu, corrected)
    )
    weight = 1 / (np.abs(before) + 20)  # or skin and bone would decide alone
    return 100 * mean(weight * after * before) / mean(weight * before * before)
