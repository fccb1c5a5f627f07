import numpy as np
import pytest

from clearcone.dosimetry.dvh import Dvh
from clearcone.errors import InputError
from clearcone.records.goal import Goal

# 100 cc, over which the dose rises evenly from 40 to 60 Gy.
RAMP = Dvh.of(40 + (np.arange(1000) + 0.5) / 50, 0.1)


@pytest.mark.parametrize(
    ("text", "value", "is_met"),
    [
        ("PTV D95 >= 95%", 82, False),
        ("PTV D95% ≥ 40Gy", 41, True),
        ("PTV D2cc < 6000 cGy", 5960, True),
        ("PTV Dmean <= 50Gy", 50, True),
        ("PTV Dmean < 50Gy", 50, False),
        ("PTV Dmedian > 99%", 100, True),
        ("PTV Dmax < 107%", 120, False),
        ("PTV Dmin > 39Gy", 40, True),
        ("PTV V55Gy <= 30%", 25, True),
        ("PTV V4500cGy < 10cc", 75, False),
        ("PTV V95% >= 98%", 62.5, False),
    ],
)
def test_goals_on_an_even_ramp(text, value, is_met):
    goal = Goal.parse(text)
    assert RAMP.value(goal, 50) == pytest.approx(value, abs=0.03)
    assert goal.is_met(RAMP.value(goal, 50)) is is_met


def test_samples_count_by_their_volume():
    dvh = Dvh.of(np.array([10.0, 20, 99]), np.array([3, 1, 0]))
    assert (dvh.mean_gy, dvh.max_gy, dvh.volume_cc, dvh.percent_receiving(15)) == (12.5, 20, 4, 25)


def test_the_curve_falls_from_all_to_nothing():
    doses_gy, percent = RAMP.curve()
    assert (percent[0], percent[-1]) == (pytest.approx(100), 0)
    assert np.interp(45, doses_gy, percent) == pytest.approx(75, abs=0.1)


def test_a_relative_goal_needs_a_prescription():
    assert RAMP.value(Goal.parse("PTV V50Gy < 60%"), None) == pytest.approx(50)
    with pytest.raises(InputError, match="prescription"):
        RAMP.value(Goal.parse("PTV D95 >= 95%"), None)


def test_an_empty_structure_is_refused():
    with pytest.raises(InputError, match="some volume"):
        Dvh.of(np.ones(3), np.zeros(3))
