import pytest

from clearcone.errors import InputError
from clearcone.records.goal import Goal


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("PTV D95 >= 95%", ("PTV", "D", 95, "%", "≥", 95, "%")),
        ("Spinal  Cord D0.03cc<45 Gy", ("Spinal Cord", "D", 0.03, "cc", "<", 45, "Gy")),
        ("Lung L: v20gy ≤ 30 %", ("Lung L", "V", 20, "Gy", "≤", 30, "%")),
        ("PTV V2 max Mean > 6000cGy", ("PTV V2 max", "Dmean", 0, "", ">", 6000, "cGy")),
        ("'Bowel bag' V45Gy < 195 cm3", ("Bowel bag", "V", 45, "Gy", "<", 195, "cc")),
    ],
)
def test_the_forms_that_physicists_type(text, parts):
    goal = Goal.parse(text)
    assert (goal.structure, goal.metric, goal.at, goal.at_unit, goal.relation, goal.limit, goal.unit) == parts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Lung V20 < 30%", "V20Gy or V20%"),
        ("Cord D0.03 < 45Gy", "D0.03cc or"),
        ("Cord D45Gy < 1cc", "which volume"),
        ("Cord Dmax < 45", "Gy or cGy or %"),
        ("Lung V20Gy < 30Gy", "cc or %"),
        ("PTV D105 > 1Gy", "100%"),
        ("D95 > 95%", "a structure"),
        ("PTV D95 = 95%", "a structure"),
        (7, "a structure"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Goal.parse(text)
