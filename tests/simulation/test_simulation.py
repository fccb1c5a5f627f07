"""Each effect does to a water cylinder what it does in a real scanner."""

import math

import pytest
import torch

from clearcone.simulation import anatomy, image_effects, inserts, ray_effects
from clearcone.simulation.config import AnatomyConfig, ScannerConfig
from clearcone.simulation.phantom import draw_torso
from clearcone.simulation.projector import VIEWS, WATER_ATTENUATION_PER_MM, projector_for
from clearcone.simulation.scanner import simulate_cbct
from clearcone.simulation.shapes import ellipse, radius_mm
from clearcone.translators.filters import blur

BLANK = torch.zeros(1, 1, 256, 256)
RADIUS_MM = radius_mm(BLANK)
CENTRE, PERIPHERY = RADIUS_MM < 20, (RADIUS_MM > 75) & (RADIUS_MM < 90)
PROJECTOR = projector_for(256, torch.device("cpu"))


def disc(diameter_mm, x_mm=0.0, y_mm=0.0):
    return ellipse(BLANK[:1], torch.tensor(x_mm).view(1, 1, 1, 1), y_mm, diameter_mm)


WATER = blur(disc(200), 1.0)
RAYS = PROJECTOR.project(WATER).clamp(min=0)


def mean(image, region):
    return image[0, 0][region.reshape(256, 256) > 0.5].mean().item()


def value(number):
    return torch.full((1, 1, 1, 1), float(number))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def torso():
    return draw_torso(2, 90.0)  # one slice through the liver and one through the lungs


def test_a_ray_through_the_centre_has_waters_attenuation():
    assert RAYS.amax(-1).mean() == pytest.approx(200 * WATER_ATTENUATION_PER_MM, rel=0.005)


def test_reconstruction_undoes_projection():
    image = WATER + blur(disc(30, 40, -25), 1.0)
    assert (PROJECTOR.reconstruct(PROJECTOR.project(image)) - image)[..., RADIUS_MM < 150].abs().max() < 0.01


def test_beam_hardening_cups():
    image = PROJECTOR.reconstruct(ray_effects.beam_hardening(RAYS, 0.02))
    assert mean(image, CENTRE) < mean(image, PERIPHERY) - 0.02


def test_scatter_cups_overcorrection_caps_and_a_bow_tie_flattens():
    def cupping(to_primary, edge_attenuation=0.0):
        beam = ray_effects.bow_tie(RAYS, 220.0, edge_attenuation)
        image = PROJECTOR.reconstruct(ray_effects.scatter(RAYS, beam, to_primary, 100.0))
        return mean(image, PERIPHERY) - mean(image, CENTRE)

    assert cupping(1.0) > cupping(1.0, edge_attenuation=2.0) + 0.05
    assert cupping(1.0) > 0.1
    assert cupping(-0.3) < -0.05


def test_scatter_reaches_the_stated_ratio_behind_the_thickest_part():
    lost = RAYS - ray_effects.scatter(RAYS, torch.ones(256), 2.0, 100.0)
    assert lost.amax(-1).mean() == pytest.approx(math.log(3), rel=0.01)


def test_noise_follows_poisson_statistics():
    flat = torch.full_like(RAYS, 3.0)
    assert ray_effects.quantum_noise(flat, value(1e5), 0.0).std() == pytest.approx(
        (1e5 * math.exp(-3)) ** -0.5, rel=0.02
    )


def test_truncation_brightens_the_rim_and_spares_the_rays_that_are_seen():
    cut = ray_effects.truncation(RAYS, value(150), 2.0)
    image = PROJECTOR.reconstruct(cut)
    assert torch.equal(cut[..., 70:186], RAYS[..., 70:186])
    assert mean(image, (RADIUS_MM > 68) & (RADIUS_MM < 73)) > mean(image, CENTRE) + 0.3


