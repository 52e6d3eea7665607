"""The grids of a crew plan: by area, by shift, and the crews' moves."""

import pandas as pd
from dash import html

from app.i18n import LazyText, tr
from app.tasks.restoration.crews import service
from app.tasks.restoration.crews.plan import CrewPlan
from app.tasks.restoration.time_columns import mark_passed_times
from app.ui import grid
from app.ui.formatting import format_count, format_short_datetime
from app.ui.navigation import (
    Component,
)
from app.ui.table_format import GridColumn

COLUMN_UNIT_PX = 39
"""The least width of a column of width 1. A table that does not fit scrolls sideways."""
CREWS_COLUMN = GridColumn("crews", LazyText("Crews"), format_count, 2)
AREA_COLUMN = GridColumn("area", LazyText("Work area"), width=4)
RESTORED_COLUMNS = (
    GridColumn("restored_50_at", LazyText("50% restored"), format_short_datetime, 3),
    GridColumn("restored_90_at", LazyText("90% restored"), format_short_datetime, 3),
    GridColumn("restored_99_at", LazyText("99% restored"), format_short_datetime, 3),
)
COLUMNS: dict[service.PlanLayout, tuple[GridColumn, ...]] = {
    "areas": (
        AREA_COLUMN,
        CREWS_COLUMN,
        GridColumn(
            "safe_from", LazyText("Workable from"), format_short_datetime, 3, is_forecast=True
        ),
        *RESTORED_COLUMNS,
        GridColumn("customers_out", LazyText("To restore"), format_count, 3),
        GridColumn("jobs", LazyText("Repair jobs"), format_count, 3),
        GridColumn("critical_jobs", LazyText("For critical sites"), format_count, 3),
        GridColumn("max_crews", LazyText("Maximum crews"), format_count, 3),
    ),
    "shifts": (
        AREA_COLUMN,
        CREWS_COLUMN,
        GridColumn("start", LazyText("Shift starts"), format_short_datetime, 3),
        GridColumn("end", LazyText("Shift ends"), format_short_datetime, 3),
        GridColumn(
            "customers_restored", LazyText("Customers restored"), format_count, 4, is_forecast=True
        ),
        GridColumn("standby", LazyText("Crews on standby"), format_count, 4),
    ),
    "moves": (
        GridColumn("from_area", LazyText("Move from"), width=4),
        GridColumn("to_area", LazyText("Move to"), width=4),
        CREWS_COLUMN,
    ),
}
LAYOUT_LABELS: dict[service.PlanLayout, LazyText] = {
    "areas": LazyText("By area"),
    "shifts": LazyText("By shift"),
    "moves": LazyText("Crew moves"),
}
EMPTY_TEXTS: dict[service.PlanLayout, LazyText] = {
    "areas": LazyText("No repair work remains."),
    "shifts": LazyText("No repair work remains."),
    "moves": LazyText("No crew needs to move to another area."),
}


def list_layouts(plan: CrewPlan) -> list[service.PlanLayout]:
    return [layout for layout in COLUMNS if layout != "moves" or plan.roster is not None]


def list_columns(plan: CrewPlan, layout: service.PlanLayout) -> list[GridColumn]:
    origin = plan.view.summary.origin
    return [
        mark_passed_times(column, origin) if column in RESTORED_COLUMNS else column
        for column in COLUMNS[layout]
    ]


def build_rows(plan: CrewPlan, layout: service.PlanLayout) -> pd.DataFrame:
    """Return a table for display, in which a cell that has a name is called by it."""
    table = service.build_table(plan, layout)
    cells = plan.view.repository.cells
    if plan.level == "cell" and "name" in cells:
        names = cells.set_index("cell_id")["name"]
        for column in table.filter(["area", "from_area", "to_area"]).columns:
            table[column] = table[column].map(names).fillna(table[column])
    return table.fillna({"from_area": tr("Additional crews")})


def build_grid(plan: CrewPlan, layout: service.PlanLayout) -> Component:
    """Build a table's grid. Only that of the open tab includes its first rows."""
    columns = list_columns(plan, layout)
    width_px = COLUMN_UNIT_PX * sum(column.width for column in columns)
    table = build_rows(plan, layout) if layout == "areas" else None
    content = grid.build_grid(
        f"crews-{layout}", columns, None, table=table, empty_text=str(EMPTY_TEXTS[layout])
    )
    return html.Div(html.Div(content, style={"minWidth": width_px}), className="crews-grid")
