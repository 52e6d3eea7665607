"""Renders a `Report` as a Word file, in the current language. Import this module late."""

import math
from collections.abc import Sequence
from copy import deepcopy
from io import BytesIO
from unicodedata import east_asian_width

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Mm, Pt, RGBColor
from docx.styles.style import ParagraphStyle
from docx.table import Table as WordTable

from app.core.clock import get_current_time
from app.i18n import get_language
from app.tasks.situation.reports.schemas import HEADING_COLOR, MASTHEAD_COLOR, Report
from app.ui.document import Paragraph, Section, Statistics, Table

TEXT_WIDTH_MM = 170
MAX_COLUMN_CHARACTERS = 30
CELL_PADDING_CHARACTERS = 3
MAX_PROPERTY_LENGTH = 255
LATIN_FONT = "Times New Roman"
BODY_FONT = "仿宋"
HEADING_FONT = "黑体"
TITLE_FONT = "宋体"
BADGE_COLOR = "6741D9"
STYLE_NAMES = {"body": "Report Body", "notice": "Report Notice", "dimmed": "Report Note"}
BORDER_SIDES = ("top", "left", "bottom", "right", "insideH", "insideV")


def render_word(report: Report) -> bytes:
    document = docx.Document()
    _define_styles(document)
    _set_up_pages(document, report)
    document.add_paragraph(report.title, "Report Title")
    document.add_paragraph(report.serial_label, "Report Serial")
    issuer = _add_grid(document, [[report.issuing_unit, report.issue_time]], "Normal", [3, 2])
    _set_borders(issuer, ["bottom"], val="single", sz="18", color=MASTHEAD_COLOR)
    document.add_paragraph(report.summary, "Report Lead")
    for section in report.sections:
        _add_section(document, section)
    document.add_paragraph().paragraph_format.keep_with_next = True
    sign_off = _add_grid(document, [report.sign_off], "Report Sign-off", align_right=False)
    _set_borders(sign_off, ["top"], val="single", sz="8")
    document.add_paragraph(report.footer, STYLE_NAMES["dimmed"])
    output = BytesIO()
    document.save(output)
    return output.getvalue()


def _create_element(tag: str, **attributes: str) -> BaseOxmlElement:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _define_styles(document: Document) -> None:
    def define_style(
        name: str, size: float, font: str = BODY_FONT, before: float = 0, after: float = 4
    ) -> ParagraphStyle:
        styles = document.styles
        style: ParagraphStyle
        if name in styles:
            style = styles[name]
        else:
            style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style.base_style = styles["Normal"]
        # The template's theme fonts would take precedence over named ones.
        style.element.get_or_add_rPr()._remove_rFonts()
        style.font.name = LATIN_FONT
        style.element.rPr.rFonts.set(qn("w:eastAsia"), font)
        style.font.size = Pt(size)
        style.font.color.rgb = RGBColor(0, 0, 0)
        style.paragraph_format.space_before = Pt(before)
        style.paragraph_format.space_after = Pt(after)
        return style

    normal = define_style("Normal", 12)
    normal.paragraph_format.line_spacing = 1.1
    normal.element.rPr.append(_create_element("lang", val="en-GB", eastAsia="zh-CN"))
    title = define_style("Report Title", 22, TITLE_FONT)
    title.font.bold = True
    title.font.color.rgb = RGBColor.from_string(MASTHEAD_COLOR)
    for style in (title, define_style("Report Serial", 12)):
        style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    lead = define_style("Report Lead", 12, before=10)
    lead.font.bold = True
    for style in (lead, define_style(STYLE_NAMES["body"], 12)):
        style.paragraph_format.first_line_indent = Pt(24 if get_language() == "zh" else 0)
    define_style("Heading 1", 13, HEADING_FONT, before=10)
    define_style("Heading 2", 10.5, HEADING_FONT, before=6)
    define_style(STYLE_NAMES["notice"], 10.5, before=4).font.italic = get_language() != "zh"
    define_style(STYLE_NAMES["dimmed"], 9, before=4)
    define_style("Report Cell", 9, before=1, after=1)
    define_style("Report Sign-off", 12, before=6).paragraph_format.keep_with_next = True
    define_style("Header", 9)
    define_style("Footer", 9).paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER


