"""Plotly charts with a shared template. static/web/models.css themes their text color."""

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from app.i18n import tr
from app.ui.components import Graph
from app.ui.navigation import Component

# Red, orange and yellow are reserved for severity.
POSITIVE_COLOR = "#ae3ec9"
NEGATIVE_COLOR = "#1c7ed6"
NEUTRAL_COLOR = "#868e96"
CRITICAL_COLOR = "#e03131"
GRID_COLOR = "rgba(128, 136, 144, 0.25)"
INTERVAL_COLOR = "rgba(28,126,214,0.18)"
SERIES_COLORS = ("#0072b2", "#cc79a7", "#009e73", "#7048e8", "#56b4e9", "#8c6d4f", "#888888")
DAY_MS = 86_400_000
MIN_REGULAR_POINTS = 100
"""From this length, evenly spaced times are sent as a start and a step, which is far shorter."""
AXIS = {"gridcolor": GRID_COLOR, "zerolinecolor": NEUTRAL_COLOR, "automargin": True}
LEGEND = {"orientation": "h", "yref": "container", "y": 1, "yanchor": "top", "traceorder": "normal"}
"""Above the plot. Anchored to the plot instead, it would be misplaced after a resize unwraps it."""
TIME_AXIS = {
    "tickformatstops": [
        {"dtickrange": [None, DAY_MS - 1], "value": "%H:%M\n%m-%d"},
        {"dtickrange": [DAY_MS - 1, None], "value": "%m-%d"},
    ],
    "hoverformat": "%m-%d %H:%M",
}
TIME_CHART_MARGIN = {"l": 58, "r": 16, "t": 4, "b": 36}
"""Room for the axis labels. Plotly draws a chart again if it has to widen a margin."""
TEMPLATE_LAYOUT = {
    "paper_bgcolor": "rgba(0,0,0,0)",
    "plot_bgcolor": "rgba(0,0,0,0)",
    "font": {"family": "inherit", "size": 12},
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "hoverlabel": {"bgcolor": "#1b1e22", "font": {"color": "#fff"}},
    "colorway": SERIES_COLORS,
    "xaxis": AXIS,
    "yaxis": AXIS,
    "polar": {
        "bgcolor": "rgba(0,0,0,0)",
        "angularaxis": {"gridcolor": GRID_COLOR},
        "radialaxis": {"gridcolor": GRID_COLOR},
    },
}


def escape_text(value: object) -> str:
    """Escape HTML tags and `%{…}` templates in `value`, which Plotly interprets in labels."""
    return escape(str(value), quote=False).replace("%{", "% {")


def build_time_trace(
    table: pd.DataFrame, column: str, name: str, **line_style: object
) -> go.Scatter:
    """Build a line of `table[column]` against `table["time"]`, with `name` in the legend."""
    times = table["time"]
    steps = times.diff().iloc[1:]
    positions: dict[str, object] = {"x": times}
    if len(times) >= MIN_REGULAR_POINTS and steps.min() == steps.max():
        positions = {"x0": times.iloc[0], "dx": steps.iloc[0].total_seconds() * 1000}
    values = table[column].round(3)
    return go.Scatter(**positions, y=values, name=name, mode="lines", line=line_style)


def build_measured_trace(table: pd.DataFrame, column: str, name: str) -> go.Scatter:
    """Build the solid gray line of measured values."""
    return build_time_trace(table, column, name, color=NEUTRAL_COLOR, width=2)


def build_forecast_trace(table: pd.DataFrame, column: str, name: str) -> go.Scatter:
    """Build the dashed blue line of forecast values."""
    return build_time_trace(table, column, name, color=NEGATIVE_COLOR, width=2, dash="6px,3px")


def build_interval_traces(table: pd.DataFrame) -> list[go.Scatter]:
    """Build the shaded prediction interval between the `low` and `high` columns of `table`."""
    high = build_time_trace(table, "high", tr("Upper bound"), width=0, color=INTERVAL_COLOR)
    low = build_time_trace(table, "low", tr("80% range"), width=0, color=INTERVAL_COLOR)
    return [high.update(showlegend=False), low.update(fill="tonexty", fillcolor=INTERVAL_COLOR)]


def build_selection_marker(selected_rows: pd.DataFrame) -> go.Scatter:
    """Build a ring around the `time` and `forecast` of each of `selected_rows`."""
    return go.Scatter(
        x=selected_rows["time"],
        y=selected_rows["forecast"],
        mode="markers",
        marker={"size": 11, "symbol": "circle-open", "color": POSITIVE_COLOR, "line_width": 2},
        showlegend=False,
        hoverinfo="skip",
    )


def build_figure(traces: Sequence[Any], **layout: Any) -> go.Figure:
    """Build a figure with the shared template, and apply the `layout` overrides.

    A figure keeps the zoom of the one that it replaces, unless `layout` has another `uirevision`.
    """
    defaults = {"template": {"layout": TEMPLATE_LAYOUT}, "showlegend": False, "uirevision": "page"}
    figure = go.Figure(traces, defaults)
    return figure.update_layout(**layout)


def build_graph(figure: go.Figure, height: int | str, name: str, **props: Any) -> Component:
    """Wrap `figure` in a component of CSS class `chart-<name>`. An int `height` is in pixels."""
    return Graph(figure=figure, style={"height": height}, className=f"chart chart-{name}", **props)


def build_chart(traces: Sequence[Any], height: int | str, name: str, **layout: Any) -> Component:
    """Combine `build_figure` and `build_graph`, for a chart that no callback refers to."""
    return build_graph(build_figure(traces, **layout), height, name)
