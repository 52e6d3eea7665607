"""Functions that run the parser without a database, and that build workbooks."""

import io

import pytest
import xlsxwriter

from app.core.errors import AppError
from app.ingest.conventions import ParseContext
from app.ingest.conversion import parse_table
from app.ingest.errors import FileValidationError
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.ingest.schema_detection import DEFAULT_INPUT_FORMAT, detect_mappings, read_raw_table
from app.ingest.source import SourceFile
from app.tasks.load.importers.readings import LOAD_FILE
from app.tasks.storms.importers.storm import STORM_FILE

FILE_NAME = "f.csv"


def detect_schema(source, columns, prompts, input_format=DEFAULT_INPUT_FORMAT):
    """Read `source`, and return its text with one mapping onto `columns` per header."""
    raw_table = read_raw_table(source, columns, prompts, input_format)
    mappings = detect_mappings(raw_table, columns, prompts, input_format, lambda _headers: {})
    return raw_table, mappings


def _parse_file(content, columns, input_format, corrections=None):
    source = SourceFile(FILE_NAME, content.encode() if isinstance(content, str) else content)
    prompts = ImportPrompts(ImportOptions(columns=corrections or {}))
    raw_table, mappings = detect_schema(source, columns, prompts, input_format)
    table, errors = parse_table(
        raw_table, mappings, prompts, ParseContext("UTC", columns, input_format.wide_format)
    )
    if errors:
        raise FileValidationError(errors)
    return table.frame


def parse_storm_file(content, corrections=None):
    """Parse `content` as a long-format storm file, and raise on any invalid row."""
    return _parse_file(content, STORM_FILE.columns, DEFAULT_INPUT_FORMAT, corrections)


def parse_load_file(content):
    """Parse `content` as a long-format or wide load file, and raise on any invalid row."""
    return _parse_file(content, LOAD_FILE.columns, LOAD_FILE.input_format)


def assert_parse_fails(content):
    """Return the error that `parse_storm_file` must raise for `content`."""
    with pytest.raises(AppError) as exception_info:
        parse_storm_file(content)
    return exception_info.value


def build_workbook(rows_by_sheet):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return output.getvalue()
