"""A storm's weather at each cell, from a GRIB2 or NetCDF file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import AppError
from app.core.types import FloatArray
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.grids.fields import (
    RAIN_VARIABLES,
    SURFACE_WIND_HEIGHT_M,
    WIND_VARIABLES,
    Layer,
    Variable,
)
from app.ingest.grids.files import is_grid_or_archive
from app.ingest.grids.point_series import to_local_times
from app.ingest.grids.weather import GridWeather, describe_unused_files, read_grid_weather
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.sampled_table import SampledTable
from app.ingest.source import SourceFile, prefix_location
from app.services.file_type import BinaryFormat
from app.services.snapshot import Snapshot
from app.tasks.storms.columns import GUST, RAINFALL, WEATHER_COLUMNS, WIND
from app.tasks.storms.importers.grid_runs import add_stored_fields, create_node_partition
from app.tasks.storms.importers.step_reduction import (
    DECIMALS,
    find_peak,
    summarize_rain,
    summarize_wind,
)
from app.tasks.storms.importers.storm_names import resolve_storm_names
from app.tasks.storms.importers.weather_bulletin import WeatherSource
from app.tasks.storms.importers.wind_steps import read_grid_steps
from app.tasks.storms.repository import StormRepository

LAYERS = {
    *(Layer(variable, SURFACE_WIND_HEIGHT_M) for variable in WIND_VARIABLES),
    *map(Layer, (Variable.GUST, *RAIN_VARIABLES)),
}
DIRECTION = "wind_dir_deg"
MAX_CURRENT_STORM_GAP = timedelta(days=3)
MAX_CLOCK_SKEW = timedelta(hours=1)
MAX_UNCOVERED_RATIO = 0.05


@dataclass(frozen=True)
class GridTable(SampledTable):
    """One row per cell that has weather, with its `storm`, `cell_id`, `lon` and `lat`."""

    source: WeatherSource = field(default_factory=WeatherSource)
    node_partitions: Sequence[PartitionCreate] = ()


def _parse_grid(source: SourceFile, snapshot: Snapshot, prompts: ImportPrompts) -> GridTable:
    repository = StormRepository(snapshot)
    if not repository.has_cells:
        text = LazyText("This territory has no cells yet. Import them first.")
        raise AppError("no_cells", prefix_location(source.name, text))
    cells = repository.locations[["cell_id", "lon", "lat"]].reset_index(drop=True)
    file_weather = read_grid_weather(
        source, LAYERS, cells["lon"].to_numpy(), cells["lat"].to_numpy()
    )
    if not file_weather.layers:
        raise _create_no_wind_error(source.name)
    timezone = snapshot.territory.timezone
    run_time = file_weather.issue_time
    issue_time = to_local_times(np.array([run_time]), timezone)[0] if run_time else None
    storm_name = _resolve_storm_name(source.name, repository, prompts, issue_time)
    weather = add_stored_fields(file_weather, snapshot, storm_name)
    is_extended = _list_runs(weather) != _list_runs(file_weather)

    weather.check_size(len(cells) * len(WEATHER_COLUMNS))
    headers: dict[str, str] = {}
    member_grids = weather.split(lambda step: step.member)
    frames = [_reduce_member(member, headers) for member in member_grids]
    members = [frame for frame in frames if {WIND.name, GUST.name} & set(frame)]
    if not members:
        raise _create_no_wind_error(source.name)
    mean = _average_members(frames).dropna(axis="columns", how="all")
    has_wind = mean.filter([WIND.name, GUST.name]).notna().any(axis="columns")
    frame = cells.assign(storm=storm_name).join(mean)[has_wind]
    headers = {name: headers[name] for name in mean.columns}
    table = GridTable.from_frame(source.name, frame, WEATHER_COLUMNS, prompts, headers)

    notes = [_describe_steps(weather, len(members), timezone), *check_coverage(table, has_wind)]
    if issue_time:
        notes.insert(0, LazyText("Model run: {time:%Y-%m-%d %H:%M}.", time=issue_time))
        if issue_time > get_local_time(timezone) + MAX_CLOCK_SKEW:
            text = LazyText("The model run is in the future, so no bulletin would replace it yet.")
            prompts.confirm("future_run", table.prefix_location(text))
    if is_extended:
        notes.append(LazyText("Earlier runs supply the steps that this run does not have."))
    elif len(weather.list_steps()) > len(file_weather.list_steps()):
        notes.append(LazyText("The file adds to the earlier files of the same run."))
    if RAINFALL.name not in frame:
        notes.append(LazyText("The file has no rain over an interval."))
    members = [member[has_wind].set_axis(table.frame.index) for member in members]
    return replace(
        table,
        notes=[*notes, *describe_unused_files(file_weather)],
        source=WeatherSource(
            "model",
            issue_time,
            members if len(members) > 1 else (),
            wind_steps=read_grid_steps(member_grids, cells, timezone),
        ),
        node_partitions=[create_node_partition(file_weather, storm_name)] if run_time else [],
    )


def _create_no_wind_error(file_name: str) -> AppError:
    text = LazyText(
        "The file has no wind at 10 m and no gusts. Download its u and v components, and put "
        "separate files in one ZIP archive."
    )
    return AppError("no_wind", prefix_location(file_name, text))


def _list_runs(weather: GridWeather) -> set[int | None]:
    return {step.issue_time for step in weather.list_steps()}


def _resolve_storm_name(
    file_name: str, repository: StormRepository, prompts: ImportPrompts, issue_time: datetime | None
) -> str:
    """Return the user's storm, or else the upcoming one if it has a bulletin near `issue_time`."""
    options = prompts.options
    storm = repository.upcoming_storm
    if storm and issue_time:
        gaps = [abs(issue_time - time) for time in storm.issue_times]
        if any(gap <= MAX_CURRENT_STORM_GAP for gap in gaps):
            options = options.model_copy(update={"fallback_subject": storm.name})
    if not (options.subject or options.fallback_subject):
        text = LazyText("A weather grid does not name its storm. Name it (--storm).")
        raise AppError("no_storm_name", prefix_location(file_name, text))
    table = SampledTable.from_frame(file_name, pd.DataFrame(index=[0]), (), prompts, {})
    return str(resolve_storm_names(table, repository, options).frame["storm"].iloc[0])


