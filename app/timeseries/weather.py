"""Daily weather features from daily or hourly observations, with validation and imputation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    ColumnArrays,
    compute_nanmean,
    compute_trailing_mean,
    find_last_true,
    forward_fill,
    shift_days,
    to_day_array,
)

TEMPERATURES = ("tmean_c", "tmax_c", "tmin_c")
BLOCKS_PER_DAY = 6
"""The resolution at which the intraday profiles of temperature and irradiance are retained."""
VALID_RANGES = {
    **dict.fromkeys((*TEMPERATURES, "temp_c"), (-60, 52)),
    "rh_pct": (1, 100),
    "rain_mm": (0, 2000),
    "solar_mj_m2": (0, 45),
    "ghi_w_m2": (-20, 1600),
}
MAX_TEMPERATURE_DEVIATION_C = 26
"""The largest valid deviation from the trailing 14-day median."""
SKY_PATTERNS = {
    1.0: "rain|snow|storm|shower|drizzle|sleet|雨|雪|雷",
    0.5: "cloud|overcast|fog|haze|云|雲|阴|陰|雾|霾",
    0.0: "sun|clear|fair|fine|晴",
}
"""Regular expressions for sky descriptions, by cloudiness. The first match applies."""
DAILY_MJ_PER_WATT = 0.0864
"""Converts a mean irradiance in W/m² to a daily total in MJ/m²."""
MAX_INTERPOLATED_HOURS = 6
MIN_HOURS_PER_DAY = 20
ANOMALY_DECAY = 0.7
"""The fraction of a deviation from the recent mean that is expected to remain one day later."""


def _mask_out_of_range(name: str, values: FloatArray) -> FloatArray:
    minimum, maximum = VALID_RANGES.get(name, (-np.inf, np.inf))
    return np.where((values < minimum) | (values > maximum), np.nan, values)


def _parse_cloudiness(sky: NDArray[np.object_]) -> FloatArray:
    descriptions = pd.Series(sky, dtype="str")
    matches = [descriptions.str.contains(pattern, case=False) for pattern in SKY_PATTERNS.values()]
    return np.select(matches, list(SKY_PATTERNS), np.nan)


def _aggregate_hourly_column(name: str, values: FloatArray) -> dict[str, FloatArray]:
    """Aggregate (days, 24) `values` to daily columns, which are NaN on incomplete days."""
    day_count = len(values)
    interpolated = pd.Series(values.ravel()).interpolate(limit=MAX_INTERPOLATED_HOURS)
    filled: FloatArray = np.asarray(interpolated, dtype=np.float64).reshape(day_count, 24)
    is_complete = (~np.isnan(filled)).sum(axis=1, keepdims=True) >= MIN_HOURS_PER_DAY
    filled = forward_fill(np.where(is_complete, filled, np.nan), axis=1)
    mean = filled.mean(axis=1)
    block_anomalies = filled.reshape(day_count, BLOCKS_PER_DAY, -1).mean(axis=2) - mean[:, None]
    profile = {f"{name} {index}": anomaly for index, anomaly in enumerate(block_anomalies.T)}
    if name == "temp_c":
        extremes = {"tmax_c": filled.max(axis=1), "tmin_c": filled.min(axis=1)}
        return {"tmean_c": mean, **extremes, **profile}
    if name == "ghi_w_m2":
        return {"solar_mj_m2": mean * DAILY_MJ_PER_WATT, **profile}
    if name == "rain_mm":
        return {name: np.where(np.isnan(mean), np.nan, np.nansum(values, axis=1))}
    return {name: mean}


def _convert_daily_column(name: str, values: FloatArray) -> dict[str, FloatArray]:
    if name == "ghi_w_m2":
        return {"solar_mj_m2": values * DAILY_MJ_PER_WATT}
    if name == "temp_c":
        return {"tmean_c": values}
    return {name: values}


def compute_daily_columns(
    rows: ColumnArrays, days: range, *, hourly: bool
) -> dict[str, FloatArray]:
    """Aggregate weather `rows`, which have a `time` column, to one value for each of `days`.

    Values outside `VALID_RANGES` are discarded, and a column with no valid value is omitted.
    """
    times = rows["time"] if hourly else rows["time"].astype("datetime64[D]")
    columns: dict[str, FloatArray] = {}
    for name in sorted(rows.keys() - {"time"}):
        if name == "sky":
            values = _parse_cloudiness(rows[name])
        else:
            values = _mask_out_of_range(name, rows[name])
        if np.isnan(values).all():
            continue
        if hourly:
            columns |= _aggregate_hourly_column(name, to_day_array(times, values, 60, days))
        else:
            daily_values = to_day_array(times, values, DAY_MINUTES, days)[:, 0]
            columns |= _convert_daily_column(name, daily_values)
    return columns


def _reconcile_temperatures(columns: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Return the `TEMPERATURES` columns without outliers, each imputed from the other two."""
    day_count = len(next(iter(columns.values())))
    observed = pd.DataFrame(
        {name: columns.get(name, np.full(day_count, np.nan)) for name in TEMPERATURES}
    )
    median = observed.rolling(14, min_periods=3).median().to_numpy()
    values = np.where(np.abs(observed - median) > MAX_TEMPERATURE_DEVIATION_C, np.nan, observed)
    is_min_above_max = values[:, 2] > values[:, 1]
    values[is_min_above_max, 1:] = np.nan
    column_means = forward_fill(compute_trailing_mean(values, 30))
    anomaly = compute_nanmean(values - column_means)[:, None]
    overall_mean = compute_nanmean(column_means)[:, None]
    # A missing temperature keeps its typical offset from those observed on the same day.
    estimates = np.where(np.isnan(column_means), overall_mean, column_means) + anomaly
    return dict(zip(TEMPERATURES, np.where(np.isnan(values), estimates, values).T, strict=True))


