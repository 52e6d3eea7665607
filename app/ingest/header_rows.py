"""Headers of several rows: group headers, a row of units, or a translation."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from app.ingest.columns import BRACKETS, ColumnSpec
from app.ingest.header_matching import find_column
from app.ingest.missing_values import MISSING_MARKERS
from app.ingest.raw_table import RawTable
from app.ingest.time_headers import DATE_FORMAT, find_named_part
from app.ingest.units import is_known_unit, normalize_text
from app.ingest.wide import MIN_SLOT_COUNT, parse_minute_of_day

LOOKAHEAD_ROWS = 12
MAX_EXTRA_HEADER_ROWS = 3
VALUE = re.compile(r"[-+]?[.,]?\d")

type Row = Sequence[str]


def _is_unit(cell: str) -> bool:
    text = BRACKETS.sub(r"\1", cell)
    return is_known_unit(text) or text.upper() in ("UTC", "GMT")


def _is_value(cell: str) -> bool:
    return bool(VALUE.match(cell)) and not re.match(r"(0\.0*1|10\^?\d) ?[^\d\s.,:/-]|\d+#", cell)


def _is_unit_row(row: Row, is_numeric: Sequence[bool]) -> bool:
    """Detect a row of units or dashes. A bus that is named "W" is not a unit."""
    cells = [cell for cell in row if normalize_text(cell)]
    numeric_cells = [cell for cell, flag in zip(row, is_numeric, strict=True) if flag]
    unit_count = sum(_is_unit(cell) for cell in numeric_cells if normalize_text(cell))
    # A dimensionless column may have the unit 1.
    values = [cell for cell in cells if _is_value(cell) and (cell != "1" or unit_count < 2)]
    if values:
        return False
    formats = [cell for cell in cells if DATE_FORMAT.fullmatch(normalize_text(cell))]
    return unit_count > 0 or len(formats) == len(cells)


def _is_translation_row(
    row: Row, is_numeric: Sequence[bool], columns: Sequence[ColumnSpec]
) -> bool:
    if any(map(_is_value, row)):
        return False
    known_count = sum(
        bool(find_column(cell, columns) or find_named_part(cell))
        for cell, flag in zip(row, is_numeric, strict=True)
        if flag
    )
    return known_count >= min(2, sum(is_numeric)) > 0


def _is_slot_row(row: Row) -> bool:
    """Detect times of day or period numbers, which only a row-per-day file has as headers."""
    numbers = [int(cell) for cell in row if cell.isdecimal()]
    is_sequence = len(numbers) >= MIN_SLOT_COUNT and all(
        second == first + 1 for first, second in pairwise(numbers)
    )
    clock_count = sum(":" in cell and parse_minute_of_day(cell) is not None for cell in row)
    return is_sequence or clock_count >= MIN_SLOT_COUNT


def _fill_groups(upper: Row, lower: Row) -> list[str]:
    """Extend each cell of `upper` over the blank cells to its right that have a `lower` cell."""
    groups = list(upper)
    for index in range(1, len(groups)):
        if not groups[index] and lower[index] and lower[index - 1]:
            groups[index] = groups[index - 1]
    return groups


def _is_lower_level(upper: Row, lower: Row, is_numeric: Sequence[bool]) -> bool:
    """Return whether `lower` subdivides a header of `upper` that spans several columns."""
    groups = _fill_groups(upper, lower)
    has_span = any(
        groups[index] and groups[index] == groups[index - 1] and lower[index] != lower[index - 1]
        for index in range(1, len(groups))
        if is_numeric[index] and lower[index].lower() not in MISSING_MARKERS
    )
    return has_span and (not any(map(_is_value, lower)) or _is_slot_row(lower))


def _is_upper_level(upper: Row, lower: Row, columns: Sequence[ColumnSpec]) -> bool:
    """Return whether the row `upper` completes the headers `lower`, rather than being a title."""
    if len(set(filter(None, upper))) < 2:
        return False
    if any(
        top and not bottom and find_column(top, columns)
        for top, bottom in zip(upper, lower, strict=True)
    ):
        return True
    pairs = [pair for pair in zip(_fill_groups(upper, lower), lower, strict=True) if pair[1]]
    return len(set(pairs)) > len({bottom for _, bottom in pairs})


def _join_levels(upper: Row, lower: Row) -> tuple[list[str], dict[str, str]]:
    """Return the headers and the subheaders of a two-level header."""
    headers = []
    subheaders = {}
    is_slot_row = _is_slot_row(lower)
    groups = _fill_groups(upper, lower)
    group_sizes = Counter(groups)
    for top, bottom in zip(groups, lower, strict=True):
        if not top or not bottom or top == bottom:
            headers.append(top or bottom)
            continue
        if is_slot_row and VALUE.match(bottom):
            header, subheader = bottom, top
        elif _is_unit(bottom) and group_sizes[top] == 1:
            header, subheader = top, bottom
        else:
            header, subheader = f"{top} {bottom}", bottom
        headers.append(header)
        subheaders[header] = subheader
    return headers, subheaders


def merge_header_rows(raw_table: RawTable, columns: Sequence[ColumnSpec]) -> RawTable:
    """Merge the rows around the header row of `raw_table` into its headers and subheaders."""
    heads = [column[:LOOKAHEAD_ROWS].to_pylist() for column in raw_table.columns]
    rows = [[cell.strip() for cell in row] for row in zip(*heads, strict=True)]
    headers = raw_table.headers
    if len(headers) != len(heads):
        return raw_table
    subheaders = dict(raw_table.subheaders)
    if raw_table.leading_rows:
        padded_row = [*raw_table.leading_rows[-1], *[""] * len(headers)]
        upper = [cell.strip() for cell in padded_row[: len(headers)]]
        if _is_upper_level(upper, headers, columns):
            headers, subheaders = _join_levels(upper, headers)
            # The units of that row belong to their own columns, not to the whole table.
            title = " ".join(cell for row in raw_table.leading_rows[:-1] for cell in row if cell)
            raw_table = replace(raw_table, title=title, leading_rows=raw_table.leading_rows[:-1])

    header_row_count = 0
    for index, row in enumerate(rows[:-1][:MAX_EXTRA_HEADER_ROWS]):
        if not any(row):
            continue
        below = zip(*rows[index + 1 :], strict=True)
        is_numeric = [any(map(VALUE.match, cells)) for cells in below]
        if _is_lower_level(headers, row, is_numeric):
            headers, subheaders = _join_levels(headers, row)
        elif _is_unit_row(row, is_numeric) or _is_translation_row(row, is_numeric, columns):
            headers = [header or cell for header, cell in zip(headers, row, strict=True)]
            for header, cell in zip(headers, row, strict=True):
                if normalize_text(cell) and cell != header:
                    previous = subheaders.get(header)
                    subheaders[header] = f"{previous} ({cell})" if previous else cell
        else:
            break
        header_row_count = index + 1
    raw_table = replace(raw_table, headers=headers, subheaders=subheaders)
    return raw_table.filter_rows(np.arange(len(raw_table.row_numbers)) >= header_row_count)
