import numpy as np
import pytest
from scipy.signal import lfilter

from app.timeseries.filters import accumulate_with_decay


@pytest.mark.parametrize("shape", [(1,), (2,), (300,), (1, 4), (300, 4)])
def test_accumulate_with_decay_matches_lfilter(shape):
    values = np.random.default_rng(0).normal(size=shape)
    values[250:251] = np.nan
    original = values.copy()

    sums = accumulate_with_decay(values, 0.8)

    np.testing.assert_allclose(sums, lfilter([1], [1, -0.8], original, axis=0), strict=True)
    np.testing.assert_array_equal(values, original)
