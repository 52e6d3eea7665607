"""Loading of a territory's transformer areas, and the loss rates derived from their readings."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.services.task_data import PartitionMerger
from app.tasks.line_loss.columns import EXPORTED, RATE, READINGS, SOLD, SUPPLIED

LOSSES = "losses"
"""The partition type, as stored in the database."""
KEY_COLUMNS = ["transformer_id", "time"]
MAX_MERGED_ROWS = 500_000


class LossMetadata(Schema):
    """Version 0.1.0 stored none of these fields."""

    first_time: datetime | None = None
    last_time: datetime | None = None
    is_repeat: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """Whether every row was already stored, with the same values, at the time of the import."""
    ends_undated: Annotated[bool, Field(exclude_if=operator.not_)] = False
    """For a merged partition: whether its newest import has no time column."""

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, *, is_repeat: bool, ends_undated: bool = False
    ) -> Self:
        metadata = cls(is_repeat=is_repeat, ends_undated=ends_undated)
        if "time" in frame and frame["time"].notna().any():
            metadata.first_time = frame["time"].min()
            metadata.last_time = frame["time"].max()
        return metadata


def _is_newest_dated(partitions: Sequence[DataPartition]) -> bool:
    newest = partitions[-1]
    return "time" in newest.columns and not newest.get_metadata(LossMetadata).ends_undated


def load_rows(snapshot: Snapshot) -> pd.DataFrame:
    """Load the newest row of each area and period, sorted by area and then by time.

    A row inherits missing features and labels from the rows that it supersedes. Undated rows sort
    as the latest period, unless the newest import has a time column.
    """
    partitions = snapshot.list_partitions(LOSSES)
    return combine_frames(partitions, list(map(snapshot.read_frame, partitions)))


def combine_frames(
    partitions: Sequence[DataPartition], frames: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """Return the result of `load_rows`, given the rows of each of `partitions`."""
    frame = pd.concat(frames, ignore_index=True)
    if "time" not in frame:
        frame.insert(1, "time", np.full(len(frame), "NaT", dtype="datetime64[s]"))
    if len(partitions) > 1 and (is_repeated := frame.duplicated(KEY_COLUMNS, keep=False)).any():
        reading_columns = [column.name for column in READINGS]
        inherited = list(frame.columns.drop([*KEY_COLUMNS, *reading_columns], "ignore"))
        groups = frame[is_repeated].groupby(KEY_COLUMNS, dropna=False)
        frame.loc[is_repeated, inherited] = groups[inherited].ffill()
        frame = frame.drop_duplicates(KEY_COLUMNS, keep="last")
    return frame.sort_values(
        KEY_COLUMNS,
        na_position="first" if _is_newest_dated(partitions) else "last",
        ignore_index=True,
    )


def find_last_time(snapshot: Snapshot) -> datetime | None:
    """Return the time of the latest period, or None if no row is dated."""
    times = [
        partition.get_metadata(LossMetadata).last_time
        or snapshot.read_frame(partition, columns=["time"])["time"].max()
        for partition in snapshot.list_partitions(LOSSES)
        if "time" in partition.columns
    ]
    return max(filter(pd.notna, times), default=None)


def _may_overlap(partition: DataPartition, frame: pd.DataFrame) -> bool:
    metadata = partition.get_metadata(LossMetadata)
    if "time" not in frame or metadata.first_time is None or metadata.last_time is None:
        return True
    return bool(frame["time"].between(metadata.first_time, metadata.last_time).any())


def create_partition(snapshot: Snapshot, frame: pd.DataFrame) -> tuple[PartitionCreate, int]:
    """Return the partition of a file's rows, and the number of stored rows that they supersede."""
    has_time = "time" in frame
    all_partitions = snapshot.list_partitions(LOSSES)
    superseded = frame[:0]
    is_repeat = False
    if partitions := [partition for partition in all_partitions if _may_overlap(partition, frame)]:
        stored = load_rows(replace(snapshot, partitions=partitions))
        stored = stored[stored["time"].notna() == has_time]
        if len(stored):
            superseded = frame.filter(KEY_COLUMNS).merge(stored)
        is_repeat = (
            len(superseded) == len(frame)
            and _is_newest_dated(all_partitions) == has_time
            and _has_same_values(frame.reset_index(drop=True), superseded)
        )
    metadata = LossMetadata.from_frame(frame, is_repeat=is_repeat)
    return PartitionCreate(LOSSES, "", frame, metadata), len(superseded)


def _has_same_values(rows: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """Return whether `rows` would leave `stored`, which has the same keys in order, unchanged."""
    if not set(rows.columns) <= set(stored.columns):
        return False
    reading_names = {column.name for column in READINGS}
    for name in stored.columns.drop(KEY_COLUMNS):
        values = rows[name] if name in rows else pd.Series(np.nan, rows.index)
        is_kept = values.isna() & stored[name].isna() if name in reading_names else values.isna()
        if not (is_kept | (values == stored[name])).all():
            return False
    return True


class LossMerger(PartitionMerger):
    def iter_size_checks(self, partitions: Sequence[DataPartition]) -> Iterator[bool]:
        row_counts = accumulate(partition.row_count for partition in partitions)
        return (row_count <= MAX_MERGED_ROWS for row_count in row_counts)

    def merge(self, snapshot: Snapshot, sources: Sequence[DataPartition]) -> PartitionCreate:
        columns = dict.fromkeys(name for source in sources for name in source.columns)
        frame = load_rows(replace(snapshot, partitions=sources))[list(columns)]
        metadata = LossMetadata.from_frame(
            frame,
            is_repeat=all(source.get_metadata(LossMetadata).is_repeat for source in sources),
            ends_undated=not _is_newest_dated(sources),
        )
        return PartitionCreate(LOSSES, "", frame, metadata)


def _get_column_or_nan(frame: pd.DataFrame, name: str) -> pd.Series[float]:
    return frame[name] if name in frame else pd.Series(np.nan, frame.index)


def compute_supply_kwh(frame: pd.DataFrame) -> pd.Series[float]:
    """Return the energy supplied to each row's area, including rooftop solar fed in."""
    solar_kwh = _get_column_or_nan(frame, EXPORTED.name).fillna(0)
    return _get_column_or_nan(frame, SUPPLIED.name) + solar_kwh


def compute_loss_rates(frame: pd.DataFrame) -> pd.Series[float]:
    """Return loss rates in percent: from the energies, else as imported, or NaN if incomputable."""
    supply_kwh = compute_supply_kwh(frame)
    sold_kwh = _get_column_or_nan(frame, SOLD.name)
    rates = 100 * (supply_kwh - sold_kwh) / supply_kwh
    rates = rates.fillna(_get_column_or_nan(frame, RATE.name))
    return rates.mask((supply_kwh <= 0) | (sold_kwh < 0)).round(6)