def _reduce_member(weather: GridWeather, headers: dict[str, str]) -> pd.DataFrame:
    """Return the weather of each cell, and add the file's name for each column to `headers`."""
    columns: dict[str, FloatArray] = {}

    def add_columns(label: str, values: dict[str, FloatArray]) -> None:
        columns.update(values)
        headers.update(dict.fromkeys(values, label))

    if wind := weather.get_wind(SURFACE_WIND_HEIGHT_M):
        times, speeds, sampler = wind.speed
        add_columns(wind.label, summarize_wind(times, map(sampler.interpolate, speeds)))
        if wind.u is not None and wind.v is not None:
            peaks = np.nan_to_num(speeds).argmax(axis=0), np.arange(sampler.node_count)
            direction = wind.interpolate_direction(wind.u[peaks], wind.v[peaks])
            add_columns(wind.label, {DIRECTION: direction})
    if gust := weather.get_series(Variable.GUST):
        peak = find_peak(map(gust.sampler.interpolate, gust.values))
        add_columns(weather.layers[Layer(Variable.GUST)].label, {GUST.name: peak})
    if rain := weather.get_accumulation(*RAIN_VARIABLES):
        amounts = summarize_rain(rain.intervals)
        add_columns(rain.label, {name: rain.sampler.interpolate(amounts[name]) for name in amounts})
    return pd.DataFrame(columns).clip(lower=0).round(DECIMALS).astype(np.float32)


def _average_members(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the mean of each column over the `frames` that have it, and the first direction."""
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        values = pd.concat([frame[name] for frame in frames if name in frame], axis="columns")
        columns[name] = values.iloc[:, 0] if name == DIRECTION else values.mean(axis="columns")
    return pd.DataFrame(columns).astype(float).round(DECIMALS)


def _describe_steps(weather: GridWeather, member_count: int, timezone: str) -> LazyText:
    times = to_local_times(np.unique([step.time for step in weather.list_steps()]), timezone)
    return LazyText(
        "Steps: {steps:,}, from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}. "
        "Members: {members:,}.",
        steps=len(times),
        first=times[0],
        last=times[-1],
        members=member_count,
    )


def check_coverage(table: ParsedTable, has_weather: pd.Series[bool]) -> list[LazyText]:
    """Prompt if a grid gives no weather to many cells, and describe any such cells."""
    if not has_weather.any():
        text = LazyText("Every value in this territory is missing or out of range.")
        raise AppError("blank", table.prefix_location(text))
    if has_weather.all():
        return []
    text = LazyText(
        "The grid gives no weather to {count:,} of the {total:,} cells.",
        count=int((~has_weather).sum()),
        total=len(has_weather),
    )
    if (~has_weather).mean() > MAX_UNCOVERED_RATIO:
        table.prompts.confirm("partial_grid", table.prefix_location(text))
    return [text]


GRID_FORMAT = BinaryFormat(is_grid_or_archive, _parse_grid)
