"""A draft report, as it is shown beside the form that issues it."""

from dash import html

from app.tasks.situation.reports.schemas import Report
from app.ui import widgets
from app.ui.document import Block, Paragraph, Statistics
from app.ui.navigation import Component

MAX_ROW_COUNT = 5


def build_report_preview(report: Report) -> Component:
    """Build all sections but the last, whose measures are in the form."""
    children: list[Component] = [html.H2(report.running_title), html.P(html.B(report.summary))]
    for section in report.sections[:-1]:
        children += [html.H3(section.title), *map(_build_block, section.blocks)]
    return html.Article(children)


def _build_block(block: Block) -> Component:
    if isinstance(block, Paragraph):
        return None if block.style == "dimmed" else html.P(block.text)
    if isinstance(block, Statistics):
        return html.P(" · ".join(f"{label} {value}" for value, label, _ in block.items))
    rows = block.rows[:MAX_ROW_COUNT]
    if len(block.rows) > MAX_ROW_COUNT:
        rows.append(["…"] * len(block.headings))
    total_rows = [block.total_row] if block.total_row else []
    table = widgets.build_numeric_table(block.headings, [*rows, *total_rows])
    return html.Div([widgets.build_caption(block.title), table])
