"""Autoregressive features of the load that remains after removing calendar and weather effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.feature_groups import HOLIDAY, SEASON, WEEKDAY
from app.tasks.load.methods.ridge_boost.scaling import ScaledStack
from app.timeseries.day_arrays import (
    compute_trailing_mean,
    find_last_true,
    forward_fill,
    shift_days,
    take_days,
)

# A level shift that lasts two days is a load transfer if it exceeds both MIN_LEVEL_SHIFT and
# LEVEL_SHIFT_FACTOR times the mean daily change.
MIN_LEVEL_SHIFT = 0.08
LEVEL_SHIFT_FACTOR = 4
OUTLIER_THRESHOLD = 0.4
WEEK_DAYS = 7
MONTH_DAYS = 28
QUARTER_DAYS = 90


def find_level_starts(daily: FloatArray) -> IntArray:
    """Return for each day the index of the last level shift that is detectable on that day."""
    previous_week = np.stack([shift_days(daily, lag) for lag in range(3, WEEK_DAYS + 3)])
    last_two_days = np.stack([daily, shift_days(daily)])
    shift = np.maximum(
        last_two_days.min(axis=0) - previous_week.max(axis=0),
        previous_week.min(axis=0) - last_two_days.max(axis=0),
    )
    changes = np.abs(daily - shift_days(daily))
    mean_change = shift_days(compute_trailing_mean(changes, MONTH_DAYS), 3)
    threshold = np.maximum(MIN_LEVEL_SHIFT, LEVEL_SHIFT_FACTOR * mean_change)
    return np.maximum(find_last_true(shift > threshold) - 1, 0)


def _compute_prefix_sums(values: FloatArray) -> FloatArray:
    """Return the sum of the rows before each row of `values`, and the sum of all rows."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    values.cumsum(axis=0, out=sums[1:])
    return sums


