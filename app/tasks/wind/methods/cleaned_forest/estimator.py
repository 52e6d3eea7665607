"""Tree ensembles on the readings at the origin and the external forecasts for the target."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.modeling.forest import RandomForestEstimator, TreeEnsembleEstimator
from app.tasks.wind.batch import StepHorizons, WindBatch, sample_training_horizons
from app.tasks.wind.cleaning import OutlierFlag
from app.tasks.wind.columns import LEAD, POWER
from app.tasks.wind.farm import Farm
from app.tasks.wind.methods.base import FarmModel, OutlierCounts, WindEstimator
from app.tasks.wind.methods.cleaned_forest import cleaning

MAX_ROWS_PER_LEAD = 5000


def _build_features(farm: Farm, horizons: StepHorizons, names: list[str]) -> pd.DataFrame:
    return WindBatch.from_horizons([(farm, horizons)]).to_frame(names)


def _clean_farm(farm: Farm) -> tuple[Farm, OutlierCounts]:
    """Return `farm` with its outliers replaced, and the number of values with each flag."""
    readings, flags = cleaning.replace_outliers(farm.get_readings())
    readings = readings.reindex(range(farm.last_step + 1))
    measurements = {str(name): values.to_numpy() for name, values in readings.items()}
    counts = {
        str(name): np.bincount(column_flags, minlength=len(OutlierFlag)).tolist()
        for name, column_flags in flags.items()
    }
    return replace(farm, measurements=measurements), counts


@dataclass(frozen=True)
class TreeFarmModel(FarmModel):
    """One tree ensemble for all leads. The default is a random forest on raw readings."""

    regressor_class: ClassVar[type[TreeEnsembleEstimator]] = RandomForestEstimator
    cleans_readings: ClassVar[bool] = False

    regressor: TreeEnsembleEstimator
    feature_means: dict[str, float]
    """The training means, which replace missing values."""
    outlier_counts: OutlierCounts = field(default_factory=dict)

    @classmethod
    def fit(cls, farm: Farm) -> Self:
        horizons = sample_training_horizons(farm, MAX_ROWS_PER_LEAD)
        outlier_counts: OutlierCounts = {}
        if cls.cleans_readings:
            farm, outlier_counts = _clean_farm(farm)
        # The sine and cosine of a direction are one feature here.
        forecast_names = sorted({name.split(" ")[0] for name in farm.external_forecasts})
        features = _build_features(farm, horizons, [*farm.measurements, *forecast_names, LEAD])
        means = {str(name): mean for name, mean in features.mean().dropna().items()}
        target = farm.measurements[POWER.name][horizons.target]
        dataset = Dataset(features[list(means)].fillna(means), target, features)
        return cls(cls.regressor_class.fit(dataset), means, outlier_counts)

    def _build_imputed_features(self, farm: Farm, horizons: StepHorizons) -> pd.DataFrame:
        return _build_features(farm, horizons, list(self.feature_means)).fillna(self.feature_means)

    def predict(self, farm: Farm, horizons: StepHorizons) -> FloatArray:
        return self.regressor.predict(self._build_imputed_features(farm, horizons))

    def explain(self, farm: Farm, horizons: StepHorizons) -> Explanation:
        return self.regressor.explain(self._build_imputed_features(farm, horizons))

    def get_outlier_counts(self) -> OutlierCounts:
        return self.outlier_counts

    def save(self) -> dict[str, bytes]:
        return {"means.json": json.dumps(self.feature_means).encode(), **self.regressor.save()}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(cls.regressor_class.load(files), json.loads(files["means.json"]))


class CleanedForestModel(TreeFarmModel):
    cleans_readings = True


class CleanedForestEstimator(WindEstimator):
    label = LazyText("Published method: random forest on cleaned readings")
    farm_model_class = CleanedForestModel
    comparison_methods = ("forest", "xgboost_cleaned", "xgboost")
