import numpy as np
import pytest
import shap

from app.modeling.explanation import compute_shapley_values


@pytest.fixture
def samples():
    return np.random.default_rng(0).normal(size=(7, 4))


@pytest.fixture
def rows(samples):
    return samples[:-1]


@pytest.fixture
def reference(samples):
    return samples[-1]


def predict_with_interactions(x):
    return x[:, 0] * x[:, 1] * x[:, 2] + np.tanh(x[:, 3] - x[:, 0]) + (x[:, 1] > 0)


def compute_with_shap(predict, rows, reference):
    return shap.explainers.Exact(predict, reference[None])(rows).values


def test_shapley_values_of_single_columns_match_shap(rows, reference):
    values = compute_shapley_values(predict_with_interactions, rows, reference, list("abcd"))
    expected = compute_with_shap(predict_with_interactions, rows, reference)
    np.testing.assert_allclose(np.column_stack(list(values.values())), expected, atol=1e-9)


def test_shapley_values_treat_column_group_as_one_player(rows, reference):
    def predict_from_coalitions(coalitions):
        column_masks = coalitions[:, [1, 0, 2, 0]]
        return predict_with_interactions(np.where(column_masks, rows[0], reference))

    values = compute_shapley_values(predict_with_interactions, rows[:1], reference, list("baca"))
    expected = compute_with_shap(predict_from_coalitions, np.ones((1, 3)), np.zeros(3))
    np.testing.assert_allclose([values[name][0] for name in "abc"], expected[0], atol=1e-9)


def test_shapley_values_explain_outputs_independently(rows, reference):
    values = compute_shapley_values(lambda x: x[:, :2] * [2, 3], rows, reference, list("abbb"))
    differences = (rows - reference)[:, :2]
    np.testing.assert_allclose(values["a"], differences * [2, 0], atol=1e-12)
    np.testing.assert_allclose(values["b"], differences * [0, 3], atol=1e-12)
