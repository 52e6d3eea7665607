"""The Data page: the stored data by file type, the list of imports and the calendar."""

from datetime import date, timedelta
from itertools import pairwise

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, ctx, html

from app.accounts.roles import require_dispatcher
from app.dashboard import audit_text, calendar_tab, feed_forms, feeds_tab
from app.db import imports
from app.db.tables import Import, Territory
from app.i18n import LANGUAGES, LazyText, select_translation, tr
from app.services.calendars import create_incomplete_year_notice, describe_calendar
from app.services.context import AppContext
from app.services.file_type import CoverageEntry, FileType
from app.services.import_preview import read_report
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.onboarding import build_setup_link
from app.ui import forecast_controls, formatting, tabs, widgets
from app.ui.navigation import TERRITORY, Children, Component, Page, PageUrl, build_url, navigate
from app.ui.severity import SeverityLevel
from app.web.state import WebState

PATH = "/data"
IMPORTS_PER_PAGE = 50
MAX_COVERAGE_ENTRIES = 200
MAX_SPANS = 120
MAX_LISTED_GAPS = 5
VISIBLE_LINE_COUNT = 4


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    context = state.context
    labels = {
        "held": tr("Stored data"),
        "imports": tr("Imports ({count:,})", count=imports.count_imports(context.db, territory.id)),
        "feeds": tr("Feeds"),
        "calendar": tr("Calendar"),
    }
    calendar = describe_calendar(context.db, territory.id)
    selected_tab = tabs.get_selected_tab(url, labels)
    build_href = widgets.make_url_builder(PATH, territory=territory.id)
    if selected_tab == "imports":
        body = _build_import_list(context, territory, url.get_int("before"), build_href)
    elif selected_tab == "feeds":
        body = feeds_tab.build_tab(context, territory, url, build_href)
    elif selected_tab == "calendar":
        body = calendar_tab.build_tab(calendar)
    else:
        body = [_build_coverage_table(context, territory)]
    link_tabs = tabs.build_link_tabs(labels, selected_tab, build_href, title=tr("Data"))
    setup_link = build_setup_link(territory.id, tr("Set up from your files"), "button")
    header = html.Div([link_tabs, widgets.build_spacer(), setup_link], className="toolbar")
    notices = [
        widgets.build_warning(create_incomplete_year_notice(year))
        for year in calendar.incomplete_years
    ]
    return html.Div([header, *notices, html.Section(body, className="card")], className="column")


def _collapse_lines(lines: list[Component]) -> list[Component]:
    """Put the lines after the first `VISIBLE_LINE_COUNT` in a collapsed section."""
    if len(lines) <= VISIBLE_LINE_COUNT + 1:
        return lines
    summary = html.Summary(tr("{count} more", count=len(lines) - VISIBLE_LINE_COUNT))
    return [*lines[:VISIBLE_LINE_COUNT], html.Details([summary, *lines[VISIBLE_LINE_COUNT:]])]


def _build_coverage_table(context: AppContext, territory: Territory) -> Component:
    snapshot = Snapshot.load_current(context.db, territory)
    partition_ids = tuple(partition.id for partition in snapshot.partitions)
    coverage = context.caches.small.get(
        ("coverage", partition_ids),
        lambda: [file_type.list_coverage(snapshot) for file_type in context.file_types],
    )
    rows: list[list[Children]] = [
        [
            _build_file_type_cell(file_type),
            _build_coverage_cell(entries),
            _build_action_cell(file_type, territory, has_data=bool(entries)),
        ]
        for file_type, entries in zip(context.file_types, coverage, strict=True)
    ]
    return widgets.build_table(
        [tr("Kind, format and template"), tr("Contents"), ""],
        rows,
        className="data-table coverage-table",
    )


def _build_file_type_cell(file_type: FileType) -> Component:
    """Build the label, which expands to the description and the templates."""
    template_path = f"/api/v1/templates/{file_type.name}"
    template_links = [
        html.A(name, href=build_url(template_path, language=code), download="", className="link")
        for code, name in LANGUAGES.items()
    ]
    children = [
        html.Summary(html.H3(str(file_type.label))),
        html.P(str(file_type.description), className="dimmed"),
        dmc.Group([tr("Template:"), *template_links], gap="xs") if file_type.example else None,
    ]
    return html.Details(children)


def _build_action_cell(file_type: FileType, territory: Territory, *, has_data: bool) -> Component:
    actions = []
    if has_data:
        urls = forecast_controls.build_export_urls(
            f"/api/v1/export/{file_type.name}", territory=territory.name
        )
        actions.append(forecast_controls.build_export_menu(urls))
    actions.append(widgets.build_upload_button(file_type.name, tr("Upload"), "default"))
    group: Component = dmc.Group(actions, gap="xs", justify="end", wrap="nowrap")
    return group


