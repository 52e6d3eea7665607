"""Runs the parser on a file type's text without a database, whole or in batches."""

from dataclasses import replace

import pandas as pd
import pytest

from app.core.errors import AppError
from app.ingest.conventions import ParseContext, resolve_conventions
from app.ingest.conversion import TableConverter
from app.ingest.errors import FileValidationError
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.source import SourceFile
from tests.ingest.helpers import detect_schema


def parse_file(
    file_type, content, zone="Asia/Shanghai", *, columns=None, batch_size=None, **answers
):
    """Return the long table of `content`, with `is_second` for the marked repeated hour."""
    source = SourceFile("f.csv", content.encode() if isinstance(content, str) else content)
    prompts = ImportPrompts(ImportOptions(columns=columns or {}, answers=answers))
    input_format = file_type.input_format
    raw_table, mappings = detect_schema(source, file_type.columns, prompts, input_format)
    row_count = len(raw_table.row_numbers)
    size = batch_size or row_count

    def read_batches():
        for start in range(0, row_count, size):
            yield replace(
                raw_table,
                columns=[column[start : start + size] for column in raw_table.columns],
                row_numbers=raw_table.row_numbers[start : start + size],
            )

    context = ParseContext(
        zone,
        file_type.columns,
        input_format.wide_format,
        read_batches=read_batches if batch_size else None,
    )
    conventions = resolve_conventions(next(read_batches()), mappings, prompts, context)
    converter = TableConverter(conventions, prompts)
    frames = []
    for batch in read_batches():
        table, errors = converter.convert(batch)
        if errors:
            raise FileValidationError(errors)
        is_second = table.frame.index.isin(table.repeated_hour_rows.get("time", []))
        frames.append(table.frame.assign(is_second=is_second))
    return pd.concat(frames)


def assert_file_fails(*arguments, **options):
    """Return the error or question that `parse_file` must raise."""
    with pytest.raises(AppError) as exception_info:
        parse_file(*arguments, **options)
    return exception_info.value


def format_times(frame, name="time"):
    return frame[name].dt.strftime("%m-%d %H:%M").tolist()
