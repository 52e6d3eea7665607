"""The Bulletins tab: the forecast total by bulletin, and the changes since the previous one."""

import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.outage.change_attribution import CAUSES
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.presentation.review_text import format_bulletin_errors
from app.tasks.outage.presentation.tables import CHANGE_COLUMNS
from app.tasks.outage.service import StormContext
from app.ui import charts, formatting, widgets
from app.ui.count_chart import build_count_figure
from app.ui.navigation import Children, Component, build_url
from app.ui.table_format import format_table

MAX_DISTRICT_COUNT = 15
MAX_FORECAST_COUNT = 30
CHART_HEIGHT = 190


def build_bulletins_tab(storm_context: StormContext) -> list[Component]:
    children: list[Component] = []
    totals = storm_context.bulletin_totals
    if len(totals) > 1:
        children.append(_build_totals_chart(totals, storm_context.view.run.id))
    if review := storm_context.review:
        headings, rows = format_bulletin_errors(storm_context, review.bulletins)
        children.append(widgets.build_numeric_table(headings, rows, id="storm-bulletin-errors"))
    return [*children, *_build_changes(storm_context.changes), _build_forecast_list(storm_context)]


def _build_totals_chart(totals: pd.DataFrame, selected_run_id: int) -> Component:
    table = totals.assign(forecast=totals["customers_out"])
    line = charts.build_forecast_trace(table, "forecast", tr("Forecast outages"))
    traces = [*charts.build_interval_traces(table), line.update(mode="lines+markers")]
    # Bulletins are categories, because two of them can have the same time.
    table["time"] = _format_unique_labels(table["time"])
    for trace in traces:
        trace.x = table["time"]
    traces.append(charts.build_selection_marker(table[table["run"] == selected_run_id]))
    figure = build_count_figure(traces, xaxis_type="category")
    return charts.build_graph(figure, CHART_HEIGHT, "bulletins")


def _format_unique_labels(times: pd.Series[pd.Timestamp]) -> pd.Series[str]:
    """Format `times`, appending " (2)", " (3)" and so on to repeats of the same minute."""
    labels = times.map(formatting.format_short_datetime)
    repeat_counts = labels.groupby(labels).cumcount()
    return labels + repeat_counts.map(lambda count: f" ({count + 1})" if count else "")


def _build_changes(changes: pd.DataFrame) -> list[Component]:
    if changes.empty:
        return [html.P(tr("The next bulletin will be compared with this one."), className="dimmed")]
    cause_totals = [
        f"{label} {formatting.format_signed_count(changes[cause].sum())}"
        for cause, label in CAUSES.items()
        if cause in changes and changes[cause].any()
    ]
    text = " · ".join(cause_totals) or tr("Nothing has changed.")
    top_changes = changes[changes["change"] != 0][:MAX_DISTRICT_COUNT]
    headings, rows = format_table(top_changes, CHANGE_COLUMNS)
    return [html.P(text, id="storm-change-causes"), widgets.build_numeric_table(headings, rows)]


def _build_forecast_list(storm_context: StormContext) -> Component:
    territory = storm_context.territory
    rows: list[list[Children]] = []
    for forecast in storm_context.forecasts[:MAX_FORECAST_COUNT]:
        run = forecast.run
        link = html.A(
            f"#{run.id} · {formatting.format_local_datetime(run.created_at, territory)}",
            href=build_url(PATH, territory=territory.id, storm=run.subject, forecast=run.id),
            className="link",
        )
        rows.append([link, run.author, formatting.format_count(forecast.summary.customers_out)])
    headings = [tr("Forecast"), tr("Made by"), tr("Forecast outages")]
    table = widgets.build_numeric_table(headings, rows)
    return html.Details([html.Summary(tr("All forecasts of this storm")), table])
