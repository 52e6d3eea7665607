"""The callbacks of the Line loss page."""

from dash import Dash, Input, Output, State, no_update, set_props

from app.accounts.roles import require_admin, require_viewer
from app.core.types import JsonObject
from app.db import territories
from app.services.context import AppContext
from app.tasks.line_loss import service
from app.tasks.line_loss.classification import Thresholds
from app.tasks.line_loss.pages import area_list, area_panel, inspection_callbacks, layout
from app.tasks.line_loss.pages.layout import ViewState
from app.tasks.line_loss.schemas import AreaFilters, AreaOrder
from app.ui import grid
from app.ui.navigation import TERRITORY, Event, PageUrl, build_url, navigate, update_url_query
from app.web.state import WebState

VIEW_STATE = State(layout.VIEW_STATE_ID, "data")


def register_callbacks(app: Dash, state: WebState) -> None:
    _register_grid_callbacks(app, state.context)
    _register_sort_callback(app)
    inspection_callbacks.register_callbacks(app, state.context)
    for plot_name in service.PLOT_COLUMNS:
        _register_plot_callbacks(app, state.context, plot_name)
    _register_thresholds_callback(app, state.context)


def _show_area(context: AppContext, view_state: ViewState, row: int) -> None:
    """Show the area at position `row` of the run's table in the panel, and put it in the URL."""
    view = service.get_view(context, view_state["run"])
    set_props(area_panel.PANEL_ID, {"children": area_panel.build_contents(view, row)})
    update_url_query(area=view.areas["transformer_id"][row], number=None)


def _register_grid_callbacks(app: Dash, context: AppContext) -> None:
    def load_grid_data(view_state: ViewState) -> grid.GridData:
        view = service.get_view(context, view_state["run"])
        areas = view.filter_areas(AreaFilters.model_validate(view_state["filters"]))
        return areas, area_list.list_grid_columns(view)

    def select_row(row_label: str, view_state: ViewState) -> None:
        _show_area(context, view_state, int(row_label))

    grid.register_rows_callback(
        app, layout.GRID_ID, [VIEW_STATE], load_grid_data, area_list.label_areas
    )
    grid.register_selection_callback(app, layout.GRID_ID, [VIEW_STATE], select_row)


def _register_sort_callback(app: Dash) -> None:
    @app.callback(
        Output(layout.EXPORT_MENU_ID, "children"),
        Output(layout.ORDER_ID, "data"),
        Input(layout.GRID_ID, "request"),
        State(layout.ORDER_ID, "data"),
        VIEW_STATE,
        prevent_initial_call=True,
    )
    @require_viewer
    def update_export_order(
        request: Event | None, displayed_export: JsonObject, view_state: ViewState
    ) -> object:
        order = AreaOrder()
        if request and request["sortModel"]:
            sort = request["sortModel"][0]
            order = AreaOrder(sort=sort["colId"], order=sort["sort"])
        # Scrolling also requests rows, and replacing the menu would close it.
        export = layout.describe_export(view_state, order)
        if export == displayed_export:
            return no_update, no_update
        return layout.build_export_menu(view_state, order), export


def _register_plot_callbacks(app: Dash, context: AppContext, plot_name: str) -> None:
    graph_id = f"loss-{plot_name}"

    @app.callback(Input(graph_id, "clickData"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def select_point(event: Event | None, view_state: ViewState) -> None:
        if event:
            _show_area(context, view_state, event["points"][0]["customdata"])

    @app.callback(Input(graph_id, "selectedData"), VIEW_STATE, prevent_initial_call=True)
    @require_viewer
    def filter_by_box(event: Event | None, view_state: ViewState) -> None:
        box = event.get("range") if event else None
        if box:
            bounds = [*sorted(box["x"]), *sorted(box["y"])]
            url = PageUrl.parse(view_state["href"])
            query = {**url.query, plot_name: ",".join(f"{bound:.4f}" for bound in bounds)}
            navigate(build_url(url.path, **query))


def _register_thresholds_callback(app: Dash, context: AppContext) -> None:
    @app.callback(
        Input("loss-thresholds", "n_clicks"),
        State("loss-low", "value"),
        State("loss-high", "value"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_admin
    def save_thresholds(
        click_count: int | None, low_pct: float | str, high_pct: float | str, territory_id: int
    ) -> None:
        if click_count:
            # The value of an empty number input is an empty string.
            thresholds = Thresholds(low_pct=float(low_pct or 0), high_pct=float(high_pct or 0))
            thresholds.save(context.db, territories.get_territory(context.db, territory_id))
            navigate()
