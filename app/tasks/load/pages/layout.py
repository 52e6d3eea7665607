"""The Load page's layout and its Overview card, which share the headline and the bus table."""

from datetime import timedelta
from typing import Any

import pandas as pd
from dash import html

from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.tasks.load.overload_risk import LIKELY_THRESHOLD, POSSIBLE_THRESHOLD
from app.tasks.load.pages import panel
from app.tasks.load.schemas import OverloadStatus
from app.tasks.load.series_view import SeriesView
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.task import LOAD
from app.ui import forecast_controls, formatting, widgets
from app.ui.components import Store
from app.ui.grid import GridData, build_grid
from app.ui.navigation import Component, OverviewCard, PageUrl, notify
from app.ui.severity import SeverityLevel
from app.ui.table_format import GridColumn
from app.ui.time_axis import ALL_PERIOD, PERIOD_PARAMETER
from app.web.state import WebState

MAX_DATA_AGE = timedelta(days=2)
MAX_OVERVIEW_BUSES = 5
MAX_SHORT_LIST_LENGTH = 10
"""On a tall screen, the chart takes the room that a list of up to this length leaves."""
MAX_QUOTED_NAME_LENGTH = 100

BUS_COLUMN = GridColumn("name", LazyText("Bus"), width=13)
STATUS_SEVERITIES = {
    OverloadStatus.OVER_NOW: SeverityLevel.CRITICAL,
    OverloadStatus.LIKELY: SeverityLevel.MAJOR,
    OverloadStatus.POSSIBLE: SeverityLevel.WARNING,
}


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    forecasts = LatestLoadForecasts.load(state.context, territory)
    forecast_controls.refresh_page_forecast(state, forecasts.curve, forecasts.peak)
    if forecasts.current_runs:
        body = _build_forecast_body(forecasts, _select_series(forecasts, url), url)
    else:
        body = [_build_empty_state(forecasts)]
    return html.Div([_build_toolbar(forecasts), *body], className="full-page")


def build_overview_card(state: WebState, territory: Territory) -> OverviewCard | None:
    """Build a card of the buses with the highest overload risk."""
    forecasts = LatestLoadForecasts.load(state.context, territory)

    def build_card() -> OverviewCard:
        table, columns = get_bus_table(forecasts)
        bus_table = widgets.build_column_table(table.head(MAX_OVERVIEW_BUSES), columns)
        children = [
            widgets.build_headline(list_statistics(forecasts.overload_risks)),
            html.Div(bus_table, className="bus-list"),
        ]
        return OverviewCard(children, forecasts.data_time, MAX_DATA_AGE)

    return forecast_controls.build_forecast_card(
        state, [forecasts.curve, forecasts.peak], build_card
    )


def get_bus_table(forecasts: LatestLoadForecasts) -> GridData:
    """Return the overload risks, indexed by series id, and the columns to display."""
    risks = forecasts.overload_risks.reset_index(names="rank").set_index("series_id")
    # The mark comes first, because a narrow column truncates the end.
    reverse_names = tr("(reverse)") + " " + risks["name"]
    table = risks.assign(name=reverse_names.where(risks["reverse"], risks["name"]))
    return table, _select_columns(risks)


def _format_hours(hours: float) -> str:
    return formatting.BLANK if pd.isna(hours) else tr("{hours:g} h", hours=round(hours, 2))


def _format_loading(loading_pct: float) -> str:
    return formatting.format_fraction(loading_pct / 100)


def _get_severity(risk: pd.Series[Any]) -> SeverityLevel | None:
    return STATUS_SEVERITIES.get(risk["status"])


def _describe_crossing(risk: pd.Series[Any]) -> str:
    if risk["status"] == OverloadStatus.OVER_NOW:
        return tr("Over now")
    if pd.notna(risk["duration_hours"]):
        return formatting.format_short_datetime(risk["first_crossing"])
    if pd.notna(risk["first_crossing"]):
        return formatting.format_day(risk["first_crossing"])
    return tr("No recent data") if risk["lagging"] else formatting.BLANK


