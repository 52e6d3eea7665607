"""The load, weather and calendar of one bus or region, as arrays with one row per day."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.cache import Cache
from app.core.types import FloatArray, IntArray
from app.timeseries.cleaning import RollingStatistics, flag_readings
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    compute_nanmean,
    compute_trailing_mean,
    find_last_true,
    forward_fill,
    resample_hourly,
)
from app.timeseries.weather import DailyWeather

MAX_LEAD_DAYS = 8
"""Counted from the last complete day: a partly observed day, and the week after it."""
MIN_HISTORY_DAYS = 7
WINDOW_DAYS = 126
"""The history that a forecast reads: 90 days for features, after five weeks for cleaning."""
MAX_LAG_DAYS = 1
"""A series whose last complete day is further behind that of the newest series is lagging."""
MIN_PEAK_HOURS = 23
"""A daily peak needs readings in every hour, except one that daylight saving time may skip."""
MIN_CURVE_HOURS = 12
PROFILE_DAYS = 14
MAX_CACHED_READINGS = 20_000_000
"""Their flags and statistics take about 50 MB."""

_cleaning_results = Cache(MAX_CACHED_READINGS, lambda result: max(result[1].size, 4096))
"""By the digest of the readings, so that the peak task reuses the results of the load task."""


@dataclass(frozen=True)
class Readings:
    """Stored readings with their quality flags, both of shape (days, slots)."""

    raw: FloatArray
    statistics: RollingStatistics
    flags: NDArray[np.int8]
    """`QualityFlag` values. Models exclude a reading whose flag is not zero."""

    @classmethod
    def from_raw(cls, raw: FloatArray) -> Self:
        def clean_readings() -> tuple[RollingStatistics, NDArray[np.int8]]:
            statistics = RollingStatistics.from_readings(raw)
            return statistics, flag_readings(raw, statistics)

        key = (raw.shape, hashlib.sha256(raw.tobytes()).digest())
        return cls(raw, *_cleaning_results.get(key, clean_readings))

    @property
    def clean(self) -> FloatArray:
        return np.where(self.flags, np.nan, self.raw)

    def clean_days(self, day_indices: IntArray) -> FloatArray:
        return np.where(self.flags[day_indices], np.nan, self.raw[day_indices])


def _count_observed_hours(load_mw: FloatArray) -> IntArray:
    is_missing: NDArray[np.bool_] = np.isnan(load_mw)
    hour_counts: IntArray = np.full(len(load_mw), 24)
    days = np.flatnonzero(is_missing.any(axis=1))
    hour_counts[days] -= is_missing.reshape(len(load_mw), 24, -1)[days].all(axis=2).sum(axis=1)
    return hour_counts


def expand_hours(flags: NDArray[np.bool_], slot_count: int) -> NDArray[np.bool_]:
    """Convert `flags` of shape (days, 24) to (days, `slot_count`). One slot takes any hour's."""
    if slot_count == 1:
        return np.asarray(flags.any(axis=1, keepdims=True))
    return flags.repeat(slot_count // 24, axis=1)


def mask_sparse_days(load_mw: FloatArray) -> FloatArray:
    """Return `load_mw` with NaN in each day that has fewer than `MIN_CURVE_HOURS` of readings."""
    is_usable = _count_observed_hours(load_mw) >= MIN_CURVE_HOURS
    return np.where(is_usable[:, None], load_mw, np.nan)


def compute_daily_peaks(load_mw: FloatArray) -> FloatArray:
    """Return each day's maximum, of shape (days, 1), or NaN with fewer than `MIN_PEAK_HOURS`."""
    is_complete = _count_observed_hours(load_mw) >= MIN_PEAK_HOURS
    return np.where(is_complete, np.fmax.reduce(load_mw, axis=1), np.nan)[:, None]


def flag_festival_days(calendar: pd.DataFrame) -> NDArray[np.bool_]:
    """Flag the days of `calendar` that are in the Spring Festival break."""
    offset_days = calendar["from_spring_festival"].to_numpy()
    return np.asarray((offset_days >= -2) & (offset_days <= 6))


@dataclass(frozen=True, kw_only=True)
class DailyLoad:
    """Every array has one row per day from `first_day`, and extends over the days to forecast."""

    first_day: int
    """The day number of row 0."""
    values: FloatArray
    """The cleaned target in MW, with slots on the last axis. Daily peaks have one slot."""
    weather: DailyWeather
    calendar: pd.DataFrame

    @property
    def slot_count(self) -> int:
        return int(self.values.shape[-1])

    @property
    def step_minutes(self) -> int:
        return DAY_MINUTES // self.slot_count

    @cached_property
    def is_valid(self) -> NDArray[np.bool_]:
        """Whether each day has any value."""
        return np.asarray(~np.isnan(self.values).all(axis=-1))

    @cached_property
    def last_valid_index(self) -> IntArray:
        """For each day, the index of the last valid day up to it."""
        return find_last_true(self.is_valid)

    @cached_property
    def filled(self) -> FloatArray:
        """`values`, with each gap filled from the previous day."""
        return forward_fill(forward_fill(self.values), axis=-1)

    @cached_property
    def scale_mw(self) -> FloatArray:
        """For each day, the mean magnitude over the valid days of the trailing four weeks."""
        daily = np.where(self.is_valid, np.abs(self.filled).mean(axis=-1), np.nan)
        return np.maximum(forward_fill(compute_trailing_mean(daily, 28)), 1e-6)


@dataclass(frozen=True, kw_only=True)
class LoadSeries(DailyLoad):
    """One series, whose `values` have the shape (days, slots)."""

    name: str
    last_index: int
    """The row of the last complete day."""
    known_minutes: int
    """Minutes of readings that are available on the day after `last_index`."""
    actual: FloatArray
    """Like `values`, but including flagged readings."""
    readings: Readings | None
    """None for a series that has only daily peaks."""
    reported_peaks: Readings | None = None
    get_holiday_names: Callable[[], dict[int, str]] = dict
    earlier_day_count: int = 0
    """The number of days with data before `first_day`, if only a window was read."""
    storm_hours: NDArray[np.bool_] | None = None
    """Shape (days, 24): the hours of a storm, if any. Only `actual` has their load."""

    @property
    def last_day(self) -> int:
        """The day number of the last complete day."""
        return self.first_day + self.last_index

    @property
    def can_be_forecast(self) -> bool:
        return bool(self.is_valid.sum() >= MIN_HISTORY_DAYS)

    def flag_storm_slots(self, days: slice) -> NDArray[np.bool_]:
        """Flag the slots of `days` that include any of `storm_hours`."""
        if self.storm_hours is None:
            return np.zeros(self.actual[days].shape, bool)
        return expand_hours(self.storm_hours[days], self.slot_count)

    def compute_hourly_profile(self, last_index: int) -> FloatArray:
        """Return the mean load by hour in the days up to `last_index`, or NaN without readings."""
        if not self.readings:
            return np.full(24, np.nan)
        recent_load = self.readings.clean_days(np.arange(last_index + 1)[-PROFILE_DAYS:])
        return compute_nanmean(resample_hourly(recent_load), axis=0)

    def truncate_after(self, day_number: int) -> Self:
        """Return the series as it was known at the end of `day_number`."""
        last_index = max(-1, min(self.last_index, day_number - self.first_day))
        day_count = last_index + 1 + MAX_LEAD_DAYS
        is_observed = np.arange(day_count)[:, None] <= last_index
        return replace(
            self,
            last_index=last_index,
            known_minutes=0,
            values=np.where(is_observed, self.values[:day_count], np.nan),
            actual=np.where(is_observed, self.actual[:day_count], np.nan),
            weather=self.weather.truncate(day_count),
            calendar=self.calendar.iloc[:day_count],
        )


def select_live_series(series_list: Collection[LoadSeries]) -> list[LoadSeries]:
    """Omit each series whose data ends `MAX_LEAD_DAYS` or more before that of the newest.

    Only live series determine what all series share: pooled coefficients, trees and intervals.
    """
    newest_day = max(series.last_day for series in series_list)
    return [series for series in series_list if newest_day - series.last_day < MAX_LEAD_DAYS]
