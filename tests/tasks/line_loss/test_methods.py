import numpy as np
import pandas as pd
import pytest
import shap

from app.modeling.estimator import Dataset
from app.tasks.line_loss.methods.comparisons import SvrEstimator
from app.tasks.line_loss.methods.subset_boost import SubsetBoostEstimator


@pytest.fixture
def dataset():
    """Return a dataset whose target depends on only two of its four features."""
    row_count = 400
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        rng.uniform(1, 2, (row_count, 4)), columns=["noise_1", "strong", "weak", "noise_2"]
    )
    target = 3 * features["strong"] - features["weak"] + rng.normal(0, 0.1, row_count)
    return Dataset(features, target.to_numpy(), pd.DataFrame({"area": range(row_count)}))


def test_subset_boost_selects_informative_features(dataset):
    diagnostics = SubsetBoostEstimator.fit(dataset).get_diagnostics()
    assert diagnostics.selected_features == ["strong", "weak"]
    assert diagnostics.rankings["weak"].spearman < -0.2


def test_svr_explanation_matches_kernel_shap(dataset):
    model = SvrEstimator.fit(dataset)
    rows = dataset.features[:3]
    typical_area = np.sinh(model.scaler.means) * model.scaler.linear_widths

    def predict(values):
        return model.predict(pd.DataFrame(values, columns=rows.columns))

    explainer = shap.KernelExplainer(predict, typical_area[None])
    expected = explainer.shap_values(rows.to_numpy(), silent=True)
    assert model.explain(rows).contributions.to_numpy() == pytest.approx(expected, abs=1e-6)
