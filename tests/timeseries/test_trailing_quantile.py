"""The rolling quantile of the cleaning statistics, against pandas."""

import numpy as np
import pandas as pd
import pytest

from app.timeseries import cleaning
from app.timeseries.day_arrays import forward_fill, shift_days


@pytest.mark.parametrize("day_count", [1, 3, 40, 200])
def test_trailing_quantile_equals_rolling_quantile(day_count):
    rng = np.random.default_rng(day_count)
    values = np.where(rng.random(day_count) < 0.4, np.nan, rng.normal(size=day_count))
    window = pd.Series(values).rolling(14, min_periods=min(cleaning.MIN_WINDOW_DAYS, day_count))
    expected = forward_fill(shift_days(window.quantile(0.75).to_numpy()))
    quantiles = cleaning._compute_trailing_quantile(values, 14, 0.75)
    np.testing.assert_allclose(quantiles[:, 0], expected)
