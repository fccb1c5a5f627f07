from dataclasses import replace

import numpy as np
import pytest
from courses import TARGET_MM, field
from helpers import image_like, voxels
from patients import torso

from clearcone.course.anatomy import Room
from clearcone.course.beams import beam_changes, rays_of
from clearcone.course.structure_doses import shapes_of
from clearcone.records.contours import Roi, StructureSet
from clearcone.records.density_table import DEFAULT_TABLE
from clearcone.records.plan import Plan
from clearcone.records.scan import Scan

FRONT_MM, BACK_MM = 126, 359  # the skin over the target


def slab(number, kind, front_mm, back_mm, density=None):
    corners = np.array([(120, front_mm), (240, front_mm), (240, back_mm), (120, back_mm)], float)
    return Roi(number, kind, tuple(np.insert(corners, 2, z, axis=1) for z in range(0, 200, 4)), kind, density=density)


def painted(front_mm, back_mm, hu):
    result = voxels(torso())
    part = result[:, round(front_mm / 2.5) : round(back_mm / 2.5), 48:97]
    np.maximum(part, hu, out=part)
    return image_like(result.astype(np.int16), torso())


def beams_with(rois, today=None, bolus=()):
    """One from the front, which may use a bolus, another from there that does not, and one from the back."""
    shapes = shapes_of(StructureSet(tuple(rois)), Scan(torso()))[0]
    room = Room(torso(), shapes, bolus, DEFAULT_TABLE)
    plan = Plan(uid="", beams=(replace(field(1, 0), bolus_roi_numbers=bolus), field(2, 0), field(3, 180)))
    anatomy = room.planned if today is None else room.holding(today, today, shapes)[0]
    return beam_changes(rays_of(plan, np.array([TARGET_MM])), room.planned, anatomy, anatomy.body * 0, is_ion=False)


def added_mm(rois, **options):
    pairs = zip(beams_with(rois, **options), beams_with([]), strict=True)
    return [one.planned_depth_mm - bare.planned_depth_mm for one, bare in pairs]


def test_a_couch_structure_counts_with_its_core_also_beyond_the_image():
    couch = [slab(1, "SUPPORT", 474, 506, 0.1), slab(2, "SUPPORT", 470, 510, 0.7)]
    assert added_mm(couch) == pytest.approx([0, 0, 8 * 0.7 + 32 * 0.1], abs=0.4)


def test_an_override_in_the_patient_replaces_the_cts_density():
    water, metal = (added_mm([slab(1, "ORGAN", 180, 200, density)])[0] for density in (1, 3))
    assert metal - water == pytest.approx(40, abs=0.5)


def test_a_bolus_counts_for_the_beams_that_use_it():
    assert added_mm([slab(7, "BOLUS", 100, 110, 1.0)], bolus=(7,)) == pytest.approx([10, 0, 0], abs=0.3)


def test_a_bolus_that_the_cbct_shows_is_not_counted_twice():
    bolus = slab(7, "BOLUS", 113.75, FRONT_MM + 3, 1.0)
    used, unused, _ = beams_with([bolus], painted(115, FRONT_MM + 15, 0), bolus=(7,))
    assert abs(used.depth_change_mm) < 1.5 and unused.depth_change_mm > 10


def test_the_treatment_rooms_own_couch_does_not_count():
    assert abs(beams_with([], painted(BACK_MM + 10, BACK_MM + 18, 200))[2].depth_change_mm) < 0.2


def test_a_small_override_keeps_its_volume():
    corners = np.array([(177, 180), (183, 180), (183, 186), (177, 186)], float)
    seed = Roi(1, "clip", tuple(np.insert(corners, 2, z, axis=1) for z in (56, 60, 64)), density=5)
    shapes = shapes_of(StructureSet((seed,)), Scan(torso()))[0]
    room = Room(torso(), shapes, (), DEFAULT_TABLE)
    assert room.sampled(shapes[seed]).sum() * np.prod(room.grid.GetSpacing()) == pytest.approx(6 * 6 * 12, rel=0.03)
