"""What `compare` and `export` make of a patient who has changed, or whom the field cuts."""

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import image_like, run_in_process, voxels
from patients import PIXEL_MM, body_of, skin_distance_mm, stand_in, torso

import clearcone
from clearcone.synthesis.fill import Origin

SKIN, DEPTH = "Change of the skin since planning", "Change of depth since planning"


def missed(comparison):
    return {measure.name for measure in comparison.verdict if not measure.passed}


@pytest.fixture(scope="module")
def planning():
    """With a solid couch."""
    hu = voxels(torso())
    back = np.flatnonzero(body_of(torso()).any((0, 2)))[-1] + 1
    hu[:, back:] = -1000
    hu[:, back : back + 8, 10:-10] = 200
    return image_like(hu.astype(np.int16), torso())


@pytest.fixture(scope="module")
def today(planning):
    return planning[:, :, 16:34]


def test_an_unchanged_patient_passes_and_the_couch_is_not_compared(today, planning):
    comparison = clearcone.compare(stand_in(today), planning, model="shading", registration="rigid")
    assert missed(comparison) == set()
    assert abs(comparison.change.depth_mm) < 0.5
    region = comparison.sct_scores.tissues.values()
    assert sum(tissue.voxels for tissue in region) == pytest.approx(body_of(torso())[16:34].sum(), rel=0.03)


def test_lost_weight_fails_although_the_deformation_hides_it(today, planning):
    comparison = clearcone.compare(stand_in(today, stripped_mm=10), planning, model="shading")
    assert missed(comparison) >= {SKIN, DEPTH}
    assert comparison.change.skin_mm == pytest.approx(-10, abs=2)
    assert comparison.change.depth_by_gantry_angle_mm[0] == pytest.approx(-10, abs=2)
    assert comparison.change.depth_by_gantry_angle_mm[36] == pytest.approx(0, abs=1)
    assert comparison.change.deformation_mm > 1
    assert np.abs(comparison.alignment.registration.shift_mm).max() < 0.5


def test_tissue_that_the_field_misses_counts_and_is_named(today, planning, tmp_path, capsys):
    clearcone.write_volume(stand_in(today, field_mm=260)[42:150, 42:150, 6:12], tmp_path / "cbct.nii")
    clearcone.write_volume(planning, tmp_path / "ct.nii")
    scans, options = (tmp_path / "cbct.nii", tmp_path / "ct.nii"), ("--model", "shading", "--registration", "none")
    assert run_in_process("compare", *scans, *options, "--check", "--out", tmp_path / "out") == 3
    printed = capsys.readouterr().out
    assert "MISSED Water-equivalent thickness, bias" in printed
    assert "The field of view cuts the body" in printed
    assert not run_in_process("export", scans[0], "--model", "shading", "--out", tmp_path / "export")
    assert "The field of view cuts the body" in capsys.readouterr().err


def assert_rigid_where_filled(exported, ct, rigid):
    """In the slices that the CT covers."""
    image, pixel_mm = exported.sct.image, exported.sct.image.GetSpacing()[0]
    still = sitk.Resample(ct, image, rigid, defaultPixelValue=-1000)
    filled, bodies = voxels(exported.origin) == Origin.PLANNING_CT, (body_of(image), body_of(still))
    areas = bodies[1].sum((1, 2), keepdims=True)
    filled &= areas > 0.85 * areas.max()
    assert skin_distance_mm(*bodies, pixel_mm)[filled].max() <= 6
    couch = filled & (skin_distance_mm(filled, bodies[1], pixel_mm) > 10) & ~bodies[1]
    found, planned = voxels(image)[couch], voxels(still)[couch]
    has_moved, is_solid = np.abs(found - planned) >= 100, np.maximum(found, planned) > -600
    assert (planned > -500).any() and not has_moved[is_solid].any()
    assert has_moved.mean() < 1e-4  # a marker block's wall, at -750 HU, is too faint to count as a support


def test_a_given_transform_dents_neither_skin_nor_couch_beyond_the_field(today, planning):
    """It has the steps that release 0.2.0 wrote."""
    bend = sitk.BSplineTransformInitializer(planning, (24, 24, 1))
    nodes = np.zeros((3, 4, 27, 27))
    nodes[0, :, :, :7], nodes[1, :, 19:] = -20, 5
    bend.SetParameters(nodes.ravel().tolist())
    given = sitk.CompositeTransform([sitk.TranslationTransform(3), bend, sitk.Euler3DTransform()])
    cut = stand_in(today, field_mm=240)
    exported = clearcone.export(cut, planning, model="shading", registration=clearcone.Registration(given))
    assert_rigid_where_filled(exported, planning, sitk.Transform())
    assert not [note for note in exported.notes if "cut" in note]


def test_slices_that_stay_cut_are_reported(today, planning):
    cut = stand_in(today, field_mm=260)[:, :, :6]
    exported = clearcone.export(cut, planning[:, :, 18:], model="shading", registration="none")
    assert exported.notes[0].startswith("Slices that stay cut or partly exposed after filling: 2, from z = 64 to 68 mm")


def test_a_planning_ct_that_is_cut_itself_is_reported(today, planning):
    hu = voxels(planning[:, :, 16:20])
    hu[:, np.hypot(*np.ogrid[-96:96, -96:96]) * PIXEL_MM > 155] = -1000
    cut_ct = image_like(hu.astype(np.int16), planning[:, :, 16:20])
    exported = clearcone.export(stand_in(today, field_mm=260)[:, :, :4], cut_ct, model="shading", registration="none")
    assert exported.notes[0].startswith("Slices that stay cut or partly exposed after filling: 4,")


def test_the_real_abdomen_keeps_its_flank_and_a_slab_of_it_its_place(real_data):
    cbct, ct = (
        clearcone.read_volume(real_data / "cbct" / "abdomen" / f"{name}.nii.gz") for name in ("cbct", "planning_ct")
    )
    slab, ct = cbct[100:390, 80:370, 46:62], ct[60:450, 80:, 10:42]
    registration = clearcone.register(slab, ct, model="shading").registration
    assert np.abs(registration.rotation_degrees).max() < 1.5  # the whole scan's turns by 1.1°
    assert registration.shift_mm == pytest.approx([1.3, 1.5, -17], abs=1.5)
    assert any("deformation is uncertain" in note for note in registration.notes)
    exported = clearcone.export(slab, ct, model="shading", registration=registration)
    assert_rigid_where_filled(exported, ct, registration.rigid)
