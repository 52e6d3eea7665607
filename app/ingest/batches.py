"""Reading a large text file as a sequence of `RawTable` batches."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

from app.ingest.columns import ColumnSpec
from app.ingest.delimited import RowErrorHandler, iter_delimited
from app.ingest.header_rows import merge_header_rows
from app.ingest.prompts import ImportPrompts
from app.ingest.raw_table import RawTable, create_no_rows_error, strip_non_data_rows
from app.ingest.schema_detection import create_header_predicate, reject_corrupt_file
from app.ingest.source import SourceFile
from app.ingest.workbooks import is_workbook

MIN_BATCHED_BYTES = 20_000_000
HEAD_BYTES = 200_000


def is_large_text_file(source: SourceFile) -> bool:
    with reject_corrupt_file(source):
        return _is_text_larger_than(source.decompress(), MIN_BATCHED_BYTES)


def truncate_text_file(source: SourceFile) -> SourceFile:
    """Return the first lines of a long text file, and any other file unchanged."""
    with reject_corrupt_file(source):
        source = source.decompress()
        if not _is_text_larger_than(source, HEAD_BYTES):
            return source
        head = next(source.iter_utf8(HEAD_BYTES))
        return SourceFile(source.name, head[: head.rfind(b"\n") + 1] or head)


def _is_text_larger_than(source: SourceFile, byte_count: int) -> bool:
    return source.is_larger_than(byte_count) and source.is_text and not is_workbook(source)


@dataclass
class BatchReader:
    source: SourceFile
    columns: Sequence[ColumnSpec]
    prompts: ImportPrompts
    title: str | None = None
    """The title with the footnotes. It is known only after the last batch has been read."""

    def iterate(self, on_error: RowErrorHandler = lambda _error: None) -> Generator[RawTable]:
        """Yield the batches without their non-data rows. The first one is not empty."""
        is_known_header = create_header_predicate(self.columns, self.prompts)
        template = None
        has_rows = False
        skipped_count = 0
        with reject_corrupt_file(self.source):
            for batch in iter_delimited(self.source.decompress(), is_known_header, on_error):
                if template is None:
                    batch = merge_header_rows(batch, self.columns)
                    template = replace(batch, columns=[])
                batch = strip_non_data_rows(
                    replace(
                        template,
                        columns=batch.columns,
                        row_numbers=batch.row_numbers,
                        is_batch=True,
                        is_last=batch.is_last,
                    )
                )
                if batch.is_last:
                    self.title = batch.title
                skipped_count += batch.skipped_count
                has_rows = has_rows or len(batch.row_numbers) > 0
                if has_rows:
                    yield replace(
                        batch, title=self.title or batch.title, skipped_count=skipped_count
                    )
                    skipped_count = 0
        if not has_rows:
            raise create_no_rows_error(batch)
