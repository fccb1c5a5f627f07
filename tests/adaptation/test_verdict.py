"""Which new models may be written."""

import pytest

from clearcone.adaptation.trial import HISTOGRAM_DISTANCE, HeldOut
from clearcone.adaptation.verdict import verdict
from clearcone.quality.commissioning.bolus import BOLUS_ERROR
from clearcone.quality.commissioning.contrast import HIGHEST_KIND, WORST_KIND
from clearcone.quality.commissioning.whole_scan import DENSE_BONE, ERROR, LOST_TISSUE, SUMMED_BONE
from clearcone.quality.measure import Measure

KEPT, HIGHEST = f"Lesions: {WORST_KIND}", f"Lesions: {HIGHEST_KIND}"
BEFORE = {
    ERROR: 60,
    HISTOGRAM_DISTANCE: 20,
    KEPT: 88,
    HIGHEST: 104,
    LOST_TISSUE: 0.1,
    BOLUS_ERROR: 1.4,
    DENSE_BONE: 33,
    SUMMED_BONE: 90,
}
MOST = {HIGHEST: 115, LOST_TISSUE: 0.5, BOLUS_ERROR: 1, DENSE_BONE: 40, SUMMED_BONE: 108}
LEAST = {SUMMED_BONE: 92}


def patient(changes, lacking=""):
    before, after = (
        {
            name: Measure(name, value, "", at_most=MOST.get(name), at_least=LEAST.get(name))
            for name, value in values.items()
            if name != lacking
        }
        for values in (BEFORE, BEFORE | {ERROR: 40} | changes)
    )
    return HeldOut("", before, after, [], [])


def missed(*patients):
    return [measure.name for measure in verdict(patients) if not measure.passed]


def test_a_better_model_passes_though_it_misses_what_the_old_one_missed():
    assert not missed(patient({KEPT: 85, BOLUS_ERROR: 1.5}))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (ERROR, 61),
        (KEPT, 80),
        (HIGHEST, 125),
        (LOST_TISSUE, 1),
        (BOLUS_ERROR, 2.5),
        (DENSE_BONE, 71),
        (SUMMED_BONE, 85),
        (SUMMED_BONE, 112),
    ],
)
def test_a_model_that_is_worse_or_erases_or_invents_more_fails(name, value):
    assert missed(patient({name: value})) == [name]


def test_a_good_mean_does_not_hide_a_patient_who_got_worse():
    assert missed(patient({ERROR: 20}), patient({ERROR: 70})) == ["Change of that in the worst patient"]


def test_without_any_planning_ct_the_histogram_decides():
    assert not missed(patient({HISTOGRAM_DISTANCE: 12}, lacking=ERROR))
    assert HISTOGRAM_DISTANCE in missed(patient({HISTOGRAM_DISTANCE: 25}, lacking=ERROR))
