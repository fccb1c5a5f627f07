"""The engine against physics, and against itself where two descriptions must give one dose."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from helpers import grid_of, voxels
from plans import at, beam, dose_of, jaws, leaves, phantom, plan_of

from clearcone.dosimetry.engine import DoseEngine
from clearcone.errors import InputError
from clearcone.formats.beam_data import BeamEntry
from clearcone.records.plan import Bank, Block

TEN_BY_TEN = jaws((-50, 50), (-50, 50))
TANK = phantom(half_mm=(120, 120, 120), voxel_mm=3)  # its surface is at y = -121.5
SMALL = phantom(half_mm=(60, 60, 45), voxel_mm=3)
IDEAL_LEAVES = [BeamEntry(leaf_gap_mm=0, leaf_transmission=0.002)]


def at_depth(depth_mm, *, banks=TEN_BY_TEN, beam_data=(), x_mm=0, **values):
    """With the isocentre at that depth."""
    y_mm = depth_mm - 121.5
    return at(dose_of(beam(isocentre_mm=(0, y_mm, 0), banks=banks, **values), TANK, beam_data), x_mm, y_mm, 0)


def assert_same(one, other, percent):
    assert np.abs(voxels(one) - voxels(other)).max() < voxels(one).max() * percent / 100


def test_a_monitor_unit_gives_a_centigray_at_the_maximum():
    gray = dose_of(plan_of(beam(isocentre_mm=(0, -121.5, 0), banks=TEN_BY_TEN), fraction_count=30), TANK)
    curve = {depth_mm: at(gray, 0, depth_mm - 121.5, 0) / 30 for depth_mm in (1.5, 13.5, 100, 200)}
    assert curve[13.5] == pytest.approx(1, abs=0.015)
    assert curve[1.5] < 0.6
    assert (curve[100], curve[200]) == pytest.approx((0.665, 0.385), abs=0.02)  # as any 6 MV beam


def test_the_sites_calibration_and_quality_come_back():
    stated = [BeamEntry(energy_mv=15, tpr_20_10=0.76, cgy_per_mu=0.8, calibration_depth_mm=100, calibration_ssd_mm=900)]
    shallow, deep = (at_depth(depth_mm, beam_data=stated, energy_mv=15) for depth_mm in (100, 200))
    assert shallow == pytest.approx(0.8, rel=0.01)
    assert deep / shallow == pytest.approx(0.76, abs=0.01)


def test_output_rises_with_the_field():
    small, usual, large = (at_depth(100, banks=jaws((-half, half), (-half, half))) for half in (20, 50, 100))
    assert (small / usual, large / usual) == pytest.approx((0.865, 1.10), abs=0.025)


def test_an_unflattened_beam_peaks_and_a_stated_profile_counts():
    def shoulder(**values):
        wide = jaws((-110, 110), (-110, 110))
        return at_depth(50, banks=wide, x_mm=80, **values) / at_depth(50, banks=wide, **values)

    assert shoulder() == pytest.approx(1, abs=0.03)
    assert shoulder(is_unflattened=True) == pytest.approx(0.82, abs=0.03)
    assert shoulder(beam_data=[BeamEntry(energy_mv=6, profile=((0, 2), (160, 0)))]) == pytest.approx(0.51, abs=0.03)


def test_a_sweeping_gap_gives_its_share_of_the_open_field():
    sweep = leaves((-60, -50), (50, 60))
    swept, still = (dose_of(beam(banks=(*jaws(), *banks)), SMALL, IDEAL_LEAVES) for banks in ([sweep], []))
    assert_same(swept * (1 / (10 / 110 * 0.998 + 0.002)), still, 1)
    real = dose_of(beam(banks=(*jaws(), sweep)), SMALL, [BeamEntry(leaf_gap_mm=2, leaf_transmission=0.02)])
    assert at(real, 0, 0, 0) / at(still, 0, 0, 0) == pytest.approx(12 / 110 * 0.98 + 0.02, rel=0.01)


def test_step_and_shoot_gives_no_dose_while_it_moves():
    left, right = (-40, -20), (20, 40)
    stepped = beam(cumulative_weights=[0, 0.25, 0.25, 1], banks=(leaves(left, left, right, right),))
    apart = plan_of(beam(meterset=25, banks=(leaves(left),)), beam(meterset=75, banks=(leaves(right),)))
    assert_same(dose_of(stepped, SMALL), dose_of(apart, SMALL), 0.5)


def test_two_layers_and_blocks_pass_what_all_leave_open():
    square = dose_of(beam(banks=jaws((-10, 20), (-20, 30))), SMALL)
    layers = leaves((-10, 45), boundaries_mm=(-20, 0, 50)), leaves((-45, 20), boundaries_mm=(-50, 10, 30))
    assert_same(dose_of(beam(banks=layers), SMALL, IDEAL_LEAVES), square, 1)
    hole = Block(np.array([(-10, -20), (40, -20), (40, 30), (-10, 30)]), True, 0.002)
    shield = Block(np.array([(20, -50), (50, -50), (50, 50), (20, 50)]), False, 0.002)
    assert_same(dose_of(beam(banks=TEN_BY_TEN, blocks=(hole, shield)), SMALL), square, 1)


def test_a_moving_jaw_makes_a_wedge():
    closing = Bank(1, np.array([[[-40], [40]], [[40], [40]]], float))
    gray = dose_of(beam(banks=(Bank.jaws(0, -40, 40), closing)), SMALL)
    assert at(gray, 0, 0, 20) / at(gray, 0, 0, -20) == pytest.approx(2.8, abs=0.2)


@pytest.mark.parametrize("name", ["gantry_degrees", "collimator_degrees", "couch_degrees"])
def test_an_arc_is_the_sum_of_its_directions(name):
    banks = jaws((-5, 30), (-20, 10))
    arc = beam(banks=banks, **{name: [340, 400]})
    fields = (beam(banks=banks, meterset=5, **{name: degrees}) for degrees in np.arange(341.5, 400, 3))
    assert_same(dose_of(arc, SMALL), dose_of(plan_of(*fields), SMALL), 3)


def test_arcs_that_share_their_rays_add_up():
    there, back = beam(gantry_degrees=[0, 20], collimator_degrees=30), beam(gantry_degrees=[20, 0], meterset=50)
    assert_same(dose_of(plan_of(there, back), SMALL), dose_of(there, SMALL) + dose_of(back, SMALL), 1)


def test_lung_takes_dose_from_a_small_field_and_passes_more_on():
    narrow = beam(banks=jaws((-10, 10), (-10, 10)), energy_mv=15)
    lung, water = dose_of(narrow, phantom(lambda x, y, z: np.where(abs(y) < 40, 0.25, 1))), dose_of(narrow)
    assert at(lung, 0, 0, 0) < 0.85 * at(water, 0, 0, 0)
    assert at(lung, 18, 0, 0) > 1.5 * at(water, 18, 0, 0)
    assert at(lung, 0, 42.5, 0) < at(lung, 0, 75, 0) > 1.15 * at(water, 0, 75, 0)


def test_a_bolus_counts_for_the_beams_that_refer_to_it():
    body, bolus = phantom(lambda x, y, z: y > -50), phantom(lambda x, y, z: (y <= -50) & (y > -60))
    covered, bare = beam(bolus_roi_numbers=(7,)), beam(gantry_degrees=20)
    both = DoseEngine(plan_of(covered, bare), body)(body, boluses={7: bolus, 8: body})
    assert_same(both, dose_of(covered, body + bolus) + dose_of(bare, body), 0.1)
    assert at(both, 0, -47.5, 0) > 1.1 * at(dose_of(plan_of(covered, bare), body), 0, -47.5, 0)


@pytest.fixture(scope="module")
def lopsided():
    density = phantom(lambda x, y, z: (np.hypot(x, y) < 70) * np.where((x > 20) & (z > 0), 0.4, 1), voxel_mm=2)
    plan = plan_of(beam(gantry_degrees=50, couch_degrees=20), beam(gantry_degrees=200))
    return density, plan, dose_of(plan, density)


def tilted(size, voxel_mm):
    grid, turn = sitk.Image(size, sitk.sitkUInt8), sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.5)
    grid.SetSpacing(voxel_mm)
    grid.SetDirection(turn.GetMatrix())
    grid.SetOrigin(turn.TransformPoint((-np.multiply(size, voxel_mm) / 2).tolist()))
    return grid


def test_the_order_and_tilt_of_the_anatomys_axes_do_not_matter(lopsided):
    density, plan, usual = lopsided
    engine = DoseEngine(plan, density)
    assert_same(engine(sitk.DICOMOrient(density, "IRA")), usual, 0.01)
    askew = engine(sitk.Resample(density, tilted([130] * 3, [2] * 3)))
    assert_same(askew[25:55, 25:55, 25:55], usual[25:55, 25:55, 25:55], 1.5)


@pytest.mark.parametrize("grid", [tilted([20, 15, 8], [2, 3, 5]), tilted([40, 40, 1], [0.7] * 3)])
def test_the_dose_comes_on_any_grid_however_small(lopsided, grid):
    density, plan, usual = lopsided
    gray = DoseEngine(plan, grid)(density)
    assert grid_of(gray) == grid_of(grid)
    assert np.abs(voxels(gray) - voxels(sitk.Resample(usual, grid))).mean() < 0.005 * voxels(usual).max()


def test_calls_are_alike_and_smooth_in_the_anatomy(lopsided):
    density, plan, usual = lopsided
    engine, shares = DoseEngine(plan, density), []
    changed = voxels(engine(density * 1.002, shares.append))
    assert np.array_equal(voxels(engine(density)), voxels(usual))
    assert np.abs(changed / np.maximum(voxels(usual), 1e-9) - 1)[voxels(usual) > 0.1].max() < 0.01
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_closed_field_and_one_that_misses_give_next_to_nothing():
    assert voxels(dose_of(beam(banks=jaws((0, 0), (0, 0))), SMALL)).max() < 1e-3
    assert voxels(dose_of(beam(isocentre_mm=(0, 0, 900)), SMALL)).max() == 0


def test_what_is_not_modelled_is_refused_by_name():
    with pytest.raises(InputError, match=r"cannot calculate a wedge \(beam Medial\)"):
        dose_of(replace(beam(name="Medial"), unmodelled="a wedge"))


def test_a_gpu_that_is_short_of_memory_gives_the_error_that_doors_explain(lopsided, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError

    density, plan, _ = lopsided
    engine = DoseEngine(plan, density)
    monkeypatch.setattr(DoseEngine, "_deposit", run_out)
    with pytest.raises(MemoryError):
        engine(density)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_same_dose(lopsided):
    density, plan, usual = lopsided
    assert_same(DoseEngine(plan, density, device="cuda")(density), usual, 0.5)
