"""The tab in which a dispatcher publishes an estimate of restoration, and all review it."""

from datetime import datetime
from typing import TypedDict
from unicodedata import normalize

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, State, html, set_props

from app.accounts.roles import require_dispatcher, require_viewer
from app.core.errors import AppError
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.services.current_forecast import get_current_forecast
from app.tasks.restoration.service import get_restoration_view
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.estimates import presentation, service
from app.tasks.situation.estimates.schemas import (
    AreaEstimate,
    EstimateContent,
    EstimateCreate,
    EstimateRead,
)
from app.tasks.situation.levels import ReportLevel, list_report_levels
from app.tasks.situation.pages import area_panel
from app.tasks.situation.pages.record_widgets import (
    build_level_select,
    get_persistence_props,
    load_repository,
)
from app.tasks.storms.repository import StormRepository
from app.ui import formatting, forms, widgets
from app.ui.components import Store
from app.ui.document import Table
from app.ui.navigation import TERRITORY, Component, PageUrl, navigate, notify, update_url_query
from app.web.state import WebState

MAX_EDITABLE_AREAS = 40
MAX_REVIEWED_AREAS = 100
MAX_SUPERSEDED_AREAS = 15
MAX_LISTED_ESTIMATES = 20
LEVEL_PARAMETER = "estimate_level"
TIME_FORMAT = "%Y-%m-%d %H:%M"


class FormState(TypedDict):
    storm: str
    run: int
    level: ReportLevel
    areas: list[str | None]
    """The area of each time input, or None for the total."""


FORM_STATE = State("estimate-form-state", "data")


def build_estimates_tab(
    state: WebState, territory: Territory, storm_name: str, url: PageUrl
) -> Component:
    repository = load_repository(state, territory.id)
    content = _build_content(state, repository, storm_name, url.query.get(LEVEL_PARAMETER))
    return html.Div(content, id="estimate-tab", className="record-tab")


def _build_content(
    state: WebState, repository: StormRepository, storm_name: str, level_name: str | None
) -> list[Component]:
    estimates = service.list_estimates(repository, storm_name, MAX_LISTED_ESTIMATES)
    last = estimates[0] if estimates else None
    snapshot = repository.snapshot
    run = get_current_forecast(state.context, snapshot, RESTORATION, storm_name).run
    form = widgets.build_caption(tr("This storm has no restoration forecast yet."))
    curve = None
    if run:
        view = get_restoration_view(state.context, run.id)
        curve = area_panel.build_curve(view, "total", view.summary.total)
        levels = list_report_levels(view.repository.segments)
        level_name = level_name or (last.level if last else None)
        level = next((level for level in levels if level == level_name), None)
        draft = service.draft_estimate(state.context, snapshot, run.id, level)
        if last:
            draft = service.keep_published_times(draft, last)
        form = _build_form(draft, levels, last.serial_number if last else 0)
    history = html.Div(_build_history(repository, estimates), id="estimate-history")
    return [form, history, html.Div(curve, className="estimate-curve")]


def _build_form(draft: EstimateContent, levels: list[ReportLevel], last_number: int) -> Component:
    rows: list[tuple[str | None, AreaEstimate]] = [(None, draft.total)] if draft.total else []
    rows += [(estimate.area, estimate) for estimate in draft.areas[:MAX_EDITABLE_AREAS]]
    form_state = FormState(
        storm=draft.storm, run=draft.run_id, level=draft.level, areas=[area for area, _ in rows]
    )
    draft_key = f"{draft.run_id}/{draft.level}/{last_number}"
    table = widgets.build_numeric_table(
        ["", tr("Customers out now"), tr("80% range"), tr("90% restored by")],
        [_build_row(index, *row, draft_key) for index, row in enumerate(rows)],
        id="estimate-times",
    )
    caption = tr(
        "From the forecast on the data up to {time}. A range moves with its time.",
        time=formatting.format_short_datetime(draft.origin),
    )
    if len(draft.areas) > MAX_EDITABLE_AREAS:
        count = len(draft.areas) - MAX_EDITABLE_AREAS
        caption += " " + tr("{count:,} smaller areas are published as forecast.", count=count)
    if not rows:
        caption = str(service.NOTHING_TO_ESTIMATE)
    note = dmc.TextInput(
        id="estimate-note",
        label=tr("Note"),
        value="",
        size="xs",
        flex=1,
        **get_persistence_props(f"{draft.storm}/{last_number}"),
    )
    publish = dmc.Button(
        tr("Publish estimate"), id="estimate-publish", size="xs", disabled=not rows
    )
    reload = dmc.Button(
        tr("Use the current forecast"), id="estimate-reload", size="compact-xs", variant="default"
    )
    accept = dmc.Checkbox(
        id="estimate-accept",
        label=tr("Publish from the earlier forecast"),
        size="xs",
        checked=False,
    )
    level_select = build_level_select("estimate-level", levels, draft.level)
    question = widgets.build_warning(tr("This forecast has been superseded."), reload, accept)
    return html.Div(
        [
            # Enter does not submit these controls, because an estimate cannot be withdrawn.
            dmc.Group([level_select, *forms.debounce_inputs([note]), publish], gap=6, align="end"),
            html.Div(question, id="estimate-question", hidden=not draft.is_forecast_superseded),
            widgets.build_caption(caption),
            html.Div(table, hidden=not rows),
            Store(id="estimate-form-state", data=dict(form_state)),
            Store(id="estimate-previous", data=last_number),
            forms.build_key_store("estimate-form-key"),
        ],
        className=widgets.DISPATCHER_ONLY_CLASS,
        **forms.ATOMIC_FORM_PROPS,
    )


