"""Weather and vendor forecasts, indexed so that a lookup sees only what was issued by then."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from app.core.types import FloatArray, IntArray

MAX_INTERPOLATION_GAP_MINUTES = 6 * 60
WIND_SPIKE_MS = 12
MAX_WIND_RISE_MS_PER_HOUR = 10
MAX_FORECAST_WIND_MS = 80
KEY_STRIDE = 2**26
"""Exceeds the step count of any history, so that `time * KEY_STRIDE + issue` is a unique key."""


@dataclass(frozen=True)
class IssuedForecasts:
    """All issues of one forecast column. Times are step indices from the start of the series."""

    keys: IntArray
    """Sorted `time * KEY_STRIDE + issue`, after a sentinel that is below every lookup key."""
    values: FloatArray
    current_step: int
    """The origin of a live forecast, which may also use issues later than that step."""
    last_undated_step: int
    """The last time whose value is only assumed to have been known in advance, or -1."""

    @classmethod
    def from_rows(
        cls, rows: pd.DataFrame, step_minutes: int, current_step: int, *, is_wind_speed: bool
    ) -> Self:
        """Index `rows`, which has `time`, `issue`, `value` and `partition` (the import order).

        `is_undated` marks the rows that were imported after their time, with no issue time.
        """
        rows = _backdate_history(rows.dropna(), step_minutes)
        undated_times = rows["time"][rows["is_undated"] & (rows["issue"] == 0)].to_numpy()
        rows = rows.sort_values(["issue", "partition", "time"])
        # A later import replaces an issue over its whole time span, also between its own rows.
        coverage = _interpolate_steps(rows, step_minutes, ["issue", "partition"])
        latest_partition = coverage.groupby("key")["partition"].transform("max")
        is_current = rows["partition"] == latest_partition[coverage["is_original"]].to_numpy()
        rows = rows[is_current].sort_values(["issue", "time"])
        if is_wind_speed:
            rows = rows[~_flag_wind_outliers(rows, step_minutes)]
        filled = _interpolate_steps(rows, step_minutes, ["issue"]).sort_values("key", kind="stable")
        keys = np.append(-KEY_STRIDE * KEY_STRIDE, filled["key"])
        return cls(
            keys,
            np.append(np.nan, filled["value"]),
            current_step,
            int(undated_times.max(initial=-1)),
        )

    def lookup(self, time: IntArray, origin: IntArray) -> FloatArray:
        """Return the value for each `time` from the latest issue up to its `origin`, or NaN."""
        max_issue = np.where(origin < self.current_step, origin, KEY_STRIDE - 1)
        index = np.searchsorted(self.keys, time * KEY_STRIDE + max_issue, "right") - 1
        return np.where(self.keys[index] // KEY_STRIDE == time, self.values[index], np.nan)


def _backdate_history(rows: pd.DataFrame, step_minutes: int) -> pd.DataFrame:
    """Make each undated row available from step 0, if no earlier import covers its time.

    A history would otherwise be useless for training. A row that replaces a stored forecast stays
    available only from its import, because it may hold a measurement.
    """
    is_history = rows["is_undated"] & (rows["issue"] > 0)
    if not is_history.any():
        return rows
    ordered_rows = rows.sort_values(["issue", "partition", "time"])
    coverage = _interpolate_steps(ordered_rows, step_minutes, ["issue", "partition"])
    first_partitions = coverage.groupby(coverage["key"] // KEY_STRIDE)["partition"].min()
    is_history &= rows["partition"] == rows["time"].map(first_partitions)
    # An import that also has other rows stays whole, so that interpolation spans both kinds.
    is_retained = rows["partition"].isin(rows["partition"][~is_history])
    return pd.concat([rows[is_history].assign(issue=0), rows[is_retained]], ignore_index=True)


def _diff_to_next(rows: pd.DataFrame, group_columns: list[str]) -> tuple[FloatArray, FloatArray]:
    """Return the changes of `time` and `value` to each row's successor, or NaN at a group's end.

    `rows` must be sorted by `group_columns`.
    """
    changes = {
        name: np.diff(rows[name].to_numpy(float), append=np.nan)
        for name in ("time", "value", *group_columns)
    }
    is_last = np.any([changes[name] != 0 for name in group_columns], axis=0)
    return np.where(is_last, np.nan, changes["time"]), np.where(is_last, np.nan, changes["value"])


def _interpolate_steps(
    rows: pd.DataFrame, step_minutes: int, group_columns: list[str]
) -> pd.DataFrame:
    """Interpolate each group linearly to every step, so an hourly feed serves a finer series."""
    time_change, value_change = _diff_to_next(rows, group_columns)
    gap = np.nan_to_num(time_change).astype(int)
    is_bridged = (gap > 0) & (gap * step_minutes <= MAX_INTERPOLATION_GAP_MINUTES)
    step_counts = np.where(is_bridged, gap, 1)
    source_row = np.repeat(np.arange(len(rows)), step_counts)
    offset = np.arange(len(source_row)) - np.repeat(
        np.cumsum(step_counts) - step_counts, step_counts
    )

    def expand_column(name: str) -> FloatArray:
        return rows[name].to_numpy()[source_row]

    slope = np.nan_to_num(value_change) / step_counts
    return pd.DataFrame(
        {
            "key": (expand_column("time") + offset) * KEY_STRIDE + expand_column("issue"),
            "value": expand_column("value") + slope[source_row] * offset,
            "partition": expand_column("partition"),
            "is_original": offset == 0,
        }
    )


def _flag_wind_outliers(rows: pd.DataFrame, step_minutes: int) -> pd.Series[bool]:
    """Flag impossible speeds, and spikes further above both neighbors than a storm could rise."""
    time_change, value_change = _diff_to_next(rows, ["issue"])
    max_rise = MAX_WIND_RISE_MS_PER_HOUR * time_change * step_minutes / 60
    above_previous = np.roll(value_change - max_rise, 1)
    above_next = -value_change - max_rise
    is_spike = np.fmin(above_previous, above_next) > WIND_SPIKE_MS
    return ~rows["value"].between(0, MAX_FORECAST_WIND_MS) | is_spike
