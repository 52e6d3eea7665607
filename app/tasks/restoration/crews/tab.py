"""The Crew plan tab: forms for the crews or a target time, the plan, and its work rates."""

import dash_mantine_components as dmc
from dash import Dash, Input, State, html, set_props

from app.accounts.roles import require_admin, require_viewer
from app.core.errors import AppError
from app.core.parameters import AreaLevel
from app.core.types import JsonObject
from app.db.idempotency import claim_key
from app.db.tables import Territory
from app.db.territories import get_territory
from app.i18n import LazyText, tr
from app.services.context import AppContext
from app.services.current_forecast import get_current_forecast
from app.services.snapshot import Snapshot
from app.tasks.restoration.crews import grids, service
from app.tasks.restoration.crews.chart import build_progress_chart
from app.tasks.restoration.crews.plan import CrewPlan
from app.tasks.restoration.crews.rates import RATE_LABELS, WorkRates
from app.tasks.restoration.crews.roster import CREWS_FILE
from app.tasks.restoration.crews.schemas import PlanRequest, PlanSummary
from app.tasks.restoration.service import RestorationView, get_restoration_view
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.areas import LEVEL_LABELS, get_default_level, list_levels
from app.ui import forms, grid, widgets
from app.ui.components import Store
from app.ui.formatting import format_count, format_short_datetime
from app.ui.navigation import (
    TERRITORY,
    Component,
    PageUrl,
    build_url,
    navigate,
    notify,
    update_url_query,
)
from app.ui.tabs import build_panel_tabs
from app.web.state import WebState

TAB_LABEL = LazyText("Crew plan")
MAX_VISIBLE_ROWS = 15
CREW_COUNT_PARAMETERS = ("crews", "target")
"""The query parameters that override the crews file."""
REQUEST = State("crews-request", "data")
"""The fields of `PlanRequest`, and the forecast's id as `run`."""


def _build_request_forms(request: PlanRequest) -> Component:
    crew_count = dmc.NumberInput(
        id="crews-count",
        value="" if request.crews is None else request.crews,
        label=tr("Number of crews"),
        placeholder=tr("From the file"),
        allowDecimal=False,
        allowNegative=False,
        hideControls=True,
        w=145,
    )
    target = dmc.TextInput(
        id="crews-target",
        value=request.target or "",
        label=tr("Or restore 90% by"),
        placeholder="YYYY-MM-DD HH:MM",
        w=175,
    )
    rows = [
        [crew_count, dmc.Button(tr("Plan crews"), id="crews-submit")],
        [target, dmc.Button(tr("Find crews"), id="crews-find")],
    ]
    group: Component = dmc.Group([forms.build_form(row, gap=4) for row in rows])
    return group


def _build_level_select(view: RestorationView, level: AreaLevel | None) -> Component:
    segments = view.repository.segments
    select: Component = dmc.Select(
        id="crews-level",
        data=widgets.to_options({name: LEVEL_LABELS[name] for name in list_levels(segments)[1:]}),
        value=level or get_default_level(segments),
        allowDeselect=False,
        w=125,
        **{"aria-label": tr("Area level")},
    )
    return select


def _build_rates_form(rates: WorkRates) -> Component:
    """Build the admin's form, in which a blank field keeps its example value."""
    examples = WorkRates()
    controls = [
        dmc.NumberInput(
            id=f"crews-rate-{name}",
            label=str(label),
            value=getattr(rates, name) if name in rates.model_fields_set else "",
            placeholder=tr("Example: {value:g}", value=getattr(examples, name)),
            hideControls=True,
        )
        for name, label in RATE_LABELS.items()
    ]
    return widgets.build_popover_form(
        tr("Work rates"),
        forms.debounce_inputs(controls),
        tr("Save"),
        "crews-rates-save",
        widgets.ADMIN_ONLY_CLASS,
    )


def _build_headline(summary: PlanSummary) -> Component:
    sources = {
        "file": tr("From the file"),
        "number": tr("As entered"),
        "target": tr("The fewest for {time}", time=format_short_datetime(summary.target)),
    }
    total = summary.total
    return widgets.build_headline(
        [
            widgets.Statistic(
                format_count(summary.crews), tr("Crews"), sources[summary.crews_source]
            ),
            widgets.Statistic(
                format_short_datetime(total.restored_90_at),
                tr("90% restored under this plan"),
                tr(
                    "50% by {half}, 99% by {all}",
                    half=format_short_datetime(total.restored_50_at),
                    all=format_short_datetime(total.restored_99_at),
                ),
                is_forecast=True,
            ),
        ],
        id="crews-headline",
    )


def _build_download_menu(plan: CrewPlan, request: PlanRequest) -> Component:
    path = f"/api/v1/restoration/runs/{plan.view.run.id}/crews/file"
    urls = {
        f"{grids.LAYOUT_LABELS[layout]} ({file_format.upper()})": build_url(
            path, **request.to_json(), shape=layout, format=file_format
        )
        for layout in grids.list_layouts(plan)
        for file_format in ("xlsx", "csv")
    }
    return widgets.build_download_menu(tr("Download plan"), urls)


