"""Reading of the HTML, MHTML and SpreadsheetML tables that other systems save as .xls.

No entity that a document declares is expanded, and nothing that it refers to is opened.
"""

import codecs
import email
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from app.ingest.source import (
    MAX_COLUMNS,
    MAX_WORKBOOK_CELLS,
    SourceFile,
    create_too_large_error,
    create_unreadable_error,
)

PREFIX_BYTES = 4096
FEED_BYTES = 2**16
MIN_COUNTED_COLUMNS = 8
MARKUP_START = re.compile(
    r"\s*<(\?xml|!doctype|!--|(html|head|body|meta|table|div|style|title|link|script|form|center"
    r"|p|h\d|span|(\w+:)?workbook)[\s>])",
    re.IGNORECASE,
)
MHTML_START = re.compile(r"\s*mime-version:", re.IGNORECASE)
WORKBOOK_TAG = re.compile(r"<(\w+:)?Workbook[\s>]")
HIDDEN_TAGS = frozenset({"script", "style", "title", "xml"})
BLOCK_TAGS = frozenset({"p", "div", "br", "caption", "li", "h1", "h2", "h3", "h4", "h5", "h6"})
SERIAL_EPOCH = datetime.fromisoformat("1899-12-31")
"""SpreadsheetML dates a time of day, or a duration, from this day."""

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The 0-based `(row, column)` of the first and of the last cell."""


@dataclass
class MarkupSheet:
    """A grid of text. A merged range has its value in its first cell."""

    rows: list[list[str]] = field(default_factory=list)
    merged_ranges: list[CellRange] = field(default_factory=list)
    column_count: int = 0

    def read_rows(self, limit: int | None) -> list[list[str]]:
        """Return the first `limit` rows, padded in place to the same length."""
        rows = self.rows[:limit]
        for row in rows:
            row.extend([""] * (self.column_count - len(row)))
        return rows


def is_markup(source: SourceFile) -> bool:
    prefix = _decode_prefix(source)
    return bool(MARKUP_START.match(prefix) or MHTML_START.match(prefix))


def read_markup_sheets(source: SourceFile) -> dict[str, MarkupSheet]:
    """Return the visible sheets by name. The tables of an HTML page form one sheet, as in Excel."""
    from lxml import etree

    prefix = _decode_prefix(source)
    if MHTML_START.match(prefix):
        source = replace(source, content=_extract_html(source))
    builder: _SheetBuilder
    if WORKBOOK_TAG.search(prefix):
        builder = _SpreadsheetBuilder(source.name)
        parser = etree.XMLParser(
            target=builder, encoding="utf-8", resolve_entities=False, no_network=True
        )
    else:
        builder = _HtmlBuilder(source.name)
        parser = etree.HTMLParser(target=builder, encoding="utf-8", no_network=True)
    content = source.read_utf8().lstrip()
    try:
        for start in range(0, len(content), FEED_BYTES):
            parser.feed(content[start : start + FEED_BYTES])
        parser.close()
    except (etree.LxmlError, ValueError) as error:
        raise create_unreadable_error(source.name) from error
    if not builder.has_table:
        raise create_unreadable_error(source.name)
    return builder.sheets


def _decode_prefix(source: SourceFile) -> str:
    """Return the start of `source`, in which only ASCII characters are reliable."""
    prefix = source.read_prefix(PREFIX_BYTES)
    is_utf16 = prefix.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return prefix.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _extract_html(source: SourceFile) -> bytes:
    """Return the largest HTML part of a web archive. The others are frames and tab strips."""
    parts = email.message_from_bytes(source.data.removeprefix(codecs.BOM_UTF8).lstrip()).walk()
    payloads = [
        part.get_payload(decode=True) for part in parts if part.get_content_type() == "text/html"
    ]
    pages = [payload for payload in payloads if isinstance(payload, bytes)]
    return max(pages, key=lambda page: page.lower().count(b"<td"), default=b"")


class _SheetBuilder:
    """The base of the lxml parser targets, which receive a document's events in order."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.sheets: dict[str, MarkupSheet] = {}
        self.sheet = MarkupSheet()
        self.has_table = False
        self.text_parts: list[str] = []
        self._finished_cell_count = 0

    def start_sheet(self, name: str) -> None:
        self._finished_cell_count += len(self.sheet.rows) * self.sheet.column_count
        self.sheet = self.sheets[name] = MarkupSheet()

    def set_cell(self, cell_range: CellRange, text: str) -> None:
        """Store `text` in the first cell of `cell_range`. Raise if the sheets exceed a limit."""
        (top, left), (bottom, right) = cell_range
        if not 0 <= top <= bottom or not 0 <= left <= right:
            raise ValueError(f"cell_range {cell_range} has a negative index or size")
        if not text:
            return
        sheet = self.sheet
        sheet.column_count = max(sheet.column_count, left + 1)
        # An empty row costs as much memory as several cells.
        cell_count = (top + 1) * max(sheet.column_count, MIN_COUNTED_COLUMNS)
        if left >= MAX_COLUMNS or self._finished_cell_count + cell_count > MAX_WORKBOOK_CELLS:
            raise create_too_large_error(self.file_name)
        sheet.rows.extend([] for _ in range(top + 1 - len(sheet.rows)))
        row = sheet.rows[top]
        row.extend([""] * (left + 1 - len(row)))
        row[left] = text
        if bottom > top:
            sheet.merged_ranges.append(cell_range)

    def pop_text(self) -> str:
        """Return and clear the collected text, with its whitespace collapsed."""
        text = " ".join("".join(self.text_parts).split())
        self.text_parts.clear()
        return text

    def close(self) -> None:
        """Do nothing. lxml requires this method."""


