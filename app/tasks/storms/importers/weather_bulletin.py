"""Validation of a storm's weather by cell, and its partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.sampled_table import SampledTable
from app.ingest.units import convert_force_to_ms
from app.services.file_type import ImportPlan
from app.tasks.storms.importers import plausibility
from app.tasks.storms.importers.bulletin_dates import parse_issue_time
from app.tasks.storms.importers.storm_counts import format_note
from app.tasks.storms.importers.track_columns import ISSUE_TIME
from app.tasks.storms.importers.track_consistency import check_against_track
from app.tasks.storms.members import attach_members
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import WeatherMetadata, WindOrigin, WindStepsMetadata
from app.tasks.storms.storm import WEATHER, WIND_STEPS, Storm


@dataclass(frozen=True)
class WeatherSource:
    wind_origin: WindOrigin = "unstated"
    issue_time: datetime | None = None
    """The local time of the model run."""
    members: Sequence[pd.DataFrame] = ()
    """The weather of each ensemble member, with the index of their mean."""
    rows: pd.DataFrame | None = None
    """The file's rows, for prompts to refer to, if the weather was interpolated from them."""
    wind_steps: pd.DataFrame | None = None
    """The rows of `importers.wind_steps`, if the weather has times."""


def derive_wind_from_force(frame: pd.DataFrame) -> pd.DataFrame:
    """Add `max_wind_ms` from `wind_force` if `frame` has no wind speed column."""
    if "wind_force" in frame and not {"max_wind_ms", "gust_ms"} & set(frame):
        return frame.assign(max_wind_ms=convert_force_to_ms(frame["wind_force"].to_numpy()))
    return frame


def add_weather(
    plan: ImportPlan,
    table: ParsedTable,
    storm: Storm,
    weather: pd.DataFrame,
    repository: StormRepository,
    is_observed: bool,
    source: WeatherSource,
) -> None:
    """Check the plausibility of `weather`, which has one row per cell, and add it to `plan`."""
    statistics = plausibility.compute_wind_statistics(weather)
    if not isinstance(table, SampledTable):  # A binary format states its variables and units.
        rows = weather if source.rows is None else source.rows
        past_statistics = _list_past_statistics(repository, storm, source.wind_origin)
        plausibility.check_winds(table, storm.name, statistics, rows, past_statistics)
        check_against_track(table, storm, statistics, weather["cell_id"], rows, repository)
    stored = storm.get_training_bulletin(WEATHER)
    if stored and storm.outcomes:
        stored_metadata = stored.get_metadata(WeatherMetadata)
        if stored_metadata.is_observed or not is_observed:
            plausibility.check_reused_name(
                table, storm.name, statistics, stored_metadata.wind_statistics
            )
    timezone = repository.snapshot.territory.timezone
    metadata = WeatherMetadata(
        is_observed=is_observed,
        features=list(weather.select_dtypes("number").columns),
        wind_statistics=statistics,
        wind_origin=source.wind_origin,
        member_count=len(source.members),
        issue_time=None if is_observed else _resolve_issue_time(table, source, timezone),
    )
    frame = attach_members(weather, source.members) if source.members else weather
    plan.partitions.append(PartitionCreate(WEATHER, storm.name, frame, metadata))
    if source.wind_steps is not None and source.wind_steps["time"].nunique() > 1:
        plan.partitions.append(_create_steps_partition(storm, source.wind_steps, metadata))
    plan.affects_training |= bool(storm.outcomes)
    plan.forecast_subject = storm.name
    content = LazyText("observed weather") if is_observed else LazyText("forecast weather")
    plan.notes.append(format_note(storm, content, len(weather)))
    if latest := find_latest_weather(storm):
        latest_time = latest.get_metadata(WeatherMetadata).issue_time
        if metadata.issue_time and latest_time and metadata.issue_time < latest_time:
            text = LazyText("The newer run of {time} stays in use.", time=latest_time)
            plan.notes.append(text)
        else:
            plan.superseded_count += latest.row_count


def _create_steps_partition(
    storm: Storm, steps: pd.DataFrame, weather_metadata: WeatherMetadata
) -> PartitionCreate:
    means = steps.groupby(["lon", "lat", "time"])[["wind_ms"]].mean().round(1)
    metadata = WindStepsMetadata(
        **dict(weather_metadata), start_time=steps["time"].min(), end_time=steps["time"].max()
    )
    return PartitionCreate(WIND_STEPS, storm.name, means.reset_index(), metadata)


def find_latest_weather(storm: Storm) -> DataPartition | None:
    bulletins = storm.select_bulletins(None)
    return next((bulletin for bulletin in bulletins if bulletin.partition_type == WEATHER), None)


def _list_past_statistics(
    repository: StormRepository, storm: Storm, wind_origin: WindOrigin
) -> list[plausibility.WindStatistics]:
    """List those of like origin, since a model's wind can be twice what stations read."""
    bulletins = [
        past_storm.get_training_bulletin(WEATHER)
        for past_storm in repository.past_storms
        if past_storm.name != storm.name
    ]
    past_metadata = [bulletin.get_metadata(WeatherMetadata) for bulletin in bulletins if bulletin]
    return [
        metadata.wind_statistics
        for metadata in past_metadata
        if (metadata.wind_origin == "model") == (wind_origin == "model")
    ]


def _resolve_issue_time(table: ParsedTable, source: WeatherSource, timezone: str) -> str | None:
    """Return the user's answer, or else the model run. Only a grid offers the question."""
    prompts = table.prompts
    if source.wind_origin != "model" and ISSUE_TIME.name not in prompts.options.answers:
        return None
    default_answer = f"{source.issue_time:%Y-%m-%d %H:%M}" if source.issue_time else None
    answer = prompts.request_text(ISSUE_TIME.name, ISSUE_TIME.label, default_answer)
    return f"{pd.Timestamp(parse_issue_time(answer, timezone)):%Y-%m-%d %H:%M}" if answer else None
