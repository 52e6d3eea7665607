"""The scoreboard's verdict agrees with every column of its table."""

import pytest

from app.services.model_comparison import ModelComparison
from app.tasks.outage.task import OUTAGE

ZERO_SCORES = {"share_rmse": 0.2, "total_error": 1.0, "capture": 0.1, "district_r": None}
BETTER_SCORES = {"share_rmse": 0.1, "total_error": 0.5, "capture": 0.4, "district_r": 0.9}


@pytest.mark.parametrize(
    ("changed_scores", "expected_text"),
    [
        ({}, "This model beats"),
        ({"total_error": 1.004}, "This model beats"),
        ({"total_error": 1.36}, "Worse: Storm total error is 136%, against 100%"),
        ({"capture": 0.05}, "Worse: Capture is 5%, against 10%"),
        ({"share_rmse": 0.1999}, "This model does not beat"),
    ],
)
def test_verdict_follows_displayed_scores(changed_scores, expected_text):
    scores = {"galegrid": BETTER_SCORES | changed_scores, "zero": ZERO_SCORES}
    assert expected_text in str(ModelComparison(OUTAGE, "galegrid", scores).verdict)


def test_verdict_does_not_call_scored_baseline_untested():
    verdict = ModelComparison(OUTAGE, "zero", {"zero": ZERO_SCORES}).verdict
    assert str(verdict) == "No other baseline was scored on this data."
