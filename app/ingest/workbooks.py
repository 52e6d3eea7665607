"""Reading of XLSX, XLS, HTML and XML workbooks into a `RawTable`."""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from app.i18n import LazyText
from app.ingest.markup_tables import CellRange, is_markup, read_markup_sheets
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.raw_table import (
    HEADER_SEARCH_ROWS,
    HeaderPredicate,
    RawTable,
    find_header_rows,
    transpose_rows,
)
from app.ingest.source import (
    MAX_BYTES,
    MAX_WORKBOOK_CELLS,
    SourceFile,
    create_too_large_error,
    prefix_location,
    remove_nul,
)

XLSX_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# These skip self-closing tags, which are the rows and cells without content.
ROW_TAG = re.compile(rb'<row r="(\d+)"[^>/]*>')
CELL_TAG_AFTER_COLUMN_Z = re.compile(rb'<c r="([A-Z]{2,})\d[^>/]*>')


@dataclass(frozen=True)
class _Sheet:
    read_rows: Callable[[int | None], list[list[str]]]
    """Returns up to that many rows, or all for None."""
    merged_ranges: Sequence[CellRange]


def is_workbook(source: SourceFile) -> bool:
    signature = source.read_prefix(len(XLSX_SIGNATURE))
    return signature in (XLSX_SIGNATURE, XLS_SIGNATURE) or is_markup(source)


def read_workbook(
    source: SourceFile, is_known_header: HeaderPredicate, prompts: ImportPrompts
) -> RawTable:
    """Read the visible worksheet with the most known headers, prompting the user on a tie."""
    sheets = _open_markup(source) if is_markup(source) else _open_binary(source)
    sheet_names = list(sheets)
    previews = {name: sheet.read_rows(HEADER_SEARCH_ROWS) for name, sheet in sheets.items()}
    best_matches = find_header_rows(source.name, previews.values(), is_known_header)
    sheet_index, _ = best_matches[0]
    sheet_name = sheet_names[sheet_index]
    choices = {name: name for name in sheet_names if previews[name]}
    if len(choices) > 1 or "sheet" in prompts.options.answers:
        text = prefix_location(source.name, LazyText("Which sheet holds the data?"))
        question = InputRequiredError("sheet", text, choices, sheet_name)
        sheet_name = prompts.resolve_question(question, must_answer=len(best_matches) > 1)

    _, header_index = find_header_rows(source.name, [previews[sheet_name]], is_known_header)[0]
    rows = sheets[sheet_name].read_rows(None)
    _fill_merged_cells(rows, sheets[sheet_name].merged_ranges, header_index)
    columns = transpose_rows(rows[header_index + 1 :], len(rows[header_index]))
    return RawTable.from_header_rows(source.name, rows[: header_index + 1], columns)


def _fill_merged_cells(
    rows: list[list[str]], merged_ranges: Sequence[CellRange], header_index: int
) -> None:
    """Copy the value of each vertically merged data cell, such as a name, to all of its rows."""
    last_filled_rows: dict[int, int] = {}
    for (top, left), (bottom, _) in sorted(merged_ranges):
        # A range that overlaps an earlier one is invalid, and filling it would take quadratic time.
        if last_filled_rows.get(left, header_index) < top < len(rows) and left < len(rows[top]):
            last_filled_rows[left] = bottom
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]


def _open_binary(source: SourceFile) -> dict[str, _Sheet]:
    if source.data.startswith(XLSX_SIGNATURE):
        _check_xlsx_size(source)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
    sheets = {
        metadata.name: workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    }
    return {
        name: _Sheet(partial(_read_rows, sheet), sheet.merged_cell_ranges or ())
        for name, sheet in sheets.items()
    }


def _open_markup(source: SourceFile) -> dict[str, _Sheet]:
    return {
        name: _Sheet(sheet.read_rows, sheet.merged_ranges)
        for name, sheet in read_markup_sheets(source).items()
    }


def _check_xlsx_size(source: SourceFile) -> None:
    """Raise if the workbook exceeds `MAX_BYTES` decompressed, or `MAX_WORKBOOK_CELLS`.

    Calamine allocates the entire bounding box of a sheet, so one distant cell can exhaust memory.
    """
    archive = zipfile.ZipFile(io.BytesIO(source.data))
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise create_too_large_error(source.name)
    cell_count = 0
    for member_name in archive.namelist():
        if "worksheets/" not in member_name:
            continue
        xml = archive.read(member_name)
        column_names = set(CELL_TAG_AFTER_COLUMN_Z.findall(xml))
        last_column = max(column_names, key=lambda name: (len(name), name), default=b"Z")
        row_count = max(map(int, ROW_TAG.findall(xml)), default=0)
        cell_count += _to_column_number(last_column) * row_count
    if cell_count > MAX_WORKBOOK_CELLS:
        raise create_too_large_error(source.name)


def _to_column_number(column_name: bytes) -> int:
    """Convert a column name to its 1-based number: A is 1, and AA is 27."""
    number = 0
    for letter in column_name:
        number = 26 * number + letter - ord("A") + 1
    return number


def _read_rows(sheet: CalamineSheet, limit: int | None = None) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=limit)
    return [list(map(_format_cell, row)) for row in rows]


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        # A spreadsheet stores 15 digits. A longer number becomes 3.1e+17, an invalid id.
        return f"{value:.15g}"
    if isinstance(value, timedelta):  # 24:00 is stored as a duration.
        hours, minutes = divmod(round(value.total_seconds() / 60), 60)
        return f"{hours}:{minutes:02}"
    return remove_nul(str(value))
