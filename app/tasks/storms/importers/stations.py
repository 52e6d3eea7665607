"""The `stations` file: a storm's weather at stations, interpolated to the cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.db.imports import PartitionCreate
from app.geo.interpolation import MAX_STATION_DISTANCE_KM, interpolate_stations
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.schema_detection import InputFormat
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import (
    LAT,
    LON,
    STORM,
    WEATHER_COLUMNS,
    WEATHER_NAMES,
    get_column_names,
)
from app.tasks.storms.importers.cell_matching import validate_coordinates
from app.tasks.storms.importers.step_reduction import reduce_point_rows
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.importers.track_detection import read_unless_track
from app.tasks.storms.importers.weather_bulletin import (
    WeatherSource,
    add_weather,
    derive_wind_from_force,
)
from app.tasks.storms.importers.wind_steps import read_table_steps
from app.tasks.storms.repository import STATIONS, StormRepository
from app.tasks.storms.storm import Storm

STATION = ColumnSpec(
    "station_id", LazyText("Station"), "站号 站號 区站号 站点编号 測站代碼 測站 id"
)
COLUMNS = (STORM, STATION, LON, LAT, *WEATHER_COLUMNS)


def plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    repository = StormRepository(snapshot)
    table = replace(table, frame=derive_wind_from_force(table.frame))
    weather_columns = [name for name in WEATHER_NAMES if name in table.frame]
    if not weather_columns:
        raise table.create_missing_column_error(LazyText("weather (max_wind_ms, gust_ms, rain_mm)"))
    table = resolve_storm_names(
        table.drop_empty_rows(*weather_columns), repository, prompts.options
    )
    validate_coordinates(table)
    frame = table.frame.filter(get_column_names(*COLUMNS))
    key = list(frame.filter(["storm", STATION.name, "lon", "lat"]).columns)
    plan = ImportPlan(unused_columns=list(table.frame.columns.drop(frame.columns)))
    stored_storms = {storm.name: storm for storm in repository.storms}
    is_observed = prompts.options.answers.get("weather") != "forecast"

    frame = reduce_point_rows(table, key, weather_columns)
    for name, rows in frame.groupby("storm", sort=False):
        storm = stored_storms.get(str(name)) or Storm(str(name))
        stations = rows.dropna(axis="columns", how="all")
        weather = _interpolate_to_cells(stations, repository.cells)
        if weather.empty:
            text = LazyText(
                "No station is within {km} km of this territory.", km=MAX_STATION_DISTANCE_KM
            )
            raise AppError("unknown_cell", table.prefix_location(text, stations.index[0], "lon"))
        wind_steps = read_table_steps(plan, table, storm.name, repository)
        source = WeatherSource("station", rows=stations, wind_steps=wind_steps)
        add_weather(plan, table, storm, weather, repository, is_observed, source)
        plan.partitions.append(PartitionCreate(STATIONS, storm.name, stations))
    return plan


def _interpolate_to_cells(stations: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Interpolate each weather column from the stations that have a value for it."""
    cell_positions = (cells["lon"].to_numpy(), cells["lat"].to_numpy())
    weather = {}
    for name in stations.filter(WEATHER_NAMES).columns:
        readings = stations.dropna(subset=name)
        station_positions = (readings["lon"].to_numpy(), readings["lat"].to_numpy())
        values = readings[name].to_numpy()
        if name.endswith("_deg"):
            # Interpolate unit vectors, so that the mean of 350° and 10° is 0°.
            vectors = interpolate_stations(
                station_positions, np.exp(1j * np.radians(values)), cell_positions
            )
            weather[name] = np.angle(vectors, deg=True).round() % 360
        else:
            weather[name] = interpolate_stations(station_positions, values, cell_positions).round(2)
    return cells[["cell_id"]].assign(**weather).dropna(subset=list(weather), how="all")


def export_stations(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return the latest station readings of the storm `subject`, or of every storm."""
    storm_name = StormRepository(snapshot).find_storm(subject).name if subject else None
    latest = {
        partition.subject: partition for partition in snapshot.list_partitions(STATIONS, storm_name)
    }
    if not latest:
        raise create_nothing_stored_error()
    return pd.concat(map(snapshot.read_frame, latest.values()), ignore_index=True)


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    station_counts = {
        partition.subject: partition.row_count for partition in snapshot.list_partitions(STATIONS)
    }
    return [
        CoverageEntry(storm_name, LazyText("Stations: {count:,}.", count=station_count))
        for storm_name, station_count in station_counts.items()
    ]


STATIONS_FILE = FileType(
    name="stations",
    label=LazyText("Weather stations"),
    description=LazyText(
        "One row a station in a storm: its position, with its strongest wind and gust and its "
        "total rain. These are spread over the cells."
    ),
    columns=COLUMNS,
    example={
        "storm": ("Yagi", "Yagi"),
        "station_id": ("S1", "S2"),
        "lon": (110.17, 110.42),
        "lat": (20.33, 20.56),
        "max_wind_ms": (38.5, 31.0),
        "gust_ms": (52.1, 44.3),
        "rain_mm": (210, 165),
    },
    plan_import=plan_import,
    export=export_stations,
    subject_label=LazyText("Storm name"),
    input_format=InputFormat(read=read_unless_track),
    list_coverage=list_coverage,
)
