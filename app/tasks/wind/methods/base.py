"""Base classes of the wind estimators: one model per farm, limited by capacity and cut-out."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import RootModel

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Dataset, Estimator, merge_member_files, select_member_files
from app.modeling.explanation import Explanation
from app.tasks.wind.batch import StepHorizons, WindBatch
from app.tasks.wind.columns import LIMITS
from app.tasks.wind.events import compute_operating_fraction
from app.tasks.wind.farm import Farm

type OutlierCounts = dict[str, list[int]]
"""For each measured column, the number of values with each `OutlierFlag`."""


class CleaningDiagnostics(RootModel[dict[str, OutlierCounts]], Schema):
    """The `OutlierCounts` of each farm whose training data was cleaned, by farm name."""


class FarmModel(ABC):
    """The model of one farm. The defaults suit a model with no parameters."""

    @classmethod
    @abstractmethod
    def fit(cls, farm: Farm) -> Self: ...

    @abstractmethod
    def predict(self, farm: Farm, horizons: StepHorizons) -> FloatArray:
        """Return the power in kW, before the capacity and cut-out limits."""

    def explain(self, farm: Farm, horizons: StepHorizons) -> Explanation:
        """Split the result of `predict` into a baseline and feature contributions."""
        return Explanation(self.predict(farm, horizons), pd.DataFrame(index=range(len(horizons))))

    def get_outlier_counts(self) -> OutlierCounts:
        """Return the result of cleaning the training data. Empty for a loaded model."""
        return {}

    def save(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls()


class PersistenceModel(FarmModel):
    """Predicts the last valid reading for every lead."""

    @classmethod
    def fit(cls, farm: Farm) -> Self:
        return cls()

    def predict(self, farm: Farm, horizons: StepHorizons) -> FloatArray:
        return farm.filled_power[horizons.origin] * farm.capacity_kw


@dataclass(frozen=True)
class WindEstimator(Estimator[WindBatch]):
    """Fits a `farm_model_class` for each farm, and applies the physical limits to its output."""

    farm_model_class: ClassVar[type[FarmModel]]
    applies_cut_out: ClassVar[bool] = True

    models: dict[str, FarmModel]
    """By farm name. A farm without a model is forecast by persistence."""

    @classmethod
    def fit(cls, dataset: Dataset[WindBatch]) -> Self:
        farms = dataset.features.series
        models = {}
        for index, (name, farm) in enumerate(farms.items()):
            dataset.progress(index / len(farms))
            models[name] = cls.farm_model_class.fit(farm)
        return cls(models)

    def _get_model(self, farm: Farm) -> FarmModel:
        return self.models.get(farm.name, PersistenceModel())

    def _apply_limits(self, farm: Farm, horizons: StepHorizons, power_kw: FloatArray) -> FloatArray:
        power_kw = power_kw.clip(0, farm.capacity_kw)
        if self.applies_cut_out:
            return power_kw * compute_operating_fraction(farm, horizons)
        return power_kw

    def predict(self, features: WindBatch) -> FloatArray:
        predictions = np.empty(len(features))
        for farm, row_indices, horizons in features.iter_farms():
            power_kw = self._get_model(farm).predict(farm, horizons)
            predictions[row_indices] = self._apply_limits(farm, horizons, power_kw)
        return predictions

    def explain(self, features: WindBatch) -> Explanation:
        """Explain each point, with the effect of the physical limits as the `LIMITS` feature."""
        row_groups = []
        for farm, row_indices, horizons in features.iter_farms():
            explanation = self._get_model(farm).explain(farm, horizons)
            limit_effect = self._apply_limits(farm, horizons, explanation.total) - explanation.total
            contributions = explanation.contributions.assign(**{LIMITS: limit_effect})
            row_groups.append((row_indices, Explanation(explanation.baseline, contributions)))
        return Explanation.from_row_groups(row_groups)

    def get_diagnostics(self) -> CleaningDiagnostics | None:
        """Return the outlier counts, or None if this method does not clean its training data."""
        counts_by_farm = {
            name: counts
            for name, model in self.models.items()
            if (counts := model.get_outlier_counts())
        }
        return CleaningDiagnostics(counts_by_farm) if counts_by_farm else None

    def save(self) -> dict[str, bytes]:
        files = merge_member_files([model.save() for model in self.models.values()])
        return {"farms.json": json.dumps(list(self.models)).encode(), **files}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        models = {
            name: cls.farm_model_class.load(select_member_files(files, index))
            for index, name in enumerate(json.loads(files["farms.json"]))
        }
        return cls(models)
