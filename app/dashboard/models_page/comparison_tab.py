"""The Models page's tab that compares methods, and plots validation forecasts against outcomes."""

import math
from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.modeling.diagnostics import ModelDiagnostics
from app.modeling.metrics import Metric
from app.services.model_comparison import ModelComparison
from app.services.model_registry import ModelRegistry
from app.services.task import ForecastTask
from app.ui import charts, widgets
from app.ui.navigation import Component
from app.ui.severity import SeverityLevel

MAX_SCATTER_POINTS = 3000
CHART_HEIGHT = "max(340px, 100dvh - 620px)"


def build_layout(
    registry: ModelRegistry, version: str, diagnostics: ModelDiagnostics
) -> list[Component]:
    task = registry.task
    comparison = ModelComparison.from_version(registry, version)
    verdict_text = str(comparison.verdict)
    verdict = (
        html.P(verdict_text, className=f"verdict {widgets.get_value_class(SeverityLevel.NORMAL)}")
        if comparison.beats_baselines and not comparison.worse_metrics
        else widgets.build_warning(verdict_text)
    )
    if not comparison.scores:
        return [verdict]
    descriptions = [
        html.Div([html.Strong(str(metric.label)), " ", str(metric.description)])
        for metric in task.metrics
    ]
    published = html.Details(
        [
            html.Summary(tr("The published paper's metrics")),
            _build_score_table(comparison, task.published_metrics),
        ]
    )
    scores = widgets.build_card(
        tr("Methods on the same held-out data"),
        html.Div(verdict, id="model-verdict"),
        _build_score_table(comparison, task.metrics, id="model-comparison"),
        html.Div(descriptions, className="dimmed small"),
        published if task.published_metrics else None,
    )
    points = pd.DataFrame(diagnostics.points)
    plots = [
        widgets.build_card(tr("Forecast and actual: totals"), _build_totals_chart(task, points)),
        widgets.build_card(
            tr("Forecast and actual: each point"), _build_scatter_chart(task, points)
        ),
    ]
    return [scores, html.Div(plots, className="side-by-side")]


def _build_score_table(
    comparison: ModelComparison, metrics: Sequence[Metric], **props: str
) -> Component:
    task = comparison.task
    rows: list[Sequence[Component]] = []
    for method, scores in comparison.scores.items():
        label = str(task.estimators[method].label)
        if method in task.baselines:
            label = tr("{method} (baseline)", method=label)
        cells = [label, *(metric.format_score(scores) for metric in metrics)]
        rows.append([html.Strong(cell) for cell in cells] if method == comparison.method else cells)
    headings = [html.Span(str(metric.label), title=str(metric.description)) for metric in metrics]
    return widgets.build_numeric_table([tr("Method"), *headings], rows, **props)


def _build_totals_chart(task: ForecastTask, points: pd.DataFrame) -> Component:
    totals = (
        points.groupby("subject", sort=False)[["forecast", "actual"]]
        .agg(task.plot_aggregation)
        .round(1)
    )
    names = [charts.escape_text(name) for name in totals.index]
    bars = [
        go.Bar(
            x=names,
            y=totals["forecast"],
            name=tr("Forecast"),
            marker={"color": charts.NEGATIVE_COLOR, "pattern_shape": "/"},
        ),
        go.Bar(x=names, y=totals["actual"], name=tr("Actual"), marker_color=charts.NEUTRAL_COLOR),
    ]
    axes = {
        "xaxis_type": "category",
        "yaxis": {"title": str(task.quantity_label), "tickformat": ","},
    }
    return charts.build_chart(
        bars, CHART_HEIGHT, "totals", showlegend=True, legend=charts.LEGEND, **axes
    )


def _build_scatter_chart(task: ForecastTask, points: pd.DataFrame) -> Component:
    points = points.iloc[:: math.ceil(len(points) / MAX_SCATTER_POINTS)]
    axis_maximum = points[["forecast", "actual"]].max(axis=None)
    diagonal_style = {"color": charts.NEUTRAL_COLOR, "dash": "dash", "width": 1}
    traces = [
        go.Scatter(
            x=[0, axis_maximum],
            y=[0, axis_maximum],
            mode="lines",
            line=diagonal_style,
            showlegend=False,
        )
    ]
    traces += [
        go.Scatter(
            x=subject_points["actual"],
            y=subject_points["forecast"],
            text=subject_points["label"].map(charts.escape_text),
            name=charts.escape_text(subject),
            mode="markers",
            marker={"size": 6, "opacity": 0.7},
        )
        for subject, subject_points in points.groupby("subject", sort=False)
    ]
    axes = {
        "xaxis": {"title": f"{tr('Actual')}: {task.quantity_label}", "tickformat": ","},
        "yaxis": {"title": tr("Forecast"), "tickformat": ","},
    }
    return charts.build_chart(traces, CHART_HEIGHT, "scatter", showlegend=True, **axes)
