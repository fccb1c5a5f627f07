import numpy as np
import pytest
from scipy import ndimage

from clearcone.records.masks import grown, shrunk


@pytest.mark.parametrize("window", [(3, 1), (5, 9), (21, 13), (7, 7, 7), (41, 3)])
def test_growing_and_shrinking_equal_scipys_filters(window):
    mask, axes = np.random.default_rng(0).random((9, 17, 30)) > 0.997, range(3 - len(window), 3)
    assert np.array_equal(grown(mask, window), ndimage.maximum_filter(mask, window, axes=axes))
    assert np.array_equal(shrunk(~mask, window), ndimage.minimum_filter(~mask, window, axes=axes))
