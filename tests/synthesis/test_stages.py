from dataclasses import replace

import numpy as np
from helpers import voxels

import clearcone
from clearcone.settings import DEFAULTS
from clearcone.synthesis.translation import Output, Translation


def test_a_stage_can_be_added_from_outside_and_leaves_the_original_as_it_was(cbct):
    def raise_by_slice(slices, settings):
        return replace(slices, values=slices.values + slices.values.new_tensor(slices.numbers).view(-1, 1, 1, 1) / 100)

    plain = Translation(cbct[:, :, :3], clearcone.load_model("shading"))
    longer = plain.followed_by(raise_by_slice)
    added_hu = longer.slices([2, 1], DEFAULTS) - plain.slices([2, 1], DEFAULTS)
    assert np.median(added_hu, (1, 2)).tolist() == [20, 10]
    assert np.array_equal(*(one.slices([1], DEFAULTS, Output.CORRECTED) for one in (plain, longer)))


def test_shading_can_go_in_front_of_a_model_that_was_trained_without(cbct, ct):
    one, true_hu = cbct[:, :, 2:3], voxels(ct[:, :, 2:3])
    default, without, shaded = (
        voxels(clearcone.translate(one, "fgdm-paper", shading=on)) for on in (None, False, True)
    )
    assert np.array_equal(default, without)
    errors_hu = [np.abs(hu - true_hu)[true_hu > -500].mean() for hu in (without, shaded)]
    assert errors_hu[1] < 0.7 * errors_hu[0]
