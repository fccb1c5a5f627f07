"""Where beams go. Every expected place is worked out by hand from IEC 61217 and DICOM PS3.3 C.7.3.1.1.2.

Seen from the foot of the couch, the room's X runs to the right, Y to the gantry and Z up. The gantry's angle rises
clockwise. Seen from above, the collimator's and the couch's rise anticlockwise.
"""

import numpy as np
import pytest
from plans import at, beam, dose_of, jaws, leaves, phantom, plan_of

from clearcone.dosimetry.sectors import sectors

L, P, S = np.eye(3)
R, A, F = -L, -P, -S  # F is towards the feet
BOX = phantom(half_mm=(60, 60, 60), voxel_mm=3)
CORNER = jaws((10, 30), (30, 50))  # its middle is at X = 20, Y = 40


def assert_runs(plan, source, x, y):
    """The source's direction from the isocentre, and where the collimator's X and Y point."""
    gray, middle, [sector] = dose_of(plan, BOX), 20 * x + 40 * y, sectors(plan)
    elsewhere = [20 * i * x + 40 * j * y for i, j in ((-1, 1), (1, -1), (-1, -1))] + [40 * x + 20 * y]
    assert at(gray, *middle) > 8 * max(at(gray, *point) for point in elsewhere)
    assert at(gray, *(middle + 25 * source)) > 1.2 * at(gray, *(middle - 25 * source))
    assert sector.sources_mm[0] == pytest.approx(1000 * source, abs=1e-6)
    assert sector.covers(np.array([middle, *elsewhere])).tolist() == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("angles", "source", "x", "y"),
    [
        ({}, A, L, S),
        ({"gantry_degrees": 90}, L, P, S),
        ({"gantry_degrees": 180}, P, R, S),
        ({"gantry_degrees": 30}, 0.5 * L + 0.75**0.5 * A, 0.75**0.5 * L + 0.5 * P, S),
        ({"collimator_degrees": 90}, A, S, R),
        ({"couch_degrees": 90}, A, F, L),  # the head swings to the left, so the feet lie at the room's X
        ({"couch_degrees": 270, "gantry_degrees": 90}, S, P, R),  # a vertex field
        ({"gantry_degrees": 270, "collimator_degrees": 90}, R, S, P),
        ({"pitch_degrees": 90}, S, L, P),  # the head end rises
        ({"roll_degrees": 90}, R, A, S),  # the side at the room's X sinks
        ({"couch_degrees": 90, "pitch_degrees": 90, "roll_degrees": 90}, S, R, A),
    ],
)
def test_the_machines_angles(angles, source, x, y):
    assert_runs(plan_of(beam(banks=CORNER, **angles)), source, x, y)


@pytest.mark.parametrize(
    ("position", "up", "right", "to_gantry"),
    [
        ("HFS", A, L, S),
        ("HFP", P, R, S),
        ("FFS", A, R, F),
        ("FFP", P, L, F),
        ("HFDL", R, A, S),
        ("HFDR", L, P, S),
        ("FFDL", R, P, F),
        ("FFDR", L, A, F),
    ],
)
def test_the_patients_positions(position, up, right, to_gantry):
    assert_runs(plan_of(beam(banks=CORNER), patient_position=position), up, right, to_gantry)


def test_leaves_along_x_are_counted_along_y():
    bank = leaves([(0, 0), (0, 0), (10, 30)], boundaries_mm=(-50, -30, 30, 50))
    assert_runs(plan_of(beam(banks=(bank,))), A, L, S)


def test_leaves_along_y_are_counted_along_x():
    bank = leaves([(0, 0), (0, 0), (30, 50)], axis=1, boundaries_mm=(-30, -10, 10, 30))
    assert_runs(plan_of(beam(banks=(bank,))), A, L, S)


def test_the_field_is_stated_at_the_isocentre_and_diverges():
    gray = dose_of(beam(isocentre_mm=(10, -50, 5), banks=jaws((-50, 50), (-50, 50))))
    for y_mm, half_mm in ((-50, 50), (50, 55)):
        assert at(gray, 10 + half_mm, y_mm, 5) / at(gray, 10, y_mm, 5) == pytest.approx(0.52, abs=0.04)
        assert at(gray, 10, y_mm, 5 - half_mm) == pytest.approx(at(gray, 10 + half_mm, y_mm, 5), rel=0.02)
