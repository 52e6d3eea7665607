"""The comparison of a file's rows with the stored rows that have the same keys."""

from dataclasses import dataclass, replace

import pandas as pd

from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository, get_series_ids
from app.tasks.series.rows import get_key_columns
from app.tasks.series.schemas import PeriodMetadata
from app.timeseries.day_arrays import to_day_range


@dataclass(frozen=True)
class Overlap:
    superseded_count: int
    """The number of stored rows that have the key of a new row."""
    changed_rows: pd.DataFrame
    """The new rows that add a key or change a value."""


def _is_disjoint_in_time(partition: DataPartition, start: pd.Timestamp, end: pd.Timestamp) -> bool:
    metadata = partition.get_metadata(PeriodMetadata)
    if metadata.first_time is None or metadata.last_time is None:
        return False
    return metadata.last_time < start or end < metadata.first_time


def _read_stored_rows(
    snapshot: Snapshot, partition_type: str, frame: pd.DataFrame, series_ids: list[str]
) -> pd.DataFrame | None:
    """Read the stored rows of the series and days of `frame`, unless metadata rules out any."""
    repository = SeriesRepository(snapshot)
    partitions = repository.list_partitions(partition_type)
    if partitions and "time" in frame:
        start = frame["time"].min()
        end = frame["time"].max()
        days = to_day_range(start, end)
        repository = repository.restrict_to_days(partition_type, days)
        partitions = [
            partition
            for partition in repository.list_partitions(partition_type)
            if not _is_disjoint_in_time(partition, start, end)
        ]
    id_set = set(series_ids)
    partitions = [item for item in partitions if not id_set.isdisjoint(get_series_ids(item))]
    if not partitions:
        return None
    repository = replace(repository, snapshot=replace(snapshot, partitions=partitions))
    return repository.read_rows(partition_type, series_ids)


def compare_with_stored(
    snapshot: Snapshot, partition_type: str, frame: pd.DataFrame, series_ids: list[str]
) -> Overlap:
    """Compare `frame`, which has one row per key of `series_ids`, with the stored rows."""
    stored = _read_stored_rows(snapshot, partition_type, frame, series_ids)
    if stored is None or stored.empty:
        return Overlap(0, frame)
    key_columns = get_key_columns(frame.columns)
    value_columns = list(frame.columns.drop(key_columns))
    stored = stored.reindex(columns=frame.columns)
    matches = frame[key_columns].merge(stored, "left", key_columns, indicator="\0match")
    is_stored = (matches["\0match"] == "both").to_numpy()
    is_changed = ~is_stored
    for name in value_columns:
        new_values = frame[name].reset_index(drop=True)
        is_equal = (new_values == matches[name]).to_numpy()
        # A blank cell keeps a stored reading, but clears an attribute.
        is_blank = (
            new_values.isna() if "time" in frame else new_values.isna() & matches[name].isna()
        )
        is_changed |= ~(is_equal | is_blank.to_numpy())
    return Overlap(int(is_stored.sum()), frame[is_changed])