def _build_coverage_cell(entries: list[CoverageEntry]) -> Children:
    days = [day for entry in entries for span in entry.spans for day in span]
    first_day = min(days, default=0)
    last_day = max(days, default=0)
    gaps_first = sorted(entries, key=lambda entry: len(entry.spans) < 2)[:MAX_COVERAGE_ENTRIES]
    lines = _collapse_lines(
        [_build_coverage_line(entry, first_day, last_day) for entry in gaps_first]
    )
    if len(entries) > MAX_COVERAGE_ENTRIES:
        lines.append(tr("Series: {series:,}.", series=len(entries)))
    return lines or html.Span(tr("No file imported"), className="dimmed")


def _format_day_range(first_day: int, last_day: int) -> str:
    epoch = date(1970, 1, 1)
    return formatting.format_range(
        str(epoch + timedelta(days=first_day)), str(epoch + timedelta(days=last_day))
    )


def _build_coverage_line(entry: CoverageEntry, first_day: int, last_day: int) -> Component:
    """Build a name with a timeline, on an axis from day number `first_day` to `last_day`."""
    spans = entry.spans
    if not spans:
        detail = html.Span(str(entry.detail or ""), className="dimmed")
        return html.Div([str(entry.name), " ", detail])
    day_count = last_day - first_day + 1
    bars = [
        html.Div(
            style={
                "left": f"{(start - first_day) / day_count:.2%}",
                "width": f"{(end - start + 1) / day_count:.2%}",
            }
        )
        for start, end in spans[-MAX_SPANS:]
    ]
    gaps = [(previous[1] + 1, following[0] - 1) for previous, following in pairwise(spans)]
    text: list[Component] = [_format_day_range(spans[0][0], spans[-1][1])]
    if gaps:
        missing_day_count = sum(end - start + 1 for start, end in gaps)
        label = tr("days missing: {days:,}", days=missing_day_count)
        text += [" ", html.Span(label, className=widgets.get_value_class(SeverityLevel.WARNING))]
    tooltip = "\n".join(_format_day_range(start, end) for start, end in gaps[-MAX_LISTED_GAPS:])
    children = [
        html.Span(str(entry.name), title=str(entry.name)),
        html.Div(bars, className="coverage"),
        html.Span(text, className="dimmed"),
    ]
    return html.Div(children, className="coverage-row", title=tooltip)


def _build_import_list(
    context: AppContext,
    territory: Territory,
    before_id: int | None,
    build_href: widgets.UrlBuilder,
) -> list[Component]:
    """Build one page of the imports with an id below `before_id`, and a link to the next."""
    records = imports.list_imports(context.db, territory.id, IMPORTS_PER_PAGE + 1, before_id)
    if not records:
        return [html.P(tr("No file has been imported yet."))]
    page_records = records[:IMPORTS_PER_PAGE]
    rows = [
        _build_import_row(record, context.get_file_type(record.file_type), territory)
        for record in page_records
    ]
    headings = [tr("Imported"), tr("File"), tr("Kind"), tr("Rows read"), tr("Import result"), ""]
    children = [widgets.build_table(headings, rows)]
    if len(records) > IMPORTS_PER_PAGE:
        href = build_href(view="imports", before=page_records[-1].id)
        children.append(html.A(tr("Older"), href=href, className="link"))
    return children


def _build_import_row(record: Import, file_type: FileType, territory: Territory) -> list[Children]:
    report = read_report(record)
    notes = [select_translation(note) for note in report.notes]
    if report.superseded_count:
        notes.insert(0, tr("Earlier rows superseded: {rows:,}.", rows=report.superseded_count))
    if record.undone_at:
        action = dmc.Badge(tr("Undone"), color="gray", variant="light")
    else:
        question = tr(
            "Undo the import of {file}? Existing forecasts are not changed.", file=record.file_name
        )
        action = widgets.build_confirm_button(tr("Undo"), question, {"undo": record.id})
    original_url = build_url(f"/api/v1/imports/{record.id}/original", territory=territory.name)
    return [
        [
            html.Time(formatting.format_local_datetime(record.created_at, territory)),
            html.Div(audit_text.format_author(record.author), className="dimmed"),
        ],
        html.A(record.file_name, href=original_url, download="", className="link wrap-text"),
        str(file_type.label),
        formatting.format_count(report.row_count),
        _collapse_lines([html.Div(note) for note in notes]),
        action,
    ]


def register_callbacks(app: Dash, state: WebState) -> None:
    calendar_tab.register_callbacks(app, state)
    feed_forms.register_callbacks(app, state)

    @app.callback(Input({"undo": ALL}, "n_clicks"), TERRITORY, prevent_initial_call=True)
    @require_dispatcher
    def undo_import(click_counts: list[int | None], territory_id: int) -> None:
        if any(click_counts):
            imports.undo_import(state.context.db, territory_id, ctx.triggered_id["undo"])
            navigate()


DATA_PAGE = Page(
    PATH,
    LazyText("Data"),
    "data",
    build_layout,
    register_callbacks,
    topics=["imports", "territories", "feeds", "feed_files"],
)
