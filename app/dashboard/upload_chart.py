"""The import preview's charts: a series of the file against its stored values."""

import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.tasks.series.comparison import SeriesComparison
from app.ui import charts
from app.ui.navigation import Component

HEIGHT = 190
MAX_MARKED_POINTS = 30
MAX_DRAWN_GAP = pd.Timedelta(days=60)
"""Beyond this gap to the stored values, a shared time axis would make both unreadable."""
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def build_charts(comparison: SeriesComparison) -> Component:
    """Draw the values over time, where a wrong unit shows, and by hour, where a shift shows."""
    new_values = comparison.new_values
    stored_values = comparison.stored_values
    caption = f"{comparison.series_id or tr('For all')} · {comparison.column.heading}"
    timeline_values = stored_values
    if len(stored_values) and not comparison.is_daily:
        gap = abs(stored_values.index[0] - new_values.index[0])
        timeline_values = stored_values if gap < MAX_DRAWN_GAP else stored_values[:0]
    time_format = "%Y-%m-%d" if comparison.is_daily else "%m-%d %H:%M"
    graphs = [
        charts.build_chart(
            _build_traces(new_values, timeline_values),
            HEIGHT,
            "upload-timeline",
            showlegend=True,
            legend=LEGEND,
            xaxis={"tickformat": time_format, "hoverformat": "%Y-%m-%d %H:%M", "nticks": 6},
        )
    ]
    if len(stored_values) and not comparison.is_daily:
        profile = charts.build_chart(
            _build_traces(_compute_profile(new_values), _compute_profile(stored_values)),
            HEIGHT,
            "upload-profile",
            xaxis={"title": {"text": tr("Mean by hour of the day")}, "range": [0, 24], "dtick": 6},
        )
        graphs.append(profile)
    return html.Figure([html.Figcaption(caption), html.Div(graphs)], id="upload-chart")


def _compute_profile(values: pd.Series[float]) -> pd.Series[float]:
    times = pd.DatetimeIndex(values.index)
    return values.groupby(times.hour + times.minute / 60).mean()


def _build_traces(
    new_values: pd.Series[float], stored_values: pd.Series[float]
) -> list[go.Scatter]:
    series = (
        (stored_values, tr("Already stored"), charts.NEUTRAL_COLOR, 3),
        (new_values, tr("This file"), charts.NEGATIVE_COLOR, 1.5),
    )
    return [
        go.Scatter(
            x=values.index,
            y=values.round(4),
            name=name,
            mode="lines+markers" if len(values) <= MAX_MARKED_POINTS else "lines",
            line={"color": color, "width": width},
        )
        for values, name, color, width in series
        if len(values)
    ]
