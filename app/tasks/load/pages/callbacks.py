"""The Load page's callbacks."""

from collections.abc import Iterator
from datetime import datetime

import pandas as pd
from dash import ALL, ClientsideFunction, Dash, Input, State, ctx, set_props

from app.accounts.roles import require_dispatcher, require_viewer
from app.db import territories
from app.db.tables import Job, Operation
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.load import adjustments
from app.tasks.load.pages import adjustment_tab, chart, layout, panel, tabs
from app.tasks.load.pages.panel import ViewState
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.series_view import SeriesView
from app.tasks.load.service import LatestLoadForecasts
from app.ui import forecast_controls, grid
from app.ui.navigation import TERRITORY, URL_TIME_FORMAT, Event, navigate, notify, update_url_query
from app.web.state import WebState

VIEW_STATE = State("load-view-state", "data")
TAB = State("load-tabs", "value")
FORM_KEY = State("load-form-key", "data")


def register_callbacks(app: Dash, state: WebState) -> None:
    _register_forecast_callback(app, state)
    _register_selection_callbacks(app, state)
    _register_adjustment_callbacks(app, state)


def _load_forecasts(state: WebState, territory_id: int) -> LatestLoadForecasts:
    territory = territories.get_territory(state.context.db, territory_id)
    return LatestLoadForecasts.load(state.context, territory)


def _load_snapshot(state: WebState, territory_id: int) -> Snapshot:
    db = state.context.db
    return Snapshot.load_current(db, territories.get_territory(db, territory_id))


def _show_series(view: SeriesView, period: str, tab_name: str) -> None:
    view_state = panel.create_view_state(view, view.default_row, period)
    set_props("load-panel", {"children": panel.build_panel(view, view_state, tab_name)})
    set_props("load-view-state", {"data": view_state})
    update_url_query(series=view.series_id, task=view.task.name, time=None, offset=None)


def _register_forecast_callback(app: Dash, state: WebState) -> None:
    def submit_jobs(territory_id: int) -> Iterator[Job]:
        forecasts = _load_forecasts(state, territory_id)
        for forecast in (forecasts.peak, forecasts.curve):
            if forecast.has_inputs:
                task = forecast.task
                yield state.scheduler.submit_task(
                    territory_id, Operation.PREDICT, task, task.routine_options
                )

    forecast_controls.register_forecast_callback(app, "load-forecast", submit_jobs)


def _register_selection_callbacks(app: Dash, state: WebState) -> None:
    def get_view(territory_id: int, series_id: str, task_name: str) -> SeriesView:
        return _load_forecasts(state, territory_id).get_series_view(series_id, task_name)

    def load_bus_table(territory_id: int) -> grid.GridData:
        return layout.get_bus_table(_load_forecasts(state, territory_id))

    def select_bus(series_id: str, view_state: ViewState, tab_name: str, territory_id: int) -> None:
        view = get_view(territory_id, series_id, view_state["task"])
        _show_series(view, view_state["period"], tab_name)

    grid.register_rows_callback(app, "load-overload-risk", [TERRITORY], load_bus_table)
    grid.register_selection_callback(
        app, "load-overload-risk", [VIEW_STATE, TAB, TERRITORY], select_bus
    )

    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("query", "pinZoomedSeries"),
        Input("load-chart", "relayoutData"),
        VIEW_STATE,
        prevent_initial_call=True,
    )

    @app.callback(Input("load-tabs", "value"), VIEW_STATE, TERRITORY, prevent_initial_call=True)
    @require_viewer
    def open_tab(tab_name: str, view_state: ViewState, territory_id: int) -> None:
        view = get_view(territory_id, view_state["series"], view_state["task"])
        content = tabs.build_tab_content(view, tab_name)
        set_props(tabs.get_content_id(tab_name), {"children": content})
        # The series keeps the form on its bus if a new forecast changes the ranking.
        update_url_query(tab=tab_name, series=view.series_id)

    @app.callback(
        Input("load-task", "value"), VIEW_STATE, TAB, TERRITORY, prevent_initial_call=True
    )
    @require_viewer
    def switch_task(
        task_name: str, view_state: ViewState, tab_name: str, territory_id: int
    ) -> None:
        if task_name != view_state["task"]:
            view = get_view(territory_id, view_state["series"], task_name)
            _show_series(view, view_state["period"], tab_name)

    @app.callback(
        Input("load-chart", "clickData"),
        Input("load-temperature-offset", "value"),
        VIEW_STATE,
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_viewer
    def update_selection(
        click: Event | None, offset_value: str, view_state: ViewState, territory_id: int
    ) -> None:
        if len(ctx.triggered) > 1:  # Both inputs trigger when the panel is rendered.
            return
        view = get_view(territory_id, view_state["series"], view_state["task"])
        row = view_state["row"]
        if click and ctx.triggered_id == "load-chart":
            row = view.find_nearest_row(pd.Timestamp(click["points"][0]["x"]))
        time = view.table["time"].iloc[row].strftime(URL_TIME_FORMAT)
        update_url_query(series=view.series_id, time=time, offset=offset_value)
        offset_c = float(offset_value)
        period = view_state["period"]
        set_props("load-view-state", {"data": panel.create_view_state(view, row, period)})
        set_props("load-explanation", {"children": panel.build_explanation(view, row, offset_c)})
        set_props("load-chart", {"figure": chart.build_figure(view, row, offset_c, period)})


def _register_adjustment_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(
        Input("load-adjust", "n_clicks"),
        [
            State(f"load-{name}", "value")
            for name in ("start", "end", "change", "other-series", "reason")
        ],
        FORM_KEY,
        VIEW_STATE,
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def create_adjustment(
        click_count: int | None,
        start: str | None,
        end: str | None,
        change_text: str,
        other_ids: list[str],
        reason: str,
        form_key: str,
        view_state: ViewState,
        territory_id: int,
    ) -> None:
        if not click_count:
            return
        if not start or not end:
            notify(tr("The end must come after the start, within a year."))
            return
        forecasts = _load_forecasts(state, territory_id)
        if adjustment_tab.ALL_SERIES_OPTION in other_ids:
            other_ids = forecasts.overload_risks["series_id"].tolist()
        change, is_percentage = adjustments.parse_change(change_text)
        request = AdjustmentCreate(
            series=[view_state["series"], *other_ids],
            start=datetime.fromisoformat(start),
            end=datetime.fromisoformat(end),
            change_mw=None if is_percentage else change,
            change_pct=change if is_percentage else None,
            reason=reason,
        )
        adjustments.submit_adjustment(forecasts, request, form_key)
        notify(tr("The forecast is adjusted."), "green")
        for input_id in ("load-change", "load-reason"):
            set_props(input_id, {"value": ""})
        set_props("load-other-series", {"value": []})
        update_url_query(series=view_state["series"])
        navigate()

    @app.callback(
        Input({"withdraw": ALL}, "n_clicks"),
        State("load-form-key", "data", allow_optional=True),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def withdraw_adjustment(
        click_counts: list[int | None], form_key: str, territory_id: int
    ) -> None:
        if any(click_counts):
            snapshot = _load_snapshot(state, territory_id)
            adjustments.submit_withdrawal(snapshot, ctx.triggered_id["withdraw"], form_key)
            navigate()
