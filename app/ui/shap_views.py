"""Four SHAP plots of a model: feature ranking, beeswarm, dependence and waterfall."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
import plotly.graph_objects as go
from dash import Dash, Input, Output, State, html

from app.accounts.roles import require_viewer
from app.core.types import FloatArray
from app.i18n import tr
from app.modeling.diagnostics import ShapSample
from app.modeling.explanation import round_to_total
from app.services.task import ForecastTask
from app.ui import charts, formatting, widgets
from app.ui.navigation import Component

type ChartBuilder = Callable[[ForecastTask, ShapSample, str], Component]
"""Builds a chart for the selected feature or row."""

MAX_FEATURE_COUNT = 14
MAX_WATERFALL_STEPS = 9
MAX_WATERFALL_DECIMALS = 4
MAX_TICK_COUNT = 12
CHART_HEIGHT = 380
BEESWARM_BIN_COUNT = 80
BEESWARM_COLORS = ("#66d9e8", "#9c36b5")


def build_layout(prefix: str, task: ForecastTask, shap: ShapSample) -> list[Component]:
    """Build the four plots. Their ids start with `prefix`, as passed to `register_callbacks`."""
    feature_labels = {name: task.get_feature_label(name) for name in shap.ranking}
    if not feature_labels:
        return [html.P(tr("This method uses no inputs, so it has no feature contributions."))]
    row_totals = pd.DataFrame(shap.contributions).sum(axis=1).sort_values(ascending=False)
    row_labels = {str(row): shap.rows[row] for row in row_totals.index}

    def build_selectable_card(
        chart_name: str, title: str, select_label: str, options: Mapping[str, str]
    ) -> Component:
        chart_id = f"{prefix}-{chart_name}"
        initial_value = next(iter(options))
        select = dmc.Select(
            id=f"{chart_id}-select",
            data=widgets.to_options(options),
            value=initial_value,
            searchable=True,
            allowDeselect=False,
            size="xs",
            w=240,
            **{"aria-label": select_label},
        )
        chart = _SELECTABLE_CHARTS[chart_name](task, shap, initial_value)
        return widgets.build_card(title, html.Div(chart, id=chart_id), actions=[select])

    cards = widgets.build_two_columns(
        widgets.build_card(tr("Feature importance"), _build_ranking(task, shap)),
        widgets.build_card(tr("Beeswarm: effect of each input"), _build_beeswarm(task, shap)),
        build_selectable_card(
            "dependence", tr("Dependence on one input"), tr("Input"), feature_labels
        ),
        build_selectable_card("waterfall", tr("Waterfall for one row"), tr("Row"), row_labels),
    )
    caption = tr("From {rows} rows drawn at random from the training data.", rows=len(shap.rows))
    return [cards, widgets.build_caption(caption)]


def register_callbacks(
    app: Dash,
    prefix: str,
    states: Sequence[State],
    load_sample: Callable[..., tuple[ForecastTask, ShapSample]],
) -> None:
    """Update a chart when its selection changes. `load_sample` receives the values of `states`."""

    def register_chart(chart_id: str, build_chart: ChartBuilder) -> None:
        @app.callback(
            Output(chart_id, "children"),
            Input(f"{chart_id}-select", "value"),
            *states,
            prevent_initial_call=True,
        )
        @require_viewer
        def update_chart(selection: str, *state_values: object) -> Component:
            task, shap = load_sample(*state_values)
            return build_chart(task, shap, selection)

    for chart_name, build_chart in _SELECTABLE_CHARTS.items():
        register_chart(f"{prefix}-{chart_name}", build_chart)


def _scale_contributions(task: ForecastTask, shap: ShapSample, feature: str) -> FloatArray:
    """Return the SHAP values of `feature` in the task's display unit."""
    return np.multiply(shap.contributions[feature], task.shap_display.scale)


def _format_feature_values(task: ForecastTask, shap: ShapSample, feature: str) -> list[str]:
    column = task.find_column(feature)
    return [
        charts.escape_text(formatting.format_measurement(value, column))
        for value in shap.values[feature]
    ]


def _format_feature_labels(task: ForecastTask, features: Iterable[str]) -> list[str]:
    return [charts.escape_text(task.get_feature_label(feature)) for feature in features]


def _build_label_axis(labels: list[str]) -> dict[str, object]:
    """Build a top-down axis. It is numeric, because a category axis would merge equal labels."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "range": [len(labels) - 0.4, -0.6],
        "zeroline": False,
    }


def _build_ranking(task: ForecastTask, shap: ShapSample) -> Component:
    features = list(shap.ranking)[:MAX_FEATURE_COUNT]
    bars = go.Bar(
        x=np.array([shap.ranking[feature] for feature in features]) * task.shap_display.scale,
        orientation="h",
        marker_color=charts.NEGATIVE_COLOR,
        hovertemplate="%{x:,.3r}<extra></extra>",
    )
    return charts.build_chart(
        [bars],
        CHART_HEIGHT,
        "ranking",
        xaxis_title=f"{task.shap_display.label}<br>{tr('Mean absolute value')}",
        yaxis=_build_label_axis(_format_feature_labels(task, features)),
    )


def _compute_swarm_offsets(contributions: FloatArray, axis_span: float) -> FloatArray:
    """Return vertical offsets, within ±0.4, that stack each bin's points on alternate sides."""
    bins = np.round(contributions / axis_span * BEESWARM_BIN_COUNT)
    index_in_bin = pd.Series(contributions).groupby(bins).cumcount().to_numpy()
    offsets = (index_in_bin + 1) // 2 * np.where(index_in_bin % 2, 1, -1)
    return np.asarray(0.4 * offsets / max(np.abs(offsets).max(), 6))


