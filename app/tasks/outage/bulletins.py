"""Matches a storm's bulletins (weather or track partitions) with its stored forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import pandas as pd

from app.db import runs
from app.db.tables import DataPartition, Operation, Run
from app.services.snapshot import Snapshot
from app.tasks.outage.schemas import OutageOptions, OutageSummary
from app.tasks.storms.schemas import TrackMetadata, WeatherMetadata
from app.tasks.storms.storm import TRACK, Storm


@dataclass(frozen=True)
class StormForecast:
    """A forecast run, with its options and summary deserialized."""

    run: Run
    options: OutageOptions
    summary: OutageSummary

    @classmethod
    def from_run(cls, run: Run) -> Self:
        options = OutageOptions.model_validate(run.options, extra="ignore")
        return cls(run, options, OutageSummary.model_validate(run.summary))

    def has_current_track(self, storm: Storm) -> bool:
        """Return False if a bulletin that supplies its track was since imported or undone."""
        if self.summary.track is None:
            return True
        sources = storm.list_track_sources(storm.select_bulletins(self.summary.bulletin_id))
        source_ids = {source.id for source in sources}
        has_same_count = len(sources) == self.summary.track_count
        return has_same_count and source_ids.issubset(self.run.partition_ids)


def list_storm_forecasts(
    snapshot: Snapshot, task_name: str, storm_name: str
) -> list[StormForecast]:
    """Return all forecasts of a storm in the territory of `snapshot`, newest first."""
    storm_runs = runs.list_runs(
        snapshot.db, snapshot.territory.id, task_name, Operation.PREDICT, storm_name
    )
    return [StormForecast.from_run(run) for run in storm_runs]


def _is_forecast_track(bulletin: DataPartition) -> bool:
    return bulletin.partition_type == TRACK and not bulletin.get_metadata(TrackMetadata).is_observed


def build_options(storm: Storm, bulletin: DataPartition) -> OutageOptions:
    """Return the options to forecast `bulletin`. A forecast track supersedes earlier weather."""
    return OutageOptions(
        storm=storm.name,
        inputs="track" if _is_forecast_track(bulletin) else None,
        bulletin_id=bulletin.id,
    )


def find_bulletin_forecast(
    bulletin: DataPartition, forecasts: Sequence[StormForecast]
) -> StormForecast | None:
    """Return the newest forecast of `bulletin` that precedes the outcome, or else its newest.

    `forecasts` is ordered newest first. One with an explicit `method` option is an experiment, and
    is ignored.
    """
    candidates = [
        forecast
        for forecast in forecasts
        if forecast.summary.bulletin_id == bulletin.id
        and not forecast.options.method
        and (forecast.summary.wind_source == "track" or not _is_forecast_track(bulletin))
    ]
    return max(candidates, key=lambda forecast: forecast.summary.precedes_outcome, default=None)


def find_current_forecast(storm: Storm, forecasts: Sequence[StormForecast]) -> StormForecast | None:
    """Return the forecast of the storm's newest bulletin, unless its track has since changed.

    Once the storm has an outcome, return that of the newest bulletin with an ex-ante forecast, or
    else with one that precedes the outcome, or else with counts, or else with any forecast.
    """
    if not storm.bulletins:
        return None
    if not storm.outcomes:
        forecast = find_bulletin_forecast(storm.bulletins[-1], forecasts)
        return forecast if forecast and forecast.has_current_track(storm) else None
    candidates = [
        forecast
        for bulletin in reversed(storm.bulletins)
        if (forecast := find_bulletin_forecast(bulletin, forecasts))
    ]
    return max(
        candidates,
        key=lambda forecast: (
            forecast.summary.is_ex_ante,
            forecast.summary.precedes_outcome,
            forecast.summary.has_counts,
        ),
        default=None,
    )


def list_issue_times(snapshot: Snapshot, bulletins: Sequence[DataPartition]) -> list[pd.Timestamp]:
    """Return the local issue time of each bulletin. For undated weather, it is the import's."""
    timezone = ZoneInfo(snapshot.territory.timezone)

    def format_issue_time(bulletin: DataPartition) -> str:
        if bulletin.partition_type == TRACK:
            return bulletin.get_metadata(TrackMetadata).issue_time
        if issue_time := bulletin.get_metadata(WeatherMetadata).issue_time:
            return issue_time
        return f"{bulletin.import_time.astimezone(timezone):%Y-%m-%d %H:%M}"

    return [pd.Timestamp(format_issue_time(bulletin)) for bulletin in bulletins]
