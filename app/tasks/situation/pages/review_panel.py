"""The review of a closed storm: its counts against what was forecast and published."""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.outage.presentation.review_text import describe_review
from app.tasks.outage.service import StormContext
from app.tasks.restoration.dataset import MAX_LEAD
from app.tasks.restoration.service import get_restoration_view
from app.tasks.restoration.work_clock import HOUR
from app.tasks.situation.estimates import presentation
from app.tasks.situation.estimates.review import summarize_history
from app.tasks.situation.estimates.service import list_estimates
from app.tasks.situation.forecast_review import ReviewedForecast, select_reviewed_forecasts
from app.tasks.situation.pages import area_panel, headline
from app.tasks.situation.status import StormStatus
from app.tasks.storms.areas import TOTAL_NAME, group_segments
from app.tasks.storms.live_counts import LiveCounts
from app.ui import charts, formatting, widgets
from app.ui.navigation import Component
from app.ui.time_axis import TimeAxis

FORECAST_COLORS = ("#56b4e9", "#0072b2", "#9775fa")
MAX_ESTIMATE_COUNT = 12


def build_review_panel(status: StormStatus) -> Component:
    assert status.totals
    repository = status.repository
    total = group_segments(repository.segments, "total")
    history = LiveCounts(repository, status.storm).sum_by_area(total)
    time = summarize_history(history)["restored_90_at"].iloc[0]
    restored_at = None if pd.isna(time) else time
    forecasts = select_reviewed_forecasts(status, restored_at)

    statistics = headline.list_count_statistics(status.totals, status.phase)
    if restored_at:
        hours = (restored_at - status.totals.peak_at) / HOUR
        detail = tr("{hours:,.0f} hours after the peak", hours=hours)
        value = formatting.format_short_datetime(restored_at)
        statistics.append(widgets.Statistic(value, tr("90% restored"), detail))
    chart = html.Div(_build_chart(status, history[TOTAL_NAME], forecasts), className="review-chart")
    cards = [
        widgets.build_card(tr("Restoration forecasts"), _build_table(forecasts, restored_at)),
        _build_estimates_card(status),
        _build_outage_card(status),
    ]
    children = [
        widgets.build_headline(statistics, id=headline.HEADLINE_ID),
        widgets.build_card(tr("Customers out: counted against forecast"), chart),
        html.Div(cards, className="side-by-side"),
    ]
    return html.Div(children, id="live-review")


def _build_chart(
    status: StormStatus, counts: pd.Series[float], forecasts: Sequence[ReviewedForecast]
) -> Component:
    traces = []
    for forecast, color in zip(forecasts, FORECAST_COLORS, strict=False):
        view = get_restoration_view(status.context, forecast.run_id)
        origin = forecast.summary.origin
        lead = min(max(counts.index[-1] - origin, area_panel.MIN_LEAD), MAX_LEAD)
        curve = view.build_area_curve("total", TOTAL_NAME, lead)
        name = tr("Forecast of {time}", time=formatting.format_short_datetime(origin))
        traces.append(charts.build_time_trace(curve, "forecast", name, color=color, dash="dash"))
    traces.append(area_panel.build_measured_trace(counts))
    time_axis = TimeAxis.create(status.territory, counts.index[0], counts.index[-1])
    return area_panel.build_curve_graph(traces, time_axis)


def _build_table(forecasts: Sequence[ReviewedForecast], restored_at: datetime | None) -> Component:
    if not forecasts:
        return widgets.build_caption(tr("No restoration forecast was made during this storm."))
    rows = []
    for forecast in forecasts:
        total = forecast.summary.total
        error = formatting.BLANK
        if restored_at and total.restored_90_at:
            error = formatting.format_signed_count((total.restored_90_at - restored_at) / HOUR)
        times = [
            headline.format_expected_time(total.restored_90_at),
            headline.format_time_range(total.restored_90_early, total.restored_90_late),
        ]
        row: list[Component] = [
            f"{forecast.stage} · {formatting.format_short_datetime(forecast.summary.origin)}",
            *(html.Span(text, className="forecast-value") for text in times),
            error,
        ]
        rows.append(row)
    headings = [tr("Forecast"), tr("90% restored by"), tr("80% range"), tr("Error (h)")]
    caption = widgets.build_caption(
        tr("A positive error means that power was restored earlier than forecast.")
    )
    return html.Div([widgets.build_numeric_table(headings, rows), caption])


def _build_estimates_card(status: StormStatus) -> Component:
    estimates = list_estimates(status.repository, status.storm.name, MAX_ESTIMATE_COUNT)
    table = presentation.build_history_table(estimates)
    if not table.rows:
        return None
    content = widgets.build_numeric_table(table.headings, table.rows, id="live-review-estimates")
    return widgets.build_card(tr("Estimates"), content)


def _build_outage_card(status: StormStatus) -> Component:
    run = status.outage.run
    review = StormContext.load(status.context, run.id).review if run else None
    if review is None:
        return None
    title, *sentences = describe_review(review)
    return widgets.build_card(tr("Outage forecast"), html.H3(title), *map(html.P, sentences))
