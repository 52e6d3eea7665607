"""Baseline estimators that predict a constant."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset, Estimator
from app.modeling.explanation import Explanation

VALUE_FILE = "value.json"


@dataclass(frozen=True)
class MeanBaseline(Estimator):
    label = LazyText("Training mean, or “No-model”")

    value: float

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        return cls(float(dataset.target.mean()))

    def predict(self, features: pd.DataFrame) -> FloatArray:
        return np.full(len(features), self.value)

    def explain(self, features: pd.DataFrame) -> Explanation:
        contributions = pd.DataFrame(0.0, index=range(len(features)), columns=features.columns)
        return Explanation(self.value, contributions)

    def save(self) -> dict[str, bytes]:
        return {VALUE_FILE: json.dumps(self.value).encode()}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(float(json.loads(files[VALUE_FILE])))


class ZeroBaseline(MeanBaseline):
    label = LazyText("Zero")

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        return cls(0.0)
