"""Estimators that are a sum of trees, including the random forest that two papers use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from app.core.types import FloatArray
from app.modeling.encoding import FeatureEncoder
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.modeling.trees import TreeEnsemble

# The papers give no hyperparameters, so these are the conventional ones for a regression forest.
FOREST_PARAMETERS = {
    "n_estimators": 100,
    "max_features": 1 / 3,
    "min_samples_leaf": 5,
    "random_state": 0,
}
# These limits keep training and interactive explanations fast. The papers' datasets are too small
# to reach them.
MAX_ROWS_PER_TREE = 20_000
MAX_LEAF_COUNT = 1_000

ENCODER_FILE = "encoding.json"
TREES_FILE = "trees.npz"


def fit_forest(features: pd.DataFrame, target: FloatArray) -> tuple[FeatureEncoder, Any]:
    """Return the fitted encoder and the `RandomForestRegressor` fitted on its output."""
    encoder = FeatureEncoder.fit(features)
    forest = RandomForestRegressor(
        **FOREST_PARAMETERS,
        max_samples=min(len(target), MAX_ROWS_PER_TREE),
        max_leaf_nodes=MAX_LEAF_COUNT,
        n_jobs=-1,
    )
    return encoder, forest.fit(encoder.transform(features), target)


@dataclass(frozen=True)
class TreeEnsembleEstimator(Estimator):
    encoder: FeatureEncoder
    trees: TreeEnsemble

    def predict(self, features: pd.DataFrame) -> FloatArray:
        return self.trees.predict(self.encoder.transform(features))

    def explain(self, features: pd.DataFrame) -> Explanation:
        baseline, shap_values = self.trees.explain(self.encoder.transform(features))
        return Explanation.from_grouped_features(baseline, shap_values, self.encoder.sources)

    def save(self) -> dict[str, bytes]:
        return {
            ENCODER_FILE: self.encoder.model_dump_json().encode(),
            TREES_FILE: self.trees.to_bytes(),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        encoder = FeatureEncoder.model_validate_json(files[ENCODER_FILE])
        return cls(encoder, TreeEnsemble.from_bytes(files[TREES_FILE]))


class RandomForestEstimator(TreeEnsembleEstimator):
    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        encoder, forest = fit_forest(dataset.features, dataset.target)
        return cls(encoder, TreeEnsemble.from_forest(forest))