def _set_up_pages(document: Document, report: Report) -> None:
    """Set A4 pages with a page number, and with the serial number and badges in each header."""
    page = document.sections[0]
    page.page_width = Mm(210)
    page.page_height = Mm(297)
    page.left_margin = page.right_margin = Mm((210 - TEXT_WIDTH_MM) / 2)
    page.top_margin = page.bottom_margin = Mm(22)
    header = page.header.paragraphs[0]
    header.add_run(report.running_title)
    for badge in report.badges:
        run = header.add_run(f"  [{badge}]")
        run.bold = True
        run.font.size = Pt(11)
        run.font.color.rgb = RGBColor.from_string(BADGE_COLOR)
    page.footer.paragraphs[0]._p.append(_create_element("fldSimple", instr="PAGE"))
    properties = document.core_properties
    properties.title = report.running_title[:MAX_PROPERTY_LENGTH]
    properties.author = report.issuing_unit[:MAX_PROPERTY_LENGTH]
    properties.comments = ""
    properties.created = properties.modified = get_current_time()


def _add_section(document: Document, section: Section) -> None:
    document.add_paragraph(section.title, "Heading 1")
    for block in section.blocks:
        match block:
            case Paragraph():
                for line in block.text.split("\n"):
                    document.add_paragraph(line, STYLE_NAMES[block.style])
            case Statistics():
                rows = list(zip(*block.items, strict=True))
                table = _add_grid(document, rows, "Report Cell", align_right=False)
                _set_borders(table, ["top", "bottom"], val="single", sz="6")
                _emphasize_row(table, 0, size=15)
            case Table():
                _add_table(document, block, section.is_forecast)


def _add_table(document: Document, table: Table, is_forecast: bool) -> None:
    """Add `table`, whose heading row repeats on each page. A forecast has dashed borders."""
    document.add_paragraph(table.title, "Heading 2")
    rows = [table.headings, *table.rows, *([table.total_row] if table.total_row else [])]
    weights = [_measure_column(*column) for column in zip(*rows, strict=True)]
    grid = _add_grid(document, rows, "Report Cell", weights)
    line_style = "dashed" if is_forecast else "single"
    _set_borders(grid, BORDER_SIDES, val=line_style, sz="4", color="777777")
    _emphasize_row(grid, 0)
    if table.total_row:
        _emphasize_row(grid, -1)
    grid.rows[0]._tr.get_or_add_trPr().append(_create_element("tblHeader"))
    for cell in grid.rows[0].cells:
        cell.paragraphs[0].paragraph_format.keep_with_next = True
        if not is_forecast:
            shading = _create_element("shd", val="clear", fill=HEADING_COLOR)
            cell._tc.get_or_add_tcPr().append(shading)


def _measure_column(heading: str, *values: str) -> int:
    """Return a width in Latin characters that fits each of `values`, and `heading` in two lines."""

    def measure_text(text: str) -> int:
        return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)

    word_widths = [len(word) + 1 for word in heading.split() if word.isascii()]
    line_width = math.ceil(measure_text(heading) / 2) + 1
    width = max([line_width, *word_widths, *map(measure_text, values)])
    return min(width, MAX_COLUMN_CHARACTERS) + CELL_PADDING_CHARACTERS


def _add_grid(
    document: Document,
    rows: Sequence[Sequence[str]],
    style_name: str,
    weights: Sequence[float] | None = None,
    align_right: bool = True,
) -> WordTable:
    """Add a table without borders. `align_right` applies to all columns but the first."""
    weights = weights or [1] * len(rows[0])
    table: WordTable = document.add_table(0, len(weights))
    table.autofit = False
    for column, weight in zip(table.columns, weights, strict=True):
        column.width = Mm(TEXT_WIDTH_MM * weight / sum(weights))
    # Copying a formatted row is much faster than formatting each one.
    template = table.add_row()  # type: ignore[no-untyped-call]
    template._tr.get_or_add_trPr().append(_create_element("cantSplit"))
    style_id = document.styles[style_name].style_id
    for index, cell in enumerate(template.cells):
        paragraph = cell.paragraphs[0]
        paragraph._p.style = style_id
        paragraph.add_run()
        if index and align_right:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    for values in rows:
        row = deepcopy(template._tr)
        for run, value in zip(row.findall(f".//{qn('w:r')}"), values, strict=True):
            if value and value.isprintable():
                run.add_t(value)
            else:
                run.text = value  # Converts tabs and line breaks to their elements.
        template._tr.addprevious(row)
    table._tbl.remove(template._tr)
    return table


def _set_borders(table: WordTable, sides: Sequence[str], **line: str) -> None:
    borders = _create_element("tblBorders")
    borders.extend(_create_element(side, **line) for side in sides)
    # Word rejects properties that are not in the schema's order.
    table._tbl.tblPr.insert_element_before(borders, "w:tblLayout", "w:tblLook")


def _emphasize_row(table: WordTable, index: int, size: float | None = None) -> None:
    for cell in table.rows[index].cells:
        for run in cell.paragraphs[0].runs:
            run.bold = True
            run.font.size = Pt(size) if size else None
