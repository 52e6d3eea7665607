"""The Wind page's layout: the toolbar, then the fleet's charts or the tabs of one farm."""

from typing import TypedDict

from dash import html

from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.tasks.wind.pages import farm_table, forecast_charts, quality_tabs
from app.tasks.wind.service import (
    MAX_DATA_AGE,
    FarmView,
    FleetView,
    find_headline_row,
    get_fleet_view,
    get_wind_forecast,
)
from app.tasks.wind.task import WIND
from app.ui import forecast_controls, formatting, tabs, widgets
from app.ui.components import Store
from app.ui.navigation import Component, PageUrl, notify
from app.ui.severity import SeverityLevel
from app.ui.time_axis import ALL_PERIOD, PERIOD_PARAMETER
from app.web.state import WebState

PATH = "/wind"
VIEW_STATE_ID = "wind-view-state"
MAX_QUOTED_NAME_LENGTH = 100


class ViewState(TypedDict):
    """The contents of the store `VIEW_STATE_ID`."""

    run: int
    series: str | None
    """None if the page shows the fleet."""
    period: str
    """The chart's time preset."""


FARM_TABS = {
    "forecast": LazyText("Forecast"),
    "curve": LazyText("Power curve"),
    "accuracy": LazyText("Accuracy"),
    "estimate": LazyText("Estimate of expected power"),
}


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    forecast = get_wind_forecast(state.context, territory)
    forecast_controls.refresh_page_forecast(state, forecast)
    if forecast.run is None:
        return _build_empty_page(is_pending=forecast.needs_refresh)

    view = get_fleet_view(state.context, forecast.run)
    series_id = _select_farm(view, url)
    selected_tab = tabs.get_selected_tab(url, FARM_TABS)
    period = url.query.get(PERIOD_PARAMETER, ALL_PERIOD)
    build_href = widgets.make_url_builder(
        PATH, territory=territory.id, series=series_id, view=selected_tab
    )
    warnings = forecast_controls.build_warning_list(
        WIND.list_quality_warnings(view.loaded_run.summary),
        forecast_controls.list_stale_notices(forecast),
    )
    if series_id:
        farm_view = view.get_farm_view(series_id)
        tab_bar = tabs.build_link_tabs(FARM_TABS, selected_tab, build_href)
        data_age = widgets.build_data_age(farm_view.farm.last_time, MAX_DATA_AGE, territory)
        body = [
            html.Div([tab_bar, html.Div(data_age, id="wind-farm-age")], className="toolbar"),
            warnings,
            *_build_farm_tab(farm_view, selected_tab, url, period),
        ]
    else:
        body = [
            _build_headline(view, territory),
            warnings,
            forecast_charts.build_fleet_card(view, period),
            farm_table.build_farm_table(view, build_href),
        ]
    view_state = ViewState(run=forecast.run.id, series=series_id, period=period)
    store = Store(id=VIEW_STATE_ID, data=dict(view_state))
    return html.Div([_build_toolbar(view, build_href), *body, store], id="wind")


def _build_farm_tab(view: FarmView, tab_name: str, url: PageUrl, period: str) -> list[Component]:
    match tab_name:
        case "curve":
            return quality_tabs.build_power_curve_tab(view)
        case "accuracy":
            return quality_tabs.build_accuracy_tab(view)
        case "estimate":
            return quality_tabs.build_estimate_tab(view)
        case _:
            return forecast_charts.build_forecast_tab(view, url.get_time("time"), period)


def _build_empty_page(*, is_pending: bool) -> Component:
    """Build the upload card, below a placeholder if the first forecast `is_pending`."""
    children: list[Component] = []
    if is_pending:
        message = tr("The forecast appears here when it is done.")
        children.append(widgets.build_job_placeholder(message))
    introduction = tr(
        "A forecast needs at least two days of power readings. A year gives the best accuracy."
    )
    children.append(
        widgets.build_upload_card(tr("Files for a wind forecast"), introduction, WIND.file_types)
    )
    return html.Div(children, className="column narrow")


def _select_farm(view: FleetView, url: PageUrl) -> str | None:
    """Return the `series` parameter of `url`. If it is unknown, notify the user and return None."""
    series_id = url.query.get("series")
    if series_id and series_id not in view.farms:
        name = series_id[:MAX_QUOTED_NAME_LENGTH]
        notify(tr("There is no forecast for “{name}”.", name=name), "yellow")
        return None
    return series_id


def _build_toolbar(view: FleetView, build_href: widgets.UrlBuilder) -> Component:
    labels_by_url = {build_href(series=None): tr("All farms")}
    for series_id, label in view.labels.items():
        labels_by_url[build_href(series=series_id)] = label
    run_id = view.loaded_run.run.id
    export_urls = (
        forecast_controls.build_filing_urls(run_id, view.filing_day) if view.filing_day else {}
    )
    export_urls |= forecast_controls.build_run_export_urls(run_id)
    total_urls = forecast_controls.build_export_urls(
        "/api/v1/wind/fleet/file", territory=view.territory.name
    )
    for format_label, total_url in total_urls.items():
        export_urls[tr("Fleet total ({format})", format=format_label)] = total_url
    children = [
        html.H1(tr("Wind power")),
        widgets.build_link_select(tr("Farm or turbine"), labels_by_url, build_href(), 260),
        widgets.build_spacer(),
        widgets.build_upload_button("farms", tr("Upload capacities"), "default"),
        widgets.build_upload_button("wind", tr("Upload readings")),
        forecast_controls.build_export_menu(export_urls),
    ]
    return html.Div(children, className="toolbar")


def list_statistics(view: FleetView) -> list[widgets.Statistic]:
    """Return the fleet's total power, the number of cut-out risks and the number of ramps.

    The numbers are blank if the forecast has expired, because it then tells nothing of the future.
    """
    unit = formatting.select_power_unit(view.total_capacity_kw)
    point = view.total_forecast.iloc[find_headline_row(view.total_forecast, view.territory)]
    interval = formatting.format_range(
        unit.format_number(point["low"]), unit.format_number(point["high"])
    )
    risks = view.list_upcoming_cut_out_risks()
    ramps = view.list_upcoming_ramps()
    severities = {
        farm_table.get_cut_out_severity(view.get_farm_view(risk.series_id)) for risk in risks
    }

    def format_event_count(count: int) -> str:
        return formatting.BLANK if view.has_expired else formatting.format_count(count)

    return [
        widgets.Statistic(
            unit.format_power(point["forecast"]),
            tr("forecast for {time:%m-%d %H:%M}", time=point["time"]),
            tr("80% range: {range}", range=interval),
            is_forecast=True,
        ),
        widgets.Statistic(
            format_event_count(len(risks)),
            tr("at risk of cut-out"),
            tr("in the next {hours} hours", hours=view.remaining_hours),
            next((level for level in reversed(SeverityLevel) if level in severities), None),
            is_forecast=True,
        ),
        widgets.Statistic(
            format_event_count(len(ramps)),
            tr("large ramps"),
            tr("30% of capacity within 4 hours"),
            SeverityLevel.WARNING if ramps else None,
            is_forecast=True,
        ),
    ]


def _build_headline(view: FleetView, territory: Territory) -> Component:
    issue_time = widgets.build_issue_time(
        view.loaded_run.run.created_at, view.total_recent_power.index.max(), MAX_DATA_AGE, territory
    )
    return widgets.build_headline(list_statistics(view), issue_time, id="wind-headline")
