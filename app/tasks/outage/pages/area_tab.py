"""The tab with the forecast by county, district, office or feeder."""

import dash_mantine_components as dmc
from dash import html

from app.i18n import tr
from app.tasks.outage.presentation import tables
from app.tasks.outage.service import StormContext, TableName
from app.tasks.storms.areas import LEVEL_LABELS
from app.ui import widgets
from app.ui.grid import build_grid
from app.ui.navigation import Component

LEVEL_SWITCH_ID = "storm-area-level"
GRID_CONTAINER_ID = "storm-area-grid"


def build_area_tab(storm_context: StormContext) -> tuple[str, Component]:
    """Return the tab's label and content. It has a level switch if there are several levels."""
    levels = storm_context.view.dividing_levels
    if len(levels) == 1:
        return tables.get_title(storm_context, "districts"), build_area_grid(storm_context)
    switch = dmc.SegmentedControl(
        id=LEVEL_SWITCH_ID,
        data=widgets.to_options({level: LEVEL_LABELS[level] for level in levels}),
        value=storm_context.level,
        size="xs",
        transitionDuration=0,
    )
    grid = html.Div(build_area_grid(storm_context), id=GRID_CONTAINER_ID)
    return tr("By area"), html.Div([switch, grid], className="area-tab")


def build_area_grid(storm_context: StormContext) -> Component:
    grid = build_table_grid(storm_context, "districts", is_open=True)
    # A new key remounts the grid, which discards the rows that it has cached for another level.
    return html.Div(grid, key=storm_context.level, className="area-grid")


def build_table_grid(storm_context: StormContext, name: TableName, *, is_open: bool) -> Component:
    """Build a table's grid. Only that of the open tab includes its first rows."""
    table = tables.get_sorted_table(storm_context, name) if is_open else None
    columns = tables.list_grid_columns(storm_context, name)
    return build_grid(f"storm-{name}", columns, sorted_by=None, table=table)
