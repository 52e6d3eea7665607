"""The layout of the Line loss page: toolbar, filters, inspection list and area panel."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

import dash_mantine_components as dmc
import pandas as pd
from dash import html

from app.core.types import JsonObject
from app.db.tables import Territory
from app.i18n import tr
from app.tasks.line_loss import service
from app.tasks.line_loss.classification import (
    FINDING_LABELS,
    STATUS_LABELS,
    Thresholds,
)
from app.tasks.line_loss.importers import LOSSES_FILE
from app.tasks.line_loss.inspections.log import AREA_STATE_LABELS, InspectionLog
from app.tasks.line_loss.pages import (
    area_list,
    area_panel,
    cluster_views,
    inspection_forms,
    inspections_tab,
)
from app.tasks.line_loss.pages.common import (
    MAX_FILTER_OPTIONS,
    PATH,
    build_filter_select,
)
from app.tasks.line_loss.schemas import AreaFilters, AreaOrder
from app.tasks.line_loss.service import PLOT_COLUMNS, LossView
from app.tasks.line_loss.task import LOSS
from app.ui import explanation_panel, forecast_controls, tabs, widgets
from app.ui.components import Store
from app.ui.grid import build_grid
from app.ui.navigation import Component, PageUrl
from app.web.state import WebState

GRID_ID = "loss-list"
VIEW_STATE_ID = "loss-view-state"
EXPORT_MENU_ID = "loss-export"
ORDER_ID = "loss-order"
"""The store of `describe_export` for the displayed export links."""


class ViewState(TypedDict):
    """The contents of the `VIEW_STATE_ID` store."""

    run: int
    filters: dict[str, str]
    """The result of `AreaFilters.to_query`."""
    href: str
    """The page's URL, with its tab and filters."""


@dataclass(frozen=True)
class TabContent:
    main: list[Component]
    panel: list[Component]
    export_menu: Component


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    forecast = service.get_current_loss_forecast(state.context, territory)
    forecast_controls.refresh_page_forecast(state, forecast)
    view = service.get_view(state.context, forecast.run.id) if forecast.run else None
    log = view.inspections if view else InspectionLog.load(state.context, territory)
    if view is None and not log.items:
        return _build_empty_state(is_pending=forecast.has_inputs)

    filters = AreaFilters.model_validate(url.query)
    areas = view.filter_areas(filters) if view else pd.DataFrame()
    tab_labels = {}
    if view:
        tab_labels["list"] = tr("Inspection list ({count:,})", count=len(areas))
        tab_labels["clusters"] = tr("Clusters")
    tab_labels[inspections_tab.TAB_NAME] = tr(
        "Assignments ({count:,} open)", count=len(log.open_items)
    )
    selected_tab = tabs.get_selected_tab(url, tab_labels)
    build_href = widgets.make_url_builder(
        PATH, territory=territory.id, view=selected_tab, **filters.to_query()
    )
    if view and selected_tab != inspections_tab.TAB_NAME:
        content = _build_area_tab(view, filters, selected_tab, url, build_href)
    else:
        content = _build_inspections_tab(view, log, url, build_href)

    tab_bar = tabs.build_link_tabs(
        tab_labels, selected_tab, build_href, subtitle=inspections_tab.describe_hit_rate(log)
    )
    main_pane = html.Div([tab_bar, *content.main], className="pane")
    attributes: dict[str, Any] = {"data-follows-grid": True}
    panel = explanation_panel.build_explanation_card(area_panel.PANEL_ID, content.panel)
    warnings = LOSS.list_warnings(view.loaded_run.summary) if view else []
    stale_notices = forecast_controls.list_stale_notices(forecast)
    return html.Div(
        [
            _build_toolbar(view, areas, content.export_menu, build_href),
            forecast_controls.build_warning_list(warnings, stale_notices),
            html.Div([main_pane, panel], className="split", **attributes),
        ],
        className="full-page",
    )


def _build_area_tab(
    view: LossView,
    filters: AreaFilters,
    tab_name: str,
    url: PageUrl,
    build_href: widgets.UrlBuilder,
) -> TabContent:
    """Build the list or the clusters."""
    areas = view.filter_areas(filters)
    body: Component
    if areas.empty:
        message = html.P(tr("No transformer area matches these filters."), className="dimmed")
        body = html.Div(message, className="card")
    elif tab_name == "list":
        columns = area_list.list_grid_columns(view)
        grid = build_grid(
            GRID_ID, columns, sorted_by=None, table=areas, add_labels=area_list.label_areas
        )
        body = html.Div(grid, className="table-panel")
    else:
        body = cluster_views.build_layout(view, filters, build_href)

    row = view.loaded_run.find_row(url.query["area"]) if "area" in url.query else None
    if row is None and not areas.empty:
        row = areas.index[0]
    run_id = view.loaded_run.run.id
    view_state = ViewState(run=run_id, filters=filters.to_query(), href=build_href())
    return TabContent(
        main=[
            _build_filter_bar(view, filters, build_href),
            body,
            Store(id=VIEW_STATE_ID, data=dict(view_state)),
            Store(id=ORDER_ID, data=describe_export(view_state, AreaOrder())),
        ],
        panel=(
            [widgets.build_caption(tr("No area is selected."))]
            if row is None
            else area_panel.build_contents(view, row, url.get_int("number"))
        ),
        export_menu=build_export_menu(view_state, AreaOrder()),
    )


