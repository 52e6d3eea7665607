"""Import steps that the time series file types share: series ids, deduplication and partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import AppError
from app.core.names import normalize_name, resolve_name
from app.core.run_lengths import find_run_starts
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import DUPLICATE_ROWS_HINT, ParsedTable
from app.ingest.prompts import ImportOptions
from app.ingest.series_groups import MAX_SERIES_COUNT, create_too_many_series_error
from app.services.file_type import ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.series.coverage import compute_spans
from app.tasks.series.duplicates import build_duplicate_rules, confirm_incomplete_sums
from app.tasks.series.overlap import compare_with_stored
from app.tasks.series.repository import SeriesRepository, get_series_ids
from app.tasks.series.rows import get_key_columns, slice_series
from app.tasks.series.schemas import CoverageMetadata, SeriesMetadata
from app.timeseries.day_arrays import to_day_number

MAX_ID_LENGTH = 100
SERIES = ColumnSpec("series_id", LazyText("series"))


@dataclass(frozen=True)
class TimeSpan:
    """The number of some rows, and their first and last time."""

    row_count: int
    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        return cls(len(frame), frame["time"].min(), frame["time"].max())

    @classmethod
    def merge(cls, spans: Sequence[Self]) -> Self:
        return cls(
            sum(span.row_count for span in spans),
            min(span.first for span in spans),
            max(span.last for span in spans),
        )

    def create_note(self, label: LazyText) -> LazyText:
        return LazyText(
            "{label}: {rows:,}, from {first:%Y-%m-%d} to {last:%Y-%m-%d}.",
            label=label,
            rows=self.row_count,
            first=self.first,
            last=self.last,
        )


def assign_series_ids(
    table: ParsedTable, snapshot: Snapshot, options: ImportOptions
) -> ParsedTable:
    """Give every row a normalized `series_id`.

    `options.subject` names the series of a single-series file, and selects one from any other.
    """
    frame = table.frame
    has_id_column = "series_id" in frame
    subject = options.subject or (None if has_id_column else options.fallback_subject)
    if not has_id_column and not subject:
        text = LazyText("The series has no name. Add a series_id column, or name it (--series).")
        raise AppError("no_series_name", table.prefix_location(text, table.header_row))
    # The categories of a group of series are the ids of its whole file.
    if subject and (not has_id_column or len(pd.Categorical(frame["series_id"]).categories) == 1):
        frame = frame.assign(series_id=subject)
    table = replace(table, frame=frame)
    table.require_columns(SERIES)
    frame = frame.assign(series_id=normalize_series_ids(table, snapshot))
    if subject and len(frame):
        series_id = resolve_name(
            frame["series_id"].cat.categories, subject, "unknown_series", LazyText("series")
        )
        frame = frame[frame["series_id"] == series_id]
    return replace(table, frame=frame)


def normalize_series_ids(table: ParsedTable, snapshot: Snapshot) -> Any:
    """Validate the `series_id` column, and return it as a categorical.

    Ids that differ only in case or spacing get the stored spelling, or else the file's first one.
    """
    ids = table.frame["series_id"]
    starts = find_run_starts(ids.array)
    run_lengths = np.diff(starts, append=len(ids))
    codes, file_ids = pd.factorize(ids.iloc[starts])
    file_ids = file_ids.astype("str")
    if len(file_ids) > MAX_SERIES_COUNT:
        raise create_too_many_series_error(table)
    if (is_too_long := file_ids.str.len() > MAX_ID_LENGTH).any():
        text = LazyText("An id may have up to {limit} characters. Shorten it.", limit=MAX_ID_LENGTH)
        is_invalid = pd.Series(is_too_long[codes].repeat(run_lengths), table.frame.index)
        raise table.create_row_error(is_invalid, "series_id", "bad_name", text)
    stored_ids = dict.fromkeys(chain.from_iterable(map(get_series_ids, snapshot.partitions)))
    normalized_ids = file_ids.tolist()
    if not stored_ids.keys() >= set(normalized_ids):
        spellings = {
            normalize_name(series_id): " ".join(series_id.split())
            for series_id in [*normalized_ids[::-1], *stored_ids]
        }
        normalized_ids = [spellings[normalize_name(series_id)] for series_id in normalized_ids]
    return pd.Categorical(normalized_ids).take(codes).repeat(run_lengths)


def deduplicate_and_sort(table: ParsedTable, frame: pd.DataFrame) -> pd.DataFrame:
    """Return one row of `frame` per key, sorted by the key columns."""
    key = get_key_columns(frame.columns)
    rules = build_duplicate_rules(table, frame)
    reduced = table.deduplicate_rows(frame, key, DUPLICATE_ROWS_HINT, rules)
    confirm_incomplete_sums(table, frame, reduced.index)
    return reduced.sort_values(key, kind="stable")


def _find_ambiguous_times(frame: pd.DataFrame, timezone: str) -> pd.Series[bool]:
    """Return a mask of the rows in the hour that repeats when daylight saving time ends."""
    times = pd.DatetimeIndex(frame["time"].unique())
    localized_times = times.tz_localize(timezone, ambiguous="NaT", nonexistent="shift_forward")
    return frame["time"].isin(times[localized_times.isna()])


def drop_repeated_hour(frame: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Drop the second occurrence of the repeated DST hour, which weather data does not need."""
    is_duplicate = frame.duplicated(get_key_columns(frame.columns))
    return frame[~(_find_ambiguous_times(frame, timezone) & is_duplicate)]


