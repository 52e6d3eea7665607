import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from app.modeling.explanation import Explanation, round_to_total


def test_apply_link_scales_contributions_proportionally():
    log_odds = Explanation(0.0, pd.DataFrame({"a": [2 * np.log(3)], "b": [-np.log(3)]}))
    explanation = log_odds.apply_link(expit)
    assert explanation.baseline == 0.5
    assert explanation.contributions.iloc[0].tolist() == pytest.approx([0.5, -0.25])


def test_apply_link_uses_derivative_when_contributions_cancel():
    log_odds = Explanation(0.0, pd.DataFrame({"a": [1.0], "b": [-1.0]}))
    explanation = log_odds.apply_link(expit)
    assert explanation.contributions.iloc[0].tolist() == pytest.approx([0.25, -0.25])


def test_apply_logistic_link_gives_shapley_values_of_two_opposing_features():
    log_odds = Explanation(0.0, pd.DataFrame({"a": [2 * np.log(3)], "b": [-np.log(3)]}))
    explanation = log_odds.apply_logistic_link()
    # The probability is 0.5 with neither feature, 0.9 with a, 0.25 with b, and 0.75 with both.
    assert explanation.contributions.iloc[0].tolist() == pytest.approx([0.45, -0.2])


def test_apply_logistic_link_is_additive_bounded_and_keeps_signs_and_main_cause():
    values = np.random.default_rng(0).normal(0, 3, (500, 6))
    values[0] = 0
    log_odds = Explanation(-2.0, pd.DataFrame(values))
    explanation = log_odds.apply_logistic_link()
    contributions = explanation.contributions.to_numpy()
    assert explanation.total == pytest.approx(expit(log_odds.total))
    assert contributions.clip(min=0).sum(axis=1).max() <= 1
    assert contributions.clip(max=0).sum(axis=1).min() >= -1
    assert (np.sign(contributions) == np.sign(values)).all()
    assert (contributions.argmax(axis=1) == values.argmax(axis=1)).all()


def test_from_grouped_features_sums_contributions_by_source():
    values = np.array([[1.0, 2.0, 4.0]])
    explanation = Explanation.from_grouped_features(0, values, ["poles", "gust", "poles"])
    assert explanation.contributions.iloc[0].to_dict() == {"gust": 2, "poles": 5}


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=9))
def test_round_to_total_matches_total_and_changes_values_by_at_most_one(values):
    total = round(sum(values))
    rounded = round_to_total(values, total)
    assert sum(rounded) == total
    assert np.abs(np.subtract(rounded, values)).max() <= 1
