"""Detection of the columns that hold a time or its parts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isfinite

from app.ingest.columns import (
    CORRECTION_RANK,
    ColumnMapping,
    ColumnSpec,
    TimePart,
    normalize_header,
)
from app.ingest.missing_values import MISSING_MARKERS
from app.ingest.raw_table import RawTable
from app.ingest.time_headers import find_named_part, find_stated_label
from app.ingest.time_text import parse_clock_text, parse_time_text
from app.ingest.units import DATE_ORDER
from app.ingest.zones import UTC, find_zones, parse_zone

SAMPLE_SIZE = 30
UNNAMED_RANK = 500
MAX_HOUR = 25
CLOCK_PARTS: tuple[TimePart, ...] = ("clock", "hhmm", "hour", "period")
"""The alternative sources of the time of day, in order of preference."""
CLOCK_MARK = re.compile(r"[:：时時点]|[ap]m$|^1900-01-01$", re.IGNORECASE)


def _is_majority(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _classify_numbers(raw_table: RawTable, index: int, named_part: TimePart | None) -> TimePart:
    """Return the part that a column of integers of up to four digits holds."""
    if named_part in ("year", "month", "day", "minute"):
        return named_part
    values = [value for value in raw_table.sample_column(index) if value.isdecimal()]
    numbers = set(map(int, values))
    is_padded = all(len(value) == 4 for value in values)
    is_clock = all(number % 100 < 60 and number % 5 == 0 for number in numbers)
    if is_clock and (is_padded or (max(numbers) >= 100 and named_part != "period")):
        return "hhmm"
    if named_part == "hour" or (named_part == "clock" and max(numbers) <= MAX_HOUR):
        return "hour" if len(max(values, key=len)) <= 2 else "hhmm"
    return "hhmm" if max(numbers) > 300 else "period"


def _classify_column(raw_table: RawTable, index: int, mapping: ColumnMapping) -> TimePart | None:
    """Return the part of a time that a column holds, judging by its header and its values."""
    is_mapped = mapping.column is not None
    named_part = find_named_part(mapping.header, allows_other_words=is_mapped)
    sample = raw_table.sample_column(index, SAMPLE_SIZE if is_mapped or named_part else 5)
    values = [value for value in sample if value.lower() not in MISSING_MARKERS]
    if not values:
        return "date" if is_mapped else None
    if _is_majority([value.isdecimal() and len(value) <= 4 for value in values]):
        is_numbered = is_mapped or named_part not in (None, "zone", "date")
        return _classify_numbers(raw_table, index, named_part) if is_numbered else None
    if named_part == "zone" and not is_mapped:
        return "zone" if any(map(parse_zone, values)) or values[0].isupper() else None
    if _is_majority(
        [
            bool(CLOCK_MARK.search(value)) and isfinite(parse_clock_text(value).second)
            for value in values
        ]
    ):
        return "clock"
    if is_mapped:
        return "date"
    if (named_part or not mapping.header) and _is_majority(
        [len(value) > 5 and isfinite(min(parse_time_text(value)[:3])) for value in values]
    ):
        return "date"
    return None


def _has_time_of_day(raw_table: RawTable, index: int) -> bool:
    return any(parse_time_text(value).is_after_midnight for value in raw_table.sample_column(index))


def _select_parts(
    raw_table: RawTable, mappings: Sequence[ColumnMapping], parts: dict[int, TimePart]
) -> dict[int, TimePart]:
    """Choose among the candidate columns `parts` those that together give one time."""

    def get_sort_key(index: int) -> tuple[bool, bool, int, bool]:
        mapping = mappings[index]
        return (
            mapping.rank != CORRECTION_RANK,
            find_stated_label(mapping.header) == "end",
            mapping.rank if mapping.column else UNNAMED_RANK,
            # UTC is never ambiguous, unlike the local time beside it.
            find_zones(mapping.header, UTC) != [UTC] or "local" in mapping.header.lower(),
        )

    def find_column(*names: TimePart) -> list[int]:
        indices = [index for name in names for index in parts if parts[index] == name]
        return sorted(indices, key=lambda index: get_sort_key(index)[:2])[:1] if indices else []

    parts = {index: parts[index] for index in sorted(parts, key=get_sort_key)}
    date_indices = [index for index in parts if parts[index] == "date"]
    if date_indices:
        best_key = get_sort_key(date_indices[0])
        selected = date_indices[:1]
        if mappings[selected[0]].column:  # A tie is reported as a repeated column.
            selected = [index for index in date_indices if get_sort_key(index) == best_key]
        if _has_time_of_day(raw_table, selected[0]):
            return {index: parts[index] for index in (*selected, *find_column("zone"))}
        if best_key[0] or len(date_indices) == len(selected) > 1:
            for index in date_indices[1:]:  # A full timestamp replaces the date beside it.
                if _has_time_of_day(raw_table, index):
                    return {index: parts[index] for index in (index, *find_column("zone"))}
    elif find_column("year") and find_column("month"):
        selected = [*find_column("year"), *find_column("month"), *find_column("day")]
    else:
        selected = []
    clock_indices = find_column(*CLOCK_PARTS)
    if clock_indices and parts[clock_indices[0]] == "hour":
        clock_indices += find_column("minute")
    if selected or clock_indices:
        selected += [*clock_indices, *find_column("zone")]
    return {index: parts[index] for index in selected}


def map_time_parts(
    raw_table: RawTable,
    mappings: Sequence[ColumnMapping],
    columns: Sequence[ColumnSpec],
    corrected_headers: Collection[str],
    *,
    has_date_headers: bool = False,
) -> list[ColumnMapping]:
    """Map the columns that build each time column to it, with their `time_part`.

    Only `time` takes unmapped columns. With `has_date_headers`, it needs no date among them.
    """
    mappings = list(mappings)
    for column in columns:
        if column.units is not DATE_ORDER:
            continue
        parts = {}
        for index, mapping in enumerate(mappings):
            is_unmapped = not mapping.column and mapping.wide_key is None
            is_free = is_unmapped and normalize_header(mapping.header) not in corrected_headers
            # In a file of instants, such as snapshots, a start or an end is another event.
            if not column.marks_interval and is_free and find_stated_label(mapping.header):
                continue
            is_candidate = mapping.name == column.name or (is_free and column.name == "time")
            if is_candidate and (part := _classify_column(raw_table, index, mapping)):
                parts[index] = part
        selected = _select_parts(raw_table, mappings, parts)
        mapped_indices = [index for index in parts if mappings[index].column]
        if not has_date_headers and not {"date", "year"} & set(selected.values()):
            # The values of a column that has no date are reported as invalid.
            selected = dict.fromkeys(mapped_indices[:1], "date")
        # The parts of one time have one rank, so that none of them displaces another.
        rank = min((mappings[index].rank for index in selected), default=0)
        for index in parts:
            mapping = mappings[index]
            if index in selected:
                mappings[index] = replace(
                    mapping,
                    name=column.name,
                    column=column,
                    unit=mapping.unit or column.canonical_unit,
                    rank=rank,
                    time_part=selected[index],
                )
            elif mapping.column:
                mappings[index] = ColumnMapping(mapping.header)
    return mappings
