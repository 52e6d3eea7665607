"""One series of a file beside its nearest stored values, for the import preview."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.db.imports import PartitionCreate
from app.ingest.columns import ColumnSpec
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.schemas import CoverageMetadata, PeriodMetadata
from app.timeseries.day_arrays import to_day_number

WINDOW_DAYS = 5
DAILY_WINDOW_DAYS = 45
"""For a series with one value a day."""


@dataclass(frozen=True)
class SeriesComparison:
    series_id: str
    column: ColumnSpec
    is_daily: bool
    new_values: pd.Series[float]
    stored_values: pd.Series[float]
    """Both are indexed by time, and are in the canonical unit of `column`."""


def compare_with_stored(
    plan: ImportPlan, file_type: FileType, snapshot: Snapshot
) -> SeriesComparison | None:
    """Compare the planned series, preferably one that is stored. None for any other file."""
    for partition in plan.partitions:
        if not isinstance(partition.metadata, PeriodMetadata):
            continue
        value_counts = partition.frame.select_dtypes("number").count()
        for column in file_type.columns:
            if value_counts.get(column.name):
                return _compare_column(partition, column, snapshot)
    return None


def _compare_column(
    partition: PartitionCreate, column: ColumnSpec, snapshot: Snapshot
) -> SeriesComparison:
    partition_type = partition.partition_type
    rows = partition.frame.dropna(subset=column.name)
    stored_ids = set(SeriesRepository(snapshot).list_series_ids(partition_type))
    series_id = min(rows["series_id"].unique(), key=lambda name: name not in stored_ids)
    new_values = rows[rows["series_id"] == series_id].set_index("time")[column.name]
    is_daily = bool((new_values.index == pd.DatetimeIndex(new_values.index).normalize()).all())
    window_days = DAILY_WINDOW_DAYS if is_daily else WINDOW_DAYS

    repository = SeriesRepository(snapshot, series_id)
    new_days = pd.Index(to_day_number(new_values.index))
    new_day, stored_day = _find_nearest_days(new_days, _list_days(repository, partition_type))
    new_values = new_values[np.abs(new_days.to_numpy() - new_day) < window_days]
    days = range(stored_day - window_days + 1, stored_day + window_days)
    stored = repository.restrict_to_days(partition_type, days).read_rows(partition_type)
    stored = stored.reindex(columns=["series_id", "time", column.name])
    is_shown = (stored["series_id"] == series_id) & pd.Index(to_day_number(stored["time"])).isin(
        days
    )
    stored_values = stored[is_shown].set_index("time")[column.name].dropna()
    return SeriesComparison(series_id, column, is_daily, new_values, stored_values)


def _list_days(repository: SeriesRepository, partition_type: str) -> pd.Index[int]:
    days = {
        day
        for partition in repository.list_partitions(partition_type)
        for first, last in partition.get_metadata(CoverageMetadata).spans.get(
            repository.series_id or "", []
        )
        for day in range(first, last + 1)
    }
    return pd.Index(sorted(days), dtype=int)


def _find_nearest_days(new_days: pd.Index[int], stored_days: pd.Index[int]) -> tuple[int, int]:
    """Return the closest pair of a new and a stored day, and of equally close pairs the latest."""
    if stored_days.empty:
        return new_days.max(), new_days.max()
    candidates = new_days.unique()[::-1]
    nearest = stored_days[stored_days.get_indexer(candidates, method="nearest")]
    index = int(np.abs((nearest - candidates).to_numpy()).argmin())
    return candidates[index], nearest[index]
