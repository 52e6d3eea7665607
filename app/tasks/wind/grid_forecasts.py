"""The `nwp_*` columns of each wind farm, from a GRIB2 or NetCDF forecast."""

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.grids import point_series
from app.ingest.grids.fields import WIND_VARIABLES, Layer, Variable
from app.ingest.grids.files import is_grid_or_archive
from app.ingest.grids.point_series import PointColumn
from app.ingest.grids.weather import GridWeather, read_grid_weather
from app.ingest.prompts import ImportPrompts
from app.ingest.sampled_table import SampledTable
from app.ingest.source import SourceFile, prefix_location
from app.services.file_type import BinaryFormat
from app.services.snapshot import Snapshot
from app.tasks.series.positions import describe_unlocated_series, read_positions
from app.tasks.wind.columns import ISSUE_TIME, WIND_COLUMNS
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

HEIGHTS_M = (100, 120, 80, 10)
"""In order of preference. The power curve is learned from the forecast, so none is rescaled."""
LAYERS = {
    *(Layer(variable, height_m) for variable in WIND_VARIABLES for height_m in HEIGHTS_M),
    *point_series.AIR_LAYERS,
    Layer(Variable.PRESSURE),
}


def _parse_grid(source: SourceFile, snapshot: Snapshot, prompts: ImportPrompts) -> SampledTable:
    """Return one row per farm, model run and step."""
    all_farms = read_positions(snapshot, FARMS_PARTITION_TYPE, prompts.options.subject)
    farms = all_farms.dropna()
    if farms.empty:
        text = LazyText("No wind farm has a position. Import a farms file with lon and lat first.")
        raise AppError("no_positions", prefix_location(source.name, text))
    weather = read_grid_weather(source, LAYERS, farms["lon"].to_numpy(), farms["lat"].to_numpy())
    timezone = snapshot.territory.timezone
    frames = []
    headers: dict[str, str] = {}
    for run in weather.split(lambda step: step.issue_time):
        if columns := point_series.average_members(run, _read_columns):
            rows = point_series.build_rows(columns, farms.index, timezone)
            if run.issue_time:
                issue_times = point_series.to_local_times(np.array([run.issue_time]), timezone)
                rows[ISSUE_TIME.name] = issue_times.repeat(len(rows))
            frames.append(rows)
            headers |= {name: column.label for name, column in columns.items()}
    if "nwp_wind_ms" not in headers:
        text = LazyText("The file has no wind at 10, 80, 100 or 120 m. Download its u and v.")
        raise AppError("no_wind", prefix_location(source.name, text))
    frame = pd.concat(frames)
    notes = point_series.describe_rows(weather, frame, farms.index)
    notes.append(LazyText("The wind is read from {name}.", name=headers["nwp_wind_ms"]))
    notes += describe_unlocated_series(all_farms)
    return SampledTable.from_frame(source.name, frame, WIND_COLUMNS, prompts, headers, notes)


def _read_columns(weather: GridWeather) -> dict[str, PointColumn | None]:
    columns: dict[str, PointColumn | None] = {}
    if wind := next(filter(None, map(weather.get_wind, HEIGHTS_M)), None):
        columns["nwp_wind_ms"] = PointColumn(
            wind.label, point_series.interpolate_series(wind.speed)
        )
        if wind.u is not None and wind.v is not None:
            directions = np.array(
                list(map(wind.interpolate_direction, wind.u, wind.v, strict=True))
            )
            values = pd.DataFrame(directions, wind.speed.times)
            columns["nwp_dir_deg"] = PointColumn(wind.label, values)
    return columns | {
        "nwp_temp_c": point_series.read_column(weather, Variable.TEMPERATURE),
        "nwp_rh_pct": point_series.read_humidity(weather),
        "nwp_pressure_hpa": point_series.read_column(weather, Variable.PRESSURE),
    }


GRID_FORMAT = BinaryFormat(is_grid_or_archive, _parse_grid)
