"""A table of unparsed text from any file format, with header detection and row filtering."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.source import MAX_COLUMNS, create_too_large_error, prefix_location, remove_nul
from app.ingest.string_bytes import may_need_trimming
from app.ingest.totals import find_total_rows

HEADER_SEARCH_ROWS = 30
FOOTNOTE_SEARCH_ROWS = 20
BLOCK_CELLS = 100_000
LABEL_COLUMN_COUNT = 3
"""The number of leading non-empty columns that are searched for totals and repeated headers."""
FOOTNOTE = r"(?i)^(\*|#|```|note|source|[注註备備说說])|^[^\d]*[:：]"

type HeaderPredicate = Callable[[str], bool]


@dataclass(frozen=True)
class RawTable:
    """The headers and cells of a file, as text."""

    file_name: str
    headers: list[str]
    header_row: int
    """The 1-based row number of the headers."""
    columns: list[pa.ChunkedArray]
    """One string array per header."""
    row_numbers: NDArray[np.int64]
    """The 1-based number of each row in the file, as a spreadsheet displays it."""
    title: str = ""
    """The text above the header row, followed by any footnotes."""
    skipped_count: int = 0
    """The number of totals, footnotes and repeated header rows that were dropped."""
    separator: str = ""
    leading_rows: Sequence[Sequence[str]] = ()
    """The rows above the header row."""
    subheaders: Mapping[str, str] = field(default_factory=dict)
    """By header, its text in a second header row: a unit, a translation or a lower level."""
    is_batch: bool = False
    """Whether the rows are only a part of the file, which may then have no data rows."""
    is_last: bool = True
    """Whether the file ends with these rows."""

    @classmethod
    def from_header_rows(
        cls, file_name: str, leading_rows: Sequence[Sequence[str]], columns: list[pa.ChunkedArray]
    ) -> Self:
        """Build a table from `leading_rows`, which end with the header row, and the data below."""
        header_row = len(leading_rows)
        headers = [header.strip() for header in leading_rows[-1]]
        title = " ".join(cell for row in leading_rows[:-1] for cell in row if cell)
        row_numbers = np.arange(len(columns[0])) + header_row + 1
        return cls(
            file_name,
            headers,
            header_row,
            columns,
            row_numbers,
            title,
            leading_rows=leading_rows[:-1],
        )

    @classmethod
    def from_records(cls, file_name: str, records: dict[int, dict[str, object]]) -> Self:
        """Build a table for a non-tabular format, from `records` keyed by line number."""
        headers = list(dict.fromkeys(name for record in records.values() for name in record))
        rows = [
            ["" if record.get(name) is None else remove_nul(str(record[name])) for name in headers]
            for record in records.values()
        ]
        columns = transpose_rows(rows, len(headers))
        return cls(file_name, list(map(remove_nul, headers)), 1, columns, np.array(list(records)))

    def sample_column(self, column_index: int, size: int = 200) -> list[str]:
        """Return the non-blank values of a column in up to `size` evenly spaced rows."""
        rows = _select_sample_rows(len(self.row_numbers), size)
        column = self.columns[column_index]
        if column.num_chunks < 2:
            values = column.take(rows).to_pylist()
        else:  # `take` would first concatenate all the chunks of a large column.
            values = [column[row].as_py() for row in rows.to_pylist()]
        return list(filter(None, values))

    def filter_rows(self, mask: NDArray[np.bool_]) -> Self:
        """Return the rows where `mask` is true. This table must not be used afterwards.

        `columns` is modified in place, so that a large file is never in memory twice.
        """
        if mask.all():
            return self
        for index, column in enumerate(self.columns):
            self.columns[index] = column.filter(mask)
        return replace(self, row_numbers=self.row_numbers[mask])


@lru_cache(maxsize=8)
def _select_sample_rows(row_count: int, size: int) -> pa.Array:
    """Return up to `size` row indices. They are the same for each column of a wide file."""
    return pa.array(np.unique(np.linspace(0, row_count - 1, size).astype(np.intp)))


def transpose_rows(rows: Sequence[Sequence[str]], column_count: int) -> list[pa.ChunkedArray]:
    """Convert `rows` to at least `column_count` string columns, padding short rows with blanks."""
    columns = zip_longest([""] * column_count, *rows, fillvalue="")
    return [pa.chunked_array([column[1:]], pa.string()) for column in columns]


def create_no_rows_error(raw_table: RawTable) -> AppError:
    text = LazyText("There are no rows under the header. Add the data and save the file again.")
    return AppError("empty_file", prefix_location(raw_table.file_name, text, raw_table.header_row))


class _HeaderCandidate(NamedTuple):
    known_count: int
    filled_count: int
    preview_index: int
    row_index: int

    def get_sort_key(self) -> tuple[int, int]:
        return self.known_count, self.filled_count


def find_header_rows(
    file_name: str, previews: Iterable[Sequence[Sequence[str]]], is_known_header: HeaderPredicate
) -> list[tuple[int, int]]:
    """Return `(preview_index, row_index)` for the previews with the most known headers, best first.

    `previews` holds the first rows of a file, once per candidate separator or worksheet. Ties go
    to the row with more non-blank cells, and then to the earlier one.
    """
    best_candidates = []
    for preview_index, rows in enumerate(previews):
        candidates = [
            _HeaderCandidate(
                known_count=sum(map(is_known_header, row[:MAX_COLUMNS])),
                filled_count=sum(map(bool, row)),
                preview_index=preview_index,
                row_index=row_index,
            )
            for row_index, row in enumerate(rows[:HEADER_SEARCH_ROWS])
            if "".join(row).strip()
        ]
        if not candidates:
            continue
        # A title such as "Date:, 2024-09-06" contains a known header, but does not span the table.
        max_filled_count = max(candidate.filled_count for candidate in candidates)
        candidates = [
            candidate
            for candidate in candidates
            if candidate.known_count > 1 or 2 * candidate.filled_count >= max_filled_count
        ]
        best_candidates.append(max(candidates, key=_HeaderCandidate.get_sort_key))
    if not best_candidates:
        text = LazyText("The file is empty. Choose one with a header and rows of data.")
        raise AppError("empty_file", prefix_location(file_name, text))
    best_candidates.sort(key=_HeaderCandidate.get_sort_key, reverse=True)
    best = best_candidates[0]
    if best.filled_count > MAX_COLUMNS:
        raise create_too_large_error(file_name)
    return [
        (candidate.preview_index, candidate.row_index)
        for candidate in best_candidates
        if candidate.known_count == best.known_count
    ]


def _concatenate_columns(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len(columns) == 1:
        return columns[0]
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    return pa.chunked_array([cells.combine_chunks()])


def _trim_cells(raw_table: RawTable) -> tuple[NDArray[np.int16], list[int]]:
    """Trim in place. Return each row's count of non-blank cells, and the columns that have any.

    Short columns are examined in blocks, since a wide file may have thousands.
    """
    columns = raw_table.columns
    row_count = len(raw_table.row_numbers)
    filled_counts = np.zeros(row_count, np.int16)
    filled_indices: list[int] = []
    block_width = BLOCK_CELLS // (row_count + 1) + 1
    for start in range(0, len(columns), block_width):
        block = slice(start, start + block_width)
        cells = _concatenate_columns(columns[block])
        if may_need_trimming(cells):
            columns[block] = map(pc.utf8_trim_whitespace, columns[block])
            cells = _concatenate_columns(columns[block])
        is_filled = pc.binary_length(cells).to_numpy().reshape(len(columns[block]), row_count) > 0
        filled_counts += is_filled.sum(axis=0, dtype=np.int16)
        filled_indices += (start + np.flatnonzero(is_filled.any(axis=1))).tolist()
    return filled_counts, filled_indices


def strip_non_data_rows(raw_table: RawTable) -> RawTable:
    """Trim whitespace, and drop empty rows, totals, footnotes and repeated header rows."""
    columns = raw_table.columns
    filled_counts, filled_indices = _trim_cells(raw_table)
    label_indices = filled_indices[:LABEL_COLUMN_COUNT]
    raw_table = raw_table.filter_rows(filled_counts > 0)
    filled_counts = filled_counts[filled_counts > 0]
    row_count = len(filled_counts)
    if not row_count and raw_table.is_batch:
        return raw_table
    if not row_count:
        raise create_no_rows_error(raw_table)

    is_repeated_header = np.ones(row_count, bool)
    for index in label_indices:
        if is_repeated_header.any():
            is_repeated_header &= pc.equal(columns[index], raw_table.headers[index]).to_numpy()
    is_total = find_total_rows([columns[index] for index in label_indices], filled_counts)
    is_skipped = is_total | is_repeated_header

    title_parts = [raw_table.title]
    search_count = FOOTNOTE_SEARCH_ROWS if raw_table.is_last else 0
    for row in range(row_count - 1, max(row_count - search_count, 0), -1):
        first_value = next(filter(None, (column[row].as_py() for column in columns)))
        is_sparse = 2 * filled_counts[row] <= filled_counts[0]
        is_footnote = is_sparse and pc.match_substring_regex(first_value, FOOTNOTE).as_py()
        if not is_skipped[row] and not is_footnote:
            break
        is_skipped[row] = True
        title_parts.append(first_value)
    raw_table = replace(raw_table, title=" ".join(title_parts))
    if is_skipped.all() and not raw_table.is_batch:
        return raw_table
    return replace(raw_table.filter_rows(~is_skipped), skipped_count=int(is_skipped.sum()))
