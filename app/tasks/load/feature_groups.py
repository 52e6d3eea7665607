"""The feature groups by which a load forecast is explained. Every feature belongs to one."""

from collections.abc import Collection, Iterable

import numpy as np

from app.core.types import FloatArray, IntArray
from app.tasks.load.series import LoadSeries
from app.timeseries.weather import TEMPERATURES

# Model cards store these values.
RECENT = "recent_mw"
MORNING = "morning_h"
WEEKDAY = "weekday"
HOLIDAY = "holiday"
SEASON = "season"
TEMPERATURE = "temp_c"
SOLAR = "solar_mj_m2"

BASE_GROUPS = (RECENT, MORNING, WEEKDAY, HOLIDAY, SEASON)
"""The groups that every model has, with or without weather."""
GROUPS_WITH_KNOWN_UNIT = frozenset({TEMPERATURE, SOLAR, "rain_mm", "rh_pct", "sky"})
"""Any other weather column is standardized by its first values in a series' whole history."""


def is_daily_aggregate(weather_column: str) -> bool:
    """Return whether the column covers a full day, unlike a block of hours such as "temp_c 2"."""
    return " " not in weather_column


def get_feature_group(feature_name: str) -> str:
    """Return the group of a feature or weather column, from the first word of its name."""
    column = feature_name.split(" ")[0]
    if column in TEMPERATURES:
        return TEMPERATURE
    if column == "ghi_w_m2":
        return SOLAR
    return column


def list_weather_groups(weather_columns: Iterable[str]) -> list[str]:
    return sorted({get_feature_group(column) for column in weather_columns})


def compute_group_values(
    series: LoadSeries,
    origin: IntArray,
    target: IntArray,
    known_minutes: IntArray,
    groups: Collection[str],
) -> dict[str, FloatArray]:
    """Return one representative value per horizon for each of `groups`, or NaN if it has none."""
    calendar = series.calendar
    base_values = {
        RECENT: series.filled[origin].mean(axis=1),
        MORNING: known_minutes / 60,
        WEEKDAY: calendar["weekday"].to_numpy()[target] + 1,
        HOLIDAY: calendar["break_days"].to_numpy()[target],
        SEASON: calendar["month"].to_numpy()[target],
    }
    missing = np.full(len(series.values), np.nan)
    values = {}
    for group in groups:
        if group in base_values:
            values[group] = base_values[group]
        else:
            column = "tmax_c" if group == TEMPERATURE else group
            values[group] = series.weather.columns.get(column, missing)[target]
    return values
