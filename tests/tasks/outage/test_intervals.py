"""Outage prediction intervals."""

import numpy as np
import pandas as pd
import pytest

from app.modeling.estimator import Dataset
from app.tasks.outage.intervals import (
    FORECAST_TRACK_NORM,
    IntervalModel,
    compute_aggregate_interval,
    shift_share,
)


def test_total_half_width_is_t_quantile_times_rms_residual():
    rows = pd.DataFrame({"subject": list("ABC"), "customers": 1000.0})
    actual_share = shift_share(0.5, [0.4, -0.4, 0.4])
    model = IntervalModel.fit(Dataset(rows, actual_share, rows), np.full(3, 0.5))
    t_quantile = 1.638  # At 90%, with 3 degrees of freedom.
    assert model.total_half_width == pytest.approx(t_quantile * 0.4, rel=1e-3)


def test_aggregate_interval_adds_model_and_weather_errors_in_quadrature():
    low, high = compute_aggregate_interval(0.5, 0.3, (np.array(0.4), np.array(0.0)))
    assert low == pytest.approx(0.3775, abs=1e-3)  # A logit of -0.5.
    assert high == pytest.approx(0.5744, abs=1e-3)  # A logit of 0.3.


@pytest.mark.parametrize(
    ("spread", "expected_half_width"), [(0, 0.5), (0.5, 0.5 * 2**0.25), (3, 3.0006)]
)
def test_forecast_track_interval_contains_model_and_weather_errors(spread, expected_half_width):
    bounds = compute_aggregate_interval(0.5, 0.5, (spread, spread), FORECAST_TRACK_NORM)
    expected = shift_share(0.5, [-expected_half_width, expected_half_width])
    assert bounds == pytest.approx(expected, abs=1e-4)


def test_aggregate_interval_is_symmetric_for_symmetric_uncertainty():
    uncertainty = 0.8 * np.log(3)
    bounds = compute_aggregate_interval(0.5, 0.6 * np.log(3), (uncertainty, uncertainty))
    assert bounds == pytest.approx((0.25, 0.75), abs=0.001)
