"""The callbacks of the restoration view."""

from dash import Dash, Input, State, set_props

from app.accounts.roles import require_viewer
from app.core.parameters import AreaLevel
from app.services.explanations import get_forecast_run
from app.tasks.outage.pages import storm_map
from app.tasks.outage.presentation.layers import find_clicked_row
from app.tasks.outage.task import OUTAGE
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import area_panel, live_map, live_tables
from app.tasks.situation.pages import restoration_panel as panel
from app.tasks.situation.pages.restoration_panel import LiveState
from app.tasks.storms.areas import TOTAL_NAME
from app.ui.grid import GridData, register_rows_callback, register_selection_callback
from app.ui.map import to_leaflet_bounds
from app.ui.navigation import Event, update_url_query
from app.web.state import WebState

LIVE_STATE = State(panel.STATE_ID, "data")


def register_callbacks(app: Dash, state: WebState) -> None:
    _register_selection_callbacks(app, state)
    _register_map_callbacks(app, state)
    _register_table_callbacks(app, state)


def _select_area(live: LiveView, level: AreaLevel, area: str) -> None:
    for container_id, children in panel.build_selection_content(live, level, area).items():
        set_props(container_id, {"children": children})
    set_props(area_panel.SHOW_TOTAL_CONTAINER_ID, {"hidden": level == "total"})
    if level == "total":
        update_url_query(area=None, area_level=None)
    else:
        update_url_query(area=area, area_level=level)


def _select_cell(live: LiveView, row: int) -> None:
    _select_area(live, "cell", live.cells["cell_id"].iloc[row])


def _register_selection_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(
        Input(area_panel.SHOW_TOTAL_ID, "n_clicks"), LIVE_STATE, prevent_initial_call=True
    )
    @require_viewer
    def select_total(_click_count: int, live_state: LiveState) -> None:
        live = LiveView.load(state.context, live_state["run"])
        _select_area(live, "total", TOTAL_NAME)
        set_props(live_map.MAP_ID, {"viewport": {"bounds": to_leaflet_bounds(live.bounds)}})


def _register_map_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(Input(live_map.LAYER_SWITCH_ID, "value"), LIVE_STATE, prevent_initial_call=True)
    @require_viewer
    def switch_layer(layer_name: str, live_state: LiveState) -> None:
        outage_run_id = live_state["outage_run"]
        outage = get_forecast_run(state.context, outage_run_id, OUTAGE) if outage_run_id else None
        live = LiveView.load(state.context, live_state["run"])
        tiled = live_map.list_layers(live, outage)[layer_name]
        set_props(live_map.TILES_ID, {"url": tiled.url})
        set_props(live_map.LEGEND_ID, {"children": storm_map.build_layer_legend(tiled.layer)})
        update_url_query(layer=layer_name)

    @app.callback(Input(live_map.MAP_ID, "clickData"), LIVE_STATE, prevent_initial_call=True)
    @require_viewer
    def select_clicked_cell(click: Event, live_state: LiveState) -> None:
        live = LiveView.load(state.context, live_state["run"])
        row = find_clicked_row(click, live)
        if row is not None:
            _select_cell(live, row)


def _register_table_callbacks(app: Dash, state: WebState) -> None:
    @app.callback(
        Input(live_tables.LEVEL_SWITCH_ID, "value"),
        Input(live_tables.SEARCH_ID, "value"),
        LIVE_STATE,
        prevent_initial_call=True,
    )
    @require_viewer
    def filter_areas(level_name: str, search: str | None, live_state: LiveState) -> None:
        live = LiveView.load(state.context, live_state["run"])
        level = live.resolve_level(level_name)
        live_state["level"] = level
        live_state["search"] = search or ""
        grid = live_tables.build_area_grid(live, level, live_state["search"])
        set_props(panel.STATE_ID, {"data": live_state})
        set_props(live_tables.GRID_CONTAINER_ID, {"children": grid})
        set_props(panel.EXPORT_ID, {"children": panel.build_export_control(live, level)})
        update_url_query(level=level, search=search or None)

    def load_areas(live_state: LiveState) -> GridData:
        live = LiveView.load(state.context, live_state["run"])
        return live_tables.load_areas(live, live_state["level"], live_state["search"])

    def select_area_row(row_label: str, live_state: LiveState) -> None:
        live = LiveView.load(state.context, live_state["run"])
        level = live_state["level"]
        area = live.restoration.get_areas(level).names[int(row_label)]
        _select_area(live, level, area)
        bounds = live.compute_area_bounds(level, area)
        west, south, east, north = bounds
        viewport: dict[str, object] = {"bounds": to_leaflet_bounds(bounds)}
        if level == "cell":
            viewport = {"center": [(south + north) / 2, (west + east) / 2], "transition": "panTo"}
        set_props(live_map.MAP_ID, {"viewport": viewport})

    def load_sites(live_state: LiveState) -> GridData:
        return live_tables.load_sites(LiveView.load(state.context, live_state["run"]))

    def select_site_row(row_label: str, live_state: LiveState) -> None:
        live = LiveView.load(state.context, live_state["run"])
        site = live.sites.iloc[int(row_label)]
        if site["cell_row"] >= 0:
            _select_cell(live, site["cell_row"])
        viewport = {"center": [site["lat"], site["lon"]], "transition": "panTo"}
        set_props(live_map.MAP_ID, {"viewport": viewport})

    register_rows_callback(app, live_tables.AREA_GRID_ID, [LIVE_STATE], load_areas)
    register_selection_callback(app, live_tables.AREA_GRID_ID, [LIVE_STATE], select_area_row)
    register_rows_callback(app, live_tables.SITE_GRID_ID, [LIVE_STATE], load_sites)
    register_selection_callback(app, live_tables.SITE_GRID_ID, [LIVE_STATE], select_site_row)
