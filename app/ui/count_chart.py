"""A chart of customers out, with a legend and with a unit that fits the counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from app.i18n import get_language, tr
from app.ui import charts, formatting


def build_count_figure(traces: Sequence[go.Scatter], **layout: Any) -> go.Figure:
    """Build the figure of `traces`, whose `y` is in customers. Large counts are in M or 万."""
    counts = [np.asarray(trace.y, np.float64) for trace in traces]
    max_count = np.nanmax(np.concatenate([[0.0], *counts]))
    title = {"text": tr("Customers out"), "font_size": 11}
    y_axis = {"rangemode": "tozero", "tickformat": ",.0f", "title": title}
    figure = charts.build_figure(
        traces, hovermode="x unified", showlegend=True, legend=charts.LEGEND, yaxis=y_axis, **layout
    )
    for magnitude, suffix in formatting.COMPACT_SUFFIXES[get_language()].items():
        if max_count >= magnitude:
            for trace, values in zip(figure.data, counts, strict=True):
                trace.y = values / magnitude
            return figure.update_layout(yaxis={"tickformat": ",.4~f", "ticksuffix": f" {suffix}"})
    return figure
