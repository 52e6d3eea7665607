"""The panel for one area: its finding, inspections, explanation, history and cluster."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.tasks.line_loss.classification import FINDING_LABELS, STATUS_LABELS, format_reason
from app.tasks.line_loss.inspections.log import UNASSIGNED, InspectionLog
from app.tasks.line_loss.inspections.schemas import InspectionRead
from app.tasks.line_loss.pages import inspection_forms
from app.tasks.line_loss.pages.common import STATUS_SEVERITIES
from app.tasks.line_loss.service import LossView
from app.tasks.line_loss.task import LOSS
from app.ui import charts, explanation_panel, formatting, widgets
from app.ui.contribution_bars import NumberFormat, build_contribution_bars
from app.ui.navigation import Component

PANEL_ID = "loss-area"
HISTOGRAM_BIN_COUNT = 30


def build_inspection_contents(
    view: LossView | None, log: InspectionLog, item: InspectionRead
) -> list[Component]:
    """Build the panel's children for `item`, whose area may no longer be in the list `view`."""
    row = view.loaded_run.find_row(item.transformer_id) if view else None
    if view and row is not None:
        return build_contents(view, row, item.id)
    names = filter(None, [item.name, item.transformer_id, item.office, item.feeder])
    return [
        html.H2(" · ".join(dict.fromkeys(names))),
        widgets.build_caption(tr("This area is not in the current inspection list.")),
        inspection_forms.build_section(log, item.transformer_id, item, is_listed=False),
    ]


def _select_inspection(
    log: InspectionLog, area: Mapping[Hashable, Any], inspection_id: int | None
) -> InspectionRead | None:
    """Return the inspection `inspection_id` if it is the area's, or else the one in the list."""
    item = log.items_by_id.get(inspection_id or 0)
    if item and item.transformer_id == area["transformer_id"]:
        return item
    return None if area["inspection"] == UNASSIGNED else log.current_items[area["transformer_id"]]


def build_contents(view: LossView, row: int, inspection_id: int | None = None) -> list[Component]:
    """Build the panel's children for the area at position `row` of the run's table."""
    area = view.areas.loc[[row]].to_dict("records")[0]
    locations = [area[name] for name in ("office", "feeder") if isinstance(area.get(name), str)]
    names = dict.fromkeys([area["label"], area["transformer_id"], *locations])
    rates = tr(
        "Loss {actual}, expected {expected}",
        actual=formatting.format_percentage(area["loss_rate_pct"]),
        expected=formatting.format_percentage(area["expected_loss_pct"]),
    )
    if pd.notna(area.get("period")):
        rates = f"{area['period']:%Y-%m-%d} · {rates}"
    status = widgets.build_severity_badge(
        STATUS_SEVERITIES[area["status"]], str(STATUS_LABELS[area["status"]])
    )
    item = _select_inspection(view.inspections, area, inspection_id)
    finding = html.Strong(str(FINDING_LABELS[area["finding"]]))
    header = [
        html.H2(" · ".join(names)),
        html.P([rates, " ", status], className="forecast-summary"),
        html.P([finding, " · ", format_reason(area)]),
        inspection_forms.build_section(
            view.inspections, area["transformer_id"], item, is_listed=True
        ),
    ]

    def build_body() -> list[Component]:
        return [
            *_build_contributions(view, row, area["expected_loss_pct"]),
            *_build_history(view, row),
            *_build_cluster_histogram(view, area["cluster"], area["loss_rate_pct"]),
        ]

    return explanation_panel.build_explanation(header, build_body)


def _build_contributions(view: LossView, row: int, expected_pct: float) -> list[Component]:
    explanation = view.loaded_run.explain([row])
    feature_values = view.loaded_run.get_feature_values(row)
    bars = build_contribution_bars(
        (tr("A typical area"), explanation.baselines[0]),
        explanation_panel.list_contributions(LOSS, explanation, feature_values),
        (tr("Expected loss"), expected_pct),
        NumberFormat(1, "%"),
    )
    return [html.H3(tr("Contributions to the expected loss (points)")), bars]


def _build_history(view: LossView, row: int) -> list[Component]:
    history = view.compute_history(row)
    if history is None:
        return []
    actual = go.Scatter(
        x=history["time"],
        y=history["actual_pct"],
        name=tr("Actual"),
        mode="lines+markers",
        marker_size=4,
        line_color=charts.NEUTRAL_COLOR,
    )
    expected = go.Scatter(
        x=history["time"],
        y=history["expected_pct"],
        name=tr("Expected"),
        mode="lines",
        line={"color": charts.NEGATIVE_COLOR, "dash": "dash"},
    )
    figure = charts.build_figure(
        [actual, expected],
        showlegend=True,
        legend=charts.LEGEND,
        uirevision=view.areas["transformer_id"][row],
        hovermode="x",
        margin_t=22,
        xaxis={"tickformat": "%Y-%m-%d", "nticks": 4},
        yaxis={"ticksuffix": "%", "hoverformat": ".1f"},
    )
    return [html.H3(tr("Loss rate history")), charts.build_graph(figure, "auto", "history")]


def _build_cluster_histogram(view: LossView, cluster: int, rate_pct: float) -> list[Component]:
    """Build a histogram of the loss rates in `cluster`, with a vertical line at `rate_pct`."""
    cluster_rates = view.get_cluster_rates(cluster)
    cluster_name = view.format_cluster_names()[cluster]
    if pd.isna(rate_pct) or len(cluster_rates) < 2:
        return [html.P(cluster_name, className="dimmed")]
    min_rate = min(float(cluster_rates.quantile(0.01)), rate_pct)
    max_rate = max(float(cluster_rates.quantile(0.99)), rate_pct)
    counts, edges = np.histogram(cluster_rates, HISTOGRAM_BIN_COUNT, (min_rate, max_rate))
    bars = go.Bar(
        x=(edges[1:] + edges[:-1]) / 2,
        y=counts,
        marker_color=charts.NEUTRAL_COLOR,
        name=tr("Areas in the cluster"),
        hoverinfo="skip",
    )
    rate_line = {
        "type": "line",
        "x0": rate_pct,
        "x1": rate_pct,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": charts.POSITIVE_COLOR},
        "name": tr("This area"),
        "showlegend": True,
    }
    figure = charts.build_figure(
        [bars],
        showlegend=True,
        legend=charts.LEGEND,
        uirevision=cluster_name,
        shapes=[rate_line],
        bargap=0.1,
        margin={"t": 22, "b": 22},
        xaxis={"ticksuffix": "%", "showgrid": False},
        yaxis_visible=False,
    )
    title = tr(
        "Loss rate ranks {rank:,} of {count:,} in its cluster",
        rank=int((cluster_rates > rate_pct).sum()) + 1,
        count=len(cluster_rates),
    )
    return [
        html.H3(title),
        widgets.build_caption(cluster_name),
        charts.build_graph(figure, "auto", "peers"),
    ]
