"""The tab with a storm's draft report, the form that issues it, and the issued reports."""

import dash_mantine_components as dmc
from dash import Dash, Input, State, html, set_props

from app.accounts.roles import require_dispatcher, require_viewer
from app.db.tables import Territory
from app.i18n import tr
from app.tasks.situation.levels import ReportLevel, list_report_levels
from app.tasks.situation.pages.record_widgets import (
    build_level_select,
    get_persistence_props,
    load_repository,
)
from app.tasks.situation.pages.report_preview import build_report_preview
from app.tasks.situation.reports import service, urls
from app.tasks.situation.reports.schemas import ReportForm, ReportRead
from app.tasks.storms.repository import StormRepository
from app.ui import formatting, forms, widgets
from app.ui.components import Store
from app.ui.navigation import TERRITORY, Component, notify
from app.web.state import WebState

SIGN_OFF_FIELDS = ("drafted_by", "checked_by", "approved_by")
STORM = State("report-storm", "data")


def build_reports_tab(state: WebState, territory: Territory, storm_name: str) -> Component:
    content = _build_content(state, load_repository(state, territory.id), storm_name)
    return html.Div(content, id="report-tab", className="record-tab")


def _get_input_id(field_name: str) -> str:
    return f"report-{field_name.replace('_', '-')}"


def _build_content(
    state: WebState, repository: StormRepository, storm_name: str
) -> list[Component]:
    territory = repository.snapshot.territory
    reports = service.list_reports(repository, storm_name)
    form = service.complete_form(repository, storm_name, ReportForm())
    next_number = reports[0].serial_number + 1 if reports else 1
    draft_key = f"{territory.id}/{storm_name}/{next_number}"
    levels = list_report_levels(repository.segments)
    preview = [
        build_level_select("report-level", levels, form.level),
        dmc.Group(_build_draft_links(territory, storm_name, form.level), id="report-draft", pb=4),
    ]
    draft = service.draft_report(state.context, repository, storm_name, form)
    editor = [dmc.Group(preview, align="end"), _build_form(form, draft_key)]
    return [
        html.Div([*editor, html.H3(tr("Issued reports")), _build_issued_table(reports, territory)]),
        html.Div(build_report_preview(draft), id="report-preview"),
        Store(id="report-storm", data=storm_name),
    ]


def _build_links(html_label: str, html_url: str, word_label: str, word_url: str) -> list[Component]:
    return [
        html.A(html_label, href=html_url, target="_blank", className="link"),
        html.A(word_label, href=word_url, download="", className="link"),
    ]


def _build_draft_links(
    territory: Territory, storm_name: str, level: ReportLevel | None
) -> list[Component]:
    return _build_links(
        tr("Preview the draft"),
        urls.build_draft_url(territory, storm_name, "html", level),
        tr("Draft as a Word file"),
        urls.build_draft_url(territory, storm_name, "docx", level),
    )


def _build_form(form: ReportForm, draft_key: str) -> Component:
    """Build a form that Enter does not submit, because an issued report cannot be withdrawn."""

    def get_props(name: str) -> dict[str, object]:
        return {
            "id": _get_input_id(name),
            "label": str(service.FIELD_LABELS[name]),
            "value": getattr(form, name),
            "size": "xs",
            **get_persistence_props(draft_key),
        }

    fields = [
        dmc.TextInput(**get_props("issuing_unit")),
        dmc.Textarea(**get_props("measures")),
    ]
    sign_off = [dmc.TextInput(flex=1, **get_props(name)) for name in SIGN_OFF_FIELDS]
    issue = dmc.Button(tr("Issue report"), id="report-issue", size="xs")
    return html.Div(
        [
            *forms.debounce_inputs(fields),
            dmc.Group([*forms.debounce_inputs(sign_off), issue], gap=6, align="end"),
            forms.build_key_store("report-form-key"),
        ],
        className=widgets.DISPATCHER_ONLY_CLASS,
    )


def _build_issued_table(reports: list[ReportRead], territory: Territory) -> Component:
    if not reports:
        return widgets.build_caption(tr("No report has been issued for this storm."))
    rows = []
    for report in reports:
        links = _build_links(
            tr("Issue No. {number}", number=report.serial_number),
            urls.build_issued_url(report.id, "html"),
            "Word",
            urls.build_issued_url(report.id, "docx"),
        )
        time = formatting.format_local_datetime(report.issued_at, territory)
        rows.append([*links, time, str(report.phase.label), report.author])
    return widgets.build_table([], rows, id="report-list")


def register_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(Input("report-level", "value"), STORM, TERRITORY, prevent_initial_call=True)
    @require_viewer
    def update_draft(level: ReportLevel, storm_name: str, territory_id: int) -> None:
        repository = load_repository(state, territory_id)
        links = _build_draft_links(repository.snapshot.territory, storm_name, level)
        draft = service.draft_report(state.context, repository, storm_name, ReportForm(level=level))
        set_props("report-draft", {"children": links})
        set_props("report-preview", {"children": build_report_preview(draft)})

    @app.callback(
        Input("report-issue", "n_clicks"),
        State("report-level", "value"),
        State("report-form-key", "data"),
        STORM,
        TERRITORY,
        [State(_get_input_id(name), "value") for name in service.FIELD_LABELS],
        prevent_initial_call=True,
        running=forms.disable_while_running("report-issue"),
    )
    @require_dispatcher
    def issue_report(
        click_count: int | None,
        level: ReportLevel,
        form_key: str,
        storm_name: str,
        territory_id: int,
        *texts: str,
    ) -> None:
        if not click_count:
            return
        form = ReportForm(level=level, **dict(zip(service.FIELD_LABELS, texts, strict=True)))
        repository = load_repository(state, territory_id)
        territory = repository.snapshot.territory
        service.reject_repeat(state.context, repository, storm_name, form)
        report = service.issue_report(state.context, territory, storm_name, form, form_key)
        notify(tr("Issued report No. {number}.", number=report.serial_number), "green")
        set_props("report-tab", {"children": _build_content(state, repository, report.storm)})
