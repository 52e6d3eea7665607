import io

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import partial_dependence

from app.modeling.dependence import build_grid, compute_partial_dependence
from app.modeling.trees import MIN_ROWS_FOR_GROUPING, TreeEnsemble


def make_dataset(row_count, seed=0):
    """Return `(matrix, target)`, with missing values and with ties that fall on thresholds."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(row_count, 5)).round(1).astype(np.float32)
    target = matrix[:, 0] * matrix[:, 1] + np.abs(matrix[:, 2]) + rng.normal(size=row_count) / 10
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    return matrix, target


@pytest.fixture
def forest():
    matrix, target = make_dataset(500)
    return RandomForestRegressor(10, max_leaf_nodes=40, random_state=0).fit(matrix, target)


@pytest.fixture
def booster():
    matrix, target = make_dataset(500)
    return xgboost.train({"max_depth": 4, "base_score": 0}, xgboost.DMatrix(matrix, target), 20)


def test_booster_that_splits_off_missing_values_keeps_its_predictions():
    matrix = np.tile([np.nan, 1, 2, 3], 50).astype(np.float32)[:, None]
    target = np.isfinite(matrix[:, 0])
    parameters = {"base_score": 0, "monotone_constraints": (1,)}
    booster = xgboost.train(parameters, xgboost.QuantileDMatrix(matrix, target), 2)
    trees = TreeEnsemble.from_bytes(TreeEnsemble.from_booster(booster).to_bytes())
    assert b"Infinity" in booster.save_raw("json")
    assert trees.predict(matrix) == pytest.approx(booster.inplace_predict(matrix))


def test_deserialized_forest_matches_sklearn_predictions_and_shap_values(forest):
    ensemble = TreeEnsemble.from_bytes(TreeEnsemble.from_forest(forest).to_bytes())
    matrix, _ = make_dataset(200, seed=1)
    expected = shap.TreeExplainer(forest)(matrix)
    baseline, values = ensemble.explain(matrix)
    assert ensemble.predict(matrix) == pytest.approx(forest.predict(matrix), abs=1e-5)
    assert values == pytest.approx(expected.values, abs=1e-5)
    assert baseline == pytest.approx(expected.base_values[0], abs=1e-5)


@pytest.mark.parametrize("row_count", [1, 50, MIN_ROWS_FOR_GROUPING])
def test_explain_matches_shap_with_and_without_row_grouping(booster, row_count):
    matrix, _ = make_dataset(row_count, seed=1)
    baseline, values = TreeEnsemble.from_booster(booster).explain(matrix)
    assert values == pytest.approx(shap.TreeExplainer(booster).shap_values(matrix), abs=1e-5)
    assert baseline + values.sum(axis=1) == pytest.approx(booster.inplace_predict(matrix), abs=1e-5)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("left", 0, "binary tree"),
        ("left", 10**6, "binary tree"),
        ("left", -7, "binary tree"),
        ("column", 5, "out of range"),
        ("value", np.nan, "finite float32 range"),
    ],
)
def test_from_bytes_rejects_invalid_arrays(booster, key, value, message):
    arrays = dict(np.load(io.BytesIO(TreeEnsemble.from_booster(booster).to_bytes())))
    arrays[key][0] = value
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    with pytest.raises(ValueError, match=message):
        TreeEnsemble.from_bytes(buffer.getvalue())


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_partial_dependence_matches_sklearn(names):
    matrix, target = make_dataset(120)
    features = pd.DataFrame(np.nan_to_num(matrix), columns=list("abcde"), dtype=float)
    model = RandomForestRegressor(5, random_state=0).fit(features, target)
    grids = {name: build_grid(features[name], 4) for name in names}
    expected = partial_dependence(model, features, names, custom_values=grids, method="brute")
    actual = compute_partial_dependence(
        lambda rows: model.predict(rows[features.columns]), features, grids
    )
    assert actual == pytest.approx(expected["average"][0])
