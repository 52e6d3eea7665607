"""The Models page's charts of the training steps of the two published methods.

They show the first series. A comparison method has no chart for the step that it omits.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go
from dash import html

from app.i18n import LazyText, tr
from app.modeling.card import ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.services.task import ForecastTask
from app.tasks.load.methods.networks.estimator import MIN_TRAINING_DAYS, NetworkDiagnostics
from app.tasks.load.methods.pso_elm.estimator import PeakDiagnostics, WeatherTypeDiagnostics
from app.tasks.load.methods.pso_elm.feature_labels import describe_feature
from app.tasks.load.methods.spiking_network.estimator import CurveDiagnostics
from app.ui import charts, widgets
from app.ui.navigation import Component

WEATHER_TYPE_LABELS = {
    "sunny": LazyText("Sunny days"),
    "cloudy": LazyText("Cloudy days"),
    "rainy": LazyText("Rainy days"),
    "all": LazyText("All days"),
}
SEASON_LABELS = {
    "dec_feb": LazyText("December to February"),
    "mar_may": LazyText("March to May"),
    "jun_aug": LazyText("June to August"),
    "sep_nov": LazyText("September to November"),
}
MIN_PLOTTED_FEATURES = 15
CHART_HEIGHT = 280
LEGEND_LAYOUT = {"showlegend": True, "legend": {"orientation": "h", "y": 1.15}}
BOX_STATISTICS = ("lowerfence", "q1", "median", "q3", "upperfence")


def build_peak_diagnostics(
    task: ForecastTask, card: ModelCard, diagnostics: ModelDiagnostics
) -> list[Component]:
    """Build the charts of feature selection and particle swarm optimization."""
    stored = NetworkDiagnostics[PeakDiagnostics].model_validate(diagnostics.estimator_diagnostics)
    if not stored.series:
        return [_build_fallback_warning()]
    name = stored.series[0].name
    weather_types = stored.series[0].weather_types
    rows = []
    cards = []
    if any(network.ranked_features for network in weather_types.values()):
        title = tr(
            "{name}: features by conditional mutual information (selected in blue)", name=name
        )
        rankings = [
            _build_ranking_chart(task, weather_type, network)
            for weather_type, network in weather_types.items()
        ]
        rows.append(widgets.build_card(title, html.Div(rankings, className="side-by-side")))
        title = tr("{name}: error as features are added", name=name)
        cards.append(widgets.build_card(title, _build_selection_chart(weather_types)))
    if any(network.pso_mape_pct for network in weather_types.values()):
        title = tr("{name}: particle swarm convergence", name=name)
        cards.append(widgets.build_card(title, _build_swarm_chart(weather_types)))
    return [*rows, widgets.build_two_columns(*cards)]


def build_curve_diagnostics(
    task: ForecastTask, card: ModelCard, diagnostics: ModelDiagnostics
) -> list[Component]:
    """Build the charts of the weather index, the architecture search and the daily errors."""
    stored = NetworkDiagnostics[CurveDiagnostics].model_validate(diagnostics.estimator_diagnostics)
    if not stored.series:
        return [_build_fallback_warning()]
    series = stored.series[0]
    rows = _build_weather_index_cards(task, series) if series.factors else []
    cards = [_build_search_card(series)] if series.search_mape_pct else []
    return [*rows, widgets.build_two_columns(*cards, _build_daily_errors_card(series))]


def _build_fallback_warning() -> Component:
    text = tr(
        "No series has the {days} days that this method needs, so it repeats the last week.",
        days=MIN_TRAINING_DAYS,
    )
    return widgets.build_warning(text)


def _build_ranking_chart(
    task: ForecastTask, weather_type: str, network: WeatherTypeDiagnostics
) -> Component:
    selected_count = network.selected_count or 0
    features = (network.ranked_features or [])[: max(MIN_PLOTTED_FEATURES, selected_count)]
    labels = [
        charts.escape_text(f"{task.get_feature_label(column)} · {qualifier}")
        for column, qualifier in map(describe_feature, features)
    ]
    is_selected = np.arange(len(features)) < selected_count
    bars = go.Bar(
        x=(network.information_nats or [])[: len(features)],
        y=labels,
        orientation="h",
        marker_color=np.where(is_selected, charts.NEGATIVE_COLOR, charts.NEUTRAL_COLOR),
    )
    heading = f"{WEATHER_TYPE_LABELS[weather_type]} ({network.day_count})"
    return charts.build_chart(
        [bars],
        60 + 18 * len(features),
        "information",
        xaxis_title=f"{heading}<br>" + tr("Information (nats)"),
        yaxis={"autorange": "reversed", "dtick": 1, "tickfont_size": 10},
        margin_l=220,
    )


def _build_selection_chart(weather_types: Mapping[str, WeatherTypeDiagnostics]) -> Component:
    lines = []
    for weather_type, network in weather_types.items():
        mape_pct = network.validation_mape_pct or []
        is_selected = np.arange(1, len(mape_pct) + 1) == network.selected_count
        line = go.Scatter(
            y=mape_pct,
            x0=1,
            name=str(WEATHER_TYPE_LABELS[weather_type]),
            mode="lines+markers",
            marker_size=np.where(is_selected, 12, 0),
        )
        lines.append(line)
    titles = {"xaxis_title": tr("Number of features"), "yaxis_title": tr("Validation MAPE (%)")}
    return charts.build_chart(lines, CHART_HEIGHT, "selection", **titles, **LEGEND_LAYOUT)


def _build_swarm_chart(weather_types: Mapping[str, WeatherTypeDiagnostics]) -> Component:
    lines = [
        go.Scatter(
            y=network.pso_mape_pct, name=str(WEATHER_TYPE_LABELS[weather_type]), mode="lines"
        )
        for weather_type, network in weather_types.items()
    ]
    titles = {"xaxis_title": tr("Iteration"), "yaxis_title": "MAPE (%)"}
    return charts.build_chart(lines, CHART_HEIGHT, "swarm", **titles, **LEGEND_LAYOUT)


def _build_heatmap(
    chart_name: str,
    column_labels: Sequence[str],
    row_labels: Sequence[str],
    values: Sequence[Sequence[float | None]],
    title: str = "",
) -> Component:
    """Build a heatmap of `values` between -1 and 1."""
    heatmap = go.Heatmap(
        x=column_labels,
        y=row_labels,
        z=values,
        zmin=-1,
        zmax=1,
        colorscale=[charts.NEGATIVE_COLOR, charts.GRID_COLOR, charts.POSITIVE_COLOR],
        showscale=False,
        texttemplate="%{z:.2f}",
        hoverinfo="skip",
        xgap=1,
        ygap=1,
    )
    axis = {"showgrid": False, "tickfont_size": 10}
    return charts.build_chart(
        [heatmap],
        CHART_HEIGHT,
        chart_name,
        xaxis={**axis, "title": title},
        yaxis={**axis, "autorange": "reversed"},
    )


def _build_weather_index_cards(task: ForecastTask, series: CurveDiagnostics) -> list[Component]:
    name = series.name
    ratios = np.array(series.explained_variance_ratio)
    factors = [charts.escape_text(task.get_feature_label(factor)) for factor in series.factors]
    components = [tr("Component {number}", number=index + 1) for index in range(len(ratios))]
    heatmaps = [
        _build_heatmap("season", factors, factors, [*matrix.values()], str(SEASON_LABELS[season]))
        for season, matrix in series.correlations.items()
    ]
    correlations_card = widgets.build_card(
        tr("{name}: correlations of the weather factors, by season", name=name),
        html.Div(heatmaps, className="side-by-side"),
    )
    loadings_card = widgets.build_card(
        tr("{name}: loadings of the principal components", name=name),
        _build_heatmap("loadings", components, factors, series.loadings),
    )
    variance_traces = [
        go.Bar(x=components, y=ratios, name=tr("Explained variance")),
        go.Scatter(x=components, y=ratios.cumsum(), name=tr("Cumulative")),
    ]
    variance_card = widgets.build_card(
        tr(
            "{name}: components in the weather index: {count}",
            name=name,
            count=series.component_count,
        ),
        charts.build_chart(
            variance_traces, CHART_HEIGHT, "variance", yaxis_tickformat=".0%", **LEGEND_LAYOUT
        ),
    )
    return [correlations_card, widgets.build_two_columns(loadings_card, variance_card)]


def _build_search_card(series: CurveDiagnostics) -> Component:
    input_count, *hidden_sizes, output_count = series.layer_sizes
    architecture = tr(
        "Selected: {inputs} inputs and {outputs} outputs. Spiking neurons by layer: {hidden}.",
        inputs=input_count,
        hidden=" + ".join(map(str, hidden_sizes)),
        outputs=output_count,
    )
    line = go.Scatter(y=series.search_mape_pct, x0=1, mode="lines", line_shape="hv")
    titles = {"xaxis_title": tr("Generation"), "yaxis_title": tr("Validation MAPE (%)")}
    return widgets.build_card(
        tr("{name}: architecture search", name=series.name),
        charts.build_chart([line], CHART_HEIGHT, "search", **titles),
        html.P(architecture, className="small"),
    )


def _build_daily_errors_card(series: CurveDiagnostics) -> Component:
    quartiles_by_date = series.error_quartiles_pct
    statistics = {
        name: [quartiles[index] for quartiles in quartiles_by_date.values()]
        for index, name in enumerate(BOX_STATISTICS)
    }
    boxes = go.Box(x=list(quartiles_by_date), **statistics)
    axes = {"xaxis_tickformat": "%m-%d", "yaxis_title": tr("Error (%)")}
    return widgets.build_card(
        tr("{name}: day-ahead errors on held-out days", name=series.name),
        charts.build_chart([boxes], CHART_HEIGHT, "daily-errors", **axes),
    )
