"""Offsets, gains and padding: each odd file must be read as its clean one is."""

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import assert_equal_results, image_like, voxels

import clearcone
from clearcone import Scan
from clearcone.records.intensity import interpret, to_hu
from clearcone.registration.resampling import in_hu
from clearcone.synthesis.stack import Stack

pytestmark = pytest.mark.filterwarnings("ignore:.*(was taken off|were scaled)")

GAINS = [0.3, 0.45, 0.75, 1.25, 1.6, 2]


def with_gain(image, gain):
    return image_like(np.rint((voxels(image).clip(min=-1000) + 1000) * gain - 1000).astype(np.int16), image)


def outside_field(image, radius_mm, value):
    stack = Stack.of(image)
    inside = stack.distance_mm(*np.subtract(stack.hu.shape[1:], 1) / 2) < radius_mm
    return image_like(np.where(inside, voxels(image), value), image)


def body_error_hu(result, clean):
    return np.abs(voxels(result) - voxels(clean))[voxels(clean) > -500].mean()


@pytest.fixture(scope="module")
def scan(cbct):
    return cbct[:, :, 2:4]


@pytest.fixture(scope="module")
def clean(scan):
    return clearcone.translate(scan)


@pytest.mark.parametrize("gain", GAINS)
def test_a_scanners_gain_does_not_reach_the_result(scan, clean, gain):
    assert body_error_hu(clearcone.translate(with_gain(scan, gain)), clean) < 2


@pytest.mark.parametrize("model", ["stylenet", "shading"])
def test_nor_with_the_other_models(scan, model):
    assert body_error_hu(*(clearcone.translate(with_gain(scan, gain), model) for gain in (0.75, 1))) < 2


def test_a_large_gain_is_reported(scan):
    with pytest.warns(UserWarning, match="soft tissue lies near -5.. HU"):
        assert "values scaled by" in clearcone.translate(Scan(with_gain(scan, 0.5))).derivation.description


@pytest.mark.parametrize("gain", [0.5, 1.3])
def test_a_planning_ct_with_a_gain_is_refused(ct, gain):
    with pytest.raises(clearcone.InputError, match="are not HU"):
        in_hu(with_gain(ct, gain))


@pytest.mark.parametrize("gain", [0.1, 4])
def test_a_gain_beyond_correction_is_refused(scan, gain):
    with pytest.raises(clearcone.InputError, match="are not HU"):
        clearcone.translate(with_gain(scan, gain))


def test_twice_the_gain_with_an_offset_is_read(scan, clean):
    assert body_error_hu(clearcone.translate(with_gain(scan, 2) + 1024), clean) < 2


@pytest.mark.parametrize("offset", [-1000, -1024])
def test_an_intercept_applied_twice_is_refused_until_that_is_stated(scan, clean, offset):
    with pytest.raises(clearcone.InputError, match=r"applied twice.*--hu-offset"):
        clearcone.translate(scan + offset)
    assert_equal_results(clearcone.translate(scan + offset, hu_offset=offset), clean)


@pytest.mark.parametrize("padding", [-2000, -1024, 0, 1024])
def test_an_offset_is_found_under_any_padding_and_among_streaks(scan, padding):
    streaked = image_like(voxels(scan) + np.random.default_rng(0).normal(0, 200, voxels(scan).shape).round(), scan)
    view, scale = interpret(Scan(outside_field(streaked, 220, padding - 1024) + 1024))
    assert scale.hu_offset == 1024
    assert np.array_equal(to_hu(view, scale).round(), Stack.of(outside_field(streaked, 220, -2000)).hu)


def test_an_offset_is_found_after_resampling_has_made_values_negative(ct):
    shift = sitk.TranslationTransform(3, (0.6, 0.6, 0))
    resampled = sitk.Resample(sitk.Cast(ct + 1024, sitk.sitkFloat32), shift, sitk.sitkBSpline)
    assert voxels(resampled).min() < -20
    assert interpret(Scan(resampled))[1].hu_offset == 1024


@pytest.mark.parametrize("offset", [1000, 1024])
def test_a_planning_cts_air_tells_its_offset_and_without_air_it_is_asked_for(ct, offset):
    noisy = voxels(ct) + np.random.default_rng(0).normal(0, 10, voxels(ct).shape).round()
    stored = image_like((noisy + offset).clip(min=0), ct)
    assert interpret(Scan(stored), is_calibrated=True)[1].hu_offset == offset
    with pytest.raises(clearcone.InputError, match="1000 or 1024"):
        in_hu(sitk.Mask(stored, ct > -1000))


def test_a_skull_with_its_surrounding_air_masked_is_not_taken_for_an_offset():
    radius_mm = np.hypot(*np.ogrid[-128:128, -128:128])
    noise = np.random.default_rng(0).normal(0, 20, (3, 256, 256))
    hu = np.where(radius_mm < 90, noise + np.where((radius_mm > 76) & (radius_mm < 84), 1100, 30), -1000)
    assert interpret(Scan(sitk.GetImageFromArray(hu)))[1].hu_offset == 0


def test_a_dark_scan_with_an_offset_is_refused_as_ambiguous_until_that_is_stated(scan, clean):
    stored = outside_field(with_gain(scan, 0.45), 222, -2000) + 1000
    with pytest.raises(clearcone.InputError, match="air seems to lie near 0"):
        clearcone.translate(stored)
    assert body_error_hu(clearcone.translate(stored, hu_offset=1000), clean) < 3


@pytest.mark.parametrize("padding", [0, -500, 3071])
@pytest.mark.parametrize("radius_mm", [130, 220])
def test_a_flat_region_at_the_border_is_padding_whatever_its_value(scan, padding, radius_mm):
    odd, usual = (clearcone.translate(outside_field(scan, radius_mm, value)) for value in (padding, -1000))
    assert_equal_results(odd, usual)


def test_water_in_a_planning_ct_stays_and_its_zero_padding_is_unknown(ct):
    hu = voxels(outside_field(ct, 200, 0))
    hu[:, 180:200, 180:200] = 0
    read = voxels(in_hu(image_like(hu, ct)))
    assert np.isnan(read[:, :20, :20]).all()
    assert np.allclose(read[:, 100:284, 100:284], hu[:, 100:284, 100:284], atol=0.01)


def test_the_real_faulty_files_give_their_clean_results(real_data):
    def translated(name, part=np.s_[:, :, :]):
        return clearcone.translate(clearcone.read_volume(real_data / f"{name}.nii.gz")[part])

    clean = translated("faults/clean")
    assert body_error_hu(translated("faults/dark"), clean) < 10
    assert_equal_results(translated("faults/zero_padding"), clean)
    assert body_error_hu(translated("faults/slightly_skewed"), clean) < 10  # its pixels are 0.4% smaller too
    thorax = translated("cbct/thorax_4d/cbct", np.s_[:, :, 23:24])
    assert_equal_results(voxels(translated("faults/signed_offset")).squeeze(), voxels(thorax).squeeze())


@pytest.mark.parametrize("name", ["faults/clean", "cbct/thorax_4d/cbct"])
def test_real_scans_are_read_alike_at_every_gain_and_with_an_offset(real_data, name):
    image = clearcone.read_volume(real_data / f"{name}.nii.gz")
    image = image[:, :, image.GetDepth() // 2 - 1 :][:, :, :2]
    clean = clearcone.translate(image, "shading")
    assert max(body_error_hu(clearcone.translate(with_gain(image, gain), "shading"), clean) for gain in GAINS) < 10
    assert interpret(Scan(image + 1024))[1].hu_offset == 1024
