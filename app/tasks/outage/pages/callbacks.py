"""The callbacks of the outage forecast's view."""

import pandas as pd
from dash import Dash, Input, Output, State, ctx, set_props

from app.accounts.roles import require_admin, require_viewer
from app.core.parameters import AreaLevel
from app.db import territories
from app.db.tables import Job, Operation
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.outage import bulletins
from app.tasks.outage.pages import (
    area_tab,
    bulletins_tab,
    cell_panel,
    map_marks,
    scenarios_tab,
    storm_map,
    toolbar,
)
from app.tasks.outage.pages.layout import (
    FORECAST_BUTTON_ID,
    VIEW_STATE_ID,
    ViewState,
    load_storm_context,
    request_layer_data,
)
from app.tasks.outage.pages.routes import PATH, build_tile_url
from app.tasks.outage.pages.scenario_callbacks import register_scenario_callbacks
from app.tasks.outage.presentation import layers, tables, track_geometry
from app.tasks.outage.service import TableName
from app.tasks.outage.storm_view import StormView
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.ui import formatting
from app.ui.forecast_controls import register_forecast_callback
from app.ui.grid import GridData, register_rows_callback, register_selection_callback
from app.ui.map import to_leaflet_bounds
from app.ui.navigation import TERRITORY, Component, Event, build_url, navigate, update_url_query
from app.web.state import WebState

VIEW_STATE = State(VIEW_STATE_ID, "data")

type NumberInputValue = float | str | None
"""An empty Mantine number input has the value ""."""