def test_a_bad_detector_pixel_draws_a_ring():
    error = torch.zeros_like(RAYS)
    error[..., 128 + 40] = 0.02
    image = PROJECTOR.reconstruct(ray_effects.rings(RAYS, error)) - WATER
    assert mean(image, (RADIUS_MM - 50).abs() < 0.7) > 10 * abs(mean(image, CENTRE))


def test_drift_spares_rays_through_air():
    change = ray_effects.drift(RAYS, value(0.05)) - RAYS
    assert change[..., 128].mean() == pytest.approx(0.05, rel=0.01)
    assert change[..., :30].abs().max() < 1e-3


def test_motion_shares_an_object_between_its_positions():
    here, there = disc(20, -30), disc(20, 30)
    image = PROJECTOR.reconstruct(ray_effects.motion(PROJECTOR.project(here), PROJECTOR.project(there), value(0.25)))
    assert [mean(image, disc(12, -30)), mean(image, disc(12, 30))] == pytest.approx([0.75, 0.25], abs=0.02)


def test_sparse_views_streak_and_keep_the_mean():
    rays = PROJECTOR.project(WATER + 2 * disc(15, 50))
    breathing = torch.arange(VIEWS)[:, None] * 2 * math.pi / 9.7
    full, sparse = (
        PROJECTOR.reconstruct(ray_effects.sparse_views(rays, breathing, value(share))) for share in (1, 0.15)
    )
    assert sparse[..., CENTRE].std() > 5 * full[..., CENTRE].std()
    assert mean(sparse, CENTRE) == pytest.approx(1, abs=0.03)


def test_two_implants_cast_a_dark_band_between_them():
    through_metal = PROJECTOR.project(10 * (disc(20, -50) + disc(20, 50))).clamp(min=0)
    image = PROJECTOR.reconstruct(ray_effects.metal_streaks(RAYS, through_metal, 0.1))
    assert mean(image, disc(10)) < mean(image, disc(10, 0, 50)) - 0.1


def test_the_shoulders_cast_a_dark_band_from_side_to_side_at_their_height():
    error = PROJECTOR.reconstruct(-0.6 * ray_effects.shoulders_shadow(RAYS, 30.0, 20.0, 0.15))
    assert max(mean(error, disc(10, x_mm, 30)) for x_mm in (-50.0, 0.0, 50.0)) < -0.04
    assert abs(mean(error, disc(10, 0, -40))) < 0.02


def only_change(ct, chance, strength, value):
    """What one effect adds to a scan that is otherwise drawn alike."""
    plain = {"severity": (1, 1), "calibrated_chance": 0, "perfect_chance": 0, "sparse_chance": 0, "motion_chance": 0}

    def scan(value):
        torch.manual_seed(1)
        return simulate_cbct(ct, ScannerConfig(**plain, **{chance: 1, strength: (value, value)}))[0]

    return scan(value) - scan(0)


def test_an_airway_moves_beside_bone_and_a_solid_neck_does_not():
    neck = disc(120) + disc(25, 0, 20)
    hollow, solid = (
        only_change(ct, "airway_motion_chance", "airway_motion_mm", 6) for ct in (neck - disc(18, 0, -10), neck)
    )
    assert mean(hollow.abs(), disc(26, 0, -10)) > 0.03
    assert mean(solid.abs(), disc(100)) < 1e-3


def test_blotches_are_coarser_than_noise_and_finer_than_shading():
    blotches = only_change(WATER, "blotch_chance", "blotchiness", 0.03)
    whole, above_noise, slow = (blur(blotches, sigma_px)[..., RADIUS_MM < 70].std() for sigma_px in (0.0, 2.0, 24.0))
    assert above_noise > 0.8 * whole > 0.008
    assert slow < 0.3 * whole


def test_bone_contrast_spares_water():
    assert image_effects.bone_contrast(torch.tensor([1.0, 2.1]), -0.3).tolist() == pytest.approx([1.0, 1.8])


