"""The published method: screening, feature subset selection, boosted trees and DBSCAN.

docs/methods.md lists the choices made where the paper gives no detail.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xgboost

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.encoding import FeatureEncoder
from app.modeling.estimator import Dataset
from app.modeling.forest import TreeEnsembleEstimator
from app.modeling.trees import TreeEnsemble
from app.tasks.line_loss.clusters import Clusterer, Labels
from app.tasks.line_loss.methods import dbscan
from app.tasks.line_loss.methods.screening import drop_invalid_rates
from app.tasks.line_loss.schemas import FeatureRelevance, SubsetBoostDiagnostics

TREE_COUNT = 100
XGBOOST_PARAMETERS = {"eta": 0.1, "max_depth": 3, "base_score": 0}
VALIDATION_FOLD_COUNT = 3
MAX_SELECTION_ROWS = 5000
PLOTTED_DISTANCE_COUNT = 200


def _train_booster(features: pd.DataFrame, rate_pct: FloatArray) -> xgboost.Booster:
    training_data = xgboost.DMatrix(features.to_numpy(), rate_pct)
    return xgboost.train(XGBOOST_PARAMETERS, training_data, TREE_COUNT)


def _rank_features(dataset: Dataset) -> pd.DataFrame:
    """Return each feature's `importance` and `spearman`, sorted by the mean of the two ranks."""
    features = dataset.features
    gains = _train_booster(features, dataset.target).get_score(importance_type="total_gain")
    importance = pd.Series(
        [gains.get(f"f{index}", 0) for index in range(features.shape[1])], features.columns
    )
    target_name = " "  # no header is normalized to this name
    correlations = features.assign(**{target_name: dataset.target}).corr("spearman")
    table = pd.DataFrame(
        {
            "importance": importance / importance.sum(),
            "spearman": correlations[target_name].drop(target_name),
        }
    ).fillna(0)
    mean_ranks = table.abs().rank(ascending=False).mean(axis=1)
    return table.iloc[np.argsort(mean_ranks, kind="stable")]


def _compute_validation_mse(dataset: Dataset, feature_names: list[str]) -> float:
    """Return the MSE with only `feature_names`, cross-validated by area."""
    features = dataset.features[feature_names]
    rate_pct = dataset.target
    folds = pd.factorize(dataset.rows["area"])[0] % VALIDATION_FOLD_COUNT
    residuals = []
    for fold in np.unique(folds):
        is_test = folds == fold
        booster = _train_booster(features[~is_test], rate_pct[~is_test])
        residuals.append(booster.inplace_predict(features[is_test].to_numpy()) - rate_pct[is_test])
    return float(np.mean(np.concatenate(residuals) ** 2))


@dataclass(frozen=True)
class SubsetBoostEstimator(TreeEnsembleEstimator, Clusterer):
    label = LazyText("Published method: selected features, DBSCAN and boosted trees")
    comparison_methods = ("svr", "forest")

    diagnostics: SubsetBoostDiagnostics | None = None
    """None for a loaded model."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        screened = drop_invalid_rates(dataset)
        row_count = len(screened.target)
        sample = screened[np.arange(0, row_count, math.ceil(row_count / MAX_SELECTION_ROWS))]
        rankings = _rank_features(sample)
        subset_mse = []
        for feature_count in range(1, len(rankings) + 1):
            dataset.progress(feature_count / len(rankings))
            subset_mse.append(_compute_validation_mse(sample, list(rankings.index[:feature_count])))
        features = screened.features[rankings.index[: np.argmin(subset_mse) + 1]]
        distances = dbscan.compute_k_distances(dbscan.standardize_features(features))
        diagnostics = SubsetBoostDiagnostics(
            screened_out_count=len(dataset.target) - row_count,
            rankings={
                str(name): FeatureRelevance(importance=row["importance"], spearman=row["spearman"])
                for name, row in rankings.iterrows()
            },
            subset_mse=subset_mse,
            selected_features=list(features.columns),
            k_distances=np.quantile(distances, np.linspace(0, 1, PLOTTED_DISTANCE_COUNT)).tolist(),
            radius=float(distances[dbscan.find_knee(distances)]),
        )
        trees = TreeEnsemble.from_booster(_train_booster(features, screened.target))
        return cls(FeatureEncoder.fit(features), trees, diagnostics)

    def cluster_areas(self, features: pd.DataFrame) -> Labels:
        """Cluster with DBSCAN on the selected features."""
        return dbscan.cluster_with_dbscan(features[self.encoder.numeric_columns])

    def get_diagnostics(self) -> SubsetBoostDiagnostics | None:
        return self.diagnostics
