"""Reading of CSV and TSV files into a `RawTable`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.errors import RowValidationError
from app.ingest.raw_table import (
    HEADER_SEARCH_ROWS,
    HeaderPredicate,
    RawTable,
    find_header_rows,
    transpose_rows,
)
from app.ingest.source import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_STREAMED_BYTES,
    SourceFile,
    create_too_large_error,
    prefix_location,
)

SEPARATORS = ",;\t|"
HEADER_SEARCH_BYTES = 1_000_000
BLOCK_BYTES = 2**24
"""Above `BATCH_BYTES`, since each further chunk costs time in every column of a wide file."""
MAX_BLOCK_BYTES = 2**28
BATCH_BYTES = 2**23
COUNT_BLOCK_BYTES = 2**20
TAIL_BYTES = 8192
MIN_TAIL_LINES = 20
MAX_BATCH_CELLS = 50_000_000
"""Only blank or short rows under a wide header reach this."""
MAX_ROW_BYTES = 2**25
"""In a file that is read in batches."""

type RowErrorHandler = Callable[[RowValidationError], None]


@dataclass(frozen=True)
class _Layout:
    file_name: str
    separator: str
    leading_rows: list[list[str]]
    """The rows down to the header row."""
    field_count: int
    """Of most rows. It differs from the header's if only one of them ends with a separator."""

    @classmethod
    def detect(cls, file_name: str, content: bytes, is_known_header: HeaderPredicate) -> Self:
        # With the wrong separator, a wide file's entire header row is a single field.
        csv.field_size_limit(MAX_BLOCK_BYTES)
        head = content[:HEADER_SEARCH_BYTES].decode(errors="replace")
        previews = [_parse_preview(head, separator) for separator in SEPARATORS]
        separator_index, header_index = find_header_rows(file_name, previews, is_known_header)[0]
        rows = previews[separator_index]
        [(field_count, _)] = Counter(map(len, filter(None, rows[header_index:]))).most_common(1)
        if max(field_count, len(rows[header_index])) > MAX_COLUMNS:
            raise create_too_large_error(file_name)
        return cls(file_name, SEPARATORS[separator_index], rows[: header_index + 1], field_count)

    @property
    def column_count(self) -> int:
        return len(self.leading_rows[-1])

    def find_last_row_end(self, content: bytes) -> int:
        """Return the offset after the last line break outside quotes, or 0 if there is none."""
        end = _find_line_end(content)
        separator = self.separator.encode()
        last_lines = content[max(0, end - TAIL_BYTES) : end].splitlines()[1:]
        # The inside of a quoted value does not look like a long run of complete rows.
        are_rows = len(last_lines) >= MIN_TAIL_LINES and all(
            line.count(b'"') % 2 == 0 and line.count(separator) >= self.field_count - 1 > 0
            for line in last_lines
        )
        if are_rows or _count_byte(memoryview(content)[:end], b'"') % 2 == 0:
            return end
        quoted_value = rb'(?<![^%b\r\n])"(?:[^"]++|"")*+"?' % separator
        return _find_line_end(re.sub(quoted_value, lambda match: bytes(len(match[0])), content))

    def parse(
        self, content: memoryview, first_row: int, on_error: RowErrorHandler | None
    ) -> tuple[RawTable, int]:
        """Parse whole UTF-8 rows from the 1-based `first_row` on. Also return the next number."""
        try:
            table, ragged_rows = self._parse_blocks(content, BLOCK_BYTES)
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):
                raise
            # A row, such as a polygon, is longer than a block.
            table, ragged_rows = self._parse_blocks(content, min(len(content), MAX_BLOCK_BYTES))
        table = _insert_ragged_rows(table, ragged_rows, self.column_count)
        if self._ends_inside_quotes(content, table):
            raise _create_open_quote_error(self.file_name, first_row + len(table) - 1)
        leading_count = len(self.leading_rows) if first_row == 1 else 0
        columns = table.slice(leading_count).columns
        row_numbers = np.arange(first_row + leading_count, first_row + len(table))
        is_long = self._report_long_rows(columns[self.column_count :], row_numbers, on_error)
        raw_table = RawTable.from_header_rows(
            self.file_name, self.leading_rows, columns[: self.column_count]
        )
        raw_table = replace(raw_table, row_numbers=row_numbers, separator=self.separator)
        return raw_table.filter_rows(~is_long), first_row + len(table)

    def _ends_inside_quotes(self, content: memoryview, table: pa.Table) -> bool:
        """Detect an opening quote that has made all further rows of `content` one value."""
        last_values = (column[-1].as_py() for column in reversed(table.columns))
        tail = bytes(content[-TAIL_BYTES:]).rstrip(b" \r\n" + self.separator.encode())
        return "\n" in next(filter(None, last_values), "").strip() and not tail.endswith(b'"')

    def _parse_blocks(
        self, content: memoryview, block_bytes: int
    ) -> tuple[pa.Table, dict[int, list[str]]]:
        """Return the rows that have `field_count` fields, and the other rows by row index."""
        ragged_rows: dict[int, list[str]] = {}

        def collect_ragged_row(row: arrow_csv.InvalidRow) -> str:
            ragged_rows[row.number - 1] = next(csv.reader([row.text], delimiter=self.separator), [])
            return "skip"

        names = [str(index) for index in range(self.field_count)]
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            # Arrow reports the row numbers of invalid rows only when it reads on a single thread.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block_bytes),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=collect_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        return table, ragged_rows

    def _report_long_rows(
        self,
        extra_columns: list[pa.ChunkedArray],
        row_numbers: NDArray[np.int64],
        on_error: RowErrorHandler | None,
    ) -> NDArray[np.bool_]:
        """Return a mask of the rows with too many values. Without `on_error`, raise for any."""
        is_long = np.zeros(len(row_numbers), dtype=bool)
        for column in extra_columns:
            is_long |= np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""), dtype=bool)
        if is_long.any():
            text = LazyText(
                "This row has more values than the header has columns. "
                "Put quotes around any value that holds the separator."
            )
            text = prefix_location(self.file_name, text, int(row_numbers[is_long][0]))
            error = RowValidationError("long_row", text, row_numbers[is_long])
            if on_error is None:
                raise error
            on_error(error)
        return is_long