def assign_dst_folds(table: ParsedTable, frame: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Deduplicate and sort readings, with `fold` 1 for the repeated DST hour and 0 elsewhere."""
    marked_labels = table.repeated_hour_rows.get("time", ())
    if not len(marked_labels) and _is_sorted_and_unique(frame):
        return frame.assign(fold=np.int8(0))
    is_ambiguous = _find_ambiguous_times(frame, timezone)
    occurrences = table.count_earlier_rows(frame, ["series_id", "time"], is_ambiguous)
    is_second = occurrences.mod(2).reindex(frame.index, fill_value=0) == 1
    # If the file marks the second occurrence of a time, the order of the rows is irrelevant.
    is_marked = frame.index.isin(marked_labels)
    is_second = is_marked | (is_second & ~frame["time"].isin(frame["time"][is_marked]))
    return pd.concat(
        deduplicate_and_sort(table, frame[is_second == fold]).assign(fold=np.int8(fold))
        for fold in (0, 1)
    ).sort_values(["series_id", "time"], kind="stable")


def _is_sorted_and_unique(frame: pd.DataFrame) -> bool:
    codes = frame["series_id"].cat.codes.to_numpy()
    times = frame["time"].to_numpy()
    is_next_time = (codes[1:] == codes[:-1]) & (times[1:] > times[:-1])
    return bool((is_next_time | (codes[1:] > codes[:-1])).all())


def get_stored_magnitudes(snapshot: Snapshot, partition_types: Sequence[str]) -> dict[str, float]:
    """Return, by series id, the largest result of `compute_magnitudes` for any partition."""
    magnitudes: dict[str, float] = {}
    for partition in SeriesRepository(snapshot).list_partitions(*partition_types):
        partition_magnitudes = partition.get_metadata(CoverageMetadata).magnitudes or {}
        for series_id, magnitude in partition_magnitudes.items():
            magnitudes[series_id] = max(magnitude, magnitudes.get(series_id, 0))
    return magnitudes


def plan_attribute_import(
    table: ParsedTable,
    snapshot: Snapshot,
    partition_type: str,
    columns: Sequence[ColumnSpec],
    reading_types: Sequence[str],
) -> ImportPlan:
    """Plan the import of a file with one row of attributes per series.

    A column that the file lacks retains its stored values, whereas a blank cell clears the value.
    The plan notes the series that have no data in the partition types `reading_types`.
    """
    table.require_columns(SERIES)
    frame = table.frame.filter([column.name for column in columns])
    frame = frame.assign(series_id=normalize_series_ids(table, snapshot))
    frame = deduplicate_and_sort(table, frame)
    repository = SeriesRepository(snapshot)
    mapped_names = {mapping.name for mapping in table.mappings}
    missing_names = sorted({column.name for column in columns} - mapped_names)
    stored = repository.read_rows(partition_type).filter(["series_id", *missing_names])
    merged = frame.astype({"series_id": "str"}).merge(stored.astype({"series_id": "str"}), "left")
    plan = ImportPlan(unused_columns=list(table.frame.columns.drop(frame.columns)))
    add_partition(plan, snapshot, partition_type, merged)
    plan.notes.append(LazyText("Series: {series:,}.", series=len(frame)))
    measured_ids = repository.list_series_ids(*reading_types)
    unmeasured_ids = frame["series_id"][~frame["series_id"].isin(measured_ids)]
    if measured_ids and len(unmeasured_ids):
        text = LazyText(
            "With no readings yet: {count:,}, such as “{id}”.",
            count=len(unmeasured_ids),
            id=unmeasured_ids.iloc[0],
        )
        plan.notes.append(text)
    return plan


def add_partition(
    plan: ImportPlan,
    snapshot: Snapshot,
    partition_type: str,
    frame: pd.DataFrame,
    magnitudes: dict[str, float] | None = None,
) -> None:
    """Add the sorted `frame` to `plan`, and count the stored rows that it supersedes.

    The metadata lists the partition's series and days, so that queries can skip reading it.
    """
    series_ids = list(slice_series(frame))
    overlap = compare_with_stored(snapshot, partition_type, frame, series_ids)
    plan.superseded_count += overlap.superseded_count
    metadata = SeriesMetadata(series_ids=series_ids, is_repeat=overlap.changed_rows.empty)
    if "time" in frame:
        span = TimeSpan.from_frame(frame)
        metadata = CoverageMetadata(
            **dict(metadata),
            first_day=int(to_day_number(span.first)),
            last_day=int(to_day_number(span.last)),
            first_time=span.first,
            last_time=span.last,
            imported_at=get_local_time(snapshot.territory.timezone),
            spans=compute_spans(frame),
            magnitudes=magnitudes,
        )
        if not metadata.is_repeat:
            metadata.first_changed_day = int(to_day_number(overlap.changed_rows["time"].min()))
    plan.partitions.append(PartitionCreate(partition_type, "", frame, metadata))


def export_rows(
    snapshot: Snapshot, partition_types: Sequence[str], series_id: str | None
) -> pd.DataFrame:
    """Return the stored rows of `series_id`, or of all series, without the internal columns."""
    stored_ids = SeriesRepository(snapshot).list_series_ids(*partition_types)
    if not stored_ids:
        raise create_nothing_stored_error()
    if series_id:
        series_id = resolve_name(stored_ids, series_id, "unknown_series", LazyText("series"))
    repository = SeriesRepository(snapshot, series_id)
    frames = [
        repository.read_rows(partition_type)
        for partition_type in partition_types
        if repository.list_partitions(partition_type)
    ]
    return pd.concat(frames, ignore_index=True).drop(columns=["fold", "so_far"], errors="ignore")
