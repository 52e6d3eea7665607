"""The hourly weather of each bus, from a GRIB2 or NetCDF file."""

from functools import partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.types import IntArray
from app.i18n import LazyText
from app.ingest.grids import point_series
from app.ingest.grids.fields import RAIN_VARIABLES, Layer, Variable
from app.ingest.grids.files import is_grid_or_archive
from app.ingest.grids.point_series import PointColumn
from app.ingest.grids.weather import GridWeather, read_grid_weather
from app.ingest.prompts import ImportPrompts
from app.ingest.sampled_table import SampledTable
from app.ingest.source import SourceFile, prefix_location
from app.ingest.time_text import HOUR_SECONDS
from app.services.file_type import BinaryFormat
from app.services.snapshot import Snapshot
from app.tasks.load.columns import WEATHER_COLUMNS
from app.tasks.load.repository import BUSES, DAILY_PEAKS, LOAD_READINGS
from app.tasks.series.positions import describe_unlocated_series, read_positions
from app.tasks.series.repository import ALL_SERIES, SeriesRepository
from app.tasks.storms.repository import StormRepository
from app.timeseries.weather import MAX_INTERPOLATED_HOURS

SOLAR_VARIABLES = (Variable.IRRADIATION, Variable.IRRADIANCE)
LAYERS = {*point_series.AIR_LAYERS, *map(Layer, (*RAIN_VARIABLES, *SOLAR_VARIABLES))}


def _parse_grid(source: SourceFile, snapshot: Snapshot, prompts: ImportPrompts) -> SampledTable:
    """Return one row per bus and hour. Buses with no position share the territory's center."""
    subject = prompts.options.subject
    measured_ids = SeriesRepository(snapshot).list_series_ids(LOAD_READINGS, DAILY_PEAKS)
    buses = read_positions(snapshot, BUSES, subject, measured_ids)
    points = buses.dropna()
    notes = []
    if points.empty or len(points) < len(buses):
        shared_id = next(iter(buses.index), subject) if subject else ALL_SERIES
        points = pd.concat([points, _find_center(source, snapshot, points).to_frame(shared_id).T])
        notes = describe_unlocated_series(buses)
        notes.append(
            LazyText("A bus with no position takes the weather at the territory's center.")
        )
    weather = read_grid_weather(source, LAYERS, points["lon"].to_numpy(), points["lat"].to_numpy())
    timezone = snapshot.territory.timezone
    columns = {}
    if weather.layers:
        hours = _list_hours(weather, timezone)
        weather.check_size(len(hours) * len(points) * len(LAYERS))
        columns = point_series.average_members(weather, partial(_read_columns, hours))
    if not columns:
        text = LazyText("The file has no temperature or humidity at 2 m, no rain and no sunshine.")
        raise AppError("missing_column", prefix_location(source.name, text))
    frame = point_series.build_rows(columns, points.index, timezone)
    notes += point_series.describe_rows(weather, frame, points.index)
    headers = {name: column.label for name, column in columns.items()}
    return SampledTable.from_frame(source.name, frame, WEATHER_COLUMNS, prompts, headers, notes)


def _find_center(source: SourceFile, snapshot: Snapshot, buses: pd.DataFrame) -> pd.Series[float]:
    """Return the median position of the cells, or else of the located `buses`."""
    repository = StormRepository(snapshot)
    positions = repository.locations if repository.has_cells else buses
    if positions.empty:
        text = LazyText("No bus has a position. Import a buses file with lon and lat first.")
        raise AppError("no_positions", prefix_location(source.name, text))
    return positions[["lon", "lat"]].median()


def _list_hours(weather: GridWeather, timezone: str) -> IntArray:
    """Return the whole local hours in the file's span, or its only time if that has none."""
    times = np.unique([step.time for step in weather.list_steps()])
    local_time = point_series.to_local_times(times[:1], timezone)[0]
    first_hour = times[0] + (local_time.ceil("h") - local_time).seconds
    hours = np.arange(first_hour, times[-1] + 1, HOUR_SECONDS)
    return hours if len(hours) else times


def _read_columns(hours: IntArray, weather: GridWeather) -> dict[str, PointColumn | None]:
    solar = point_series.read_hourly_amounts(weather, *SOLAR_VARIABLES, hours)
    return {
        "temp_c": _resample(point_series.read_column(weather, Variable.TEMPERATURE), hours),
        "rh_pct": _resample(point_series.read_humidity(weather), hours),
        "rain_mm": point_series.read_hourly_amounts(weather, *RAIN_VARIABLES, hours),
        "ghi_w_m2": solar._replace(values=solar.values / HOUR_SECONDS) if solar else None,
    }


def _resample(column: PointColumn | None, hours: IntArray) -> PointColumn | None:
    """Interpolate linearly to `hours`, across gaps of up to `MAX_INTERPOLATED_HOURS`."""
    if column is None:
        return None
    times = column.values.index.to_numpy()
    hours = hours[(hours >= times[0]) & (hours <= times[-1])]
    gaps = times[times.searchsorted(hours)] - times[times.searchsorted(hours, "right") - 1]
    hours = hours[gaps <= MAX_INTERPOLATED_HOURS * HOUR_SECONDS]
    values = column.values.reindex(np.union1d(times, hours))
    return column._replace(values=values.interpolate("index", limit_area="inside").loc[hours])


GRID_FORMAT = BinaryFormat(is_grid_or_archive, _parse_grid)