def read_delimited(
    source: SourceFile, is_known_header: HeaderPredicate, on_error: RowErrorHandler | None = None
) -> RawTable:
    """Read all of `source`, detecting its separator and header row."""
    content = source.read_utf8()
    layout = _Layout.detect(source.name, content, is_known_header)
    row_count = _count_lines(content) - len(layout.leading_rows)
    if row_count > MAX_ROWS or row_count * layout.column_count > MAX_CELLS:
        raise create_too_large_error(source.name)
    return layout.parse(memoryview(content), 1, on_error)[0]


def iter_delimited(
    source: SourceFile, is_known_header: HeaderPredicate, on_error: RowErrorHandler
) -> Iterator[RawTable]:
    """Read `source` in batches of about `BATCH_BYTES`, detecting its separator and header row."""

    def parse_rows(end: int) -> tuple[RawTable, int]:
        max_row_count = MAX_BATCH_CELLS // layout.column_count
        if end > max_row_count and _count_lines(content) > max_row_count:
            raise create_too_large_error(source.name)
        return layout.parse(memoryview(content)[:end], first_row, on_error)

    blocks = source.iter_utf8(BATCH_BYTES)
    content = b""
    while len(content) < HEADER_SEARCH_BYTES and (block := next(blocks, None)) is not None:
        content += block
    layout = _Layout.detect(source.name, content, is_known_header)
    first_row = 1
    byte_count = len(content)
    for block in blocks:
        byte_count += len(block)
        if byte_count > MAX_STREAMED_BYTES:
            raise create_too_large_error(source.name)
        # A short last block joins the rows before it, with which its footnotes are compared.
        end = layout.find_last_row_end(content) if 4 * len(block) > BATCH_BYTES else 0
        if end:
            batch, first_row = parse_rows(end)
            yield replace(batch, is_last=False)
        elif len(content) > MAX_ROW_BYTES:
            raise _create_open_quote_error(source.name, first_row)
        content = content[end:] + block
    yield parse_rows(len(content))[0]


def _create_open_quote_error(file_name: str, row_number: int) -> AppError:
    text = LazyText("This row does not end. Check that each of its quotes is closed.")
    return AppError("unreadable", prefix_location(file_name, text, row_number))


def _count_byte(content: bytes | memoryview, byte: bytes) -> int:
    """Count several times faster than `bytes.count`, and without the GIL."""
    codes = np.frombuffer(content, np.uint8)
    blocks = np.split(codes, range(COUNT_BLOCK_BYTES, len(codes), COUNT_BLOCK_BYTES))
    return sum(int(np.count_nonzero(block == ord(byte))) for block in blocks)


def _count_lines(content: bytes) -> int:
    return max(_count_byte(content, b"\n"), _count_byte(content, b"\r"))


def _find_line_end(content: bytes) -> int:
    # A final CR may be the first half of CRLF.
    return content.rfind(b"\n") + 1 or content.rfind(b"\r", 0, -1) + 1


def _parse_preview(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return list(islice(reader, HEADER_SEARCH_ROWS))


def _insert_ragged_rows(
    table: pa.Table, ragged_rows: dict[int, list[str]], column_count: int
) -> pa.Table:
    """Insert `ragged_rows` at their indices, so that no row shifts, and pad to `column_count`.

    The text of the fields beyond that count is kept in further columns.
    """
    has_long_rows = any(len(fields) > column_count for fields in ragged_rows.values())
    while table.num_columns < column_count + int(has_long_rows):
        table = table.append_column(str(table.num_columns), pa.repeat("", len(table)))
    if not ragged_rows:
        return table
    last_index = table.num_columns - 1
    rows = [[*fields[:last_index], "".join(fields[last_index:])] for fields in ragged_rows.values()]
    ragged_table = pa.table(transpose_rows(rows, table.num_columns), names=table.column_names)
    combined = pa.concat_tables([table, ragged_table])
    is_ragged = np.zeros(len(combined), dtype=bool)
    is_ragged[list(ragged_rows)] = True
    # `combined` has the ragged rows last. The outer argsort inverts that permutation.
    return combined.take(np.argsort(np.argsort(is_ragged, kind="stable")))
