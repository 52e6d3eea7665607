"""The default method: a fragility curve, corrected by boosted trees that are monotonic in wind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy
import xgboost

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.modeling.trees import TreeEnsemble
from app.tasks.outage.features import (
    MONOTONIC_FEATURES,
    REGIONAL_WINDS,
    TRACK_WIND,
    WINDS,
    FeatureBuilder,
    select_primary_winds,
)
from app.tasks.outage.fragility_curve import FragilityCurve
from app.tasks.storms.columns import WEATHER_NAMES

TREE_COUNT = 100
BIN_COUNT = 64
BOOSTING_PARAMETERS = {
    "objective": "binary:logistic",
    "eta": 0.05,
    "max_depth": 4,
    "min_child_weight": 20,
    "colsample_bynode": 0.4,
    "max_bin": BIN_COUNT,
}
TREE_ONLY_FEATURES = {"lon", "lat", "aspect_deg", *WEATHER_NAMES, *WINDS}
"""Features that the curve omits, unless they are primary winds.

A linear term in a position or a bearing is meaningless, and rain is collinear with wind.
"""


@dataclass(frozen=True)
class CurveBoostEstimator(Estimator):
    """Predicts the logit of the outage rate as the sum of `curve` and `trees`."""

    label = LazyText("Galegrid: wind curve and boosted trees")

    feature_builder: FeatureBuilder
    curve: FragilityCurve
    trees: TreeEnsemble

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        feature_builder = FeatureBuilder.fit(dataset)
        matrix = feature_builder.transform(dataset.features)
        names = feature_builder.column_names
        primary_winds = select_primary_winds(names)
        tree_only_features = TREE_ONLY_FEATURES - set(primary_winds)
        curve_columns = [
            index for index, name in enumerate(names) if name not in tree_only_features
        ]
        curve = FragilityCurve.fit(matrix, names, curve_columns, dataset.target)
        base_margin = curve.predict_logit(matrix)

        # The trees would use the regional wind to identify the storm, and overfit.
        masked_features = list(REGIONAL_WINDS.values())
        if TRACK_WIND in primary_winds:
            # Track wind errors cover entire regions. The trees would memorize them by position
            # and wind speed.
            masked_features += [TRACK_WIND, "lon", "lat"]
        matrix[:, np.isin(names, masked_features)] = 0
        training_data = xgboost.QuantileDMatrix(
            matrix, dataset.target, base_margin=base_margin, max_bin=BIN_COUNT
        )
        constraints = tuple(int(name in MONOTONIC_FEATURES) for name in names)
        parameters = {**BOOSTING_PARAMETERS, "monotone_constraints": constraints}
        booster = xgboost.train(parameters, training_data, TREE_COUNT)
        return cls(feature_builder, curve, TreeEnsemble.from_booster(booster))

    def predict(self, features: pd.DataFrame) -> FloatArray:
        matrix = self.feature_builder.transform(features)
        return np.asarray(
            scipy.special.expit(self.curve.predict_logit(matrix) + self.trees.predict(matrix))
        )

    def explain(self, features: pd.DataFrame) -> Explanation:
        matrix = self.feature_builder.transform(features)
        tree_baseline, contributions = self.trees.explain(matrix)
        contributions[:, self.curve.columns] += self.curve.compute_terms(matrix)
        baseline = self.curve.intercept + tree_baseline
        explanation = Explanation.from_grouped_features(
            baseline, contributions, self.feature_builder.sources
        )
        return explanation.apply_logistic_link()

    def save(self) -> dict[str, bytes]:
        return {
            "design.json": self.feature_builder.model_dump_json().encode(),
            "curve.json": self.curve.model_dump_json().encode(),
            "trees.npz": self.trees.to_bytes(),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(
            FeatureBuilder.model_validate_json(files["design.json"]),
            FragilityCurve.model_validate_json(files["curve.json"]),
            TreeEnsemble.from_bytes(files["trees.npz"]),
        )
