"""A farm or turbine as regular time series, indexed by step from midnight of its first day."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, NDArray

from app.core.types import FloatArray, IntArray
from app.tasks.wind.columns import NWP_WIND, POWER, is_external_forecast, is_wind_speed_forecast
from app.tasks.wind.external_forecasts import KEY_STRIDE, IssuedForecasts
from app.tasks.wind.storm_wind import StormWind
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    ColumnArrays,
    find_first_day,
    find_last_true,
    forward_fill,
    infer_step_minutes,
    to_datetime,
    to_day_array,
    to_step_index,
)
from app.timeseries.wind_constants import DEFAULT_CUT_OUT_MS

MAX_LEAD_MINUTES = 3 * DAY_MINUTES
MIN_HISTORY_DAYS = 2
MAX_READING_LAG = pd.Timedelta(hours=4)
SPIKE_THRESHOLD = 1.15
"""A reading above this multiple of capacity is valid only if the previous one was also above."""
MAX_NORMALIZED_POWER = 3
"""A value above this multiple of capacity is never valid."""
MISSING_VALUE_CODES = (-99, -999, -9999, -99_999, 999_999)
"""Sentinels that data loggers write for a missing value."""
SMALL_LEVEL_COUNT = 20
"""With at most this many distinct power levels, the highest is not treated as an outlier."""


def estimate_capacity(power_kw: FloatArray) -> float:
    """Return the highest power in kW, ignoring isolated spikes and a stuck outlier value."""
    observed = power_kw[~np.isnan(power_kw)]
    levels = np.unique(scipy.ndimage.median_filter(observed, 5, mode="mirror"))
    quantile = 0.995 if len(levels) > SMALL_LEVEL_COUNT else 1
    typical_maximum = np.quantile(levels, quantile, method="lower")
    return float(max(observed[observed <= 1.25 * typical_maximum].max(initial=0), 1))


@dataclass(frozen=True)
class Farm:
    name: str
    first_day: int
    """The day number of step 0."""
    step_minutes: int
    measurements: dict[str, FloatArray]
    """Raw values by column, one per step, up to the last power reading."""
    external_forecasts: dict[str, IssuedForecasts]
    """By column. A direction is split into `<name> sin` and `<name> cos`."""
    capacity_kw: float
    is_capacity_estimated: bool
    cut_out_ms: float
    """NaN if no `farms` file gives it."""
    storm_wind: StormWind | None = None
    """None in training, for a farm without a position, and in a period without a storm."""

    @classmethod
    def from_readings(
        cls,
        name: str,
        readings: ColumnArrays,
        forecast_rows: pd.DataFrame | None,
        attributes: pd.Series[float],
    ) -> Farm | None:
        """Build a farm. Return None if its readings are too few or over an hour apart."""
        power_times = readings["time"][~np.isnan(readings[POWER.name])]
        if not len(power_times):
            return None
        step_minutes = infer_step_minutes(power_times)
        if step_minutes is None:
            return None
        first_day = find_first_day(power_times)
        step_offset = first_day * DAY_MINUTES // step_minutes
        last_step = int(to_step_index(power_times[-1:], step_minutes)[0]) - step_offset
        step_count = last_step + 1
        days = range(first_day, first_day + step_count * step_minutes // DAY_MINUTES + 1)
        measurements = {}
        for column in sorted(readings.keys() - {"time", "fold"}):
            by_day = to_day_array(readings["time"], readings[column], step_minutes, days)
            values = by_day.ravel()[:step_count]
            if not np.isnan(values).all():
                measurements[column] = values
        forecasts = {}
        if forecast_rows is not None:
            forecasts = _index_forecasts(forecast_rows, step_offset, step_minutes, last_step)
        farm = cls(
            name=name,
            first_day=first_day,
            step_minutes=step_minutes,
            measurements=measurements,
            external_forecasts=forecasts,
            capacity_kw=attributes["capacity_kw"],
            is_capacity_estimated=bool(np.isnan(attributes["capacity_kw"])),
            cut_out_ms=attributes["cut_out_ms"],
        )
        return farm.truncate(last_step)

    def truncate(self, last_step: int) -> Farm | None:
        """Return the farm as known at `last_step`, or None if too few valid readings remain.

        An estimated capacity is estimated again, so that later readings do not leak into it.
        """
        step_count = max(last_step + 1, 0)
        measurements = {name: values[:step_count] for name, values in self.measurements.items()}
        power_kw = measurements[POWER.name]
        if np.isnan(power_kw).all():
            return None
        capacity_kw = (
            estimate_capacity(power_kw) if self.is_capacity_estimated else self.capacity_kw
        )
        farm = replace(self, measurements=measurements, capacity_kw=capacity_kw)
        valid_count = np.sum(~np.isnan(farm.normalized_power))
        return farm if valid_count >= self.count_steps(MIN_HISTORY_DAYS * DAY_MINUTES) else None

    @property
    def last_step(self) -> int:
        return len(self.measurements[POWER.name]) - 1

    @property
    def last_time(self) -> pd.Timestamp:
        """The local time of the last reading."""
        return pd.Timestamp(str(self.to_times(self.last_step)))

    @property
    def cut_out_speed_ms(self) -> float:
        """`cut_out_ms`, or else the default."""
        return float(np.nan_to_num(self.cut_out_ms, nan=DEFAULT_CUT_OUT_MS))

    def find_step(self, time: datetime) -> int:
        """Return the index of the first step at or after the local `time`."""
        step = pd.Timedelta(minutes=self.step_minutes)
        return self.last_step + int(np.ceil((time - self.last_time) / step))

    def count_steps(self, minutes: float) -> int:
        """Return the number of steps that cover `minutes`, at least 1."""
        return max(1, int(np.ceil(minutes / self.step_minutes)))

    def to_times(self, steps: ArrayLike) -> NDArray[np.datetime64]:
        """Convert step indices to local times."""
        return to_datetime(self.first_day, np.asarray(steps) * self.step_minutes)

    def to_step(self, day: int) -> int:
        """Convert a day number to the index of that day's first step."""
        return (day - self.first_day) * DAY_MINUTES // self.step_minutes

    def get_readings(self, first_step: int = 0) -> pd.DataFrame:
        """Return the measurements from `first_step` on that have a power value, indexed by step."""
        rows = pd.DataFrame(self.measurements).loc[first_step:].dropna(subset=POWER.name)
        return rows.dropna(axis="columns", how="all")

    @cached_property
    def normalized_power(self) -> FloatArray:
        """Power as a fraction of capacity in [0, 1], with NaN for missing or invalid readings."""
        power_kw = self.measurements[POWER.name]
        power = power_kw / self.capacity_kw
        is_invalid = (power > SPIKE_THRESHOLD) & ~np.append(False, power[:-1] > SPIKE_THRESHOLD)
        is_invalid |= (power > MAX_NORMALIZED_POWER) | (power < 1 - SPIKE_THRESHOLD)
        is_invalid |= np.isin(power_kw, MISSING_VALUE_CODES)
        return np.where(is_invalid, np.nan, power).clip(0, 1)

    @cached_property
    def filled_power(self) -> FloatArray:
        """`normalized_power`, forward-filled."""
        return np.nan_to_num(forward_fill(self.normalized_power))

    @cached_property
    def last_valid_step(self) -> IntArray:
        """For each step, the index of the latest valid power reading up to it."""
        return find_last_true(~np.isnan(self.normalized_power))

    @property
    def last_undated_step(self) -> int:
        """The highest `IssuedForecasts.last_undated_step` of any column, or -1."""
        forecasts = self.external_forecasts.values()
        return max((forecast.last_undated_step for forecast in forecasts), default=-1)

    @property
    def wind_forecast(self) -> IssuedForecasts | None:
        """The wind speed forecast: `nwp_wind_ms` if present, otherwise the first alternative."""
        names = [name for name in self.external_forecasts if is_wind_speed_forecast(name)]
        if not names:
            return None
        return self.external_forecasts[NWP_WIND.name if NWP_WIND.name in names else names[0]]


