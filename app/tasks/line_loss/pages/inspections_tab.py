"""The Inspections tab: the hit rate, and every inspection of the territory."""

from collections.abc import Sequence

import pandas as pd
from dash import html

from app.i18n import LazyText, tr
from app.tasks.line_loss.classification import FINDING_LABELS
from app.tasks.line_loss.inspections.log import InspectionLog
from app.tasks.line_loss.inspections.schemas import (
    OUTCOME_LABELS,
    STATE_LABELS,
    HitRate,
    InspectionFilters,
    InspectionRead,
)
from app.tasks.line_loss.inspections.table import to_export_table
from app.tasks.line_loss.pages.common import (
    INSPECTION_SEVERITIES,
    MAX_FILTER_OPTIONS,
    build_filter_select,
)
from app.ui import forecast_controls, formatting, widgets
from app.ui.components import Store
from app.ui.grid import GridData, build_grid
from app.ui.navigation import Children, Component, PageUrl
from app.ui.table_format import GridColumn

TAB_NAME = "inspections"
GRID_ID = "loss-inspections"
FILTERS_ID = "loss-inspection-filters"
COLUMNS = (
    GridColumn("id", "#", str, 2),
    GridColumn("label", LazyText("Transformer area"), width=6),
    GridColumn("finding", LazyText("Finding when assigned"), width=7),
    GridColumn("assignee", LazyText("Assignee"), width=5),
    GridColumn("due_date", LazyText("Due date"), width=5),
    GridColumn("state", LazyText("State"), width=5, get_severity=lambda row: row["severity"]),
    GridColumn("outcome", LazyText("Outcome"), width=5),
    GridColumn("note", LazyText("Note"), width=4),
)


def parse_filters(url: PageUrl) -> InspectionFilters:
    """Return the tab's filters. The page's `area` parameter selects an area, and is no filter."""
    state = url.query.get("state")
    values = {name: url.query.get(name) for name in ("office", "assignee")}
    return InspectionFilters.model_validate(
        values | {"state": state if state in STATE_LABELS else None}
    )


def get_grid_data(log: InspectionLog, filters: InspectionFilters) -> GridData:
    """Return the matching inspections, indexed by id."""
    items = log.filter_items(filters)
    table = to_export_table(items, log.territory).set_index("id", drop=False)
    severities = [INSPECTION_SEVERITIES.get(item.display_state) for item in items]
    table = table.assign(
        label=table["name"].fillna(table["transformer_id"]),
        due_date=table["due_date"].dt.strftime("%Y-%m-%d"),
        severity=pd.Series(severities, table.index, object),
    )
    return table, COLUMNS


def select_item(
    log: InspectionLog, filters: InspectionFilters, url: PageUrl
) -> InspectionRead | None:
    """Return the inspection that `url` names, or else the newest one that matches `filters`."""
    named_item = log.items_by_id.get(url.get_int("number") or 0)
    return named_item or next(iter(log.filter_items(filters)), None)


def describe_hit_rate(log: InspectionLog) -> str:
    rate = log.hit_rates.overall
    if not rate.closed_count:
        return tr("Hit rate: no closed inspection yet")
    return tr(
        "Hit rate: {rate} ({hits:,} of {closed:,} closed)",
        rate=_format_rate(rate),
        hits=rate.hit_count,
        closed=rate.closed_count,
    )


def _format_rate(rate: HitRate) -> str:
    return formatting.BLANK if rate.hit_rate_pct is None else f"{rate.hit_rate_pct:.0f}%"


def build_export_menu(log: InspectionLog, filters: InspectionFilters) -> Component:
    urls = forecast_controls.build_export_urls(
        "/api/v1/loss/inspections/file",
        forecast_controls.TABLE_FORMATS,
        territory=log.territory.name,
        **filters.model_dump(exclude_none=True),
    )
    return forecast_controls.build_export_menu(urls)


def build_layout(
    log: InspectionLog, filters: InspectionFilters, build_href: widgets.UrlBuilder
) -> list[Component]:
    if log.items:
        empty_text = tr("No inspection matches these filters.")
    else:
        empty_text = tr(
            "No inspection has been assigned. Select an area in the list to assign one."
        )
    table, columns = get_grid_data(log, filters)
    grid = build_grid(GRID_ID, columns, sorted_by=None, table=table, empty_text=empty_text)
    return [
        _build_hit_rate_card(log),
        html.Div(_list_filter_selects(log, filters, build_href), className="toolbar"),
        html.Div(grid, className="table-panel"),
        Store(id=FILTERS_ID, data=filters.model_dump()),
    ]


def _list_filter_selects(
    log: InspectionLog, filters: InspectionFilters, build_href: widgets.UrlBuilder
) -> list[Component]:
    def to_options(names: Sequence[str | None]) -> dict[str, str]:
        distinct_names = list(dict.fromkeys(filter(None, names)))[:MAX_FILTER_OPTIONS]
        return {name: name for name in sorted(distinct_names)}

    offices = to_options([filters.office, *(item.office for item in log.items)])
    assignees = to_options([filters.assignee, *(item.assignee for item in log.items)])
    selects = [
        ("office", tr("Office"), tr("All offices"), offices),
        ("assignee", tr("Assignee"), tr("All assignees"), assignees),
    ]
    return [
        *(build_filter_select(*select, 160, build_href) for select in selects if select[-1]),
        build_filter_select("state", tr("State"), tr("Any state"), STATE_LABELS, 160, build_href),
    ]


def _build_hit_rate_card(log: InspectionLog) -> Component:
    report = log.hit_rates
    if not report.by_finding:
        return None

    def build_row(label: Children, rate: HitRate) -> list[Children]:
        counts = [rate.closed_count, rate.hit_count, *rate.outcome_counts.values()]
        texts = map(formatting.format_count, [*counts, rate.recovered_kwh])
        return [label, html.Strong(_format_rate(rate)), *texts]

    rates = dict(report.by_finding)
    spot_checks = rates.pop("ordinary", None)
    rows = [build_row(html.Strong(tr("All suspected areas")), report.overall)]
    rows += [build_row(str(FINDING_LABELS[name]), rate) for name, rate in rates.items()]
    if spot_checks:
        rows.append(build_row(tr("Not suspected (spot checks)"), spot_checks))
    headings = [
        tr("Finding when assigned"),
        tr("Hit rate"),
        tr("Inspected"),
        tr("Hits"),
        *map(str, OUTCOME_LABELS.values()),
        tr("Recovered (kWh)"),
    ]
    caption = tr("A hit is any fault found or, for “High but expected”, a technical loss.")
    footer = [widgets.build_caption(caption), widgets.build_simulated_badge(report.is_simulated)]
    table = widgets.build_numeric_table(headings, rows, id="loss-hit-rates")
    return html.Div([table, html.Div(footer, className="toolbar")], className="card hit-rates")
