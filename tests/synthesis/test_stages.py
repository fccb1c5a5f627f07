import numpy as np
import torch
from helpers import voxels

import clearcone
from clearcone.settings import Settings
from clearcone.synthesis.stages import clear_air
from clearcone.synthesis.working_scan import Slices


def test_shading_can_go_in_front_of_a_model_that_was_trained_without(cbct, ct):
    one, true_hu = cbct[:, :, 2:3], voxels(ct[:, :, 2:3])
    default, without, shaded = (
        voxels(clearcone.translate(one, "fgdm-paper", shading=on)) for on in (None, False, True)
    )
    assert np.array_equal(default, without)
    errors_hu = [np.abs(hu - true_hu)[true_hu > -500].mean() for hu in (without, shaded)]
    assert errors_hu[1] < 0.7 * errors_hu[0]


def test_an_offset_is_taken_out_of_the_air_but_not_out_of_the_lungs():
    measured = torch.zeros(1, 1, 20, 20)
    measured[..., 5:, :] = 0.8
    measured[..., 8:12, 4:8] = 0.0  # a lung that the scanner has clipped to air
    measured[..., 8:12, 16:] = 0.1  # and one that the field's edge cuts open
    corrected = 1.1 * measured + 0.12
    cleared = clear_air(Slices([0], [0], measured, [None], corrected), Settings()).values
    assert not cleared[..., :5, :].any()
    assert torch.equal(cleared[..., 5:, :], corrected[..., 5:, :])