def list_lagging_farms(farms: Collection[Farm]) -> list[str]:
    """Return the names of the `farms` that lag the newest by more than `MAX_READING_LAG`."""
    threshold = max(farm.last_time for farm in farms) - MAX_READING_LAG
    return [farm.name for farm in farms if farm.last_time < threshold]


def _index_forecasts(
    rows: pd.DataFrame, step_offset: int, step_minutes: int, current_step: int
) -> dict[str, IssuedForecasts]:
    """Index each forecast column of `rows`. `step_offset` is step 0, counted from the epoch."""
    time = to_step_index(rows["time"].to_numpy(), step_minutes) - step_offset

    def to_next_step(times: pd.Series[pd.Timestamp]) -> pd.Series[float]:
        since_epoch = (times - pd.Timestamp(0)) / pd.Timedelta(minutes=step_minutes)
        return pd.Series(np.ceil(since_epoch - step_offset))

    # A forecast is available from the first step at or after its issue time, or else its import.
    stated_issue = to_next_step(rows["issue_time"])
    import_step = to_next_step(rows["imported_at"])
    # Version 0.1.0 stored no import time. Such a row is available from step 0, unless an earlier
    # import stated an issue before the row's time: it then takes that issue, and supersedes it.
    latest_issues = stated_issue.groupby(rows["partition"]).max().cummax().ffill()
    previous_issue = rows["partition"].map(latest_issues.shift())
    issue = stated_issue.fillna(import_step).fillna(previous_issue.where(time > previous_issue, 0))

    columns: dict[str, pd.Series[float]] = {}
    for name in sorted(filter(is_external_forecast, rows.columns)):
        values = rows[name].mask(rows[name].isin(MISSING_VALUE_CODES))
        if name.endswith("_deg"):
            radians = values * np.pi / 180
            columns[f"{name} sin"] = radians.pipe(np.sin)
            columns[f"{name} cos"] = radians.pipe(np.cos)
        else:
            columns[name] = values
    keys = rows[["partition"]].assign(
        time=time,
        issue=issue.clip(0, KEY_STRIDE - 1).astype(int),
        is_undated=stated_issue.isna() & ((issue <= 0) | (time < import_step)),
    )
    return {
        name: IssuedForecasts.from_rows(
            keys.assign(value=values),
            step_minutes,
            current_step,
            is_wind_speed=is_wind_speed_forecast(name),
        )
        for name, values in columns.items()
        if values.notna().any()
    }