def register_callbacks(app: Dash, state: WebState) -> None:
    _register_form_callbacks(app, state)
    _register_map_callbacks(app, state)
    register_scenario_callbacks(app, state)
    for name in tables.TITLES:
        _register_table_callbacks(app, state, name)

    @app.callback(
        Input("storm-tabs", "value"),
        VIEW_STATE,
        State(scenarios_tab.SELECTION_ID, "value", allow_optional=True),
        prevent_initial_call=True,
    )
    @require_viewer
    def open_tab(tab: str, view_state: ViewState, compared_ids: list[str] | None) -> None:
        if tab == "bulletins":
            children = bulletins_tab.build_bulletins_tab(load_storm_context(state, view_state))
            set_props("storm-bulletins", {"children": children})
        elif tab == scenarios_tab.TAB_NAME:
            storm_context = load_storm_context(state, view_state)
            children = scenarios_tab.build_scenarios_tab(storm_context, compared_ids)
            set_props(scenarios_tab.CONTENT_ID, {"children": children})

    @app.callback(Input(area_tab.LEVEL_SWITCH_ID, "value"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def switch_level(level: AreaLevel, view_state: ViewState) -> None:
        view_state["level"] = level
        storm_context = load_storm_context(state, view_state)
        grid = area_tab.build_area_grid(storm_context)
        controls = toolbar.build_output_controls(storm_context.view, level)
        set_props(VIEW_STATE_ID, {"data": view_state})
        set_props(area_tab.GRID_CONTAINER_ID, {"children": grid})
        set_props(toolbar.OUTPUT_CONTROLS_ID, {"children": controls})
        update_url_query(level=level)


def _select_cell(view: StormView, row: int) -> None:
    set_props("storm-cell", {"children": [cell_panel.build_cell_panel(view, row)]})
    set_props(storm_map.SELECTION_ID, {"children": storm_map.build_selection(view, row)})
    update_url_query(cell=view.get_cell(row)["cell_id"])


def _register_form_callbacks(app: Dash, state: WebState) -> None:
    db = state.context.db
    scheduler = state.scheduler

    def submit_forecast(territory_id: int, view_state: ViewState) -> list[Job]:
        if view_state["storm"] is None:
            return []
        snapshot = Snapshot.load_current(db, territories.get_territory(db, territory_id))
        storm = StormRepository(snapshot).find_storm(view_state["storm"])
        for bulletin in storm.bulletins:
            if bulletin.id == view_state["bulletin"]:
                options = bulletins.build_options(storm, bulletin)
                return [scheduler.submit_task(territory_id, Operation.PREDICT, OUTAGE, options)]
        return []

    register_forecast_callback(app, FORECAST_BUTTON_ID, submit_forecast, [VIEW_STATE])

    @app.callback(
        Input("storm-apply-scenario", "n_clicks"),
        State("storm-east_km", "value"),
        State("storm-north_km", "value"),
        State("storm-stronger_pct", "value"),
        State("storm-layer", "value"),
        VIEW_STATE,
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_viewer
    def apply_scenario(
        _click_count: int,
        east_km: NumberInputValue,
        north_km: NumberInputValue,
        stronger_pct: NumberInputValue,
        layer_name: str,
        view_state: ViewState,
        territory_id: int,
    ) -> None:
        url = build_url(
            PATH,
            territory=territory_id,
            storm=view_state["storm"],
            forecast=view_state["run"],
            layer=layer_name,
            level=view_state.get("level"),
            east_km=east_km or None,
            north_km=north_km or None,
            stronger_pct=stronger_pct or None,
        )
        navigate(url)

    @app.callback(
        Input("storm-levels", "n_clicks"),
        TERRITORY,
        [State(f"storm-level-{name}", "value") for name in ResponseLevels.NAMES],
        prevent_initial_call=True,
    )
    @require_admin
    def save_levels(_click_count: int, territory_id: int, *percents: NumberInputValue) -> None:
        levels = ResponseLevels.model_validate({"from_pct": [percent or 0 for percent in percents]})
        levels.save(db, territories.get_territory(db, territory_id))
        navigate()


def _register_map_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(
        Output("storm-tiles", "url"),
        Output("storm-legend", "children"),
        Output("storm-layer", "value"),
        Input("storm-layer", "value"),
        Input("storm-time", "value", allow_optional=True),
        VIEW_STATE,
        prevent_initial_call=True,
    )
    @require_viewer
    def switch_layer(
        layer_name: str, step: int | None, view_state: ViewState
    ) -> tuple[str, list[Component], str]:
        """Show the selected layer. Moving the time slider selects the instantaneous wind."""
        storm_context = load_storm_context(state, view_state)
        view = storm_context.view
        if ctx.triggered_id == "storm-time" and step is not None:
            layer_name = layers.INSTANT_WIND_LAYER
            overlay = track_geometry.TrackOverlay.from_forecast(storm_context)
            rings = map_marks.build_wind_rings(overlay, view.step_times[step])
            set_props(storm_map.RINGS_ID, {"children": rings})
            time_label = formatting.format_short_datetime(pd.Timestamp(view.step_times[step]))
            set_props("storm-time-label", {"children": time_label})
        if layer_name == layers.INSTANT_WIND_LAYER:
            update_url_query(layer=layer_name, step=step)
        else:
            update_url_query(layer=layer_name)
        request_layer_data(state, view, layer_name)
        tile_url = build_tile_url(view, layer_name, step or 0)
        return tile_url, storm_map.build_legend(view, layer_name), layer_name

    @app.callback(Input("storm-zoom-toggle", "n_clicks"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def toggle_zoom(click_count: int, view_state: ViewState) -> None:
        """Alternate between the bounds of the full track and the initial bounds."""
        storm_context = load_storm_context(state, view_state)
        if click_count % 2:
            limits = layers.get_cell_map(storm_context).get_pan_bounds(wide=True)
            bounds = track_geometry.compute_track_bounds(storm_context.view, limits)
            label = tr("Territory")
        else:
            bounds = track_geometry.compute_initial_bounds(storm_context.view)
            label = tr("Whole track")
        viewport = {"bounds": to_leaflet_bounds(bounds), "transition": "fitBounds"}
        set_props("storm-map", {"viewport": viewport})
        set_props("storm-zoom-toggle", {"children": label})

    @app.callback(Input("storm-map", "clickData"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def select_clicked_cell(click: Event, view_state: ViewState) -> None:
        view = load_storm_context(state, view_state).view
        row = layers.find_clicked_row(click, view)
        if row is not None:
            _select_cell(view, row)


def _register_table_callbacks(app: Dash, state: WebState, name: TableName) -> None:
    def load_rows(view_state: ViewState) -> GridData:
        storm_context = load_storm_context(state, view_state)
        table = tables.get_sorted_table(storm_context, name)
        return table, tables.list_grid_columns(storm_context, name)

    def select_row(row_label: str, view_state: ViewState) -> None:
        """Move the map to the clicked row, and select its cell if it has one."""
        storm_context = load_storm_context(state, view_state)
        view = storm_context.view
        index = int(row_label)
        record = storm_context.get_table(name).iloc[index]
        viewport: dict[str, object]
        if name == "districts" and storm_context.level:
            cell_row = int(record["worst_row"])
            bounds = view.compute_area_bounds(storm_context.level, record["area"])
            viewport = {"bounds": to_leaflet_bounds(bounds)}
        else:
            cell_row = index if name == "cells" else int(record.get("cell_row", -1))
            viewport = {"center": [record["lat"], record["lon"]], "transition": "panTo"}
        if cell_row >= 0:
            _select_cell(view, cell_row)
        set_props("storm-map", {"viewport": viewport})

    register_rows_callback(app, f"storm-{name}", [VIEW_STATE], load_rows)
    register_selection_callback(app, f"storm-{name}", [VIEW_STATE], select_row)
