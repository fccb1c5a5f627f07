import numpy as np
import pytest
from helpers import voxels

import clearcone
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.stack import Stack

Z_MM, Y_MM, X_MM = np.ogrid[0:120:3, -159:160:2, -159:160:2]
RADIUS_MM = np.hypot(X_MM, Y_MM)


def coverage_of(density, field_mm=130):
    noise = np.random.default_rng(0).normal(0, 10, (Z_MM.size, Y_MM.size, X_MM.size))
    hu = np.where(field_mm > RADIUS_MM, 1000 * density - 1000 + noise, -1000).clip(min=-1000)
    return Coverage.of(Stack(hu.astype(np.float32), (2.0, 2.0), 3.0))


def unsound(coverage):
    return np.flatnonzero(~coverage.sound_slices).tolist()


def head(top_mm):
    reach = np.sqrt((X_MM / 75) ** 2 + (Y_MM / 92) ** 2 + ((Z_MM - top_mm + 90).clip(min=0) / 90) ** 2)
    return np.select([reach < 0.86, reach < 0.93, reach < 1], [1.03, 2.0, 0.95], 0)


@pytest.mark.parametrize("top_mm", [100, 112, 118, 125])
def test_a_fully_exposed_head_keeps_its_top(top_mm):
    assert unsound(coverage_of(head(top_mm))) == []


def test_a_head_that_the_cone_dims_loses_those_slices():
    assert unsound(coverage_of(head(135) * np.where(Z_MM > 108, 0.6, 1))) == [37, 38, 39]


@pytest.mark.parametrize("name", ["visible-human_VHF", "visible-human_VHM", "acrin-flt-breast_ACRIN-FLT-Breast-001"])
def test_real_heads_are_neither_cut_nor_partly_exposed(real_data, name):
    coverage = Coverage.of(Stack.of(clearcone.read_volume(real_data / "ct" / "train" / f"headneck_{name}.nii.gz")))
    assert (unsound(coverage), coverage.cut_share) == ([], 0)


def test_slices_whose_circle_the_cone_narrows_are_marked():
    field_mm = np.minimum(130, 30 + 7 * Z_MM)
    assert unsound(coverage_of(np.hypot(X_MM / 120, Y_MM / 90) < 1, field_mm))[:4] == [0, 1, 2, 3]


def test_the_rim_deepens_over_a_dark_crescent_but_not_over_skin():
    body = np.hypot(X_MM / 170, Y_MM / 105) < 1
    coverage = coverage_of(body * np.where(X_MM < 0, ((125 - RADIUS_MM) / 30).clip(0, 1), 1))
    [right, left, front] = [coverage.rim[80, 28], coverage.rim[80, 131], coverage.rim[28, 100]]
    assert (right, left, front) == (True, False, False)


def test_shoulders_count_as_cut_and_a_couch_does_not():
    couch = (Y_MM >= 92) & (Y_MM < 125)
    shoulders = (Z_MM < 25) & (np.abs(Y_MM - 30) < 45)
    assert coverage_of(np.maximum(head(200), couch)).cut_share == 0
    assert coverage_of(np.maximum(head(200), shoulders)).cut_share > 0.1


def test_a_cropped_grid_cuts_the_body_too():
    hu = np.where(np.hypot(X_MM / 150, Y_MM / 100) < 1, 0, -1000).astype(np.float32).repeat(4, 0)
    whole, cropped = (Coverage.of(Stack(part, (2.0, 2.0), 3.0)).cut_share for part in (hu, hu[:, 20:140, 25:]))
    assert whole == 0
    assert cropped > 0.1


def test_the_real_abdomens_crescent_is_not_trusted(real_data):
    image = clearcone.read_volume(real_data / "cbct" / "abdomen" / "cbct.nii.gz")
    well_seen = Coverage.of(Stack.of(image)).well_seen
    right_flank = np.s_[40:60, 160:240, 110:170]
    assert np.percentile(voxels(image)[right_flank][well_seen[right_flank]], 10) > -450
    assert well_seen[50, 135:330, 243].all()  # from the air before the skin to the spine
