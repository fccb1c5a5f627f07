"""Whether an adapted model is good enough to be written."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearcone.adaptation.trial import HISTOGRAM_DISTANCE, HeldOut
from clearcone.quality.commissioning.bolus import BOLUS_ERROR
from clearcone.quality.commissioning.contrast import HIGHEST_KIND, WORST_KIND
from clearcone.quality.commissioning.whole_scan import DENSE_BONE, ERROR, LOST_TISSUE, SUMMED_BONE
from clearcone.quality.measure import Measure

_MOST_RISE_PERCENT = 5.0  # of any one patient's error
_ENOUGH_KEPT_PERCENT, _MOST_LOST_POINTS = 90.0, 5.0  # where the inserts land moves their mean by a few points
# A figure may miss its target, as the old model's can, but be only so much worse than that.
_MARGINS = {HIGHEST_KIND: 10.0, LOST_TISSUE: 0.25, BOLUS_ERROR: 0.5, DENSE_BONE: 20.0, SUMMED_BONE: 3.0}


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
