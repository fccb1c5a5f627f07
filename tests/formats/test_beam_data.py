import pytest
from plans import beam

from clearcone import InputError, read_site
from clearcone.formats.beam_data import stated_for

SITE = """
[[beams]]
machine = 2619
energy_mv = 6
leaf_gap_mm = 1

[[beams]]
leaf_gap_mm = 2
cgy_per_mu = 0.9

[[beams]]
energy_mv = 6
unflattened = true
tpr_20_10 = 0.675
"""


def beams_in(text, folder):
    (folder / "site.toml").write_text(text)
    return read_site(folder / "site.toml").beams


def test_the_narrower_entry_goes_over_the_wider(tmp_path):
    entries, general = beams_in(SITE, tmp_path), {"leaf_gap_mm": 2, "cgy_per_mu": 0.9}
    assert stated_for(beam(machine="2619"), entries) == general | {"leaf_gap_mm": 1}
    assert stated_for(beam(machine="2619", energy_mv=10), entries) == general
    assert stated_for(beam(machine="2619", is_unflattened=True), entries) == general | {"tpr_20_10": 0.675}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tpr = 0.7", "Unknown setting tpr"),
        ("leaf_transmission = 1.5", "from 0 to 0.1"),
        ("tpr_20_10 = 0.7", "state energy_mv"),
        ("profile = [[10, 1], [0, 1]]", "rising from 0"),
    ],
)
def test_beam_data_that_cannot_be_right_is_refused(tmp_path, line, cause):
    with pytest.raises(InputError, match=cause):
        beams_in(f"[[beams]]\n{line}", tmp_path)