def _describe_peak_day(risk: pd.Series[Any]) -> str:
    return tr("No recent data") if risk["lagging"] else formatting.format_day(risk["time"])


def _select_columns(risks: pd.DataFrame) -> tuple[GridColumn, ...]:
    """Return the bus table's columns. `rank` is a position in `risks`, and is shown as a time."""
    if risks["chance"].isna().all():
        return (
            BUS_COLUMN,
            GridColumn("rank", tr("Day"), lambda rank: _describe_peak_day(risks.iloc[rank]), 6),
            GridColumn("forecast", tr("Peak (MW)"), formatting.format_amount, 6, is_forecast=True),
        )
    return (
        BUS_COLUMN,
        GridColumn(
            "rank", tr("First crossing"), lambda rank: _describe_crossing(risks.iloc[rank]), 8
        ),
        GridColumn("duration_hours", tr("Duration"), _format_hours, width=6),
        GridColumn(
            "loading_pct", tr("Loading"), _format_loading, 6, _get_severity, is_forecast=True
        ),
        GridColumn(
            "chance",
            tr("Probability"),
            formatting.format_probability,
            7,
            _get_severity,
            is_forecast=True,
        ),
    )


def _select_series(forecasts: LatestLoadForecasts, url: PageUrl) -> SeriesView:
    """Return the series that `url` names, or else the one with the highest risk."""
    series_ids = forecasts.overload_risks["series_id"]
    series_id = url.query.get("series")
    if series_id and series_id not in series_ids.array:
        name = series_id[:MAX_QUOTED_NAME_LENGTH]
        notify(tr("There is no forecast for “{name}”.", name=name), "yellow")
        series_id = None
    return forecasts.get_series_view(series_id or series_ids[0], url.query.get("task", LOAD.name))


def _select_row(view: SeriesView, url: PageUrl) -> int:
    """Return the row at the `time` parameter, or the default row if the forecast omits it."""
    time = url.get_time("time")
    if time and view.table["time"].min() <= time <= view.table["time"].max():
        return view.find_nearest_row(pd.Timestamp(time))
    return view.default_row


def _select_offset(view: SeriesView, url: PageUrl) -> int:
    if not view.input_series.weather.has_temperature.any():
        return 0
    offsets_c = {str(offset_c): offset_c for offset_c in panel.TEMPERATURE_OFFSETS_C}
    return offsets_c.get(url.query.get("offset", ""), 0)


def _build_forecast_body(
    forecasts: LatestLoadForecasts, view: SeriesView, url: PageUrl
) -> list[Component]:
    row = _select_row(view, url)
    notices = forecast_controls.list_stale_notices(forecasts.curve, forecasts.peak)
    table, columns = get_bus_table(forecasts)
    grid = build_grid("load-overload-risk", columns, sorted_by=None, table=table)
    view_state = panel.create_view_state(view, row, url.query.get(PERIOD_PARAMETER, ALL_PERIOD))
    tab_name = url.query.get("tab", "")
    series_panel = panel.build_panel(view, view_state, tab_name, _select_offset(view, url))
    panels = [
        html.Div(grid, className="table-panel bus-list"),
        html.Div(series_panel, id="load-panel"),
    ]
    is_short = len(table) <= MAX_SHORT_LIST_LENGTH
    return [
        _build_headline(forecasts),
        forecast_controls.build_warning_list(forecasts.list_warnings(), notices),
        html.Div(panels, className="load-split short-list" if is_short else "load-split"),
        Store(id="load-view-state", data=dict(view_state)),
    ]