def _build_row(
    index: int, area: str | None, estimate: AreaEstimate, draft_key: str
) -> list[Component]:
    label = tr("Total") if area is None else presentation.format_area_name(area)
    time_input = dmc.TextInput(
        id={"estimate_time": index},
        value=estimate.restored_90_at.strftime(TIME_FORMAT),
        size="xs",
        w=132,
        ml="auto",
        **get_persistence_props(draft_key),
        **{"aria-label": label},
    )
    return [
        label,
        formatting.format_count(estimate.customers_out_now),
        html.Span(presentation.format_time_range(estimate), className="forecast-value"),
        *forms.debounce_inputs([time_input]),
    ]


def _build_history(repository: StormRepository, estimates: list[EstimateRead]) -> list[Component]:
    if not estimates:
        return [widgets.build_caption(tr("No estimate has been published for this storm."))]
    items: list[Component] = []
    for estimate in estimates:
        title = tr(
            "Estimate No. {number}, {time}, by {author}",
            number=estimate.serial_number,
            time=formatting.format_local_datetime(
                estimate.published_at, repository.snapshot.territory
            ),
            author=estimate.author,
        )
        status = tr("In force")
        if estimate.superseded_by:
            status = tr("Superseded by No. {number}", number=estimate.superseded_by)
        basis = tr("Data up to {time}.", time=formatting.format_short_datetime(estimate.origin))
        if estimate.is_forecast_superseded:
            basis += " " + tr("Its forecast had already been superseded.")
        max_rows = MAX_SUPERSEDED_AREAS if estimate.superseded_by else MAX_REVIEWED_AREAS
        children = [
            html.Summary([html.B(title), " ", html.Span(status, className="dimmed")]),
            html.P(estimate.note, hidden=not estimate.note),
            widgets.build_caption(basis),
            _build_review_table(presentation.build_area_table(estimate, max_rows)),
        ]
        items.append(html.Details(children, open=not estimate.superseded_by))
    if len(estimates) > 1:
        items.append(_build_review_table(presentation.build_history_table(estimates)))
    return [*items, widgets.build_caption(presentation.describe_error_sign())]


def _build_review_table(table: Table) -> Component:
    rows = [table.total_row, *table.rows] if table.total_row else table.rows
    return html.Div([html.H3(table.title), widgets.build_numeric_table(table.headings, rows)])


def parse_time(text: str) -> datetime:
    """Parse a typed time, which may have slashes, full-width characters or seconds."""
    normalized = " ".join(normalize("NFKC", text).replace("/", "-").replace("T", " ").split())
    for time_format in (TIME_FORMAT, f"{TIME_FORMAT}:%S"):
        try:
            return datetime.strptime(normalized, time_format)  # noqa: DTZ007 (Times are local.)
        except ValueError:
            continue
    message = LazyText("“{text}” is not a time such as 2026-09-10 18:00.", text=text[:40])
    raise AppError("bad_time", message)


def register_callbacks(app: Dash, state: WebState) -> None:
    def refresh_tab(territory_id: int, storm_name: str, level: ReportLevel) -> None:
        content = _build_content(state, load_repository(state, territory_id), storm_name, level)
        set_props("estimate-tab", {"children": content})
        update_url_query(**{LEVEL_PARAMETER: level})

    @app.callback(
        Input("estimate-level", "value"),
        Input("estimate-reload", "n_clicks"),
        FORM_STATE,
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_viewer
    def reload_form(
        level: ReportLevel, click_count: int | None, form_state: FormState, territory_id: int
    ) -> None:
        if click_count:
            navigate()  # The page submits a new forecast if the current one is stale.
        elif level != form_state["level"]:
            refresh_tab(territory_id, form_state["storm"], level)

    @app.callback(
        Input("estimate-publish", "n_clicks"),
        State({"estimate_time": ALL}, "value"),
        State("estimate-note", "value"),
        State("estimate-accept", "checked"),
        State("estimate-previous", "data"),
        State("estimate-form-key", "data"),
        FORM_STATE,
        TERRITORY,
        prevent_initial_call=True,
        running=forms.disable_while_running("estimate-publish"),
    )
    @require_dispatcher
    def publish_estimate(
        click_count: int | None,
        time_texts: list[str],
        note: str,
        accept_superseded: bool,
        previous_serial_number: int,
        form_key: str,
        form_state: FormState,
        territory_id: int,
    ) -> None:
        if not click_count:
            return
        times = dict(zip(form_state["areas"], map(parse_time, time_texts), strict=True))
        request = EstimateCreate(
            run_id=form_state["run"],
            level=form_state["level"],
            total_time=times.get(None),
            area_times={area: time for area, time in times.items() if area is not None},
            note=note,
            previous_serial_number=previous_serial_number,
            accept_superseded=accept_superseded,
        )
        repository = load_repository(state, territory_id)
        territory = repository.snapshot.territory
        try:
            estimate = service.publish_estimate(state.context, territory, request, form_key)
        except AppError as error:
            is_question = error.code == "forecast_superseded"
            notify(str(error), "yellow" if is_question else "red")
            if is_question:
                set_props("estimate-question", {"hidden": False})
            elif error.code == "estimate_superseded":
                estimates = service.list_estimates(
                    repository, form_state["storm"], MAX_LISTED_ESTIMATES
                )
                set_props("estimate-history", {"children": _build_history(repository, estimates)})
                set_props("estimate-previous", {"data": estimates[0].serial_number})
            return
        notify(tr("Published estimate No. {number}.", number=estimate.serial_number), "green")
        refresh_tab(territory_id, estimate.storm, estimate.level)
