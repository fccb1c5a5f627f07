"""The commissioning of a model before and after, on the patients who were held out, and whether it may be written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from clearcone.adaptation.archive import Patient
from clearcone.adaptation.matching import Match
from clearcone.adaptation.patient_slices import lone_parts
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan
from clearcone.quality.commissioning.bolus import BOLUS_ERROR
from clearcone.quality.commissioning.contrast import HIGHEST_KIND, WORST_KIND
from clearcone.quality.commissioning.run import cbct_checks
from clearcone.quality.commissioning.whole_scan import DENSE_BONE, ERROR, LOST_TISSUE, SUMMED_BONE, Reference, WholeScan
from clearcone.quality.evaluation.features import HISTOGRAM_EDGES_HU, earth_movers_distance_hu
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask, box_around
from clearcone.records.pictures import SliceRow
from clearcone.settings import DEFAULTS
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation

HISTOGRAM_DISTANCE = "Soft tissue's histogram, distance from the archive's CT"
_SLABS = 3  # half a commissioning's, as the verdict is on the mean of several patients
_SOFT_TISSUE_HU = (-250, 200)
_MOST_RISE_PERCENT = 5.0  # of any one patient's error
_ENOUGH_KEPT_PERCENT, _MOST_LOST_POINTS = 90.0, 5.0  # where the inserts land moves their mean by a few points
# A figure may miss its target, as the old model's can, but be only so much worse than that.
_MARGINS = {HIGHEST_KIND: 10.0, LOST_TISSUE: 0.25, BOLUS_ERROR: 0.5, DENSE_BONE: 20.0, SUMMED_BONE: 3.0}


@dataclass(frozen=True)
class HeldOut:
    about: str  # names nobody
    before: dict[str, Measure]
    after: dict[str, Measure]
    pictures: list[SliceRow]
    notes: list[str]

    @classmethod
    def of(cls, found: FoundScan, patient: Patient, models: tuple[Model, Model], ct_hu: Hu, *, is_lone: bool) -> Self:
        """`ct_hu` is a sample of the archive's CT, for a patient who has none."""
        cbct = TranslatedCbct(Translation(found.read(), models[0]))
        part = slice(lone_parts(cbct)[1][0] if is_lone else 0, None)
        stack, notes = replace(cbct.measured, hu=cbct.measured.hu[part]), []
        try:
            if not (ct := patient.ct_of(found)):
                raise InputError("The archive has none.")
            match = Match.of(cbct, ct)
            reference = Reference(match.ct.stack.hu[part], (match.trusted & match.ct.stack.body)[part])
        except InputError as error:
            reference = None
            notes.append(f"This scan is not compared with its planning CT. {error.cause}")
        region = reference.mask if reference else stack.body & cbct.coverage.well_seen[part]
        measures, results = [], []
        for model in models:
            own: list[Measure] = []
            for check in cbct_checks(stack, reference, model, [], _SLABS):
                own += check.measure(DEFAULTS)
                if isinstance(check, WholeScan):
                    results.append(check.result(DEFAULTS))
            own.append(Measure(HISTOGRAM_DISTANCE, _histogram_distance_hu(results[-1][region], ct_hu), "HU"))
            measures.append({measure.name: measure for measure in own})
        about = ", ".join(filter(None, (found.header.machine, found.header.protocol, found.header.caption)))
        return cls(about, measures[0], measures[1], _pictures(stack, results, reference, region), notes)

    def both(self, name: str) -> list[tuple[Measure, Measure]]:
        return [(self.before[name], self.after[name])] if name in self.before and name in self.after else []


def verdict(held_out: Sequence[HeldOut]) -> list[Measure]:
    """Means over the patients. A model is written only if all of them pass."""
    names = dict.fromkeys(name for one in held_out for name in one.after)
    pairs = {name: both for name in names if (both := [pair for one in held_out for pair in one.both(name)])}
    main = ERROR if ERROR in pairs else HISTOGRAM_DISTANCE
    before_hu, after_hu = _means(pairs[main])
    rise_percent = max(100 * (after.value / before.value - 1) for before, after in pairs[main])
    measures = [
        Measure(main, after_hu, "HU", at_most=before_hu, worst_case=f"{before_hu:.1f} HU before"),
        Measure("Change of that in the worst patient", rise_percent, "%", at_most=_MOST_RISE_PERCENT),
    ]
    for name, both in pairs.items():
        (before, after), first = _means(both), both[0][0]
        judged = Measure(name, after, first.unit, worst_case=f"{before:.1f} {first.unit} before")
        if name.endswith(WORST_KIND):
            measures.append(replace(judged, at_least=min(before - _MOST_LOST_POINTS, _ENOUGH_KEPT_PERCENT)))
        elif margin := next((margin for ending, margin in _MARGINS.items() if name.endswith(ending)), None):
            at_most = max(float(np.mean([one.at_most or 0 for one, _ in both])), before + margin)
            at_least = None if first.at_least is None else min(first.at_least, before - margin)
            measures.append(replace(judged, at_most=at_most, at_least=at_least))
    return measures


def _means(both: Sequence[tuple[Measure, Measure]]) -> tuple[float, float]:
    before, after = np.mean([(before.value, after.value) for before, after in both], 0)
    return float(before), float(after)


def _histogram_distance_hu(one: Hu, other: Hu) -> float:
    """Of soft tissue alone, as the share of lung and bone differs from person to person."""
    soft = (hu[(hu > _SOFT_TISSUE_HU[0]) & (hu < _SOFT_TISSUE_HU[1])] for hu in (one, other))
    return earth_movers_distance_hu(*(np.histogram(hu, HISTOGRAM_EDGES_HU)[0] for hu in soft))


def _pictures(cbct: Stack, results: Sequence[Hu], reference: Reference | None, region: Mask) -> list[SliceRow]:
    """Three planes through the middle of what was compared."""
    volumes = {"CBCT": cbct.hu, "Before": results[0], "After": results[1]}
    if reference:
        volumes["CT"] = reference.hu
        errors = {
            f"{name} - CT": np.where(region, volumes[name] - reference.hu, np.nan) for name in ("Before", "After")
        }
    else:
        errors = {"After - before": results[1] - results[0]}
    numbers, rows, columns = box_around(cbct.body, 4)
    number, row, column = (round(mean(at)) for at in region.nonzero())
    number = min(np.flatnonzero(region.any((1, 2))), key=lambda other: abs(other - number))
    upright = np.arange(len(cbct.hu))[numbers][::-1]
    planes = {
        "Axial": ((number, rows, columns), cbct.pixel_mm[0] / cbct.pixel_mm[1]),
        "Coronal": ((upright, row, columns), cbct.slice_mm / cbct.pixel_mm[1]),
        "Sagittal": ((upright, rows, column), cbct.slice_mm / cbct.pixel_mm[0]),
    }
    pictures = []
    for title, (plane, aspect) in planes.items():
        slices, differences = ({name: hu[plane] for name, hu in some.items()} for some in (volumes, errors))
        pictures.append(SliceRow(title, slices, differences, aspect))
    return pictures
