"""Conversion of timestamped readings to (days, slots) arrays, and NaN-aware array operations."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from app.core.types import FloatArray, IntArray

type ColumnArrays = Mapping[str, Any]
"""The rows of one series, as an array per column name."""

DAY_MINUTES = 1440
SUPPORTED_STEP_MINUTES = np.array([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60])
"""The divisors of an hour."""
MAX_GAP_DAYS = 400
MIN_STEP_SAMPLE_SIZE = 24
MAX_STEP_SAMPLE_SIZE = 500


def to_day_number(times: ArrayLike | date | list[date]) -> IntArray:
    """Convert dates or times to days since 1970-01-01."""
    return np.asarray(times, dtype="datetime64[D]").astype(np.int64)


def to_day_range(start: date, end: date) -> range:
    """Return the day numbers from `start` to `end`, inclusive."""
    return range(int(to_day_number(start)), int(to_day_number(end)) + 1)


def to_datetime(days: ArrayLike, minutes: ArrayLike = 0) -> NDArray[np.datetime64]:
    """Convert day numbers and minutes after midnight to `datetime64[s]`."""
    seconds = (np.asarray(days) * DAY_MINUTES + np.asarray(minutes)) * 60
    return np.asarray(seconds, dtype="datetime64[s]")


def to_seconds(times: NDArray[np.datetime64]) -> IntArray:
    """Convert `times` to whole seconds since 1970-01-01."""
    times = np.asarray(times, np.promote_types(times.dtype, "datetime64[s]"))
    # An integer division is several times faster than NumPy's conversion between time units.
    ticks_per_second = int(np.array(1, "datetime64[s]").astype(times.dtype).view(np.int64))
    return np.asarray(times.view(np.int64) // ticks_per_second)


def to_minutes(times: NDArray[np.datetime64]) -> FloatArray:
    """Convert `times` to minutes since 1970-01-01."""
    return to_seconds(times) / 60


def find_first_day(times: NDArray[np.datetime64]) -> int:
    """Return the first day number of sorted `times` after the last gap over `MAX_GAP_DAYS`.

    This excludes outliers such as a mistyped year.
    """
    if times[-1] - times[0] <= np.timedelta64(MAX_GAP_DAYS, "D"):
        return int(to_day_number(times[0]))
    days = to_day_number(times)
    return int(days[1:][np.diff(days) > MAX_GAP_DAYS].max(initial=days[0]))


def find_nonexistent_times(times: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    """Return the naive `times` that a clock change skips in `zone`."""
    is_dst = np.ones(len(times), dtype=bool)
    return times[times.tz_localize(timezone, ambiguous=is_dst, nonexistent="NaT").isna()]


def infer_step_minutes(times: NDArray[np.datetime64]) -> int | None:
    """Return the supported step nearest to the median interval of the latest sorted `times`.

    Return None if that interval is 75 minutes or more, or if there is only one distinct time.
    """
    minutes = np.unique(to_minutes(times[-MAX_STEP_SAMPLE_SIZE:]))
    recent_count = int(np.sum(minutes > minutes[-1] - 2 * DAY_MINUTES))
    intervals = np.diff(minutes[-max(recent_count, MIN_STEP_SAMPLE_SIZE) :])
    median_interval = np.median(intervals) if len(intervals) else np.inf
    if median_interval >= 75:
        return None
    return int(SUPPORTED_STEP_MINUTES[np.abs(SUPPORTED_STEP_MINUTES - median_interval).argmin()])


def to_step_index(times: NDArray[np.datetime64], step_minutes: int) -> IntArray:
    """Convert `times` to steps since day 0, allowing a timestamp to be a quarter step early."""
    return np.floor(to_minutes(times) / step_minutes + 0.25).astype(np.int64)


def to_day_array(
    times: NDArray[np.datetime64], values: FloatArray, step_minutes: int, days: range
) -> FloatArray:
    """Average `values` into an array of shape (days, slots), with NaN in empty slots.

    An hour that a clock change repeats is therefore averaged, and one that it skips is NaN.
    """
    slots_per_day = DAY_MINUTES // step_minutes
    size = len(days) * slots_per_day
    indices = to_step_index(times, step_minutes) - days.start * slots_per_day
    is_valid = (indices >= 0) & (indices < size) & ~np.isnan(values)
    counts = np.bincount(indices[is_valid], minlength=size)
    sums = np.bincount(indices[is_valid], values[is_valid], size)
    return _divide_by_counts(sums, counts).reshape(len(days), slots_per_day)


def _divide_by_counts(sums: ArrayLike, counts: ArrayLike) -> FloatArray:
    """Return the means, with NaN where a count is 0."""
    divisors = np.where(counts, counts, np.nan)
    return np.asarray(np.divide(sums, divisors))


def compute_nanmean(values: FloatArray, axis: int = -1) -> FloatArray:
    """Return the mean along `axis` like `np.nanmean`, without a warning for all-NaN slices."""
    is_valid = ~np.isnan(values)
    counts = is_valid.sum(axis=axis)
    sums = np.where(is_valid, values, 0).sum(axis=axis)
    return _divide_by_counts(sums, counts)


def resample_hourly(values: FloatArray) -> FloatArray:
    """Average the slots on the last axis of `values` to 24 hours, ignoring NaN."""
    # NumPy reduces a short axis several times faster if it is the first.
    by_offset: FloatArray = np.moveaxis(values.reshape(*values.shape[:-1], 24, -1), -1, 0)
    return compute_nanmean(np.ascontiguousarray(by_offset), axis=0)


def find_last_true(mask: NDArray[np.bool_], axis: int = 0) -> NDArray[np.intp]:
    """Return the index of the last True at or before each element along `axis`, or 0 if none."""
    indices: NDArray[np.intp] = np.indices(mask.shape, sparse=True)[axis]
    return np.maximum.accumulate(np.where(mask, indices, 0), axis=axis)


def forward_fill(values: FloatArray, axis: int = 0) -> FloatArray:
    """Forward-fill NaN in `values` along its first or last `axis`, and back-fill leading NaN."""
    if values.ndim == 1:
        return _fill_all(values, ~np.isnan(values), axis)
    if values.ndim > 2:
        shape = (len(values), -1) if axis == 0 else (-1, values.shape[-1])
        return forward_fill(values.reshape(shape), axis).reshape(values.shape)
    # Most days are complete, so only the rows that can change are processed.
    is_missing = np.isnan(values)
    filled = values.copy()
    is_selected: NDArray[np.bool_] = is_missing.any(axis=1)
    if axis == 0:  # The complete rows around each gap are its sources.
        is_selected = is_selected | np.roll(is_selected, 1) | np.roll(is_selected, -1)
    rows = np.flatnonzero(is_selected)
    if len(rows):
        filled[rows] = _fill_all(values[rows], ~is_missing[rows], axis)
    return filled


def _fill_all(values: FloatArray, is_valid: NDArray[np.bool_], axis: int) -> FloatArray:
    first_valid = is_valid.argmax(axis=axis, keepdims=True)
    source_indices = np.maximum(find_last_true(is_valid, axis), first_valid)
    return np.take_along_axis(values, source_indices, axis)


def shift_days(values: NDArray[Any], lag: int = 1) -> NDArray[Any]:
    """Lag `values` by `lag` rows, padding the start with the first row."""
    rows = np.arange(-lag, len(values) - lag)
    lagged: NDArray[Any] = values[np.maximum(rows, 0)]
    return lagged


def take_days(values: NDArray[Any], day_indices: IntArray) -> NDArray[Any]:
    """Index (days, series, ...) `values` with each series' own days, of shape (rows, series)."""
    selected: NDArray[Any] = values[day_indices, np.arange(values.shape[1])]
    return selected


def compute_trailing_mean(values: FloatArray, window: int) -> FloatArray:
    """Return the mean of the `window` rows that end at each row, ignoring NaN."""
    is_valid = ~np.isnan(values)
    sums = np.cumsum(np.where(is_valid, values, 0), axis=0)
    counts = np.cumsum(is_valid, axis=0)
    sums[window:] -= sums[:-window].copy()
    counts[window:] -= counts[:-window].copy()
    return _divide_by_counts(sums, counts)
