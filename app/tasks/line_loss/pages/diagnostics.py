"""The Models page's diagnostics of the published method, from its first cross-validation fit."""

import numpy as np
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.modeling.card import ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.services.task import ForecastTask
from app.tasks.line_loss.schemas import SubsetBoostDiagnostics
from app.ui import charts, widgets
from app.ui.navigation import Component

CHART_HEIGHT = 340


def build_layout(
    task: ForecastTask, _card: ModelCard, model_diagnostics: ModelDiagnostics
) -> list[Component]:
    diagnostics = SubsetBoostDiagnostics.model_validate(model_diagnostics.estimator_diagnostics)
    labels = [charts.escape_text(task.get_feature_label(name)) for name in diagnostics.rankings]
    importances = [relevance.importance for relevance in diagnostics.rankings.values()]
    correlations = [relevance.spearman for relevance in diagnostics.rankings.values()]
    screening_note = tr(
        "Screening left out {rows:,} rows with a loss under 0% or over 10%.",
        rows=diagnostics.screened_out_count,
    )
    cards = widgets.build_two_columns(
        widgets.build_card(
            tr("Importance in the boosted trees"),
            _build_ranking_chart("importance", labels, importances, tickformat=".0%"),
        ),
        widgets.build_card(
            tr("Spearman correlation with the loss rate"),
            _build_ranking_chart("spearman", labels, correlations),
        ),
        _build_subset_card(diagnostics, labels),
        _build_k_distance_card(diagnostics),
    )
    return [html.P(screening_note), cards]


def _build_ranking_chart(
    name: str, labels: list[str], values: list[float], **xaxis: object
) -> Component:
    bars = go.Bar(x=values, y=labels, orientation="h")
    return charts.build_chart([bars], CHART_HEIGHT, name, xaxis=xaxis, yaxis_autorange="reversed")


def _build_subset_card(diagnostics: SubsetBoostDiagnostics, labels: list[str]) -> Component:
    """Build the plot of MSE by feature subset, with the selected subset highlighted."""
    selected_count = len(diagnostics.selected_features)
    colors = [
        charts.POSITIVE_COLOR if feature_count == selected_count else charts.NEGATIVE_COLOR
        for feature_count in range(1, len(diagnostics.subset_mse) + 1)
    ]
    curve = go.Scatter(
        x=[f"+ {label}" for label in labels],
        y=diagnostics.subset_mse,
        mode="lines+markers",
        marker={"color": colors, "size": 9},
    )
    return widgets.build_card(
        tr("Error as features are added: the first {count} are kept", count=selected_count),
        charts.build_chart([curve], CHART_HEIGHT, "subsets", yaxis_title="MSE"),
    )


def _build_k_distance_card(diagnostics: SubsetBoostDiagnostics) -> Component:
    distances = diagnostics.k_distances
    radius = diagnostics.radius
    curve = go.Scatter(x=np.linspace(0, 1, len(distances)), y=distances, mode="lines")
    radius_line = go.Scatter(
        x=[0, 1],
        y=[radius, radius],
        mode="lines",
        line={"color": charts.POSITIVE_COLOR, "dash": "dash"},
    )
    xaxis = {"title": tr("Areas, the most crowded first"), "tickformat": ".0%"}
    return widgets.build_card(
        tr("k-distance plot: its knee gives DBSCAN a radius of {radius:.2f}", radius=radius),
        charts.build_chart([curve, radius_line], CHART_HEIGHT, "k-distance", xaxis=xaxis),
    )
