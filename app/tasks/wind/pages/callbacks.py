"""The Wind page's callbacks."""

import pandas as pd
from dash import Dash, Input, State, set_props

from app.accounts.roles import require_viewer
from app.modeling.diagnostics import ShapSample
from app.services.explanations import get_forecast_run
from app.services.task import ForecastTask
from app.tasks.wind.pages import forecast_charts, quality_tabs
from app.tasks.wind.pages.layout import VIEW_STATE_ID, ViewState
from app.tasks.wind.service import FarmView, find_nearest_row, get_fleet_view
from app.tasks.wind.task import WIND
from app.ui import shap_views
from app.ui.navigation import URL_TIME_FORMAT, Event, update_url_query
from app.web.state import WebState

VIEW_STATE = State(VIEW_STATE_ID, "data")


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context

    def get_farm_view(view_state: ViewState) -> FarmView:
        series_id = view_state["series"]
        assert series_id, "only a farm's tabs have controls with callbacks"
        run = get_forecast_run(context, view_state["run"], WIND)
        return get_fleet_view(context, run).get_farm_view(series_id)

    @app.callback(Input("wind-chart", "clickData"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def select_time(click: Event | None, view_state: ViewState) -> None:
        if not click:
            return
        view = get_farm_view(view_state)
        row = find_nearest_row(view.table, pd.Timestamp(click["points"][0]["x"]))
        set_props("wind-explanation", {"children": forecast_charts.build_explanation(view, row)})
        figure = forecast_charts.build_farm_figure(view, row, view_state["period"])
        set_props("wind-chart", {"figure": figure})
        update_url_query(time=view.table["time"][row].strftime(URL_TIME_FORMAT))

    def load_estimate_shap(view_state: ViewState) -> tuple[ForecastTask, ShapSample]:
        shap = get_farm_view(view_state).estimate_shap
        assert shap, "the tab has no controls if the farm has no estimate"
        return quality_tabs.ESTIMATE_TASK, shap

    shap_views.register_callbacks(
        app, quality_tabs.ESTIMATE_ID_PREFIX, [VIEW_STATE], load_estimate_shap
    )
