"""The outage estimators: persistence, explanations and feature selection."""

import numpy as np
import pandas as pd
import pytest
import shap
from scipy.special import logit

from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.tasks.outage.methods.curve_boost import CurveBoostEstimator
from app.tasks.outage.methods.random_forest import ReducedForestEstimator, classify_correlation
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.task import OUTAGE
from tests.support.driver import make_small_territory


@pytest.fixture
def driver_with_storm(driver):
    """Import past storms and the weather of an upcoming storm."""
    driver.import_history(make_small_territory())
    driver.import_file("storm", make_small_territory().generate_weather("Yagi"), yes=True)
    return driver


@pytest.mark.parametrize("method", OUTAGE.estimators.names)
@pytest.mark.slow
def test_loaded_model_explanation_sums_to_forecast(driver_with_storm, method):
    run, table = driver_with_storm.run_task(method=method)
    loaded_run = driver_with_storm.load_run(run)
    assert loaded_run.model.card.method == method
    assert table["share"].between(0, 1).all()
    explanation = loaded_run.explain(slice(0, 40))
    assert explanation.total == pytest.approx(table["share"][:40], abs=1e-5)
    assert list(explanation.contributions) == list(loaded_run.model.card.columns)


def test_curve_boost_explanation_matches_shap_library(driver_with_storm):
    data = OUTAGE.open_data(driver_with_storm.snapshot)
    dataset = data.get_training_source(OutageOptions()).load()
    model = CurveBoostEstimator.fit(dataset)
    features = dataset.features.iloc[::30]
    matrix = model.feature_builder.transform(features)
    shap_values = shap.TreeExplainer(model.trees.booster).shap_values(matrix).astype(float)
    term_count = len(model.curve.columns)
    linear_explainer = shap.LinearExplainer((np.ones(term_count), 0), np.zeros((1, term_count)))
    shap_values[:, model.curve.columns] += linear_explainer.shap_values(
        model.curve.compute_terms(matrix)
    )
    logit_contributions = pd.DataFrame(shap_values.T).groupby(model.feature_builder.sources).sum().T

    explanation = model.explain(features)
    logit_explanation = Explanation(logit(explanation.baseline), logit_contributions)
    expected = logit_explanation.apply_logistic_link().contributions[
        explanation.contributions.columns
    ]
    assert explanation.contributions.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)


def make_dataset(informative_feature):
    """Return a dataset whose target depends only on wind and `informative_feature`."""
    rng = np.random.default_rng(0)
    names = ["max_wind_ms", "elevation_m", "poles", *(f"noise_{index}" for index in range(9))]
    features = pd.DataFrame(rng.random((1500, len(names))), columns=names)
    share = features["max_wind_ms"] * (0.2 + 0.8 * features[informative_feature])
    return Dataset(features, share.to_numpy(), pd.DataFrame({"subject": ["A"] * len(share)}))


@pytest.mark.parametrize("informative_feature", ["elevation_m", "poles"])
def test_reduced_forest_selects_informative_features(informative_feature):
    model = ReducedForestEstimator.fit(make_dataset(informative_feature))
    diagnostics = model.get_diagnostics()
    expected_features = ["max_wind_ms", informative_feature]
    assert len(diagnostics.candidate_features) == 9
    assert diagnostics.selected_features == expected_features
    assert model.encoder.numeric_columns == expected_features
    assert diagnostics.correlation_bands["max_wind_ms"] == "strong"
    assert diagnostics.correlation_bands[informative_feature] == "significant"
    assert diagnostics.correlation_bands["noise_0"] == "weak"
    assert sum(diagnostics.importance.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("correlation", "expected"),
    [(0.39, "weak"), (-0.4, "significant"), (0.69, "significant"), (0.7, "strong")],
)
def test_classify_correlation_assigns_boundary_to_higher_band(correlation, expected):
    assert classify_correlation(correlation) == expected
