"""The paper's original setting: power estimated from simultaneous readings. Not a forecast."""

import numpy as np
import pandas as pd

from app.modeling.diagnostics import ShapSample
from app.modeling.estimator import Dataset
from app.modeling.forest import RandomForestEstimator
from app.tasks.wind.columns import POWER
from app.tasks.wind.farm import Farm

SHAP_ROW_COUNT = 150


def explain_same_time_estimate(farm: Farm, readings: pd.DataFrame) -> ShapSample | None:
    """Fit a forest to the cleaned `readings`, indexed by step, and return a sample of SHAP values.

    Return None if power is the only measured column.
    """
    features = readings.drop(columns=POWER.name)
    if features.empty:
        return None
    forest = RandomForestEstimator.fit(Dataset(features, readings[POWER.name].to_numpy(), features))
    sample = features.iloc[np.random.default_rng(0).permutation(len(features))[:SHAP_ROW_COUNT]]
    times = pd.DatetimeIndex(farm.to_times(sample.index)).strftime("%Y-%m-%d %H:%M")
    return ShapSample.from_explanation(times.tolist(), sample, forest.explain(sample))
