"""Parsing a file into tables for planning: at once, or in batches that are regrouped by series."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from app.core.errors import AppError
from app.core.prefetch import prefetch
from app.db.blobs import release_memory
from app.i18n import LazyText
from app.ingest.batches import BatchReader, is_large_text_file
from app.ingest.columns import ColumnMapping, ColumnSpec
from app.ingest.conventions import ParseContext, resolve_conventions
from app.ingest.conversion import TableConverter, parse_table
from app.ingest.encodings import ENCODING_QUESTION
from app.ingest.error_collector import ErrorCollector
from app.ingest.mojibake import confirm_code_page
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable, create_no_rows_error
from app.ingest.schema_detection import detect_mappings, read_raw_table, reject_corrupt_file
from app.ingest.series_groups import SeriesGrouper
from app.ingest.source import SourceFile
from app.jobs.progress import Progress, discard_progress
from app.services.file_type import FileType
from app.services.snapshot import SIMULATED, Snapshot

SIMULATED_COLUMN = ColumnSpec(SIMULATED, LazyText("Simulated"))
SAMPLE_VALUE_COUNT = 3
MIN_RELEASED_ROWS = 1_000_000


@dataclass
class FileParser:
    """Parses one file, and records what it has found so far, also if it raises an error."""

    source: SourceFile
    file_type: FileType
    snapshot: Snapshot
    prompts: ImportPrompts
    get_saved_corrections: Callable[[list[str]], Mapping[str, str]]
    progress: Progress = discard_progress
    errors: ErrorCollector = field(default_factory=ErrorCollector)
    mappings: Sequence[ColumnMapping] = ()
    samples: list[list[str]] = field(default_factory=list)
    """The first values of each column."""
    notes: Sequence[LazyText] = ()
    is_binary: bool = False
    row_count: int = 0
    row_counts: Counter[str] = field(default_factory=Counter)
    """The discarded rows and values by reason, except those that the tables count themselves."""

    @property
    def _columns(self) -> tuple[ColumnSpec, ...]:
        return (*self.file_type.columns, SIMULATED_COLUMN)

    @property
    def _context(self) -> ParseContext:
        return ParseContext(
            self.snapshot.territory.timezone,
            self.file_type.columns,
            self.file_type.input_format.wide_format,
            partial(self.file_type.get_stored_step, self.snapshot),
            partial(self.file_type.get_stored_label, self.snapshot),
        )

    def read_whole_file(self) -> RawTable:
        """Read the file's text, and detect its `mappings`."""
        input_format = self.file_type.input_format
        if self.file_type.create_reader:
            input_format = replace(input_format, read=self.file_type.create_reader(self.snapshot))
        raw_table = read_raw_table(
            self.source, self._columns, self.prompts, input_format, self._add_error
        )
        self._detect_mappings(raw_table)
        return raw_table

    def iter_tables(self, temporary_directory: Path) -> Generator[ParsedTable]:
        """Yield the valid rows as one table, or those of a large file in groups of series."""
        if self.file_type.is_binary_file(self.source):
            yield self._parse_binary_file()
            return
        if not (self.file_type.is_planned_by_series and is_large_text_file(self.source)):
            yield self._parse_whole_file()
            return
        reader = BatchReader(self.source, self._columns, self.prompts)
        with TemporaryFile(dir=temporary_directory) as file:
            grouper = SeriesGrouper(file)
            title = self._parse_batches(reader, grouper)
            if reader.title not in (None, title):  # A footnote may state a unit or a zone.
                self.prompts.questions.clear()
                self.errors.clear()
                grouper = SeriesGrouper(file)
                self._parse_batches(reader, grouper)
            self.row_counts = grouper.row_counts
            planned_count = 0
            series_id = self.prompts.options.subject if self.file_type.subject_label else None
            with closing(prefetch(grouper.iter_groups(series_id))) as tables:
                for table in tables:
                    text = LazyText("Checking {file}", file=self.source.name)
                    self.progress(0.5 + 0.3 * planned_count / grouper.row_count, text)
                    planned_count += len(table.frame)
                    yield table

    def _add_error(self, error: AppError) -> None:
        self.errors.extend([error])

    def _detect_mappings(self, raw_table: RawTable) -> None:
        input_format = self.file_type.input_format
        self.mappings = detect_mappings(
            raw_table, self._columns, self.prompts, input_format, self.get_saved_corrections
        )
        self.samples = [column[:SAMPLE_VALUE_COUNT].to_pylist() for column in raw_table.columns]

    def _confirm_code_page(self, raw_table: RawTable) -> None:
        encoding = self.source.detector.legacy_encoding
        if encoding and ENCODING_QUESTION not in self.prompts.options.answers:
            confirm_code_page(raw_table, self.mappings, encoding, self.prompts)

    def _parse_binary_file(self) -> ParsedTable:
        binary_format = self.file_type.binary_format
        assert binary_format
        self.is_binary = True
        with reject_corrupt_file(self.source):
            table = binary_format.parse(self.source.decompress(), self.snapshot, self.prompts)
        first_rows = table.frame.head(SAMPLE_VALUE_COUNT).astype("str").fillna("")
        self.mappings = table.mappings
        self.samples = [first_rows[str(mapping.name)].tolist() for mapping in table.mappings]
        self.notes = table.notes
        self.row_count = len(table.frame)
        return table

    def _parse_whole_file(self) -> ParsedTable:
        raw_table = self.read_whole_file()
        self.row_count = len(raw_table.row_numbers) + raw_table.skipped_count
        self._confirm_code_page(raw_table)
        table, errors = parse_table(raw_table, self.mappings, self.prompts, self._context)
        if self.row_count > MIN_RELEASED_ROWS:
            release_memory()  # The text has been freed, in pieces too small for the plan's arrays.
        self.errors.extend(errors)
        self.mappings = table.mappings
        self.notes = table.notes
        return table

    def _parse_batches(self, reader: BatchReader, grouper: SeriesGrouper) -> str:
        """Add all batches to `grouper`, and return the title with which they were parsed."""
        self.row_count = 0
        with closing(prefetch(reader.iterate(self._add_error))) as batches:
            first_batch = next(batches)
            self._detect_mappings(first_batch)
            context = replace(self._context, read_batches=partial(_iter_filled_batches, reader))
            conventions = resolve_conventions(first_batch, self.mappings, self.prompts, context)
            self.mappings = conventions.mappings
            self.notes = conventions.notes
            converter = TableConverter(conventions, self.prompts)
            for batch in chain([first_batch], batches):
                self.row_count += len(batch.row_numbers) + batch.skipped_count
                if len(batch.row_numbers):
                    self._confirm_code_page(batch)
                    table, errors = converter.convert(batch)
                    self.errors.extend(errors)
                    grouper.add_batch(table)
                else:
                    grouper.row_counts["skipped"] += batch.skipped_count
                if self.errors.is_full:
                    self.errors.raise_errors()
                text = LazyText(
                    "Reading {file}: {rows:,} rows", file=self.source.name, rows=self.row_count
                )
                self.progress(0.1, text)
        if not grouper.row_count and not self.errors:
            raise create_no_rows_error(first_batch)
        return first_batch.title


def _iter_filled_batches(reader: BatchReader) -> Generator[RawTable]:
    return (batch for batch in reader.iterate() if len(batch.row_numbers))
