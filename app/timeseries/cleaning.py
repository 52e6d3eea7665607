"""Detection of invalid meter readings: spikes, frozen values, dead meters and drop-outs.

A day's flags depend on its readings and on earlier days, not on later ones, so a backtest can flag
the entire history once without leakage. `readings` is always a day array of shape (days, slots).
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.timeseries.day_arrays import compute_nanmean, find_last_true, forward_fill, shift_days

# Thresholds as multiples of `RollingStatistics.scale`, the typical daily peak.
NEAR_ZERO_RATIO = 0.02
ACTIVE_RATIO = 0.15
MIN_SPIKE_RATIO = 0.1
MIN_LONG_SPIKE_RATIO = 0.5
MAX_READING_RATIO = 3

SPIKE_STEP_FACTOR = 3
"""A spike deviates from the local median by this multiple of `RollingStatistics.max_step`."""
LONG_SPIKE_HOURS = 2
MEDIAN_WINDOW_SLOTS = 5
FROZEN_PROBABILITY_THRESHOLD = 1e-6
"""A run of equal readings that is less probable than this is flagged as frozen."""
MIN_REPEAT_PROBABILITY = 0.05
LONG_WINDOW_DAYS = 60
SHORT_WINDOW_DAYS = 14
MIN_WINDOW_DAYS = 5


class QualityFlag(IntEnum):
    NONE = 0
    SPIKE = 1
    FROZEN = 2
    DEAD = 3
    DROP_OUT = 4


QUALITY_FLAG_LABELS = {
    QualityFlag.SPIKE: LazyText("Spike"),
    QualityFlag.FROZEN: LazyText("Frozen value"),
    QualityFlag.DEAD: LazyText("Dead meter"),
    QualityFlag.DROP_OUT: LazyText("Drop-out"),
}


def _apply_median_filter(readings: FloatArray) -> FloatArray:
    """Fill gaps and take the median of five slots within each day. A daily series is unchanged."""
    slot_count = readings.shape[1]
    if slot_count == 1:
        return readings
    padded = np.pad(forward_fill(readings, axis=1), ((0, 0), (2, 2)), "reflect")
    first, second, third, fourth, fifth = (
        padded[:, offset : offset + slot_count] for offset in range(MEDIAN_WINDOW_SLOTS)
    )
    # This selection network is many times faster than a general median filter.
    left_minimum = np.minimum(first, second)
    right_minimum = np.minimum(fourth, fifth)
    left_maximum = np.maximum(first, second)
    right_maximum = np.maximum(fourth, fifth)
    left = np.maximum(left_minimum, right_minimum)
    right = np.minimum(left_maximum, right_maximum)
    lower = np.minimum(left, right)
    upper = np.maximum(left, right)
    raised = np.maximum(third, lower)
    return np.asarray(np.minimum(raised, upper))


def _exceeds_median(
    readings: FloatArray, window_slots: int, threshold: FloatArray
) -> NDArray[np.bool_]:
    """Return whether each reading is over `threshold` above the median of its window."""
    filled = forward_fill(readings, axis=1)
    # The day's minimum is much cheaper than a median, and rules out most readings.
    exceeds: NDArray[np.bool_] = readings - filled.min(axis=1, keepdims=True) > threshold
    days = np.flatnonzero(exceeds.any(axis=1))
    if len(days):
        values: FloatArray = readings[days]
        day_threshold: FloatArray = threshold[days]
        padded: FloatArray = np.pad(filled[days], ((0, 0), (window_slots // 2,) * 2), "reflect")
        # A reading exceeds the median if it exceeds the majority of its window.
        counts = np.zeros(values.shape, np.int16)
        for offset in range(window_slots):
            counts += values - padded[:, offset : offset + values.shape[1]] > day_threshold
        exceeds[days] = counts > window_slots // 2
    return exceeds


def _compute_trailing_quantile(
    daily_values: FloatArray, window_days: int, quantile: float = 0.5
) -> FloatArray:
    """Return the `quantile` of the `window_days` before each day, of shape (days, 1).

    The first `MIN_WINDOW_DAYS` days have too little history, and are back-filled from a later day.
    """
    min_periods = min(MIN_WINDOW_DAYS, len(daily_values))
    # This equals pandas' rolling quantile, whose overhead dominates for a few hundred days.
    padded = np.concatenate([np.full(window_days - 1, np.nan), daily_values])
    windows = np.sort(sliding_window_view(padded, window_days), axis=1)
    counts = window_days - np.isnan(windows).sum(axis=1)
    positions = quantile * np.maximum(counts - 1, 0)
    days = np.arange(len(daily_values))
    lower = windows[days, np.floor(positions).astype(np.intp)]
    upper = windows[days, np.ceil(positions).astype(np.intp)]
    quantiles = np.where(counts >= min_periods, lower + (upper - lower) * (positions % 1), np.nan)
    return forward_fill(shift_days(quantiles))[:, None]


@dataclass(frozen=True)
class RollingStatistics:
    """The reference values for each day's readings. Shapes are (days, 1) unless stated."""

    scale: FloatArray
    """The typical daily peak, in the unit of the readings."""
    growth: FloatArray
    """The last two days' peak over `scale`, at least 1, so that a level shift is not a spike."""
    max_step: FloatArray
    """The typical daily maximum of the change between consecutive readings."""
    repeat_probability: FloatArray
    """The probability that a reading equals the previous one; high for a low-resolution meter."""
    is_normally_active: NDArray[np.bool_]
    """Shape (days, slots): whether the slot had load on all of the previous week's active days."""
    is_idle_weekday: NDArray[np.bool_]
    """Whether this weekday is regularly zero, as at a factory that closes on Sundays."""

    @classmethod
    def from_readings(cls, readings: FloatArray) -> RollingStatistics:
        is_daily = readings.shape[1] == 1
        smoothed = np.abs(_apply_median_filter(readings))
        peak = smoothed.max(axis=1)
        scale = _compute_trailing_quantile(peak, LONG_WINDOW_DAYS, 0.75)
        # An intraday series may have an incomplete current day, so its peak is not used.
        second_peak = peak if is_daily else shift_days(peak, 2)
        recent_peak = np.minimum(shift_days(peak), second_peak)[:, None]
        is_idle = peak[:, None] < NEAR_ZERO_RATIO * scale
        active_readings = forward_fill(np.where(is_idle, np.nan, smoothed))
        if is_daily:
            steps = np.abs(readings - shift_days(readings))
        else:
            steps = np.abs(np.diff(readings, axis=1, append=np.nan))
        repeat_rate = compute_nanmean(
            np.where(np.isnan(steps) | (readings == 0), np.nan, steps == 0)
        )
        # The minimum of each slot over the seven days that end with the previous day.
        slot_minimum: FloatArray = shift_days(active_readings)
        for lag in (1, 2, 3):
            slot_minimum = np.minimum(slot_minimum, shift_days(slot_minimum, lag))
        was_idle_on_weekday = shift_days(is_idle, 7) & shift_days(is_idle, 14)
        was_idle_on_other_days = shift_days(is_idle, 3) & shift_days(is_idle, 10)
        positive_scale = np.maximum(scale, 1e-9)
        peak_ratio = recent_peak / positive_scale
        return cls(
            scale=scale,
            growth=np.fmax(1, peak_ratio),
            max_step=_compute_trailing_quantile(np.fmax.reduce(steps, axis=1), SHORT_WINDOW_DAYS),
            repeat_probability=np.fmax(
                _compute_trailing_quantile(repeat_rate, LONG_WINDOW_DAYS), MIN_REPEAT_PROBABILITY
            ),
            is_normally_active=slot_minimum > ACTIVE_RATIO * scale,
            is_idle_weekday=was_idle_on_weekday & ~was_idle_on_other_days,
        )

    @property
    def slots_per_day(self) -> int:
        return int(self.is_normally_active.shape[1])

    def select_days(self, day_indices: IntArray) -> RollingStatistics:
        arrays = {field.name: getattr(self, field.name)[day_indices] for field in fields(self)}
        return RollingStatistics(**arrays)

    @staticmethod
    def concatenate(parts: Sequence[RollingStatistics]) -> RollingStatistics:
        arrays = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(RollingStatistics)
        }
        return RollingStatistics(**arrays)


