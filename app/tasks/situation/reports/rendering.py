"""Renders a `Report` in a file format, in the current language."""

from collections.abc import Mapping

from app.i18n import tr
from app.tasks.situation.reports.schemas import HEADING_COLOR, MASTHEAD_COLOR, Report, ReportFormat
from app.web.templates import render_template

MEDIA_TYPES: dict[ReportFormat, str] = {
    "html": "text/html",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


def render_html(report: Report, links: Mapping[str, str] | None = None) -> str:
    """Render a page that prints on A4. Without `links`, by label, it needs no server."""
    return render_template(
        "situation_report.html",
        report=report,
        title=report.title,
        badges=report.badges,
        masthead_color=MASTHEAD_COLOR,
        heading_color=HEADING_COLOR,
        print_label=tr("Print"),
        links=links,
    )


def render_file(report: Report, file_format: ReportFormat) -> bytes:
    if file_format == "html":
        return render_html(report).encode()
    from app.tasks.situation.reports.word import render_word  # Late import: lxml loads slowly.

    return render_word(report)
