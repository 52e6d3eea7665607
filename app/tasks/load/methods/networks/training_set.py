"""The history of one series as training samples for a network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.feature_groups import SEASON, get_feature_group
from app.tasks.load.methods.networks.features import (
    FeatureColumns,
    compute_reference_mw,
    get_scale_mw,
)
from app.tasks.load.series import LoadSeries

LEAD_RANGES = ((1, 1), (2, 3), (4, 8))
"""Each target day yields one sample per range, with a random lead from that range."""
MAX_TRAINING_DAYS = 1100
MIN_SEASONAL_DAYS = 330
"""With a shorter history, seasonal features would fit a trend, so they are dropped."""
VALIDATION_FRACTION = 0.25
MAX_TARGET_DEVIATION = 0.6
"""Targets are clipped to this relative deviation, so that bad data cannot dominate the fit."""
MIN_DENOMINATOR = 0.2
"""Relative to the scale. Prevents load near zero from dominating the percentage error."""


@dataclass(frozen=True)
class TrainingSet:
    """One row per horizon, sorted by target day. Load is divided by the series' scale."""

    horizons: DayHorizons
    features: pd.DataFrame
    deviation: FloatArray
    """The load minus the reference load, of shape (rows, slots), with NaN in gaps."""
    denominator: FloatArray
    """The magnitude of the load, for percentage errors."""

    @classmethod
    def from_series(
        cls,
        series: LoadSeries,
        build_features: Callable[[LoadSeries, DayHorizons], FeatureColumns],
    ) -> Self:
        valid_days = np.flatnonzero(series.is_valid[: series.last_index + 1])
        target_days = valid_days[-MAX_TRAINING_DAYS:]
        target = target_days.repeat(len(LEAD_RANGES))
        min_lead, max_lead = np.tile(LEAD_RANGES, (len(target_days), 1)).T
        lead = np.random.default_rng(0).integers(min_lead, max_lead + 1, len(target))
        horizons = DayHorizons(target - lead, lead, np.zeros_like(lead))
        horizons = horizons[horizons.origin >= valid_days[0]]
        features = pd.DataFrame(build_features(series, horizons))
        if len(valid_days) < MIN_SEASONAL_DAYS:
            names = [name for name in features.columns if get_feature_group(name) != SEASON]
            features = features[names]
        load = series.values[horizons.target]
        scale = get_scale_mw(series, horizons)
        deviation = (load - compute_reference_mw(series, horizons)) / scale
        return cls(horizons, features, deviation, np.maximum(np.abs(load) / scale, MIN_DENOMINATOR))

    def __getitem__(self, mask: NDArray[np.bool_]) -> Self:
        return type(self)(
            self.horizons[mask], self.features[mask], self.deviation[mask], self.denominator[mask]
        )

    @property
    def day_count(self) -> int:
        return len(np.unique(self.horizons.target))

    @property
    def target(self) -> FloatArray:
        return self.deviation.clip(-MAX_TARGET_DEVIATION, MAX_TARGET_DEVIATION)

    @property
    def is_validation(self) -> NDArray[np.bool_]:
        """The rows of the latest target days, which are held out for validation."""
        target = self.horizons.target
        return np.asarray(target > np.quantile(target, 1 - VALIDATION_FRACTION))

    def compute_errors_pct(self, predicted_deviation: FloatArray) -> FloatArray:
        return 100 * (predicted_deviation - self.deviation) / self.denominator

    def compute_mape_pct(self, predicted_deviation: FloatArray) -> float:
        return float(np.nanmean(np.abs(self.compute_errors_pct(predicted_deviation))))