def _impute_missing_days(values: FloatArray) -> FloatArray:
    """Replace NaN with the last observation, decaying toward its trailing 14-day mean."""
    if not np.isnan(values).any():
        return values
    last_observed = find_last_true(~np.isnan(values))
    mean = forward_fill(compute_trailing_mean(values, 14))[last_observed]
    age_days = np.arange(len(values)) - last_observed
    return np.asarray(mean + (forward_fill(values) - mean) * ANOMALY_DECAY**age_days)


@dataclass(frozen=True)
class DailyWeather:
    """Weather columns of shape (days,), with every missing value imputed."""

    columns: dict[str, FloatArray]
    has_temperature: NDArray[np.bool_]
    """Whether the input had a valid temperature for the day."""
    dropped_columns: dict[str, FloatArray] = field(default_factory=dict)
    """The values before the first day, which `drop_first_days` has removed."""

    @classmethod
    def from_columns(cls, columns: Mapping[str, FloatArray], day_count: int) -> Self:
        """Clean and impute the output of `compute_daily_columns`."""
        columns = {name: values for name, values in columns.items() if not np.isnan(values).all()}
        has_temperature = np.zeros(day_count, dtype=bool)
        if columns.keys() & set(TEMPERATURES):
            columns |= _reconcile_temperatures(columns)
            has_temperature = ~np.isnan(columns["tmean_c"])
        imputed = {name: _impute_missing_days(values) for name, values in columns.items()}
        return cls(imputed, has_temperature)

    def __getitem__(self, name: str) -> FloatArray:
        """Return a column, or zeros if it is absent: models use only a column's changes."""
        return self.columns.get(name, np.zeros(len(self.has_temperature)))

    def truncate(self, day_count: int) -> DailyWeather:
        """Return the first `day_count` days."""
        columns = {name: values[:day_count] for name, values in self.columns.items()}
        return replace(self, columns=columns, has_temperature=self.has_temperature[:day_count])

    def drop_first_days(self, day_count: int) -> DailyWeather:
        return DailyWeather(
            {name: values[day_count:] for name, values in self.columns.items()},
            self.has_temperature[day_count:],
            {name: values[:day_count] for name, values in self.columns.items()},
        )

    def get_first_values(self, name: str, day_count: int) -> FloatArray:
        """Return the first `day_count` values of a column, including any dropped ones."""
        return np.append(self.dropped_columns.get(name, []), self[name])[:day_count]

    def shift_temperature(self, offset_c: FloatArray) -> DailyWeather:
        """Return a copy with `offset_c`, of shape (days,), added to the `TEMPERATURES` columns."""
        shifted = {name: self[name] + offset_c for name in TEMPERATURES if name in self.columns}
        return replace(self, columns=self.columns | shifted)

    def estimate_temperature_error(self) -> FloatArray:
        """Return the standard error in °C of each day's imputed temperature, or 0 if observed.

        This is the forecast error of an AR(1) anomaly with the coefficient `ANOMALY_DECAY`.
        """
        age_days = np.arange(len(self.has_temperature)) - find_last_true(self.has_temperature)
        temperature = self["tmean_c"]
        anomalies = temperature - shift_days(compute_trailing_mean(temperature, 14))
        recent_anomalies = anomalies[self.has_temperature][-90:]
        anomaly_rms = np.sqrt(np.mean(recent_anomalies**2)) if len(recent_anomalies) else 0.0
        return np.asarray(anomaly_rms * np.sqrt(1 - ANOMALY_DECAY ** (2 * age_days)))
