"""Searches η and T̃ for one patient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from clearcone.compute.lanes import in_lanes
from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.progress import Progress, part_of
from clearcone.quality.commissioning.bolus import Bolus
from clearcone.quality.commissioning.contrast import KINDS, KeptContrast
from clearcone.quality.measure import Measure
from clearcone.quality.streaks import plain_tissue, streaks_hu
from clearcone.records.masks import Mask
from clearcone.settings import Settings
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Output

ETAS, STEPS = (2, 5, 10, 15, 25, 50), (1, 2, 3, 4, 5, 6)
LEAST_STRUCTURE_PERCENT = 85.0
TIE_HU, _ENOUGH_LESION_PERCENT = 0.5, 95.0  # among errors this close, keeping lesions decides
_SAME_MISS_BY_UNIT = {"%": 5.0, "mm": 0.5}
_SLICES, _SLABS = 3, 3
_STRUCTURE_MM = (2.5, 10.0)
_SMALLEST_KINDS = [kind for kind in KINDS if (kind.family, kind.diameter_mm) in (("Lesions", 10), ("Lung nodules", 5))]


@dataclass(frozen=True)
class Candidate:
    eta: float
    steps: int
    mae_hu: float | None  # against the planning CT, if there is one
    streaks_hu: float
    structure_kept_percent: float
    lesions_kept_percent: float
    allowed: bool

    @property
    def cost_hu(self) -> float:
        """What the search lowers."""
        return self.streaks_hu if self.mae_hu is None else self.mae_hu


@dataclass(frozen=True)
class Search:
    candidates: list[Candidate]  # best first
    missed_anyway: list[Measure]  # at the gentlest setting too, and so by the shading correction


def search(cbct: TranslatedCbct, ct: RegisteredCt | None, settings: Settings, progress: Progress) -> Search:
    """Blurring, or hiding today's anatomy, lowers the cost too: such pairs are not allowed."""
    if "steps" not in cbct.model.setting_names:
        raise InputError(f"The model {cbct.model.name} has no sliders to tune.")
    candidates = _ranked(_screened(cbct, ct, settings, part_of(progress, 0, 0.7)))
    # The screening paints a few inserts. The winner must also pass with all that `commission` paints.
    painted = _PaintedChecks(cbct, _at(settings, ETAS[0], STEPS[0]))
    while (best := candidates[0]).allowed and not painted.pass_at(_at(settings, best.eta, best.steps)):
        progress(0.7 + 0.3 * sum(not one.allowed for one in candidates) / len(candidates))
        candidates = _ranked([replace(best, allowed=False), *candidates[1:]])
    return Search(candidates, painted.missed_anyway)


class _PaintedChecks:
    """No slider mends a miss of the gentlest setting, but none may make it worse."""

    def __init__(self, cbct: TranslatedCbct, gentlest: Settings) -> None:
        self._checks = [Bolus(cbct.measured, cbct.model), KeptContrast(cbct.measured, cbct.model)]
        self.missed_anyway = list(self._missed(gentlest))

    def pass_at(self, settings: Settings) -> bool:
        forgiven = {one.name: one.miss + _SAME_MISS_BY_UNIT[one.unit] for one in self.missed_anyway}
        return all(one.miss <= forgiven.get(one.name, 0) for one in self._missed(settings))

    def _missed(self, settings: Settings) -> Iterator[Measure]:
        return (one for check in self._checks for one in check.measure(settings) if not one.passed)


def _screened(cbct: TranslatedCbct, ct: RegisteredCt | None, settings: Settings, progress: Progress) -> list[Candidate]:
    stack = cbct.measured
    region = ct.compared_region(stack) if ct else stack.body
    numbers = _spread_slices(region)
    corrected = cbct.translation.slices(numbers, settings, Output.CORRECTED).astype(np.float32)
    region, tissue = region[numbers], plain_tissue(stack, corrected)
    inserts = KeptContrast(stack, cbct.model, _SMALLEST_KINDS, _SLABS)
    structure = _structure(stack, corrected, region)
    if not inserts.measure(settings) or not tissue.any():
        raise InputError("The CBCT has no soft tissue in which to check that lesions are kept.")

    def judged(tried: Settings) -> Candidate:
        kept = [one for one in inserts.measure(tried) if one.at_least is not None]
        hu = cbct.translation.slices(numbers, tried).astype(np.float32)
        mae_hu = mean(np.abs(hu - ct.stack.hu[numbers])[region]) if ct else None
        percent = _kept_percent(_structure(stack, hu, region), structure)
        lesions = min(measure.value for measure in kept if measure.at_least)  # of the kinds' means
        allowed = percent >= LEAST_STRUCTURE_PERCENT and all(measure.passed for measure in kept)
        return Candidate(tried.eta, tried.steps, mae_hu, streaks_hu(stack, hu, tissue), percent, lesions, allowed)

    pairs = product(ETAS if "eta" in cbct.model.setting_names else [settings.eta], STEPS)
    return in_lanes(judged, [_at(settings, *pair) for pair in pairs], cbct.model.runtime.device, progress)


def _spread_slices(region: Mask) -> list[int]:
    area = region.sum((1, 2))
    if not len(full := np.flatnonzero(area > 0.7 * area.max())):
        raise InputError("The CBCT shows no body to tune on.")
    return sorted({int(full[int(len(full) * (part + 0.5) / _SLICES)]) for part in range(_SLICES)})


def _ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    ranked = sorted(candidates, key=lambda candidate: (not candidate.allowed, candidate.cost_hu))
    tied = [one for one in ranked if one.allowed and one.cost_hu <= ranked[0].cost_hu + TIE_HU]
    best = max(tied, key=lambda one: min(one.lesions_kept_percent, _ENOUGH_LESION_PERCENT), default=ranked[0])
    return [best, *(one for one in ranked if one is not best)]


def _at(settings: Settings, eta: float, steps: int) -> Settings:
    return updated(settings, {"eta": eta, "steps": steps})


def _structure(stack: Stack, hu: Hu, region: Mask) -> Hu:
    """What an image shows at the scale of organs' details."""
    fine_mm, coarse_mm = _STRUCTURE_MM
    return (stack.smoothed(hu, fine_mm) - stack.smoothed(hu, coarse_mm))[region]


def _kept_percent(after: Hu, before: Hu) -> float:
    """By regression."""
    weight = 1 / (np.abs(before) + 20)  # or skin and bone would decide alone
    return 100 * mean(weight * after * before) / mean(weight * before * before)
