"""The long table that every layout becomes: one row per value, each with its own written time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.core.types import IntArray
from app.ingest.columns import ColumnMapping, TimePart
from app.ingest.dictionary_encoding import encode_column
from app.ingest.errors import WIDE_LABEL_STRIDE
from app.ingest.missing_values import MISSING_MARKERS
from app.ingest.raw_table import RawTable
from app.ingest.time_text import HOUR_SECONDS, parse_clock_text
from app.ingest.times import WrittenTimes

MAX_HOUR_NUMBER = 25
MAX_REPEATED_HOUR = 4

type CellOrder = Literal["C", "F"]
"""NumPy's names for row-major and column-major order."""
type TimeField = tuple[TimePart, WrittenTimes, IntArray]
"""A part of a time, its distinct values, and the index of each row's value among them."""


@dataclass(frozen=True)
class WideCells:
    """The cells of a wide file that are rows of the long table, in row-major order by default."""

    rows: IntArray
    positions: IntArray
    """Indices into `column_indices`."""
    column_indices: IntArray

    @classmethod
    def from_mask(
        cls, is_filled: NDArray[np.bool_], column_indices: Sequence[int], order: CellOrder = "C"
    ) -> Self:
        """Select cells by a mask that has one column per item of `column_indices`."""
        is_selected = is_filled.ravel(order)
        axes: tuple[IntArray, ...] = np.indices(is_filled.shape, sparse=True)
        rows, positions = (
            np.broadcast_to(indices, is_filled.shape).ravel(order)[is_selected] for indices in axes
        )
        return cls(rows, positions, np.array(column_indices))

    def get_labels(self, row_numbers: IntArray) -> IntArray:
        """Return the index labels of the long table."""
        offsets = WIDE_LABEL_STRIDE * (self.column_indices + 1)
        return row_numbers[self.rows] + offsets[self.positions]


@dataclass(frozen=True)
class TimeColumn:
    """The distinct written times of a column of the long table."""

    written: WrittenTimes
    codes: IntArray
    """The index of each row's time in `written`."""


def list_wide_indices(mappings: Sequence[ColumnMapping]) -> list[int]:
    return [index for index, mapping in enumerate(mappings) if mapping.wide_key is not None]


def list_time_indices(mappings: Sequence[ColumnMapping], name: str) -> list[int]:
    """Return the indices of the columns whose values are parts of the time column `name`."""
    return [
        index
        for index, mapping in enumerate(mappings)
        if mapping.name == name and mapping.time_part
    ]


def _parse_numbers(texts: pa.Array) -> WrittenTimes:
    numbers = [
        float(text) if text.isdecimal() else np.nan if text.lower() in MISSING_MARKERS else np.inf
        for text in texts.to_pylist()
    ]
    return replace(WrittenTimes.create_empty(len(texts)), numbers=np.array(numbers, float))


def _parse_part(part: TimePart, texts: pa.Array) -> WrittenTimes:
    if part == "date":
        return WrittenTimes.parse(texts)
    if part == "clock":
        return WrittenTimes.parse(texts, parse_clock_text)
    if part == "zone":
        zones = np.array(texts.to_pylist(), object)
        return replace(WrittenTimes.create_empty(len(texts)), zones=zones)
    written = _parse_numbers(texts)
    if part == "period":
        return written
    hours = np.where(written.numbers > MAX_HOUR_NUMBER, np.inf, written.numbers)
    return replace(written, seconds=hours * HOUR_SECONDS)


def _join_parts(parts: dict[TimePart, pa.ChunkedArray]) -> dict[TimePart, pa.ChunkedArray]:
    """Join year, month and day into a date, and hour and minute into a time of day."""

    def join(names: Sequence[TimePart], separator: str) -> pa.ChunkedArray:
        columns = [parts.pop(name) for name in names if name in parts]
        joined = pc.binary_join_element_wise(*columns, separator)
        return pc.if_else(pc.equal(columns[-1], ""), "", joined)

    if "year" in parts:
        parts["date"] = join(("year", "month", "day"), "-")
    if "minute" in parts:
        parts["clock"] = join(("hour", "minute"), ":")
    if "hhmm" in parts:
        clocks = parts.pop("hhmm")
        parts["clock"] = pc.if_else(pc.equal(clocks, ""), "", pc.utf8_lpad(clocks, 4, "0"))
    return parts


