"""Outage accuracy metrics."""

import numpy as np
import pandas as pd
import pytest

from app.tasks.outage.metrics import METRICS, PAPER_METRICS, MetricValues, score_storm


def test_metric_values_has_one_field_per_metric():
    assert set(MetricValues.model_fields) == {metric.name for metric in (*METRICS, *PAPER_METRICS)}


def test_score_storm_matches_hand_computed_paper_metrics():
    rows = pd.DataFrame({"customers": [1000.0] * 4})
    actual_share = np.array([0, 0.5, 1, 0.6])
    forecast_share = np.array([0, 0.6, 0.75, 0.2])
    scores = score_storm(rows, actual_share, forecast_share).to_json()
    expected = {
        "share_mae": 0.1875,
        "share_mse": 0.058125,
        "share_rmse": 0.241091,
        "share_mad": 0.175,
        "share_msle": (0.004165 + 0.017831 + 0.082761) / 4,
        "r100": 0.5,
        "r200": 0.5,
        "r300": 0.75,
        "r10_pct": 0.25,
        "r20_pct": 0.5,
        "r30_pct": 0.75,
    }
    paper_scores = {metric.name: scores[metric.name] for metric in PAPER_METRICS}
    assert paper_scores == pytest.approx(expected, abs=1e-6)


def test_score_storm_matches_hand_computed_metrics():
    rows = pd.DataFrame({"customers": [100.0] * 10, "district": list("aaabbbcccc")})
    actual_share = np.array([0.6, 0, 0, 0.4, 0, 0, 0, 0, 0, 0])
    scores = score_storm(rows, actual_share, actual_share / 2)
    assert scores.share_rmse == pytest.approx(np.sqrt(0.013))
    assert scores.total_error == pytest.approx(0.5)
    assert scores.capture == pytest.approx(0.6)
    assert scores.district_r == pytest.approx(1)
    assert score_storm(rows, actual_share, np.zeros(10)).capture == pytest.approx(0.1)
