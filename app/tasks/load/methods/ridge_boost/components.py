"""The additive components of the linear forecast, and the inputs of its two corrections."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.core.types import Float32Array, FloatArray, IntArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.feature_groups import (
    HOLIDAY,
    RECENT,
    SEASON,
    TEMPERATURE,
    WEEKDAY,
    get_feature_group,
    is_daily_aggregate,
)
from app.tasks.load.methods.ridge_boost.residual_features import ResidualHistory
from app.tasks.load.methods.ridge_boost.scaling import ScaledStack
from app.tasks.load.series import MAX_LEAD_DAYS
from app.timeseries.day_arrays import compute_nanmean, forward_fill, resample_hourly, take_days

INTRADAY_HOURS = np.array([1, 3, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 18, 20, 22, 23])
"""The numbers of observed hours for which the intraday correction has coefficients."""
MAX_LEVEL_DEVIATION = 0.5
MAX_HOURLY_DEVIATION = 0.15
TREE_FEATURE_INDICES = (0, 2, 3, 4, -4, -3)
"""The autoregressive features that are also inputs of the trees."""


@dataclass(frozen=True)
class ForecastComponents:
    """A forecast on the transformed scale. Arrays have shape (horizons, series, hours, ...)."""

    history: ResidualHistory
    horizons: DayHorizons
    baseline: FloatArray
    contributions: dict[str, FloatArray]
    """By feature group."""
    features: FloatArray
    """The autoregressive features."""

    @classmethod
    def from_history(cls, history: ResidualHistory, horizons: DayHorizons) -> Self:
        return cls(
            history,
            horizons,
            history.compute_baseline(horizons),
            history.compute_effect_changes(horizons),
            history.build_features(horizons),
        )

    @property
    def total(self) -> FloatArray:
        return self.baseline + sum(self.contributions.values())

    @property
    def _effective_lead(self) -> IntArray:
        """Days since the last valid day, which precedes the origin after a gap."""
        last_valid = self.history.scaled.stack.last_valid_index[self.horizons.origin]
        return np.asarray(np.minimum(self.horizons.target[:, None] - last_valid, MAX_LEAD_DAYS))

    def with_contribution(self, group: str, contribution: FloatArray) -> Self:
        return replace(self, contributions=self.contributions | {group: contribution})

    def with_autoregression(self, coefficients: FloatArray) -> Self:
        """Add the term of `coefficients`, which have the shape (series, leads, hours, features)."""
        selected = take_days(coefficients.swapaxes(0, 1), self._effective_lead - 1)
        term = np.einsum("dshf,dshf->dsh", self.features, selected)
        return self.with_contribution(RECENT, term)

    def build_tree_inputs(
        self, rows: IntArray, hours: IntArray, weather_columns: list[str]
    ) -> tuple[list[str], Float32Array]:
        """Return each column's feature group, and the inputs of each (row, hour) pair.

        The inputs have the shape (pairs, series, columns).
        """
        groups, columns = zip(*self._iter_tree_columns(rows, hours, weather_columns), strict=True)
        inputs = np.empty((len(rows), self.baseline.shape[1], len(columns)), np.float32)
        for index, column in enumerate(columns):
            inputs[..., index] = column if column.ndim == 2 else column[:, None]
        return list(groups), inputs

    def _iter_tree_columns(
        self, rows: IntArray, hours: IntArray, weather_columns: list[str]
    ) -> Iterator[tuple[str, FloatArray | IntArray]]:
        stack = self.history.scaled.stack
        calendar = stack.calendar
        origin = self.horizons.origin[rows]
        target = self.horizons.target[rows]
        yield SEASON, hours
        yield RECENT, self._effective_lead[rows]
        for index in TREE_FEATURE_INDICES:
            yield RECENT, self.features[rows, :, hours, index]
        for group in (RECENT, *self.history.effects):
            yield group, self.contributions[group][rows, :, hours]
        yield WEEKDAY, calendar["weekday"].to_numpy()[target]
        yield WEEKDAY, calendar["off"].to_numpy()[target]
        yield WEEKDAY, calendar["off"].to_numpy()[origin]
        yield HOLIDAY, calendar["break_days"].to_numpy()[target]
        yield HOLIDAY, calendar["from_spring_festival"].to_numpy()[target].clip(-25, 25)
        for name in filter(is_daily_aggregate, weather_columns):
            values = stack.weather[name]
            group = get_feature_group(name)
            yield group, values[target]
            yield group, values[target] - values[origin]
            if group == TEMPERATURE:
                yield group, values[target] - values[target - 1]


def _compute_clipped_means(deviations: FloatArray) -> list[FloatArray]:
    """Average over the last 1, 3 and 24 hours, clipped to limit the effect of an outlier hour."""
    level = np.median(forward_fill(deviations, axis=-1), axis=-1, keepdims=True)
    level = level.clip(-MAX_LEVEL_DEVIATION, MAX_LEVEL_DEVIATION)
    clipped = level + (deviations - level).clip(-MAX_HOURLY_DEVIATION, MAX_HOURLY_DEVIATION)
    filled = forward_fill(clipped, axis=-1)
    return [compute_nanmean(filled[..., -hour_count:]) for hour_count in (1, 3, 24)]


def build_intraday_features(
    scaled: ScaledStack, today: DayHorizons, expected: FloatArray
) -> FloatArray:
    """Compare the readings of partly observed days with their `expected` scaled load.

    All rows of `today` must have lead 1 and the same `known_minutes`. The result has shape
    (horizons, series, features), with zeros in a row that has any missing feature.
    """
    stack = scaled.stack
    hour_count = int(today.known_minutes[0]) // 60
    readings = scaled.transform(stack.clean_partial_days(today.target, hour_count * 60))
    observed = compute_nanmean(readings.reshape(*readings.shape[:2], hour_count, -1))
    covariates = []
    if stack.slot_count > 1:
        deviations = [observed - expected[..., :hour_count]]
    else:
        # A peak forecast has no expected curve, so compare with the same hours of earlier days.
        reference_days = (today.origin, np.maximum(today.origin - 6, 0))
        deviations = [
            observed - resample_hourly(scaled.transform(stack.clean_days(day)))[..., :hour_count]
            for day in reference_days
        ]
        for day in reference_days:
            covariates.append((expected - scaled.transform(stack.filled[day]))[..., 0])
        # These variables affect the morning load differently from the peak.
        tmin_c = stack.weather["tmin_c"]
        cold = np.maximum(14 - tmin_c, 0) / 50
        heat = np.maximum(tmin_c - 17, 0) / 50
        day_off = stack.calendar["off"].to_numpy() / 10
        for variable in (cold, heat, day_off):
            covariates += [
                (variable[today.target] - variable[day])[:, None] for day in reference_days
            ]
    means = [mean for deviation in deviations for mean in _compute_clipped_means(deviation)]
    features = np.stack(np.broadcast_arrays(*means, *covariates), axis=-1)
    return np.where(np.isnan(features).any(axis=-1, keepdims=True), 0, features)
