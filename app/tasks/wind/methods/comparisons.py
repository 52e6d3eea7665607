"""The paper's comparison methods: its forest without cleaning, and XGBoost with and without."""

from typing import Self

import xgboost

from app.i18n import LazyText
from app.modeling.encoding import FeatureEncoder
from app.modeling.estimator import Dataset
from app.modeling.forest import TreeEnsembleEstimator
from app.modeling.trees import TreeEnsemble
from app.tasks.wind.methods.base import WindEstimator
from app.tasks.wind.methods.cleaned_forest.estimator import TreeFarmModel

TREE_COUNT = 100


class XgboostRegressor(TreeEnsembleEstimator):
    """XGBoost with its default hyperparameters."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        encoder = FeatureEncoder.fit(dataset.features)
        matrix = xgboost.DMatrix(encoder.transform(dataset.features), dataset.target)
        booster = xgboost.train({"base_score": 0}, matrix, TREE_COUNT)
        return cls(encoder, TreeEnsemble.from_booster(booster))


class RawXgboostModel(TreeFarmModel):
    regressor_class = XgboostRegressor


class CleanedXgboostModel(RawXgboostModel):
    cleans_readings = True


class RawForestEstimator(WindEstimator):
    label = LazyText("Random forest on raw readings")
    farm_model_class = TreeFarmModel


class RawXgboostEstimator(WindEstimator):
    label = LazyText("XGBoost on raw readings")
    farm_model_class = RawXgboostModel


class CleanedXgboostEstimator(WindEstimator):
    label = LazyText("XGBoost on cleaned readings")
    farm_model_class = CleanedXgboostModel