def _merge_part(times: WrittenTimes, part: TimePart, values: WrittenTimes) -> WrittenTimes:
    """Return `times` with `part` taken from `values`. A blank part makes a time missing."""
    zones = np.where(values.zones == "", times.zones, values.zones)
    if part == "zone":
        return replace(times, zones=zones)
    if part == "date":
        return replace(times, days=values.days, zones=zones)
    markers = values.numbers if part == "period" else values.seconds
    days = np.where(np.isfinite(markers)[:, None], times.days, markers[:, None])
    return replace(values, days=days, zones=zones)


def _combine(column: TimeColumn, field: TimeField) -> TimeColumn:
    part, values, value_codes = field
    value_count = len(values.seconds)
    codes = column.codes * value_count + value_codes
    pair_count = len(column.written.seconds) * value_count
    codes, pairs = pd.factorize(codes, size_hint=min(pair_count, len(codes)))
    time_indices, value_indices = np.divmod(pairs, value_count)
    written = _merge_part(column.written.take(time_indices), part, values.take(value_indices))
    return TimeColumn(written, codes)


def _renumber_extra_hour(written: WrittenTimes) -> WrittenTimes:
    """Give an hour 25 that is listed between hours 2 and 3 the number of the hour it repeats."""
    numbers = written.numbers.copy()
    seconds = written.seconds.copy()
    for index in np.flatnonzero(seconds[1:-1] == MAX_HOUR_NUMBER * HOUR_SECONDS) + 1:
        if numbers[index - 1] + 1 == numbers[index + 1] <= MAX_REPEATED_HOUR + 1:
            numbers[index] = numbers[index - 1]
            seconds[index] = seconds[index - 1]
    return replace(written, numbers=numbers, seconds=seconds)


def _read_header_field(mappings: Sequence[ColumnMapping], cells: WideCells) -> TimeField | None:
    """Return the part of the time that the headers of a wide file hold, if they hold one."""
    wide_mappings = [mappings[index] for index in cells.column_indices]
    part = wide_mappings[0].time_part
    if part is None:
        return None
    if part == "date":
        values = WrittenTimes.parse(pa.array([mapping.header for mapping in wide_mappings]))
        return part, values, cells.positions
    keys = np.array([mapping.wide_key for mapping in wide_mappings], float)
    values = WrittenTimes.create_empty(len(keys))
    if part == "period":
        return part, replace(values, numbers=keys), cells.positions
    durations = [parse_clock_text(mapping.header).duration for mapping in wide_mappings]
    return part, replace(values, seconds=60 * keys, durations=np.array(durations)), cells.positions


def parse_time_parts(parts: dict[TimePart, pa.ChunkedArray]) -> list[TimeField]:
    fields: list[TimeField] = []
    for part, texts in _join_parts(parts).items():
        distinct, codes = encode_column(texts)
        fields.append((part, _parse_part(part, distinct), codes))
    return fields


def combine_time_fields(fields: Sequence[TimeField]) -> TimeColumn:
    # The date comes first and the zone last, so that each part adds to the previous ones.
    fields = sorted(fields, key=lambda field: (field[0] != "date", field[0] == "zone"))
    column = TimeColumn(*fields[0][1:])
    for field in fields[1:]:
        column = _combine(column, field)
    return TimeColumn(_renumber_extra_hour(column.written), column.codes)


def read_time_column(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], name: str, cells: WideCells | None
) -> TimeColumn:
    """Assemble the time column `name` from the columns and headers that hold its parts."""
    parts = {
        mappings[index].time_part or "date": raw_table.columns[index]
        for index in list_time_indices(mappings, name)
    }
    fields = parse_time_parts(parts)
    header_field = _read_header_field(mappings, cells) if cells and name == "time" else None
    if cells and header_field:
        fields = [(part, values, codes[cells.rows]) for part, values, codes in fields]
        fields.append(header_field)
    column = combine_time_fields(fields)
    if cells and not header_field:
        return TimeColumn(column.written, column.codes[cells.rows])
    return column


def get_time_text(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], name: str, row: int
) -> str:
    """Return the text of the time column `name` at the 0-based `row`, for a message."""
    indices = list_time_indices(mappings, name)
    return " ".join(raw_table.columns[index][row].as_py() for index in indices)