def _build_inspections_tab(
    view: LossView | None, log: InspectionLog, url: PageUrl, build_href: widgets.UrlBuilder
) -> TabContent:
    filters = inspections_tab.parse_filters(url)
    item = inspections_tab.select_item(log, filters, url)
    build_filtered_href = partial(build_href, **filters.model_dump())
    return TabContent(
        main=inspections_tab.build_layout(log, filters, build_filtered_href),
        panel=(
            area_panel.build_inspection_contents(view, log, item)
            if item
            else [widgets.build_caption(tr("No inspection is selected."))]
        ),
        export_menu=inspections_tab.build_export_menu(log, filters),
    )


def _build_upload_button() -> Component:
    return widgets.build_upload_button(LOSSES_FILE.name, tr("Upload"))


def _build_empty_state(*, is_pending: bool) -> Component:
    """Build the page for a territory with no data, or whose first forecast `is_pending`."""
    if is_pending:
        body = widgets.build_job_placeholder(tr("The inspection list is being computed."))
    else:
        body = widgets.build_file_description(LOSSES_FILE)
    card = widgets.build_card(tr("Line loss"), body, actions=[_build_upload_button()])
    return html.Div(card, className="column narrow")


def describe_export(view_state: ViewState, order: AreaOrder) -> JsonObject:
    """Return what the export links depend on. With the run, a refresh resets store and links."""
    return {"run": view_state["run"], **order.model_dump()}


def build_export_menu(view_state: ViewState, order: AreaOrder) -> Component:
    """Build the menu that exports the listed areas, sorted by `order`."""
    urls = forecast_controls.build_export_urls(
        f"/api/v1/loss/runs/{view_state['run']}/file",
        forecast_controls.TABLE_FORMATS,
        **view_state["filters"],
        **order.model_dump(),
    )
    return forecast_controls.build_export_menu(urls)


def _build_toolbar(
    view: LossView | None,
    areas: pd.DataFrame,
    export_menu: Component,
    build_href: widgets.UrlBuilder,
) -> Component:
    statistics = area_list.format_finding_statistics(view, areas) if view else {}
    finding_links = [
        html.A(widgets.build_statistic(*statistic), href=build_href(view="list", finding=finding))
        for finding, statistic in statistics.items()
    ]
    return html.Div(
        [
            html.H1(tr("Line loss")),
            *finding_links,
            widgets.build_spacer(),
            _build_thresholds_form(view.thresholds) if view else None,
            _build_upload_button(),
            html.Div(export_menu, id=EXPORT_MENU_ID),
        ],
        className="toolbar loss-toolbar",
    )


def _build_thresholds_form(thresholds: Thresholds) -> Component:
    def build_input(input_id: str, label: str, value: float) -> Component:
        number_input: Component = dmc.NumberInput(
            id=input_id, label=label, value=value, suffix="%", size="xs"
        )
        return number_input

    inputs = [
        build_input("loss-low", tr("Negative loss is under"), thresholds.low_pct),
        build_input("loss-high", tr("High loss is over"), thresholds.high_pct),
    ]
    return widgets.build_popover_form(
        tr("Thresholds"), inputs, tr("Save"), "loss-thresholds", widgets.ADMIN_ONLY_CLASS
    )


def _list_filter_options(view: LossView, filters: AreaFilters, name: str) -> dict[str, str]:
    """Return the selected value of the filter `name`, and its values under the other filters.

    If there are more than `MAX_FILTER_OPTIONS`, those of the top-ranked areas are listed.
    """
    column = view.filter_areas(filters, ignore=name)[name]
    values = set(column.dropna().unique()[:MAX_FILTER_OPTIONS])
    if selected_value := filters.to_query().get(name):
        values.add(selected_value)
    return {value: value for value in sorted(values)}


def _build_filter_bar(
    view: LossView, filters: AreaFilters, build_href: widgets.UrlBuilder
) -> Component:
    build_select = partial(build_filter_select, build_href=build_href)
    controls: list[Component] = []
    if "office" in view.areas:
        offices = _list_filter_options(view, filters, "office")
        controls.append(build_select("office", tr("Office"), tr("All offices"), offices, 115))
    if "feeder" in view.areas:
        feeders = _list_filter_options(view, filters, "feeder")
        controls.append(build_select("feeder", tr("Feeder"), tr("All feeders"), feeders, 115))
    cluster_names = view.format_cluster_names()
    controls += [
        build_select("cluster", tr("Cluster"), tr("All clusters"), cluster_names, 130),
        build_select("status", tr("Status"), tr("Any status"), STATUS_LABELS, 115),
        build_select("finding", tr("Finding"), tr("Any finding"), FINDING_LABELS, 130),
        build_select("inspection", tr("Inspection"), tr("Any inspection"), AREA_STATE_LABELS, 130),
    ]
    if filters.plane is not None or filters.rates is not None:
        href = build_href(**dict.fromkeys(PLOT_COLUMNS))
        controls.append(html.A(tr("Clear the selection"), href=href, className="link"))
    controls.append(inspection_forms.build_batch_form(view.inspections))
    return html.Div(controls, className="toolbar loss-filters")
