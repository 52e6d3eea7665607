"""The merging of time series partitions, which compaction calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from app.core.clock import get_local_time
from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.services.task_data import PartitionMerger
from app.tasks.series import future_readings
from app.tasks.series.repository import SeriesRepository, get_series_ids
from app.tasks.series.schemas import CoverageMetadata, PeriodMetadata, SeriesMetadata
from app.tasks.series.spans import collect_spans

MIN_ROW_LIMIT = 1_000_000
MAX_ROW_LIMIT = 4_000_000
ROW_LIMIT_PER_SERIES = 10_000
"""About 100 days of quarter-hourly readings, so that a forecast can skip older partitions."""
MAX_SOURCE_RATIO = 3
"""Overlapping sources may have this multiple of the row limit."""


def _get_row_limit(series_count: int) -> int:
    return min(max(MIN_ROW_LIMIT, ROW_LIMIT_PER_SERIES * series_count), MAX_ROW_LIMIT)


def _get_days(partition: DataPartition) -> range:
    if "time" not in partition.columns:
        return range(1)
    metadata = partition.get_metadata(PeriodMetadata)
    return range(metadata.first_day, metadata.last_day + 1)


@dataclass(frozen=True)
class SeriesMerger(PartitionMerger):
    keeps_superseded_rows: bool = False
    """Whether readers need every import's rows, as `SeriesRepository.read_imported_rows` gives."""

    def iter_size_checks(self, partitions: Sequence[DataPartition]) -> Iterator[bool]:
        series_ids: set[str] = set()
        days = _get_days(partitions[0])
        source_row_count = 0
        max_density = 0.0
        for partition in partitions:
            partition_ids = get_series_ids(partition)
            partition_days = _get_days(partition)
            series_ids.update(partition_ids)
            days = range(min(days.start, partition_days.start), max(days.stop, partition_days.stop))
            source_row_count += partition.row_count
            # The first and last day may be partial, so this is an upper bound for a regular series.
            full_day_count = max(len(partition_days) - 2, 1)
            density = partition.row_count / max(len(partition_ids), 1) / full_day_count
            max_density = max(max_density, density)
            row_limit = _get_row_limit(len(series_ids))
            # Long sources may overlap, as with a feed of the last week that is sent every hour.
            has_small_union = (
                not self.keeps_superseded_rows
                and source_row_count <= MAX_SOURCE_RATIO * row_limit
                and max_density * len(series_ids) * len(days) <= row_limit
            )
            yield source_row_count <= row_limit or has_small_union

    def merge(self, snapshot: Snapshot, sources: Sequence[DataPartition]) -> PartitionCreate:
        partition_type = sources[0].partition_type
        repository = SeriesRepository(replace(snapshot, partitions=sources))
        if self.keeps_superseded_rows:
            frame = repository.read_imported_rows(partition_type)
            frame = frame.sort_values("series_id", kind="stable")
        else:
            frame = repository.read_rows(partition_type)
        metadata = SeriesMetadata(
            series_ids=repository.list_series_ids(partition_type),
            is_repeat=all(source.get_metadata(SeriesMetadata).is_repeat for source in sources),
        )
        if "time" in frame:
            metadata = _merge_metadata(snapshot, sources, frame, metadata)
        return PartitionCreate(partition_type, "", frame.astype({"series_id": "str"}), metadata)


def _merge_metadata(
    snapshot: Snapshot, sources: Sequence[DataPartition], frame: pd.DataFrame, base: SeriesMetadata
) -> CoverageMetadata:
    items = [source.get_metadata(CoverageMetadata) for source in sources]
    magnitudes: dict[str, float] = {}
    for item in items:
        for series_id, magnitude in (item.magnitudes or {}).items():
            magnitudes[series_id] = max(magnitude, magnitudes.get(series_id, 0))
    changed_days = [item.get_first_changed_day() for item in items if not item.is_repeat]
    return CoverageMetadata(
        **dict(base),
        first_day=min(item.first_day for item in items),
        last_day=max(map(future_readings.get_last_day, sources)),
        first_time=frame["time"].min() if len(frame) else None,
        last_time=frame["time"].max() if len(frame) else None,
        first_changed_day=min(changed_days, default=None),
        imported_at=get_local_time(snapshot.territory.timezone),
        had_future_days=any(map(future_readings.has_future_days, sources)),
        spans=collect_spans(sources),
        magnitudes=magnitudes or None,
    )
