"""A baseline method: the fragility curve with the cell's wind as its only input."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation
from app.tasks.outage.features import FeatureBuilder, select_primary_winds
from app.tasks.outage.fragility_curve import FragilityCurve


@dataclass(frozen=True)
class WindCurveEstimator(Estimator):
    label = LazyText("Wind-only curve")

    feature_builder: FeatureBuilder
    curve: FragilityCurve

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        winds = dataset.features[select_primary_winds(dataset.features)]
        feature_builder = FeatureBuilder.fit(Dataset(winds, dataset.target, dataset.rows))
        matrix = feature_builder.transform(winds)
        names = feature_builder.column_names
        curve = FragilityCurve.fit(matrix, names, range(len(names)), dataset.target)
        return cls(feature_builder, curve)

    def predict(self, features: pd.DataFrame) -> FloatArray:
        return np.asarray(
            scipy.special.expit(self.curve.predict_logit(self.feature_builder.transform(features)))
        )

    def explain(self, features: pd.DataFrame) -> Explanation:
        terms = self.curve.compute_terms(self.feature_builder.transform(features))
        sources = [self.feature_builder.sources[column] for column in self.curve.columns]
        explanation = Explanation.from_grouped_features(self.curve.intercept, terms, sources)
        return explanation.apply_logistic_link()

    def save(self) -> dict[str, bytes]:
        return {
            "design.json": self.feature_builder.model_dump_json().encode(),
            "curve.json": self.curve.model_dump_json().encode(),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(
            FeatureBuilder.model_validate_json(files["design.json"]),
            FragilityCurve.model_validate_json(files["curve.json"]),
        )
