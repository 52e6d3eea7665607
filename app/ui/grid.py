"""A sortable AG Grid table of any length, of which the browser fetches only the visible rows."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from dash import Dash, Input, Output, State, html, no_update

from app.accounts.roles import require_viewer
from app.i18n import tr
from app.ui.components import Grid
from app.ui.navigation import Component, Event
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn, format_cells

BLOCK_ROW_COUNT = 60
SEVERITY_SUFFIX = ":severity"
"""A row holds the severity of a cell under the column's name with this suffix."""

type BlockLabeler = Callable[[pd.DataFrame], pd.DataFrame]
"""Adds text columns to one block of rows, where computing them for all rows would be slow."""
type GridData = tuple[pd.DataFrame, Sequence[GridColumn]]


def build_grid(
    grid_id: str,
    columns: Sequence[GridColumn],
    sorted_by: str | None,
    *,
    table: pd.DataFrame | None = None,
    add_labels: BlockLabeler | None = None,
    empty_text: str | None = None,
) -> Component:
    """Build a grid, initially sorted in descending order of the column `sorted_by`.

    `register_rows_callback` supplies its rows. If `table` is given, the layout includes its first
    block, and the grid opens without a request. `empty_text` says why there are no rows.
    """
    first_block = None
    if table is not None:
        sort_model = [{"colId": sorted_by, "sort": "desc"}] if sorted_by else []
        request = {"startRow": 0, "endRow": BLOCK_ROW_COUNT, "sortModel": sort_model}
        first_block = get_grid_rows(request, table, columns, add_labels)
    definitions = [_build_column_definition(column, sorted_by) for column in columns]
    # static/web/shell.css shows each message in the matching state of the grid.
    children = [
        Grid(
            id=grid_id, columns=definitions, blockRowCount=BLOCK_ROW_COUNT, firstBlock=first_block
        ),
        html.P(tr("Loading…"), className="grid-message grid-loading"),
        html.P(empty_text or tr("No rows"), className="grid-message grid-empty"),
    ]
    return html.Div(children, className="grid-frame")


def _build_column_definition(column: GridColumn, sorted_by: str | None) -> dict[str, object]:
    definition: dict[str, object] = {
        "field": column.name,
        "headerName": str(column.label),
        "headerTooltip": str(column.label),
        "flex": column.width,
        "minWidth": 50,
        "sortingOrder": ["desc", "asc"] if column.formatter else ["asc", "desc"],
        "initialSort": "desc" if column.name == sorted_by else None,
    }
    cell_classes = ["forecast-value"] if column.is_forecast else []
    if column.formatter:
        definition["headerClass"] = "ag-right-aligned-header"
        cell_classes.append("ag-right-aligned-cell")
    else:
        definition["tooltip"] = True
        cell_classes.append("has-tooltip")
    definition["cellClass"] = cell_classes
    if column.get_severity:
        definition["severityField"] = column.name + SEVERITY_SUFFIX
        definition["severityClasses"] = {str(level): level.class_name for level in SeverityLevel}
    return definition


def register_rows_callback(
    app: Dash,
    grid_id: str,
    states: Sequence[State],
    load_data: Callable[..., GridData],
    add_labels: BlockLabeler | None = None,
) -> None:
    """Serve the grid's row requests from `load_data`, which receives the values of `states`."""

    @app.callback(
        Output(grid_id, "response"),
        Input(grid_id, "request"),
        *states,
        prevent_initial_call=True,
    )
    @require_viewer
    def serve_rows(request: Event | None, *state_values: object) -> object:
        if not request:
            return no_update
        table, columns = load_data(*state_values)
        return get_grid_rows(request, table, columns, add_labels)


def register_selection_callback(
    app: Dash, grid_id: str, states: Sequence[State], select_row: Callable[..., None]
) -> None:
    """Call `select_row` with a clicked row's index label, as a str, and the values of `states`."""

    @app.callback(Input(grid_id, "selection"), *states, prevent_initial_call=True)
    @require_viewer
    def handle_selection(selection: Event | None, *state_values: object) -> None:
        if selection:
            select_row(selection["row"], *state_values)


def get_grid_rows(
    request: Event,
    table: pd.DataFrame,
    columns: Sequence[GridColumn],
    add_labels: BlockLabeler | None = None,
) -> dict[str, Any]:
    """Return the response to `request`. Each row holds its index label under `row`."""
    index = table.index
    if request["sortModel"]:
        sort = request["sortModel"][0]
        is_ascending = sort["sort"] == "asc"
        index = table[sort["colId"]].sort_values(ascending=is_ascending, kind="stable").index
    block = table.loc[index[request["startRow"] : request["endRow"]]]
    if add_labels:
        block = add_labels(block)
    rows = format_cells(block, columns).assign(row=block.index.astype(str))
    for column in columns:
        if column.get_severity:
            levels = [level or "" for level in column.list_severities(block)]
            rows[column.name + SEVERITY_SUFFIX] = levels
    return {"rowData": rows.to_dict("records"), "rowCount": len(table)}
