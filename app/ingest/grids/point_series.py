"""The weather of a grid as time series at a few points, such as buses or wind farms."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.names import join_names
from app.core.types import FloatArray, IntArray
from app.i18n import LazyText
from app.ingest.grids.fields import Layer, Variable
from app.ingest.grids.weather import MAX_LISTED_NAMES, GridWeather, Series, describe_unused_files
from app.ingest.source import prefix_location
from app.ingest.time_text import HOUR_SECONDS

MAGNUS_COEFFICIENTS = (17.625, 243.04)
"""Those of Alduchov and Eskridge (1996), for a temperature in °C."""
AIR_LAYERS = tuple(map(Layer, (Variable.TEMPERATURE, Variable.DEW_POINT, Variable.HUMIDITY)))
DECIMALS = 2


class PointColumn(NamedTuple):
    label: str
    """What the file calls its source."""
    values: pd.DataFrame
    """Indexed by seconds since 1970, with one column per point."""


def interpolate_series(series: Series) -> pd.DataFrame:
    return pd.DataFrame(
        np.array(list(map(series.sampler.interpolate, series.values))), series.times
    )


def read_column(weather: GridWeather, variable: Variable) -> PointColumn | None:
    series = weather.get_series(variable)
    if series is None:
        return None
    return PointColumn(weather.layers[Layer(variable)].label, interpolate_series(series))


def read_humidity(weather: GridWeather) -> PointColumn | None:
    """Return the relative humidity in %, which may be derived from the dew point."""
    humidity = read_column(weather, Variable.HUMIDITY)
    if humidity is None:
        temperature = read_column(weather, Variable.TEMPERATURE)
        dew_point = read_column(weather, Variable.DEW_POINT)
        if temperature is None or dew_point is None:
            return None
        slope, offset_c = MAGNUS_COEFFICIENTS
        actual = dew_point.values / (dew_point.values + offset_c)
        saturated = temperature.values / (temperature.values + offset_c)
        humidity = PointColumn(dew_point.label, 100 * np.e ** (slope * (actual - saturated)))
    return humidity._replace(values=humidity.values.clip(0, 100))


def read_hourly_amounts(
    weather: GridWeather, amount: Variable, rate: Variable, hours: IntArray
) -> PointColumn | None:
    """Return the amount in the hour that ends at each of `hours`."""
    accumulation = weather.get_accumulation(amount, rate)
    if accumulation is None:
        return None
    intervals = accumulation.intervals
    hours = hours[intervals.contains_times(hours)]
    if not len(hours):
        return None
    amounts = intervals.compute_amounts(hours - HOUR_SECONDS, hours).astype(np.float32)
    series = Series(hours, amounts, accumulation.sampler)
    return PointColumn(accumulation.label, interpolate_series(series))


def to_local_times(seconds: FloatArray | IntArray, timezone: str) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(pd.to_datetime(seconds, unit="s", utc=True))
    return times.tz_convert(timezone).tz_localize(None).as_unit("s")


def average_members(
    weather: GridWeather, read_columns: Callable[[GridWeather], Mapping[str, PointColumn | None]]
) -> dict[str, PointColumn]:
    """Return the mean over the members of each column. A direction is the mean unit vector's."""
    members = [read_columns(member) for member in weather.split(lambda step: step.member)]
    columns = {}
    for name in dict.fromkeys(name for member in members for name in member):
        items = [column for member in members if (column := member.get(name))]
        if not items:
            continue
        values = pd.concat([item.values for item in items])
        if name.endswith("_deg"):
            angles = np.radians(values.to_numpy())
            east = pd.DataFrame(np.sin(angles), values.index).groupby(level=0).mean()
            north = pd.DataFrame(np.cos(angles), values.index).groupby(level=0).mean()
            angles = np.arctan2(east.to_numpy(), north.to_numpy())
            mean = pd.DataFrame(np.degrees(angles), east.index).round() % 360
        else:
            mean = values.groupby(level=0).mean()
        columns[name] = PointColumn(items[0].label, mean)
    return columns


def build_rows(
    columns: Mapping[str, PointColumn], series_ids: pd.Index, timezone: str
) -> pd.DataFrame:
    """Return `series_id`, the local `time` and `columns`, without the rows that have no value."""
    stacked = {name: column.values.T.stack() for name, column in columns.items()}
    frame = pd.DataFrame(stacked).dropna(how="all").sort_index().round(DECIMALS)
    points, seconds = (frame.index.get_level_values(level).to_numpy() for level in (0, 1))
    keys = pd.DataFrame(
        {"series_id": series_ids[points], "time": to_local_times(seconds, timezone)}
    )
    return keys.join(frame.reset_index(drop=True))


def describe_rows(weather: GridWeather, rows: pd.DataFrame, series_ids: pd.Index) -> list[LazyText]:
    """Name the series that have no `rows`, and raise if that is all of them."""
    if rows.empty:
        text = LazyText("Every value in this territory is missing or out of range.")
        raise AppError("blank", prefix_location(weather.file_name, text))
    notes = describe_unused_files(weather)
    if missing_ids := [name for name in series_ids.difference(rows["series_id"].unique()) if name]:
        names = join_names(missing_ids, MAX_LISTED_NAMES)
        notes.append(LazyText("The grid has no values for: {names}.", names=names))
    return notes
