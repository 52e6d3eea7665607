"""Reading stored time series. Partition metadata tells which partitions a query needs."""

import sys
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from app.db.blobs import RowFilter, TimeRange
from app.db.database import WINDOW_CACHE_BYTES
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.series import future_readings
from app.tasks.series.rows import combine_frames, concatenate_frames, slice_series
from app.tasks.series.schemas import CoverageMetadata, PeriodMetadata, SeriesMetadata
from app.tasks.series.spans import Window, collect_spans
from app.timeseries.day_arrays import ColumnArrays, to_datetime, to_day_number

ALL_SERIES = ""
"""The `series_id` of rows that apply to every series."""

ARRAY_OVERHEAD_BYTES = 250

type ReadRequest = tuple[DataPartition, RowFilter]
type PartitionFrames = list[tuple[DataPartition, pd.DataFrame]]


class SeriesArrays(dict[str, ColumnArrays]):
    """By series id. Caches weigh it by `sys.getsizeof`."""

    def __sizeof__(self) -> int:
        all_values = (values for arrays in self.values() for values in arrays.values())
        return sum(values.nbytes + ARRAY_OVERHEAD_BYTES for values in all_values)


class DecodedPartitions(dict[Hashable, SeriesArrays]):
    """The rows of one read, by `SeriesRepository._get_request_key`."""

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self.values()))


def _to_midnight(day: int) -> datetime:
    midnight: datetime = to_datetime(day).item()
    return midnight


def get_series_ids(partition: DataPartition) -> list[str]:
    """Return the series in `partition`, or an empty list if it is not a time series partition."""
    return partition.get_metadata(SeriesMetadata).series_ids


def _combine_partitions(items: PartitionFrames) -> pd.DataFrame:
    if not items:
        return pd.DataFrame(columns=["series_id", "time"])
    # A merged partition with additional columns has kept its superseded rows.
    if any(len(frame.columns) > len(partition.columns) for partition, frame in items):
        return combine_frames([frame[partition.columns] for partition, frame in items])
    frames = [frame for _, frame in items]
    return frames[0] if len(frames) == 1 else combine_frames(frames)


def _split_by_series(frame: pd.DataFrame) -> SeriesArrays:
    arrays = {str(name): values.to_numpy() for name, values in frame.items() if name != "series_id"}
    return SeriesArrays(
        (series_id, {name: values[rows] for name, values in arrays.items()})
        for series_id, rows in slice_series(frame).items()
    )


def _can_append(partitions: Sequence[DataPartition], items: PartitionFrames) -> bool:
    """Return whether `partitions` and `items` have the same columns, and are keyed by time."""
    column_sets = {frozenset(partition.columns) for partition in partitions}
    column_sets.update(frozenset(frame.columns) for _, frame in items)
    return len(column_sets) == 1 and all(
        "time" in columns and "issue_time" not in columns for columns in column_sets
    )


