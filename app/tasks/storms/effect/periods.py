"""Finds the storms of a period, and identifies their data, using only partition metadata."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from app.db import active_models
from app.db.tables import DataPartition
from app.tasks.storms.counts.sources import compute_digest
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata, WindStepsMetadata
from app.tasks.storms.storm import Storm

MAX_EFFECT_DURATION = timedelta(days=28)
"""A storm has no effect this long after its last bulletin or count."""


def find_period(storm: Storm) -> tuple[datetime, datetime] | None:
    """Return the local times between which `storm` can have an effect, or None if it has none."""
    times: list[datetime] = []
    for track in storm.tracks:
        metadata = track.get_metadata(TrackMetadata)
        times += map(datetime.fromisoformat, (metadata.start_time, metadata.issue_time))
    if not storm.tracks:
        for partition in storm.wind_steps:
            steps = partition.get_metadata(WindStepsMetadata)
            times += [steps.start_time, steps.end_time]
    if summary := storm.count_summary:
        times += [summary.peak_at - MAX_EFFECT_DURATION, summary.last_time]
    return (min(times), max(times) + MAX_EFFECT_DURATION) if times else None


def select_storms(repository: StormRepository, start: datetime, end: datetime) -> list[Storm]:
    """Return the storms that can have an effect between the local times `start` and `end`."""
    return [
        storm
        for storm in repository.storms
        if (period := find_period(storm)) and period[0] <= end and start <= period[1]
    ]


def compute_partitions_digest(partitions: Sequence[DataPartition]) -> str:
    """Return a hash of `partitions` that a repeated import of the same track does not change."""
    return compute_digest(dict.fromkeys(item.subject + item.digest for item in partitions))


def compute_outage_digest(
    repository: StormRepository, storms: Sequence[Storm], task_name: str
) -> str:
    """Return a hash of all that the outage forecasts of `storms` by `task_name` depend on."""
    partitions = list(repository.territory_partitions)
    for storm in repository.storms:
        if storm.outcomes or storm in storms:
            partitions += [*storm.wind_sources, *storm.count_sources.counts, *storm.final_counts]
    snapshot = repository.snapshot
    records = active_models.list_active_models(snapshot.db, snapshot.territory.id, task_name)
    selection_times = [record.selected_at for record in records if record.selected_at]
    selected_at = max(selection_times, default=None)
    return compute_digest([compute_partitions_digest(partitions), selected_at])