def flag_readings(readings: FloatArray, statistics: RollingStatistics) -> NDArray[np.int8]:
    """Return the `QualityFlag` of each reading, in the shape of `readings`.

    `readings` may have fewer slots than a full day, and is then flagged from those slots alone.
    """
    smoothed = _apply_median_filter(readings)
    zero_threshold = NEAR_ZERO_RATIO * statistics.scale
    is_near_zero = (np.abs(readings) < zero_threshold) | (readings == 0)
    is_full_day = readings.shape[1] == statistics.slots_per_day
    is_dead = is_full_day & (np.abs(smoothed) < zero_threshold).all(axis=1, keepdims=True)
    is_drop_out = _detect_drop_outs(readings, is_near_zero, statistics)
    is_frozen = _detect_frozen_values(readings, statistics)
    # The first condition that holds determines the flag.
    conditions = {
        QualityFlag.NONE: np.isnan(readings),
        QualityFlag.DEAD: is_dead & ~statistics.is_idle_weekday,
        QualityFlag.DROP_OUT: is_drop_out & ~statistics.is_idle_weekday,
        QualityFlag.FROZEN: is_frozen & ~is_near_zero,
        QualityFlag.SPIKE: _detect_spikes(readings, smoothed, statistics),
    }
    return np.select(list(conditions.values()), list(conditions)).astype(np.int8)