class _HtmlBuilder(_SheetBuilder):
    """Stacks a page's tables. A paragraph outside them, such as a title, is a row of one cell."""

    def __init__(self, file_name: str) -> None:
        super().__init__(file_name)
        self.start_sheet("Sheet1")
        self._row_index = 0
        self._column_index = 0
        self._cell_range: CellRange | None = None
        self._row_spans: dict[int, tuple[int, int]] = {}
        """The last row and column of each cell that spans rows, by its first column."""
        self._is_row_used = False
        self._hidden_depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in HIDDEN_TAGS:
            self._hidden_depth += 1
        elif tag in ("td", "th"):
            self._start_cell(attributes)
        else:
            self._break_text(tag)

    def end(self, tag: str) -> None:
        if tag in HIDDEN_TAGS:
            self._hidden_depth -= 1
        elif tag in ("td", "th"):
            self._end_cell()
        else:
            self._break_text(tag)

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            self.text_parts.append(text)

    def _break_text(self, tag: str) -> None:
        if tag in ("tr", "table", "body") or (tag in BLOCK_TAGS and not self._cell_range):
            self._end_cell()
            self._row_index += self._is_row_used
            self._column_index = 0
            self._is_row_used = False
        if tag == "table":
            self._row_spans.clear()
        elif tag in BLOCK_TAGS:
            self.text_parts.append(" ")

    def _start_cell(self, attributes: Mapping[str, str]) -> None:
        self._end_cell()
        self.has_table = True
        top = self._row_index
        left = self._column_index
        while (span := self._row_spans.get(left)) and span[0] >= top:
            left = span[1] + 1
        last_cell = (
            top + _parse_span(attributes.get("rowspan", "")) - 1,
            left + _parse_span(attributes.get("colspan", "")) - 1,
        )
        if last_cell[0] > top:
            self._row_spans[left] = last_cell
        self._cell_range = ((top, left), last_cell)
        self._column_index = last_cell[1] + 1
        self._is_row_used = True

    def _end_cell(self) -> None:
        text = self.pop_text()
        if self._cell_range:
            self.set_cell(self._cell_range, text)
        elif text and not self._is_row_used:
            self.set_cell(((self._row_index, 0), (self._row_index, 0)), text)
            self._row_index += 1
        self._cell_range = None


def _parse_span(text: str) -> int:
    match = re.match(r"\s*(\d{1,5})", text)
    return max(1, int(match[1])) if match else 1


class _SpreadsheetBuilder(_SheetBuilder):
    """Reads the XML Spreadsheet 2003 format, whose indices start at 1."""

    def __init__(self, file_name: str) -> None:
        super().__init__(file_name)
        self._sheet_name = ""
        self._row_index = -1
        self._cell_range: CellRange = ((0, 0), (0, -1))
        self._column_index = 0
        self._data_type = ""
        self._is_in_comment = False

    def doctype(self, *_identifiers: object) -> None:
        raise ValueError("SpreadsheetML has no document type, which could declare entities")

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        values = {name.rpartition("}")[2]: value for name, value in attributes.items()}
        match tag.rpartition("}")[2]:
            case "Worksheet":
                self._sheet_name = values.get("Name") or f"Sheet{len(self.sheets) + 1}"
                self.start_sheet(self._sheet_name)
                self.has_table = True
                self._row_index = -1
            case "Row":
                self._row_index = int(values.get("Index", self._row_index + 2)) - 1
                self._column_index = 0
            case "Cell":
                left = int(values.get("Index", self._column_index + 1)) - 1
                bottom = self._row_index + int(values.get("MergeDown", 0))
                right = left + int(values.get("MergeAcross", 0))
                self._cell_range = ((self._row_index, left), (bottom, right))
                self._column_index = right + 1
            case "Comment":
                self._is_in_comment = True
            case "Data" | "Visible":
                self._data_type = values.get("Type", "")
                self.text_parts.clear()

    def end(self, tag: str) -> None:
        match tag.rpartition("}")[2]:
            case "Data" if not self._is_in_comment:
                self.set_cell(self._cell_range, _format_data(self._data_type, self.pop_text()))
            case "Comment":
                self._is_in_comment = False
            case "Visible" if "Hidden" in self.pop_text():
                self.sheets.pop(self._sheet_name, None)

    def data(self, text: str) -> None:
        self.text_parts.append(text)


def _format_data(data_type: str, text: str) -> str:
    """Format a SpreadsheetML value as the same cell of an XLSX workbook."""
    with suppress(ValueError, TypeError):
        if data_type == "Number" and not text.isdigit():
            return f"{float(text):.15g}"
        if data_type == "DateTime":
            time = datetime.fromisoformat(text)
            if time - SERIAL_EPOCH > timedelta(days=1):
                return str(time + timedelta(seconds=0.5))[:19]
            hours, minutes = divmod(round((time - SERIAL_EPOCH) / timedelta(minutes=1)), 60)
            return f"{hours % 24 if hours < 0 else hours}:{minutes:02}"
    return text
