import numpy as np
import pytest
from helpers import voxels
from scipy import ndimage

import clearcone
from clearcone.records.body import body_mask

Y_MM, X_MM = np.mgrid[-200:200:1.25, -250:250:1.25]
PATIENT = np.hypot(X_MM / 160, Y_MM / 100) < 1


def slab(top_mm, bottom_mm, half_width_mm=230):
    return (top_mm <= Y_MM) & (bottom_mm > Y_MM) & (np.abs(X_MM) < half_width_mm)


def shell(gap_mm):
    inner, outer = (np.hypot(X_MM / (160 + mm), Y_MM / (100 + mm)) < 1 for mm in (gap_mm, gap_mm + 3))
    return outer & ~inner & (Y_MM < 100)


SUPPORTS = {
    "hollow couch": slab(100, 150) & ~slab(104, 146, 226),
    "solid couch": slab(100, 140),
    "solid couch under a mattress": slab(115, 165),
    "rails": slab(130, 150, 200) & ~slab(130, 150, 180),
    "mask that is fixed to the couch": shell(6) | slab(100, 104),
}


def scan(support):
    hu = np.where(support, 150.0, -1000)
    hu[PATIENT] = 0
    hu[np.hypot((np.abs(X_MM) - 80) / 65, Y_MM / 70) < 1] = -850  # lungs
    return hu


@pytest.mark.parametrize("support", SUPPORTS)
@pytest.mark.parametrize("degrees", [0, 3, 90, 180])
def test_only_the_patient_is_body_however_they_lie(support, degrees):
    hu, patient = (ndimage.rotate(one, degrees, order=1) for one in (scan(SUPPORTS[support]) + 1000, PATIENT * 1.0))
    [body] = body_mask(hu[None] - 1000, (1.25, 1.25))
    assert (body != (patient > 0.5)).sum() < 0.01 * PATIENT.sum()


@pytest.mark.parametrize("board_hu", [-530, -500, -470])
def test_a_board_that_noise_takes_to_both_sides_of_the_threshold_is_no_body(board_hu):
    board = slab(99, 140) & ~PATIENT
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 250, board.shape), 2)
    [body] = body_mask((np.where(board, board_hu, scan(board)) + noise)[None], (1.25, 1.25))
    assert (body != PATIENT).sum() < 0.003 * PATIENT.sum()


def test_a_solid_couch_is_no_body_beyond_the_patients_end():
    couch = SUPPORTS["solid couch"]
    body = body_mask(np.array([scan(couch)] * 3 + [np.where(couch, 150, -1000)] * 2), (1.25, 1.25))
    assert body.any((1, 2)).tolist() == [True, True, True, False, False]


def test_an_arm_beside_the_patient_is_body():
    hu = scan(SUPPORTS["solid couch"])
    hu[arm := np.hypot(X_MM - 205, Y_MM - 65) < 35] = 30
    assert body_mask(hu[None], (1.25, 1.25))[0][arm].mean() > 0.95


def test_a_real_couch_and_its_air_are_left_out(real_data):
    ct = clearcone.read_volume(real_data / "cbct" / "abdomen" / "planning_ct.nii.gz")[:, :, ::10]
    body = body_mask(voxels(ct), ct.GetSpacing()[:2])
    assert not body[:, 395:].any()
    assert [ndimage.label(section)[1] for section in body] == [1] * len(body)
    assert (voxels(ct)[-1][body[-1]] < -700).mean() > 0.2  # the lungs