def list_statistics(risks: pd.DataFrame) -> list[widgets.Statistic]:
    """Return the number of buses in each status that has a severity, or else that of series."""
    limit_count = risks["chance"].count()
    if not limit_count:
        hint = tr("Upload limits to see each bus's overload risk.")
        return [widgets.Statistic(formatting.format_count(len(risks)), tr("series forecast"), hint)]
    counts = risks["status"].value_counts()

    def create_statistic(status: OverloadStatus, label: str, detail: str) -> widgets.Statistic:
        count = counts.get(status, 0)
        severity = STATUS_SEVERITIES[status] if count else None
        is_forecast = status != OverloadStatus.OVER_NOW
        text = formatting.format_count(count)
        return widgets.Statistic(text, label, detail, severity, is_forecast)

    thresholds = map(formatting.format_fraction, (POSSIBLE_THRESHOLD, LIKELY_THRESHOLD))
    statistics = [
        create_statistic(
            OverloadStatus.OVER_NOW, tr("over the limit now"), tr("at the latest reading")
        ),
        create_statistic(
            OverloadStatus.LIKELY,
            tr("likely to exceed the limit"),
            tr("within 7 days, of {count:,} with limits", count=limit_count),
        ),
        create_statistic(
            OverloadStatus.POSSIBLE,
            tr("may exceed the limit"),
            tr("probability {range}", range=formatting.format_range(*thresholds)),
        ),
    ]
    return statistics if OverloadStatus.OVER_NOW in counts else statistics[1:]


def _build_headline(forecasts: LatestLoadForecasts) -> Component:
    newest_run = max(forecasts.current_runs, key=lambda run: run.id)
    issue_time = widgets.build_issue_time(
        newest_run.created_at, forecasts.data_time, MAX_DATA_AGE, forecasts.snapshot.territory
    )
    statistics = list_statistics(forecasts.overload_risks)
    return widgets.build_headline(statistics, issue_time, id="load-headline")


def _build_export_urls(forecasts: LatestLoadForecasts) -> dict[str, str]:
    """Return the download URLs by label, starting with the day that a dispatcher files."""
    urls: dict[str, str] = {}

    def add_export(label: str, run_id: int, **query: object) -> None:
        formats = forecast_controls.TABLE_FORMATS
        for name, url in forecast_controls.build_run_export_urls(run_id, formats, **query).items():
            urls[tr("{label} ({format})", label=label, format=name)] = url

    if run := forecasts.curve.run:
        urls |= forecast_controls.build_filing_urls(run.id, forecasts.filing_day, shape="days")
        add_export(tr("Curves, one row per interval"), run.id)
        add_export(tr("Curves, one row per day"), run.id, shape="days")
    if run := forecasts.peak.run:
        add_export(tr("Daily peaks"), run.id)
    return urls


def _build_toolbar(forecasts: LatestLoadForecasts) -> Component:
    items: list[Component] = [html.H1(tr("Load"))]
    if forecasts.has_inputs:
        has_readings = forecasts.curve.has_inputs
        peaks_variant = "default" if has_readings else "filled"
        readings_variant = "filled" if has_readings else "default"
        items += [
            forecast_controls.build_forecast_button("load-forecast", variant="subtle"),
            widgets.build_spacer(),
            widgets.build_upload_button("buses", tr("Upload limits"), "default"),
            widgets.build_upload_button("weather", tr("Upload weather"), "default"),
            widgets.build_upload_button("peaks", tr("Upload daily peaks"), peaks_variant),
            widgets.build_upload_button("load", tr("Upload readings"), readings_variant),
        ]
    if export_urls := _build_export_urls(forecasts):
        items.append(forecast_controls.build_export_menu(export_urls))
    return html.Div(items, className="toolbar")


def _build_empty_state(forecasts: LatestLoadForecasts) -> Component:
    if forecasts.has_inputs:
        return widgets.build_job_placeholder(tr("The forecast appears here when it is done."))
    introduction = tr(
        "A forecast needs a week of readings or daily peaks. A year gives the best accuracy."
    )
    card = widgets.build_upload_card(tr("Files for a load forecast"), introduction, LOAD.file_types)
    return html.Div(card, className="column narrow")