@dataclass(frozen=True)
class ResidualHistory:
    """Scaled series, decomposed into calendar and weather effects and a residual."""

    scaled: ScaledStack
    effects: dict[str, FloatArray]
    """Each feature group's contribution to the load, of shape (days, series, hours)."""

    @classmethod
    def from_coefficients(
        cls, scaled: ScaledStack, groups: list[str], design: FloatArray, coefficients: FloatArray
    ) -> Self:
        """Decompose `scaled`. `groups` names the feature group of each column of `design`.

        `coefficients` has the shape (series, terms, hours).
        """
        effects = {}
        column_groups = np.array(groups)
        for group in dict.fromkeys(groups):
            in_group = column_groups == group
            effects[group] = (design[:, in_group] @ coefficients[:, in_group]).swapaxes(0, 1)
        return cls(scaled, effects)

    @cached_property
    def _raw_residuals(self) -> FloatArray:
        return forward_fill(self.scaled.values - sum(self.effects.values()))

    @cached_property
    def _is_outlier(self) -> NDArray[np.bool_]:
        """Days far from all of the previous three: bad data, or a load transfer's first day."""
        daily = self._raw_residuals.mean(axis=-1)
        changes = np.array([daily - shift_days(daily, lag) for lag in (1, 2, 3)])
        distance = np.abs(changes).min(axis=0)
        return np.asarray(distance > OUTLIER_THRESHOLD)

    @cached_property
    def residuals(self) -> FloatArray:
        """The load minus the effects. A gap or an outlier day takes the previous day's values."""
        raw = self._raw_residuals
        return np.where(self._is_outlier[..., None], shift_days(raw), raw)

    @cached_property
    def _level_starts(self) -> IntArray:
        starts = find_level_starts(self._raw_residuals.mean(axis=-1))
        return np.asarray(starts + take_days(self._is_outlier, starts))

    @cached_property
    def _residual_sums(self) -> FloatArray:
        return _compute_prefix_sums(self.residuals)

    def _compute_mean(
        self, sums: FloatArray, origin: IntArray, window_days: int = WEEK_DAYS
    ) -> FloatArray:
        """Average over a window that ends at `origin` and never spans a load transfer.

        `sums` is a result of `_compute_prefix_sums`.
        """
        end: IntArray = origin[:, None] + 1
        window_start: IntArray = end - window_days
        start: IntArray = np.maximum(window_start, self._level_starts[origin])
        totals: FloatArray = sums[origin + 1] - take_days(sums, start)
        day_counts: IntArray = end - start
        return totals / day_counts[..., None]

    def _compute_week_mean(self, values: FloatArray, origin: IntArray) -> FloatArray:
        return self._compute_mean(_compute_prefix_sums(values), origin)

    def compute_baseline(self, horizons: DayHorizons) -> FloatArray:
        """Return the mean load at each hour over the week up to each origin."""
        return self._compute_week_mean(self.residuals + sum(self.effects.values()), horizons.origin)

    def compute_effect_changes(self, horizons: DayHorizons) -> dict[str, FloatArray]:
        """Return each group's effect on the target day minus its mean over the baseline week."""
        return {
            group: effect[horizons.target] - self._compute_week_mean(effect, horizons.origin)
            for group, effect in self.effects.items()
        }

    @cached_property
    def _weekly_deviations(self) -> FloatArray:
        days = np.arange(len(self.residuals))
        return self.residuals - self._compute_mean(self._residual_sums, days)

    def _compute_weekday_anomaly(self, days: IntArray) -> FloatArray:
        """Return the median deviation from the weekly mean, over a day and its four weekly lags."""
        unique_days, inverse = np.unique(days, return_inverse=True)
        lagged_days = np.maximum(unique_days - WEEK_DAYS * np.arange(5)[:, None], 0)
        return np.asarray(np.median(self._weekly_deviations[lagged_days], axis=0)[inverse])

    @cached_property
    def _weather_effect(self) -> FloatArray:
        calendar_groups = (WEEKDAY, HOLIDAY, SEASON)
        effects = [effect for group, effect in self.effects.items() if group not in calendar_groups]
        return sum(effects, np.zeros_like(self.residuals))

    @cached_property
    def _weather_gain(self) -> FloatArray:
        """The recent weather sensitivity in excess of the fitted one, as a regression slope."""
        weather_change = self._weather_effect - shift_days(self._weather_effect)
        residual_change = self.residuals - shift_days(self.residuals)
        covariance = compute_trailing_mean(
            (weather_change * residual_change).mean(axis=-1), MONTH_DAYS
        )
        variance = compute_trailing_mean(
            (weather_change * weather_change).mean(axis=-1), MONTH_DAYS
        )
        return np.asarray(covariance / (variance + 3e-4))

    def build_features(self, horizons: DayHorizons) -> FloatArray:
        """Return an array of shape (horizons, series, hours, features).

        The order is fixed by stored coefficients, and by `components.TREE_FEATURE_INDICES`.
        """
        origin = horizons.origin
        target = horizons.target
        week_mean = self._compute_mean(self._residual_sums, origin)
        level_start = self._level_starts[origin]

        def compute_day_anomaly(day: IntArray) -> FloatArray:
            anomaly: FloatArray = take_days(self.residuals, day) - week_mean
            return np.asarray(anomaly * (day >= level_start)[..., None])

        def compute_window_anomaly(window_days: int) -> FloatArray:
            return self._compute_mean(self._residual_sums, origin, window_days) - week_mean

        calendar = self.scaled.stack.calendar
        is_off = calendar["off"].to_numpy()
        in_break = calendar["break_days"].to_numpy() > 0
        latest = compute_day_anomaly(origin[:, None])
        month = compute_window_anomaly(MONTH_DAYS)
        weather_change = self._weather_effect[target] - self._weather_effect[origin]
        features = [
            latest,
            compute_day_anomaly(np.maximum(origin - 1, 0)[:, None]),
            compute_day_anomaly(self.scaled.find_last_similar_day(origin, target)),
            compute_day_anomaly(horizons.same_weekday[:, None]),
            month,
            self._compute_weekday_anomaly(horizons.same_weekday),
            compute_window_anomaly(3),
            compute_window_anomaly(QUARTER_DAYS),
            latest * 5 * np.abs(weather_change).mean(axis=-1, keepdims=True),
            latest * (is_off[origin] != is_off[target])[:, None, None],
            latest * in_break[origin, None, None],
            weather_change,
            weather_change * self._weather_gain[origin, :, None],
        ]
        if latest.shape[-1] > 1:
            daily_features = [
                latest.mean(axis=-1),
                latest[..., -1],
                latest[..., -6:].mean(axis=-1),
                month.mean(axis=-1),
            ]
            features += [daily[..., None] for daily in daily_features]
        return np.stack(np.broadcast_arrays(*features), axis=-1)
