import numpy as np
from helpers import voxels

import clearcone


def test_shading_can_go_in_front_of_a_model_that_was_trained_without(cbct, ct):
    one, true_hu = cbct[:, :, 2:3], voxels(ct[:, :, 2:3])
    default, without, shaded = (
        voxels(clearcone.translate(one, "fgdm-paper", shading=on)) for on in (None, False, True)
    )
    assert np.array_equal(default, without)
    errors_hu = [np.abs(hu - true_hu)[true_hu > -500].mean() for hu in (without, shaded)]
    assert errors_hu[1] < 0.7 * errors_hu[0]