def _detect_spikes(
    readings: FloatArray, smoothed: FloatArray, statistics: RollingStatistics
) -> NDArray[np.bool_]:
    scale = statistics.scale
    growth = statistics.growth
    threshold = np.fmax(SPIKE_STEP_FACTOR * statistics.max_step, MIN_SPIKE_RATIO * scale) * growth
    is_spike: NDArray[np.bool_] = np.abs(readings - smoothed) > threshold
    is_spike |= np.abs(readings) > MAX_READING_RATIO * scale * growth

    # A median filter removes a spike only if its window is more than twice as long.
    long_window_slots = LONG_SPIKE_HOURS * statistics.slots_per_day // 24 * 2 + 1
    if long_window_slots > MEDIAN_WINDOW_SLOTS and readings.shape[1] > 1:
        threshold = np.fmax(threshold, MIN_LONG_SPIKE_RATIO * scale * growth)
        is_spike |= _exceeds_median(readings, long_window_slots, threshold)
    return is_spike


def _detect_drop_outs(
    readings: FloatArray, is_near_zero: NDArray[np.bool_], statistics: RollingStatistics
) -> NDArray[np.bool_]:
    """Detect abrupt falls to zero in slots that are normally active.

    Net load that solar generation drives to zero falls gradually, in slots that are often low.
    """
    is_drop_out: NDArray[np.bool_] = (
        is_near_zero & statistics.is_normally_active[:, : readings.shape[1]]
    )
    if not is_drop_out.any():
        return is_drop_out
    active_threshold = ACTIVE_RATIO * statistics.scale
    last_nonzero = np.take_along_axis(
        np.abs(readings), find_last_true(~is_near_zero, axis=1), axis=1
    )
    is_zero_since_midnight = np.logical_and.accumulate(is_near_zero, axis=1)
    # The negated comparison is also true for NaN.
    is_abrupt = ~(last_nonzero < active_threshold) | is_zero_since_midnight
    return np.asarray(is_drop_out & is_abrupt)


def _detect_frozen_values(readings: FloatArray, statistics: RollingStatistics) -> NDArray[np.bool_]:
    repeat_counts = _count_repeats(readings, statistics.slots_per_day)
    probability: FloatArray = np.ones(readings.shape)
    np.power(statistics.repeat_probability, repeat_counts, out=probability, where=repeat_counts > 0)
    return probability < FROZEN_PROBABILITY_THRESHOLD


def _count_repeats(readings: FloatArray, slots_per_day: int) -> IntArray:
    """Return the length, minus 1, of the run of equal values that contains each reading.

    Intraday runs end at midnight. For a daily series, only the run up to each day counts.
    """
    if slots_per_day == 1:
        return np.arange(len(readings))[:, None] - find_last_true(readings != shift_days(readings))
    run_ids = np.cumsum(np.diff(readings, axis=1, prepend=np.nan) != 0).reshape(readings.shape)
    return np.asarray(np.bincount(run_ids.ravel())[run_ids] - 1)
