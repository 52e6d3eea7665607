"""Readings that are dated after their import, and so were never measured.

An import omits them. Version 0.1.0 stored them, so they are dropped when its partitions are read.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.series.columns import KEY_COLUMNS
from app.tasks.series.schemas import PeriodMetadata, SeriesForecastSummary
from app.timeseries.day_arrays import to_day_number

MAX_CLOCK_SKEW = timedelta(minutes=1)
READING_COLUMNS = frozenset({"load_mw", "peak_mw", "power_kw"})
MIN_UTC_OFFSET = timedelta(hours=-12)
MAX_UTC_OFFSET = timedelta(hours=14)


def find_future_rows(frame: pd.DataFrame, now: datetime) -> pd.Series[bool]:
    """Return a mask of the rows of `frame` after the local time `now`."""
    # While DST repeats an hour, all of its first occurrence is in the past.
    limit = now + MAX_CLOCK_SKEW + timedelta(hours=now.fold)
    return frame["time"] > np.datetime64(limit, "s")  # A finer unit would convert every row.


def find_unmeasured_rows(frame: pd.DataFrame, now: datetime) -> pd.Series[bool]:
    """Return a mask of the rows after `now`, and of the zeros that pad its day.

    `frame` is sorted by series and time.
    """
    is_future = find_future_rows(frame, now)
    is_today_or_later = frame["time"] >= pd.Timestamp(now).normalize()
    return is_future | _find_placeholders(frame[is_today_or_later], is_future)


def _find_placeholders(rows: pd.DataFrame, is_future: pd.Series[bool]) -> pd.Series[bool]:
    """Return a mask, indexed like `is_future`, of the zeros in `rows` that run into the future.

    A system that pads its export with zeros starts at the export time, which precedes the import.
    """
    values = rows.drop(columns=[*KEY_COLUMNS, "so_far"], errors="ignore")
    is_zero = values.fillna(0).eq(0).all(axis=1)
    run_ids = (
        (is_zero != is_zero.shift()) | (rows["series_id"] != rows["series_id"].shift())
    ).cumsum()
    is_placeholder = is_zero & is_future[rows.index].groupby(run_ids).transform("any")
    return is_placeholder.reindex(is_future.index, fill_value=False)


def _is_unchecked(partition: DataPartition) -> bool:
    """Return whether `partition` has readings whose times were not checked at their import."""
    if READING_COLUMNS.isdisjoint(partition.columns):
        return False
    return partition.get_metadata(PeriodMetadata).imported_at is None


def _get_import_day(partition: DataPartition, utc_offset: timedelta) -> int:
    return int(to_day_number((partition.import_time + utc_offset).date()))


def may_have_future_readings(partition: DataPartition) -> bool:
    """Return whether the unchecked readings of `partition` may reach the day of their import."""
    if not _is_unchecked(partition):
        return False
    last_day = partition.get_metadata(PeriodMetadata).last_day
    return last_day >= _get_import_day(partition, MIN_UTC_OFFSET)


def get_last_day(partition: DataPartition) -> int:
    """Return the number of the last day of `partition` on which it can have valid rows."""
    last_day = partition.get_metadata(PeriodMetadata).last_day
    if not _is_unchecked(partition):
        return last_day
    return min(last_day, _get_import_day(partition, MAX_UTC_OFFSET))


def has_future_days(partition: DataPartition) -> bool:
    """Return whether `partition` has readings on a day that had not begun at its import."""
    if not _is_unchecked(partition):
        return bool(partition.metadata_json.get("had_future_days"))
    return get_last_day(partition) < partition.get_metadata(PeriodMetadata).last_day


def needs_filtering(snapshot: Snapshot, partition: DataPartition) -> bool:
    """Return whether `partition` may have unmeasured rows that the snapshot's run did not use."""
    if not may_have_future_readings(partition):
        return False
    run = snapshot.run
    return not run or SeriesForecastSummary.model_validate(run.summary).excludes_future_readings


def drop_unmeasured_rows(
    snapshot: Snapshot, partition: DataPartition, frame: pd.DataFrame
) -> pd.DataFrame:
    """Drop the unmeasured rows of `partition` from `frame`, unless the snapshot's run used them."""
    if not needs_filtering(snapshot, partition):
        return frame
    import_time = partition.import_time.astimezone(ZoneInfo(snapshot.territory.timezone))
    is_unmeasured = find_unmeasured_rows(frame, import_time.replace(tzinfo=None))
    return frame[~is_unmeasured].reset_index(drop=True)
