"""Naive baselines that repeat an observed day."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.explanation import Explanation
from app.tasks.load.batch import DayEstimator, DayHorizons, LoadBatch
from app.tasks.load.series import LoadSeries


class PersistenceBaseline(DayEstimator):
    """Repeats the last complete day at every lead."""

    label = LazyText("Persistence: the last whole day")

    @classmethod
    def fit(cls, dataset: Dataset[LoadBatch]) -> Self:
        return cls()

    def forecast_days(self, series: LoadSeries, horizons: DayHorizons) -> FloatArray:
        return series.filled[horizons.origin]

    def explain_days(
        self, series: LoadSeries, horizons: DayHorizons, slots: IntArray
    ) -> Explanation:
        rows = np.arange(len(horizons))
        baseline = self.forecast_days(series, horizons)[rows, slots]
        return Explanation(baseline, pd.DataFrame(index=rows))

    def save(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls()


class LastWeekBaseline(PersistenceBaseline):
    """Repeats the last observed day that has the target's weekday."""

    label = LazyText("The same day last week")

    def forecast_days(self, series: LoadSeries, horizons: DayHorizons) -> FloatArray:
        return series.filled[horizons.same_weekday]