def _build_plan(context: AppContext, view: RestorationView, request: PlanRequest) -> Component:
    """Build the plan, or the reason why there is none."""
    try:
        result = service.create_plan(context, view, request)
    except AppError as error:
        if error.code == "no_crews":
            prompt = [html.H2(str(error)), widgets.build_file_description(CREWS_FILE)]
            return html.Div(prompt, className="crews-prompt")
        return widgets.build_warning(error)
    summary = result.summary
    panels = {
        str(layout): (str(grids.LAYOUT_LABELS[layout]), grids.build_grid(result.plan, layout))
        for layout in grids.list_layouts(result.plan)
    }
    caption = tr(
        "Crews by area and moves are for the shift that starts at {time}.",
        time=format_short_datetime(summary.deployed_at),
    )
    children = [
        dmc.Group(
            [_build_headline(summary), _build_download_menu(result.plan, request)],
            justify="space-between",
        ),
        html.P(summary.basis.notice, id="crews-basis", className="small"),
        *map(widgets.build_warning, summary.warnings),
        widgets.build_caption(caption) if summary.deployed_at else None,
        build_panel_tabs("crews-tables", panels, keepMounted=False),
        html.Div(build_progress_chart(result.plan), className="crews-chart"),
    ]
    style = {"--row-count": min(len(result.plan.areas), MAX_VISIBLE_ROWS)}
    # A new key replaces the grids, which would otherwise keep the rows of the previous plan.
    return html.Div(children, key=request.model_dump_json(), className="crews-result", style=style)


def _parse_request(view: RestorationView, url: PageUrl) -> PlanRequest:
    levels = list_levels(view.repository.segments)[1:]
    level = next((level for level in levels if level == url.query.get("crew_level")), None)
    return PlanRequest(level=level, crews=url.get_int("crews"), target=url.query.get("target"))


def build_tab(state: WebState, territory: Territory, storm_name: str, url: PageUrl) -> Component:
    """Build the tab for the storm's current restoration forecast."""
    context = state.context
    snapshot = Snapshot.load_current(context.db, territory)
    run = get_current_forecast(context, snapshot, RESTORATION, storm_name).run
    if run is None:
        return html.P(tr("A crew plan needs a restoration forecast."), className="empty-state")
    view = get_restoration_view(context, run.id)
    request = _parse_request(view, url)
    toolbar = [
        _build_request_forms(request),
        _build_level_select(view, request.level),
        widgets.build_spacer(),
        widgets.build_upload_button(CREWS_FILE.name, tr("Upload crews"), "default"),
        _build_rates_form(WorkRates.from_territory(territory)),
    ]
    children = [
        Store(id="crews-request", data={"run": run.id, **request.to_json()}),
        forms.build_key_store("crews-rates-key"),
        dmc.Group(toolbar, gap="xs", align="end"),
        html.Div(_build_plan(context, view, request), id="crews-plan"),
    ]
    tab: Component = dmc.Stack(children, id="crews-tab", gap=6)
    return tab


def _show_plan(context: AppContext, stored: JsonObject, **changes: object) -> None:
    """Show the plan for the `stored` request with `changes`. Call this inside a callback."""
    request = PlanRequest.model_validate({**stored, **changes})
    content = _build_plan(context, get_restoration_view(context, stored["run"]), request)
    set_props("crews-request", {"data": {**stored, **changes}})
    set_props("crews-plan", {"children": content})
    update_url_query(crew_level=request.level, crews=request.crews, target=request.target)


def _register_grid(app: Dash, state: WebState, layout: service.PlanLayout) -> None:
    def load_rows(request: JsonObject) -> grid.GridData:
        view = get_restoration_view(state.context, request["run"])
        result = service.create_plan(state.context, view, PlanRequest.model_validate(request))
        return grids.build_rows(result.plan, layout), grids.list_columns(result.plan, layout)

    grid.register_rows_callback(app, f"crews-{layout}", [REQUEST], load_rows)


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context
    for layout in grids.COLUMNS:
        _register_grid(app, state, layout)

    @app.callback(
        Input("crews-submit", "n_clicks"),
        State("crews-count", "value"),
        REQUEST,
        prevent_initial_call=True,
    )
    @require_viewer
    def plan_crews(click_count: int | None, crews: int | str | None, request: JsonObject) -> None:
        if click_count:
            _show_plan(context, request, crews=None if crews == "" else crews, target=None)

    @app.callback(
        Input("crews-find", "n_clicks"),
        State("crews-target", "value"),
        REQUEST,
        prevent_initial_call=True,
    )
    @require_viewer
    def find_crews(click_count: int | None, target: str | None, request: JsonObject) -> None:
        if click_count:
            _show_plan(context, request, crews=None, target=target or "")

    @app.callback(Input("crews-level", "value"), REQUEST, prevent_initial_call=True)
    @require_viewer
    def select_crew_level(level: str, request: JsonObject) -> None:
        _show_plan(context, request, level=level)

    @app.callback(
        Input("crews-rates-save", "n_clicks"),
        State("crews-rates-key", "data"),
        TERRITORY,
        *(State(f"crews-rate-{name}", "value") for name in RATE_LABELS),
        prevent_initial_call=True,
    )
    @require_admin
    def save_work_rates(
        click_count: int | None,
        key: str,
        territory_id: int,
        *values: float | str | None,
    ) -> None:
        if not click_count:
            return
        rates = WorkRates.from_form(dict(zip(RATE_LABELS, values, strict=True)))
        with claim_key(context.db, key) as is_first:
            if is_first:
                rates.save(context.db, get_territory(context.db, territory_id))
        notify(tr("The work rates are saved."), "green")
        navigate()