def test_glare_moves_density_without_making_any():
    image = image_effects.glare(disc(20), 0.3, 20.0)
    assert image.sum() == pytest.approx(disc(20).sum().item(), rel=1e-3)
    assert image.max() < 0.8


def test_calibration_undoes_a_gain():
    image = image_effects.calibrate(image_effects.gain(WATER, -0.3), WATER, RADIUS_MM < 150)
    assert mean(image, CENTRE) == pytest.approx(1, abs=1e-3)


def test_cupping_is_radial_and_a_crescent_is_lopsided():
    left, right = disc(10, -85), disc(10, 85)
    cupped = image_effects.cupping(WATER, 200.0, 0.2, 2.0)
    assert mean(cupped, left) == pytest.approx(mean(cupped, right))
    assert mean(cupped, CENTRE) < mean(cupped, left) - 0.1
    lopsided = image_effects.crescent(WATER, 200.0, 0.3, 3.0, value(0))
    assert mean(lopsided, left) + 0.1 < mean(lopsided, CENTRE) < mean(lopsided, right) - 0.1


def test_haze_lifts_air_and_can_flatten_contrast():
    assert image_effects.haze(torch.tensor([0.0, 1.0]), 0.2, 1.0).tolist() == pytest.approx([0.2, 1.0])


def test_the_rim_is_bright_only_beside_unseen_matter_but_the_edge_ring_all_round():
    left, right = disc(4, -98), disc(4, 98)
    rim = image_effects.bright_rim(BLANK, disc(50, 130), 200.0, 2.0, 15.0)
    assert mean(rim, right) > 0.1 > 100 * mean(rim, left)
    ring = image_effects.edge_ring(BLANK, 196.0, 0.5, 2.0)
    assert min(mean(ring, left), mean(ring, right)) > 0.2 > 100 * mean(ring, CENTRE)


def test_a_scan_is_repeatable_and_cuts_both_images_to_one_field(torso):
    def scan():
        torch.manual_seed(3)
        return simulate_cbct(torso, ScannerConfig(small_field_chance=1, perfect_chance=0))

    (cbct, ct), (again, _) = scan(), scan()
    assert torch.equal(cbct, again)
    assert not (cbct + ct)[..., radius_mm(ct) > 150].any()
    assert (cbct - ct).abs().mean() > 1e-3


def test_bodies_range_from_child_to_obese(torso):
    def area(vary, **changes):
        return (vary(torso, AnatomyConfig(**changes)) > 0.05).sum() / (torso > 0.05).sum()

    assert area(anatomy.resize_and_pose, child_chance=1, child_size_ratio=(0.5, 0.5)) == pytest.approx(0.25, abs=0.04)
    assert area(anatomy.add_layers, obese_chance=1, added_fat_mm=(30, 30)) == pytest.approx(1.46, abs=0.06)


def test_inserts_land_in_their_own_tissue(torso):
    config, tissue = AnatomyConfig(gas_chance=1, seed_chance=1, gas_diameter_mm=(8, 8)), inserts.soft_tissue(torso)
    nodule = inserts.nodule(torso, inserts.lung(torso), config)[1]
    assert torso[1][nodule == nodule.max()].mean() < 0.4
    assert (torso + inserts.gas_pocket(torso, tissue, config))[tissue].min() < 0.2
    assert 0.02 < inserts.lesion(torso, tissue, config).abs().max() <= 0.13
    assert inserts.seed(torso, tissue, config).max() > 0.2


def test_a_bolus_has_its_thickness_and_gap():
    layered = inserts.add_layer(WATER, inserts.height_above_skin_mm(WATER), value(5), value(10), value(1))
    assert (layered - WATER)[0, 0, :128, 128].sum() * 1.25 == pytest.approx(10, abs=1)
    assert mean(layered, (RADIUS_MM - 103).abs() < 0.5) < 0.3
