"""The Models page's tab for the published method: each step of its feature selection."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from dash import html

from app.i18n import LazyText, tr
from app.modeling.card import ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.services.task import ForecastTask
from app.tasks.outage.schemas import PartialDependence, ReducedForestDiagnostics
from app.ui import charts, formatting, widgets
from app.ui.navigation import Children, Component

BAND_LABELS = {
    "weak": LazyText("weak"),
    "significant": LazyText("significant"),
    "strong": LazyText("strong"),
}
# A stepped color scale, with steps at the paper's correlation bands of 0.4 and 0.7.
BAND_EDGES = (-1, -0.7, -0.4, 0.4, 0.7, 1)
BAND_COLORS = ("#2166ac", "#92c5de", "rgba(128,136,144,0.15)", "#f4a582", "#b2182b")
SMALL_CHART_HEIGHT = 210
LARGE_CHART_HEIGHT = 520


def build_diagnostics(
    task: ForecastTask, card: ModelCard, diagnostics: ModelDiagnostics
) -> list[Component]:
    selection = ReducedForestDiagnostics.model_validate(diagnostics.estimator_diagnostics)
    scatter_plots = [
        _build_scatter_plot(task, selection, name)
        for name in selection.candidate_features
        if name in selection.scatter_sample
    ]
    return [
        widgets.build_two_columns(
            widgets.build_card(
                tr("Pearson correlations: weak under 0.4, strong from 0.7"),
                _build_correlation_heatmap(task, selection),
            ),
            widgets.build_card(
                tr("Feature importance in the full random forest"),
                _build_importance_chart(task, selection),
            ),
        ),
        _build_chart_grid(tr("The most important features against the outage rate"), scatter_plots),
        _build_chart_grid(
            tr("Partial dependence on one feature"),
            [_build_dependence_curve(task, curve) for curve in selection.curves],
        ),
        _build_chart_grid(
            tr("Partial dependence on two features"),
            [_build_dependence_surface(task, surface) for surface in selection.surfaces],
        ),
        widgets.build_two_columns(
            widgets.build_card(tr("Feature selection"), _build_selection_table(task, selection)),
            widgets.build_card(
                tr("Held-out errors before and after feature selection"),
                _build_score_table(task, card, diagnostics),
            ),
        ),
    ]


def _build_chart_grid(title: str, plots: Sequence[Component]) -> Component:
    return widgets.build_card(title, html.Div(list(plots), className="small-charts"))


def _format_axis_title(task: ForecastTask, feature: str) -> str:
    column = task.find_column(feature)
    return charts.escape_text(column.heading if column else feature)


def _escape_categories(grid: Sequence[object]) -> list[object]:
    return [charts.escape_text(value) if isinstance(value, str) else value for value in grid]


def _build_correlation_heatmap(
    task: ForecastTask, selection: ReducedForestDiagnostics
) -> Component:
    labels = [charts.escape_text(task.get_feature_label(name)) for name in selection.correlations]
    color_scale = [
        [(edge + 1) / 2, color]
        for index, color in enumerate(BAND_COLORS)
        for edge in BAND_EDGES[index : index + 2]
    ]
    trace = go.Heatmap(
        x=labels,
        y=labels,
        z=list(selection.correlations.values()),
        zmin=-1,
        zmax=1,
        colorscale=color_scale,
        colorbar={"tickvals": BAND_EDGES, "thickness": 8, "outlinewidth": 0},
        xgap=1,
        ygap=1,
        hovertemplate="%{x}, %{y}: %{z:.2f}<extra></extra>",
    )
    x_axis = {"showgrid": False, "dtick": 1, "tickfont_size": 10}
    y_axis = {**x_axis, "autorange": "reversed"}
    return charts.build_chart(
        [trace], LARGE_CHART_HEIGHT, "correlations", xaxis=x_axis, yaxis=y_axis
    )


def _build_importance_chart(task: ForecastTask, selection: ReducedForestDiagnostics) -> Component:
    features = list(selection.importance)
    features.append(features[0])  # Closes the polygon.
    trace = go.Scatterpolar(
        r=[selection.importance[name] for name in features],
        theta=[charts.escape_text(task.get_feature_label(name)) for name in features],
        fill="toself",
    )
    polar = {
        "radialaxis_tickformat": ".0%",
        "angularaxis": {"direction": "clockwise", "tickfont_size": 10},
    }
    margin = {"l": 110, "r": 110, "t": 30, "b": 30}
    return charts.build_chart([trace], LARGE_CHART_HEIGHT, "radar", polar=polar, margin=margin)


def _build_scatter_plot(
    task: ForecastTask, selection: ReducedForestDiagnostics, feature: str
) -> Component:
    title = _format_axis_title(task, feature)
    if band := selection.correlation_bands.get(feature):
        correlation = selection.correlations[feature][-1]  # The target is the last column.
        title += f"<br>r = {correlation:.2f}, {BAND_LABELS[band]}"
    sample = selection.scatter_sample
    trace = go.Scatter(
        x=sample[feature], y=sample["share"], mode="markers", marker={"size": 4, "opacity": 0.5}
    )
    return charts.build_chart(
        [trace], SMALL_CHART_HEIGHT, "against-share", xaxis_title=title, yaxis_tickformat=".0%"
    )


def _build_dependence_curve(task: ForecastTask, curve: PartialDependence) -> Component:
    trace = go.Scatter(
        x=_escape_categories(curve.grids[0]), y=curve.share, mode="lines+markers", marker_size=4
    )
    return charts.build_chart(
        [trace],
        SMALL_CHART_HEIGHT,
        "one-feature",
        xaxis_title=_format_axis_title(task, curve.features[0]),
        yaxis={"tickformat": ".0%", "rangemode": "tozero"},
    )


def _build_dependence_surface(task: ForecastTask, surface: PartialDependence) -> Component:
    trace = go.Heatmap(
        x=_escape_categories(surface.grids[0]),
        y=_escape_categories(surface.grids[1]),
        z=np.transpose(surface.share),
        colorscale="YlOrRd",
        colorbar={"tickformat": ".0%", "thickness": 6, "outlinewidth": 0},
        hovertemplate="%{z:.1%}<extra></extra>",
    )
    return charts.build_chart(
        [trace],
        SMALL_CHART_HEIGHT,
        "two-features",
        xaxis_title=_format_axis_title(task, surface.features[0]),
        yaxis_title=_format_axis_title(task, surface.features[1]),
    )


def _build_selection_table(task: ForecastTask, selection: ReducedForestDiagnostics) -> Component:
    rows: list[list[Children]] = []
    for feature, importance in selection.importance.items():
        status: Component
        if feature in selection.selected_features:
            status = html.Strong(tr("Kept"))
        elif feature in selection.candidate_features:
            effect = formatting.format_fraction(selection.effects.get(feature, 0))
            status = tr(
                "Dropped: its effect in the two-feature partial dependence is only {effect}",
                effect=effect,
            )
        else:
            status = tr("Dropped: not among the nine most important")
        rows.append([task.get_feature_label(feature), f"{importance:.1%}", status])
    return widgets.build_table([tr("Input"), tr("Importance"), ""], rows, id="paper-reduction")


def _build_score_table(
    task: ForecastTask, card: ModelCard, diagnostics: ModelDiagnostics
) -> Component:
    """Compare the mean baseline, the forest on all features, and the reduced forest."""
    method_scores = [
        diagnostics.comparison_scores.get("mean", {}),
        diagnostics.comparison_scores.get("forest", {}),
        card.scores or {},
    ]
    rows: list[list[Children]] = []
    for metric in task.published_metrics:
        label = html.Span(str(metric.label), title=str(metric.description))
        rows.append([label, *map(metric.format_score, method_scores)])
    headings = ["", tr("No-model"), tr("All features"), tr("Reduced")]
    return widgets.build_numeric_table(headings, rows, id="paper-errors")
