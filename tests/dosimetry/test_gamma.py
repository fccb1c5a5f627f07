import numpy as np
import pytest
import SimpleITK as sitk
from helpers import image_like, voxels
from plans import phantom
from scipy import ndimage

from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.errors import InputError


def small(dose):
    return phantom(dose, (20, 20, 20))


@pytest.mark.parametrize(("gy", "expected"), [(101.5, 0.5), (95.5, 1.5), (50, 2)])
def test_in_a_flat_dose_gamma_is_the_difference(gy, expected):
    assert voxels(gamma(small(lambda *_: 100), small(lambda *_: gy))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("orientation", ["LPS", "SAR"])
def test_on_a_ramp_gamma_is_the_distance_to_its_plane(orientation):
    reference = small(lambda x, y, z: 60 + 1.2 * x + 0.8 * z)  # 100 at most
    evaluated = phantom(lambda x, y, z: 63.3 + 1.2 * x + 0.8 * z, (30, 30, 30), 3)
    gammas = voxels(gamma(reference, sitk.DICOMOrient(evaluated, orientation)))
    assert gammas == pytest.approx(3.3 / np.sqrt(3**2 + 2**2 * (1.2**2 + 0.8**2)), abs=1e-3)


def test_the_cut_off_and_the_criterion_are_the_callers():
    reference = small(lambda x, y, z: np.where(x > 0, 100, 15))
    gammas = gamma(reference, reference * 1.02, percent=1, distance_mm=0.01, cutoff_percent=20)
    assert np.array_equal(np.isnan(voxels(gammas)), voxels(reference) < 20)
    assert (pass_percent(gammas), pass_percent(gamma(reference, reference * 1.02))) == (0, 100)


def test_it_agrees_with_an_exhaustive_search():
    random, grid = np.random.default_rng(0), phantom(half_mm=(10, 10, 10))
    one, noise = (ndimage.gaussian_filter(random.normal(size=(9, 9, 9)), sigma) for sigma in (2, 1))
    one, other = 50 + 100 * one, 50 + 100 * one + 25 * noise
    offsets_mm = np.mgrid[-4:4.1:0.25, -4:4.1:0.25, -4:4.1:0.25].reshape(3, -1)
    found = voxels(gamma(image_like(one, grid), image_like(other, grid)))[2:7, 2:7, 2:7].ravel()
    exact = []
    for index in np.argwhere(np.ones((5, 5, 5))) + 2:
        excess = ndimage.map_coordinates(other, index[:, None] + offsets_mm / 2.5, order=1) - one[tuple(index)]
        exact.append(min(2, np.sqrt((offsets_mm**2).sum(0) / 4 + (excess / (0.03 * one.max())) ** 2).min()))
    assert 0.1 < np.mean(np.array(exact) > 1) < 0.9
    assert np.abs(found - exact).mean() < 0.015


def test_a_dose_that_is_elsewhere_fails_and_an_empty_one_is_refused():
    reference, away = small(lambda *_: 1), small(lambda *_: 1)
    away.SetOrigin((500, 0, 0))
    assert pass_percent(gamma(reference, away)) == 0
    with pytest.raises(InputError, match="not all zero"):
        gamma(reference * 0, reference)