def _append_partitions(partitions: Iterable[SeriesArrays]) -> dict[str, ColumnArrays] | None:
    """Concatenate each series' arrays, or return None unless each partition only has later rows.

    This is the usual case, and is several times faster than `_combine_partitions`.
    """
    parts_by_id: dict[str, list[ColumnArrays]] = {}
    for arrays_by_id in partitions:
        for series_id, arrays in arrays_by_id.items():
            parts = parts_by_id.setdefault(series_id, [])
            if parts and arrays["time"][0] <= parts[-1]["time"][-1]:
                return None
            parts.append(arrays)
    return {
        series_id: {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for series_id, parts in sorted(parts_by_id.items())
    }


@dataclass(frozen=True)
class SeriesRepository:
    snapshot: Snapshot
    series_id: str | None = None
    """If set, only this series and the rows for `ALL_SERIES` are read."""
    days: range | None = None
    """If set, only the rows of these days are read."""
    first_days: Mapping[str, int] = field(default_factory=dict)
    """If not empty, only these series are read, each from its own day."""

    def list_partitions(self, *partition_types: str) -> list[DataPartition]:
        """Return the partitions of these types, oldest first."""
        partitions = [
            partition
            for partition in self.snapshot.partitions
            if partition.partition_type in partition_types
        ]
        if not self.series_id:
            return partitions
        series_ids = {self.series_id, ALL_SERIES}
        return [
            partition
            for partition in partitions
            if not series_ids.isdisjoint(get_series_ids(partition))
        ]

    def restrict_to_days(self, partition_type: str, days: range) -> Self:
        """Return a repository of the `partition_type` rows of `days`."""
        partitions = [
            partition
            for partition in self.list_partitions(partition_type)
            if partition.get_metadata(PeriodMetadata).first_day < days.stop
            and days.start <= partition.get_metadata(PeriodMetadata).last_day
        ]
        return replace(self, snapshot=replace(self.snapshot, partitions=partitions), days=days)

    def find_windows(self, day_count: int, *partition_types: str) -> dict[str, Window]:
        """Return each series' last `day_count` days with data in these types, by series id."""
        series_ids = [self.series_id] if self.series_id else None
        spans = collect_spans(self.list_partitions(*partition_types), series_ids)
        return {
            series_id: Window.from_spans(series_spans, day_count)
            for series_id, series_spans in spans.items()
            if series_spans
        }

    def restrict_to_windows(self, windows: Mapping[str, Window]) -> Self:
        """Return a repository of the rows in `windows`, and the shared rows in any of them."""
        first_days = {series_id: window.first_day for series_id, window in windows.items()}
        if first_days:
            first_days[ALL_SERIES] = min(first_days.values())
        return replace(self, first_days=first_days)

    def list_series_ids(self, *partition_types: str) -> list[str]:
        """Return the sorted ids of the series in the partitions of these types."""
        partitions = self.list_partitions(*partition_types)
        return sorted(set().union(*map(get_series_ids, partitions)))

    def _build_filter(
        self, partition: DataPartition, series_ids: Collection[str] | None
    ) -> RowFilter | None:
        """Return the filter of the selected rows, or None if the metadata rules out any."""
        stored_ids = set(get_series_ids(partition))
        selected_ids = stored_ids if series_ids is None else stored_ids.intersection(series_ids)
        if self.series_id:
            selected_ids = selected_ids & {self.series_id, ALL_SERIES}
        row_filter: dict[str, list[str] | TimeRange] = {}
        if "time" in partition.columns and self.days:
            start, end = map(_to_midnight, (self.days.start, self.days.stop))
            metadata = partition.get_metadata(PeriodMetadata)
            if metadata.first_day not in self.days or metadata.last_day not in self.days:
                row_filter["time"] = TimeRange(start, end)
        elif "time" in partition.columns and self.first_days:
            metadata = partition.get_metadata(CoverageMetadata)
            selected_ids = {
                series_id
                for series_id in selected_ids & self.first_days.keys()
                if (spans := metadata.spans.get(series_id))
                and spans[-1][1] >= self.first_days[series_id]
            }
            first_day = min(map(self.first_days.__getitem__, selected_ids), default=0)
            if first_day > metadata.first_day:
                row_filter["time"] = TimeRange(_to_midnight(first_day))
        if selected_ids != stored_ids:
            row_filter["series_id"] = sorted(selected_ids)
        return row_filter if selected_ids else None

    def _drop_rows_before_windows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Apply each series' own first day, since a filter has only the earliest of them."""
        if "time" not in frame or len(set(self.first_days.values())) < 2:
            return frame
        codes, series_ids = pd.factorize(frame["series_id"])
        first_days = np.array([self.first_days[series_id] for series_id in series_ids.tolist()])
        return frame[to_day_number(frame["time"]) >= first_days[codes]].reset_index(drop=True)

    def _list_requests(
        self, partition_type: str, series_ids: Collection[str] | None = None
    ) -> list[ReadRequest]:
        return [
            (partition, row_filter)
            for partition in self.list_partitions(partition_type)
            if (row_filter := self._build_filter(partition, series_ids)) is not None
        ]

    def _read_frames(self, requests: Sequence[ReadRequest]) -> PartitionFrames:
        items = []
        for (partition, _), frame in zip(
            requests, self.snapshot.read_frames(requests), strict=True
        ):
            measured = future_readings.drop_unmeasured_rows(self.snapshot, partition, frame)
            items.append((partition, self._drop_rows_before_windows(measured)))
        return items

    def read_rows(
        self, partition_type: str, series_ids: Collection[str] | None = None
    ) -> pd.DataFrame:
        """Read one row per key, sorted by key, with the newest value of each column."""
        return _combine_partitions(
            self._read_frames(self._list_requests(partition_type, series_ids))
        )

    def read_imported_rows(self, partition_type: str) -> pd.DataFrame:
        """Read every import's rows, in import order within a series.

        `partition` and `imported_at` are the id and local time of a row's imported partition.
        """
        frames = []
        for partition, frame in self._read_frames(self._list_requests(partition_type)):
            if not partition.merge:
                imported_at = partition.get_metadata(PeriodMetadata).imported_at
                frame["partition"] = partition.id
                frame["imported_at"] = np.datetime64(imported_at, "s")
            frames.append(frame)
        return concatenate_frames(frames) if frames else pd.DataFrame(columns=["series_id", "time"])

    def _get_request_key(self, partition: DataPartition, row_filter: RowFilter) -> Hashable:
        """Return a key that determines the request's result in `_read_frames`."""
        selected_ids = row_filter.get("series_id")
        series_ids = selected_ids if isinstance(selected_ids, list) else get_series_ids(partition)
        first_days = tuple(map(self.first_days.get, series_ids))
        is_filtered = future_readings.needs_filtering(self.snapshot, partition)
        return (partition.id, partition.digest, repr(row_filter), first_days, is_filtered)

    def read_arrays_by_series(self, partition_type: str) -> Mapping[str, ColumnArrays]:
        """Return the result of `read_rows` as column arrays, by series id. Do not modify them."""
        requests = {
            self._get_request_key(*request): request
            for request in self._list_requests(partition_type)
        }
        if all(get_series_ids(partition) == [ALL_SERIES] for partition, _ in requests.values()):
            # These rows are the same whichever series is read.
            return self.snapshot.db.derived_values.get(
                ("shared rows", *requests),
                lambda: _split_by_series(
                    _combine_partitions(self._read_frames([*requests.values()]))
                ),
            )
        return self._read_arrays(partition_type, requests)

    def _read_arrays(
        self, partition_type: str, requests: Mapping[Hashable, ReadRequest]
    ) -> Mapping[str, ColumnArrays]:
        """Combine the rows of `requests`, without decoding those of the previous call again."""
        cache = self.snapshot.db.series_windows
        cache_key = (self.snapshot.territory.id, partition_type, self.series_id)
        previous: DecodedPartitions = cache.find(cache_key) or DecodedPartitions()
        new_keys = [key for key in requests if key not in previous]
        new_items = self._read_frames([requests[key] for key in new_keys])
        items = dict(zip(new_keys, new_items, strict=True))

        if _can_append([partition for partition, _ in requests.values()], new_items):
            decoded = DecodedPartitions(
                (key, _split_by_series(items[key][1]) if key in items else previous[key])
                for key in requests
            )
            if arrays_by_id := _append_partitions(decoded.values()):
                if sys.getsizeof(decoded) <= WINDOW_CACHE_BYTES:
                    cache.put(cache_key, decoded)
                return arrays_by_id

        old_keys = [key for key in requests if key in previous]
        old_items = self._read_frames([requests[key] for key in old_keys])
        items |= zip(old_keys, old_items, strict=True)
        return _split_by_series(_combine_partitions([items[key] for key in requests]))

    def read_attributes(
        self, partition_type: str, series_ids: list[str], numeric_columns: list[str]
    ) -> pd.DataFrame:
        """Return `numeric_columns` and `name`, indexed by `series_ids`.

        A missing number is NaN, and a missing name is the series id.
        """
        rows = self.read_rows(partition_type).astype({"series_id": "str"})
        rows = rows.set_index("series_id").reindex(series_ids)
        names = rows.get("name", pd.Series(None, rows.index, "str"))
        attributes = rows.reindex(columns=numeric_columns).astype(float)
        return attributes.assign(name=names.fillna(attributes.index.to_series()))
