"""Validation of the times of imported readings, against the clock and against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import AppError
from app.core.run_lengths import find_run_starts
from app.core.types import IntArray
from app.i18n import LazyText
from app.ingest.errors import WIDE_LABEL_STRIDE
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import YES, InputRequiredError
from app.ingest.time_text import DAY_SECONDS, HOUR_SECONDS
from app.services.file_type import ImportPlan
from app.tasks.series.future_readings import find_future_rows, find_unmeasured_rows
from app.tasks.series.rows import slice_series
from app.timeseries.day_arrays import infer_step_minutes

# Up to MAX_OUTLIER_ROWS rows that a gap separates from all others need confirmation. The gap
# depends on whether a row of the file is one reading or a whole day.
MAX_OUTLIER_ROWS = 4
MAX_READING_GAP = np.timedelta64(12, "h")
MAX_DAY_GAP = np.timedelta64(2, "D")
EDGE_ROW_COUNT = MAX_OUTLIER_ROWS + 1
MAX_ROWS_WITHOUT_STEP_CHECK = 4
HOUR_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class LongestSeries:
    """The series with the most rows in one group."""

    row_count: int
    irregular_label: int | None
    """The index label of its second row, if its readings are over an hour apart."""


@dataclass(frozen=True)
class FutureReadings:
    """The readings of one group that are not yet measured, and the first in the future."""

    count: int
    time: pd.Timestamp
    label: int


@dataclass(frozen=True)
class TimeEdges:
    """The earliest and latest times of one group, and the hours of the day that it has."""

    row_times: pd.Series[pd.Timestamp]
    """By row number, the first time of each of the `EDGE_ROW_COUNT` rows at each series' ends."""
    extremes: pd.Series[pd.Timestamp]
    """The first and the last time, by index label."""
    is_midnight: bool
    hours: list[int]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """`frame` is sorted by series and time."""
        times = frame["time"]
        seconds = times.to_numpy("datetime64[s]").view(np.int64)
        row_numbers = frame.index.to_numpy() & (WIDE_LABEL_STRIDE - 1)  # Faster than `%`.
        # A row of a wide file may hold consecutive readings of a series.
        is_row_start = np.append(True, row_numbers[1:] != row_numbers[:-1])
        series_starts = find_run_starts(frame["series_id"].array)
        is_row_start[series_starts] = True
        row_starts = np.flatnonzero(is_row_start)
        bounds = np.append(row_starts.searchsorted(series_starts), len(row_starts))
        offsets = np.arange(-EDGE_ROW_COUNT, EDGE_ROW_COUNT)
        edges = row_starts.take(np.add.outer(bounds, offsets).ravel(), mode="clip")
        row_times = times.iloc[edges].groupby(row_numbers[edges]).min()
        series_lasts = np.append(series_starts[1:], len(frame)) - 1
        first = series_starts[seconds[series_starts].argmin()]
        last = series_lasts[seconds[series_lasts].argmax()]
        return cls(
            row_times=row_times,
            extremes=times.iloc[[first, last]],
            is_midnight=_is_all_midnight(seconds[edges]) and _is_all_midnight(seconds[row_starts]),
            hours=_list_hours(seconds),
        )


def _is_all_midnight(seconds: IntArray) -> bool:
    return not (seconds % DAY_SECONDS).any()


def _list_hours(seconds: IntArray) -> list[int]:
    """Return the hours of the day in `seconds`. The first rows of a large file have them all."""
    for sample in (seconds[:HOUR_SAMPLE_SIZE], seconds):
        hours = np.flatnonzero(np.bincount(sample // HOUR_SECONDS % 24))
        if len(hours) == 24:
            break
    return list(map(int, hours))


def find_longest_series(frame: pd.DataFrame) -> LongestSeries:
    rows = max(slice_series(frame).values(), key=lambda rows: rows.stop - rows.start)
    times = frame["time"].iloc[rows]
    if len(times) <= MAX_ROWS_WITHOUT_STEP_CHECK or infer_step_minutes(times.to_numpy()):
        return LongestSeries(len(times), None)
    return LongestSeries(len(times), times.index[1])


def check_step(plan: ImportPlan, table: ParsedTable) -> None:
    """Raise `AppError` if the readings of the file's longest series are over an hour apart."""
    longest = max(plan.list_summaries(LongestSeries), key=attrgetter("row_count"), default=None)
    if longest and longest.irregular_label:
        text = LazyText(
            "These readings are over an hour apart. If they are daily peaks, import them as such."
        )
        raise AppError("not_readings", table.prefix_location(text, longest.irregular_label, "time"))


def drop_future_readings(plan: ImportPlan, frame: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Return `frame` without the readings after the current time, for `confirm_future_readings`.

    `frame` is sorted by series and time. The result may be empty.
    """
    now = get_local_time(timezone)
    is_future = find_future_rows(frame, now)
    if not is_future.any():
        return frame
    is_dropped = find_unmeasured_rows(frame, now)
    times = frame["time"][is_future]
    plan.summaries.append(FutureReadings(int(is_dropped.sum()), times.iloc[0], times.index[0]))
    return frame[~is_dropped]


def confirm_future_readings(plan: ImportPlan, table: ParsedTable) -> None:
    groups = plan.list_summaries(FutureReadings)
    if not groups:
        return
    count = sum(group.count for group in groups)
    text = LazyText(
        "{time:%Y-%m-%d %H:%M} is in the future, so it cannot have a reading. Check the date and "
        "the time zone. Values that are not yet measured: {count:,}.",
        time=groups[0].time,
        count=count,
    )
    text = table.prefix_location(text, groups[0].label, "time")
    choices = {YES: LazyText("Import the file without them")}
    table.prompts.resolve_question(InputRequiredError("future_time", text, choices, YES))
    plan.notes.append(LazyText("Values skipped as not yet measured: {count:,}.", count=count))


def create_no_past_readings_error(table: ParsedTable) -> AppError:
    text = LazyText("No reading is before the current time. Check the dates and the time zone.")
    return AppError("no_past_readings", table.prefix_location(text, name="time"))


def confirm_outlier_times(table: ParsedTable, groups: Sequence[TimeEdges]) -> None:
    """Prompt if a few rows are long before or after all others, as with a mistyped date.

    A later row would move the origin of every forecast, and an earlier one would replace a reading.
    """
    row_times = pd.concat([group.row_times for group in groups]).groupby(level=0).min()
    times = np.sort(row_times.to_numpy())
    has_daily_rows = any(isinstance(mapping.wide_key, int) for mapping in table.mappings) or (
        all(group.is_midnight for group in groups)
    )
    gap_indices = np.flatnonzero(
        np.diff(times) > (MAX_DAY_GAP if has_daily_rows else MAX_READING_GAP)
    )
    if not len(gap_indices):
        return
    extremes = pd.concat([group.extremes for group in groups])
    max_count = min(MAX_OUTLIER_ROWS, len(times) // 2)
    if len(times) - 1 - gap_indices[-1] <= max_count:
        index = extremes.argmax()
    elif gap_indices[0] + 1 <= max_count:
        index = extremes.argmin()
    else:
        return
    text = LazyText(
        "{time:%Y-%m-%d} is far from the other times in the file. Check its day, month and year.",
        time=extremes.iloc[index],
    )
    table.prompts.confirm("astray", table.prefix_location(text, extremes.index[int(index)], "time"))
