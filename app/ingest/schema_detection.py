"""Reading of a file as text, and detection of each column's meaning and unit."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
from python_calamine import CalamineError

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest import wide
from app.ingest.column_detection import detect_columns
from app.ingest.columns import (
    ColumnMapping,
    ColumnSpec,
    find_unmatched_corrections,
    merge_corrections,
    require_feature_opt_in,
)
from app.ingest.delimited import RowErrorHandler, read_delimited
from app.ingest.header_matching import find_column
from app.ingest.header_rows import merge_header_rows
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import HeaderPredicate, RawTable, strip_non_data_rows
from app.ingest.source import SourceFile, create_unreadable_error, prefix_location
from app.ingest.workbooks import is_workbook, read_workbook

CORRUPT_FILE_ERRORS = (
    CalamineError,
    EOFError,
    UnicodeError,
    csv.Error,
    gzip.BadGzipFile,
    pa.ArrowInvalid,
    zipfile.BadZipFile,
    zlib.error,
)

type RawTableReader = Callable[[SourceFile], RawTable]
type CustomReader = Callable[[SourceFile, RawTableReader, ImportPrompts], RawTable]


@dataclass(frozen=True)
class InputFormat:
    """The layouts that a file type accepts in addition to a long-format table."""

    wide_format: wide.WideFormat | None = None
    long_format_columns: tuple[ColumnSpec, ...] = ()
    """Columns whose presence rules out headers that are series or storm names."""
    read: CustomReader | None = None
    """A reader for custom formats. Its second argument is the default reader."""
    known_corrections: tuple[Mapping[str, str], ...] = ()
    """Corrections for systems with misleading headers. Each applies if all its headers exist."""
    requires_feature_opt_in: bool = False
    """Whether an unknown column is a feature only if it is corrected to `FEATURE`."""
    reusable_answers: tuple[str, ...] = ()
    """More questions whose answers also apply to the next file with the same headers."""


DEFAULT_INPUT_FORMAT = InputFormat()


def detect_mappings(
    raw_table: RawTable,
    columns: Sequence[ColumnSpec],
    prompts: ImportPrompts,
    input_format: InputFormat,
    get_saved_corrections: Callable[[list[str]], Mapping[str, str]],
) -> list[ColumnMapping]:
    """Return one mapping per header of `raw_table`, which may be the first batch of its file."""
    headers = raw_table.headers
    if unmatched_headers := find_unmatched_corrections(prompts.options.columns, headers):
        text = LazyText("There is no header “{header}” to correct.", header=unmatched_headers[0])
        text = prefix_location(raw_table.file_name, text, raw_table.header_row)
        raise AppError("unknown_header", text)

    known_corrections: Mapping[str, str] = {}
    for candidate in input_format.known_corrections:
        if not find_unmatched_corrections(candidate, headers):
            known_corrections = merge_corrections(known_corrections, candidate)
    corrections = merge_corrections(known_corrections, get_saved_corrections(headers))
    corrections = dict(merge_corrections(corrections, prompts.options.columns))
    # A correction that names only the column keeps the unit or zone that is known for it.
    for header, target in known_corrections.items():
        if corrections.get(header) == target.partition(":")[0]:
            corrections[header] = target

    mappings = detect_columns(
        raw_table, columns, corrections, input_format.wide_format, input_format.long_format_columns
    )
    if input_format.requires_feature_opt_in:
        mappings = require_feature_opt_in(mappings, corrections)
    return mappings


def create_header_predicate(
    columns: Sequence[ColumnSpec], prompts: ImportPrompts
) -> HeaderPredicate:
    return cache(
        lambda text: text in prompts.options.columns or find_column(text, columns) is not None
    )


@contextmanager
def reject_corrupt_file(source: SourceFile) -> Iterator[None]:
    """Convert the exceptions of the readers, decoders and decompressors to `AppError`."""
    try:
        yield
    except CORRUPT_FILE_ERRORS as error:
        raise create_unreadable_error(source.name) from error


def read_raw_table(
    source: SourceFile,
    columns: Sequence[ColumnSpec],
    prompts: ImportPrompts,
    input_format: InputFormat,
    on_error: RowErrorHandler | None = None,
) -> RawTable:
    """Read all of `source`. With `on_error`, malformed rows are reported to it and omitted."""
    is_known_header = create_header_predicate(columns, prompts)

    def read_table(table_source: SourceFile) -> RawTable:
        if is_workbook(table_source):
            raw_table = read_workbook(table_source, is_known_header, prompts)
        else:  # A custom reader may pass a rewritten file on trial, and catch its errors.
            handler = on_error if table_source is source else None
            raw_table = read_delimited(table_source, is_known_header, handler)
        return strip_non_data_rows(merge_header_rows(raw_table, columns))

    with reject_corrupt_file(source):
        source = source.decompress()
        if input_format.read:
            return input_format.read(source, read_table, prompts)
        return read_table(source)
