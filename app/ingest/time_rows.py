"""Applies a `TimeConvention` to rows, with the checks that compare rows with each other."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import IntArray
from app.i18n import LazyText
from app.ingest import time_questions
from app.ingest.conventions import Conventions
from app.ingest.errors import WIDE_LABEL_STRIDE, RowValidationError
from app.ingest.long_table import (
    TimeColumn,
    WideCells,
    get_time_text,
    list_time_indices,
    list_wide_indices,
    read_time_column,
)
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable
from app.ingest.source import prefix_location, truncate_text
from app.ingest.time_conventions import find_most_common
from app.ingest.times import (
    AmbiguousDateError,
    DatetimeArray,
    LocalTimes,
    TimeConvention,
    convert_times,
    infer_date_order,
)

ONE_HOUR = np.timedelta64(1, "h")
MIN_FILLED_RATIO = 0.9
MIN_STEP_EVIDENCE = 2
"""A series has its own step if this many of its intervals, and most of them, have that length."""


@dataclass(frozen=True)
class LongRows:
    """The rows of the long table of one batch."""

    batch: RawTable
    cells: WideCells | None
    labels: IntArray
    series_ids: Any
    """An array of strings, or None if the file has one series."""

    @cached_property
    def series_codes(self) -> IntArray:
        if self.series_ids is None:
            return np.zeros(len(self.labels), int)
        return np.asarray(pd.factorize(self.series_ids)[0])


@dataclass(frozen=True)
class ConvertedTimes:
    times: DatetimeArray
    is_repeated_hour: NDArray[np.bool_]
    error: RowValidationError | None


@dataclass
class TimeConverter:
    """Converts the time column `name` in each batch of one file."""

    conventions: Conventions
    name: str
    prompts: ImportPrompts
    convention: TimeConvention
    has_local_clock: bool = False
    """Whether an hour that the clocks skip has shown that the file follows them."""
    ambiguous_keys: set[tuple[object, ...]] = field(default_factory=set)
    """The series and the instant of each row so far whose written time occurs twice."""

    @property
    def home_zone(self) -> str:
        return self.conventions.context.timezone

    @property
    def has_series(self) -> bool:
        """Whether a series and a time identify a row, unlike in a list of events or areas."""
        columns = self.conventions.context.columns
        return any(column.name == self.name and column.marks_interval for column in columns)

    def convert(self, rows: LongRows) -> ConvertedTimes:
        column = read_time_column(rows.batch, self.conventions.mappings, self.name, rows.cells)
        if not self.convention.date_order and column.written.depends_on_date_order:
            self._resolve_date_order(rows, column)
        local = convert_times(column.written, self.convention, self.home_zone)
        error = None
        if local.is_invalid.any() and (is_invalid := local.is_invalid[column.codes]).any():
            error = self._create_error(rows, is_invalid)
        times = local.times[column.codes]
        is_repeated_hour = np.zeros(len(times), bool)
        if local.is_repeated_hour.any():
            is_repeated_hour = local.is_repeated_hour[column.codes]
        converted = ConvertedTimes(times, is_repeated_hour, error)
        # If the times are stored as they are written, the importers tell repeated ones apart.
        is_moved = self.convention.zone != self.home_zone or self.convention.label == "end"
        if is_moved and self.has_series and local.is_ambiguous.any():
            self._move_repeated_times(rows, column, local, converted)
        if self.name == "time":
            self._check_skipped_hour(rows, column, local)
            self._check_series_steps(rows, column, times)
        return converted

    def _describe_row(self, rows: LongRows, index: int) -> tuple[time_questions.Locator, str]:
        """Return a function that prefixes the location of the row at `index`, and its time."""
        mappings = self.conventions.mappings
        cells = rows.cells
        row = int(cells.rows[index]) if cells else index
        value = get_time_text(rows.batch, mappings, self.name, row)
        if cells and mappings[cells.column_indices[0]].time_part:
            value += " " + mappings[cells.column_indices[cells.positions[index]]].header
        column_index = (list_time_indices(mappings, self.name) or list_wide_indices(mappings))[0]
        row_number = int(rows.batch.row_numbers[row])

        def locate(text: LazyText) -> LazyText:
            header = mappings[column_index].header
            return prefix_location(rows.batch.file_name, text, row_number, header)

        return locate, value.strip()

    def _resolve_date_order(self, rows: LongRows, column: TimeColumn) -> None:
        try:
            date_order = infer_date_order(column.written)
        except AmbiguousDateError as error:
            locate, value = self._describe_row(rows, int((column.codes == error.index).argmax()))
            date_order = time_questions.resolve_date_order(
                self.prompts, locate, value, error.orders
            )
        self.convention = replace(self.convention, date_order=date_order)

    def _create_error(self, rows: LongRows, is_invalid: NDArray[np.bool_]) -> RowValidationError:
        locate, value = self._describe_row(rows, int(is_invalid.argmax()))
        hint = LazyText("This is not a date or time. Write it as 2024-09-06 08:00.")
        text = LazyText("Found “{value}”. {hint}", value=truncate_text(value), hint=hint)
        row_numbers = np.unique(rows.labels[is_invalid] % WIDE_LABEL_STRIDE)
        return RowValidationError("not_a_time", locate(text), row_numbers)

    def _move_repeated_times(
        self, rows: LongRows, column: TimeColumn, first: LocalTimes, converted: ConvertedTimes
    ) -> None:
        """Move a row to the second occurrence of its time if its series already has the first."""
        second = convert_times(column.written, self.convention, self.home_zone, is_second=True)
        for index in np.flatnonzero(first.is_ambiguous[column.codes]):
            code = column.codes[index]
            series_id = None if rows.series_ids is None else rows.series_ids[index]
            key = (series_id, first.times[code], first.is_repeated_hour[code])
            if key in self.ambiguous_keys:
                key = (series_id, second.times[code], second.is_repeated_hour[code])
                converted.times[index] = second.times[code]
                converted.is_repeated_hour[index] = second.is_repeated_hour[code]
            self.ambiguous_keys.add(key)

    def _check_skipped_hour(self, rows: LongRows, column: TimeColumn, local: LocalTimes) -> None:
        """Ask for the zone if the hours that the clocks skip have as many rows as their neighbors.

        They do in a file with a fixed offset. A file in local time has at most stray rows there.
        """
        is_unchecked = self.conventions.is_zone_assumed and not self.has_local_clock
        if not is_unchecked or not local.is_nonexistent.any():
            return
        row_counts = np.bincount(column.codes, minlength=len(local.times))
        hours = local.times.astype("datetime64[h]")
        skipped_hours = np.unique(hours[local.is_nonexistent])
        before, during, after = (
            row_counts[np.isin(hours, skipped_hours + offset * ONE_HOUR)].sum()
            for offset in (-1, 0, 1)
        )
        if during and during >= MIN_FILLED_RATIO * min(before, after):
            index = int(local.is_nonexistent[column.codes].argmax())
            locate, value = self._describe_row(rows, index)
            time_questions.confirm_skipped_time(self.prompts, locate, value, self.home_zone)
        self.has_local_clock = True

    def _check_series_steps(self, rows: LongRows, column: TimeColumn, times: DatetimeArray) -> None:
        """Ask for the step if the conversion depends on it, and a series has another one."""
        step = self.convention.step
        units = [mapping.unit for mapping in self.conventions.mappings if mapping.unit]
        uses_step = self.convention.label == "end" or any(unit.is_per_interval for unit in units)
        is_stated = "step" in self.prompts.options.answers
        if not step or not uses_step or is_stated or np.isfinite(column.written.numbers).any():
            return
        index = _find_row_with_other_step(times, rows.series_codes, step)
        if index is not None:
            text = LazyText(
                "This series has another interval than the {minutes:g} minutes of the file. "
                "Import it as a file of its own, or give one interval for all (--step).",
                minutes=step / 60,
            )
            locate, _ = self._describe_row(rows, index)
            self.prompts.record_answer(time_questions.build_step_question(locate(text), None), None)


def _find_row_with_other_step(
    times: DatetimeArray, series_codes: IntArray, step: int
) -> int | None:
    """Return a row of a series whose times are regular, but not `step` seconds apart."""
    order = np.argsort(series_codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(series_codes[order])) + 1):
        intervals = np.diff(np.sort(times[rows])) / np.timedelta64(1, "s")
        if (intervals == step).any():
            continue
        count = (intervals == find_most_common(intervals)).sum()
        if count >= MIN_STEP_EVIDENCE and 2 * count > len(intervals):
            return int(rows[0])
    return None