def _build_beeswarm(task: ForecastTask, shap: ShapSample) -> Component:
    features = list(shap.ranking)[:MAX_FEATURE_COUNT]
    contributions = [_scale_contributions(task, shap, feature) for feature in features]
    axis_span = float(np.ptp(contributions)) or 1
    traces = []
    for index, feature in enumerate(features):
        values = pd.Series(shap.values[feature])
        marker: dict[str, object] = {"size": 4, "color": charts.NEUTRAL_COLOR}
        if pd.api.types.is_numeric_dtype(values):
            marker |= {"color": values.rank(pct=True), "coloraxis": "coloraxis"}
        trace = go.Scatter(
            x=contributions[index],
            y=index + _compute_swarm_offsets(contributions[index], axis_span),
            text=_format_feature_values(task, shap, feature),
            mode="markers",
            marker=marker,
            hovertemplate="%{text}: %{x:+,.3r}<extra></extra>",
        )
        traces.append(trace)
    color_axis = {
        "colorscale": BEESWARM_COLORS,
        "cmin": 0,
        "cmax": 1,
        "colorbar": {
            "tickvals": [0, 1],
            "ticktext": [tr("Low value"), tr("High value")],
            "thickness": 8,
            "outlinewidth": 0,
        },
    }
    return charts.build_chart(
        traces,
        CHART_HEIGHT,
        "beeswarm",
        xaxis_title=str(task.shap_display.label),
        yaxis=_build_label_axis(_format_feature_labels(task, features)),
        coloraxis=color_axis,
    )


def _build_dependence(task: ForecastTask, shap: ShapSample, feature: str) -> Component:
    column = task.find_column(feature)
    values = [
        charts.escape_text(value) if isinstance(value, str) else value
        for value in shap.values[feature]
    ]
    ticks = {}
    if formatting.has_coded_values(column):
        codes = [code for code in dict.fromkeys(values) if code is not None]
        if len(codes) <= MAX_TICK_COUNT:
            labels = [formatting.format_measurement(code, column) for code in codes]
            ticks = {"tickvals": codes, "ticktext": labels}
    points = go.Scatter(
        x=values,
        y=_scale_contributions(task, shap, feature),
        text=[charts.escape_text(row) for row in shap.rows],
        mode="markers",
        marker={"size": 6, "opacity": 0.7},
    )
    return charts.build_chart(
        [points],
        CHART_HEIGHT,
        "dependence",
        uirevision=feature,
        xaxis={
            "title": charts.escape_text(
                column.heading if column else task.get_feature_label(feature)
            ),
            **ticks,
        },
        yaxis_title=str(task.shap_display.label),
    )


def _select_waterfall_decimals(contributions: pd.Series[float]) -> int:
    """Return the decimals that show the largest of `contributions` with three digits."""
    magnitude = math.floor(math.log10(contributions.abs().max() or 1))
    return min(max(2 - magnitude, 0), MAX_WATERFALL_DECIMALS)


def _build_waterfall(task: ForecastTask, shap: ShapSample, selection: str) -> Component:
    row = int(selection)
    baseline = shap.baseline[row] * task.shap_display.scale
    contributions = pd.Series(
        {feature: _scale_contributions(task, shap, feature)[row] for feature in shap.ranking}
    ).sort_values(key=abs, ascending=False)
    decimals = _select_waterfall_decimals(contributions)
    resolution = 10.0**-decimals
    largest = contributions[contributions.abs() >= resolution][:MAX_WATERFALL_STEPS]
    steps = [*largest, contributions.drop(largest.index).sum()]
    # A tick is one unit of the last displayed decimal.
    total_ticks = round((baseline + contributions.sum()) / resolution)
    baseline_ticks, *step_ticks = round_to_total(
        [value / resolution for value in (baseline, *steps)], total_ticks
    )
    step_labels = [
        f"{label} {_format_feature_values(task, shap, feature)[row]}"
        for feature, label in zip(
            largest.index, _format_feature_labels(task, largest.index), strict=True
        )
    ]
    bars = go.Waterfall(
        orientation="h",
        measure=["absolute", *("relative" for _ in steps), "total"],
        x=[baseline, *steps, 0],
        y=list(range(len(steps) + 2)),
        text=[
            f"{baseline_ticks * resolution:,.{decimals}f}",
            *(f"{ticks * resolution:+,.{decimals}f}" if ticks else "0" for ticks in step_ticks),
            f"{total_ticks * resolution:,.{decimals}f}",
        ],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
        increasing_marker_color=charts.POSITIVE_COLOR,
        decreasing_marker_color=charts.NEGATIVE_COLOR,
        totals_marker_color=charts.NEUTRAL_COLOR,
        connector_line={"color": charts.GRID_COLOR},
    )
    total_label = str(task.shap_display.total_label)
    return charts.build_chart(
        [bars],
        CHART_HEIGHT,
        "waterfall",
        uirevision=selection,
        xaxis_title=str(task.shap_display.label),
        yaxis=_build_label_axis([tr("Baseline"), *step_labels, tr("Everything else"), total_label]),
        margin_r=40,
    )


_SELECTABLE_CHARTS: dict[str, ChartBuilder] = {
    "dependence": _build_dependence,
    "waterfall": _build_waterfall,
}
