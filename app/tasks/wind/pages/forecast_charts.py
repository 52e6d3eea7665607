"""Forecast charts of the fleet and of one farm, and the explanation of one forecast point."""

from datetime import datetime

import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.tasks.wind.columns import HOUR, LIMITS
from app.tasks.wind.pages import farm_table
from app.tasks.wind.service import FarmView, FleetView, find_headline_row, find_nearest_row
from app.tasks.wind.task import WIND
from app.ui import charts, explanation_panel, formatting, widgets
from app.ui.contribution_bars import NumberFormat, build_contribution_bars
from app.ui.navigation import Component
from app.ui.time_axis import ALL_PERIOD, TimeAxis

POWER_COLUMNS = ("forecast", "low", "high", "vendor")


def _build_power_figure(
    recent_power: pd.Series[float], table: pd.DataFrame, capacity_kw: float, **layout: object
) -> go.Figure:
    """Plot `recent_power`, followed by the forecasts and the prediction interval in `table`."""
    unit = formatting.select_power_unit(capacity_kw)
    power = recent_power.to_numpy() / unit.size_kw
    readings = pd.DataFrame({"time": recent_power.index, "power": power})
    table = _convert_power(table, unit)
    traces = [
        charts.build_measured_trace(readings, "power", tr("Measured")),
        *charts.build_interval_traces(table),
        charts.build_forecast_trace(table, "forecast", tr("Forecast")),
    ]
    if table["vendor"].notna().any():
        style = {"color": charts.POSITIVE_COLOR, "width": 1.3, "dash": "dot"}
        traces.append(charts.build_time_trace(table, "vendor", tr("Vendor's forecast"), **style))
    figure = charts.build_figure(
        traces,
        hovermode="x unified",
        showlegend=True,
        legend=charts.LEGEND,
        margin=charts.TIME_CHART_MARGIN,
        xaxis=charts.TIME_AXIS,
        yaxis={
            "title": unit.symbol,
            "tickformat": ",~f",
            "range": [0, 1.03 * capacity_kw / unit.size_kw],
        },
    )
    return figure.update_layout(**layout)


def _convert_power(table: pd.DataFrame, unit: formatting.PowerUnit) -> pd.DataFrame:
    """Return the forecast `table` with its power in `unit` instead of kW."""
    return table.assign(**{name: table[name] / unit.size_kw for name in POWER_COLUMNS})


def create_fleet_axis(view: FleetView, period: str = ALL_PERIOD) -> TimeAxis:
    forecast_times = view.total_forecast["time"]
    start = min([*view.total_recent_power.index[:1], forecast_times.min()])
    return TimeAxis.create(view.territory, start, forecast_times.max(), period)


def _create_farm_axis(view: FarmView, period: str) -> TimeAxis:
    start = view.recent_power.index[0]
    return TimeAxis.create(view.territory, start, view.table["time"].max(), period)


def build_fleet_figure(view: FleetView, axis: TimeAxis, **layout: object) -> go.Figure:
    """Plot the fleet's total power. `layout` holds Plotly layout properties."""
    figure = _build_power_figure(
        view.total_recent_power, view.total_forecast, view.total_capacity_kw, **layout
    )
    return axis.apply_to(figure)


def build_farm_figure(view: FarmView, selected_row: int, period: str) -> go.Figure:
    """Plot one farm's power, with a marker at `selected_row` of the run's table."""
    capacity_kw = view.farm.capacity_kw
    figure = _build_power_figure(view.recent_power, view.table, capacity_kw)
    unit = formatting.select_power_unit(capacity_kw)
    marker = charts.build_selection_marker(_convert_power(view.table.loc[[selected_row]], unit))
    return _create_farm_axis(view, period).apply_to(figure.add_trace(marker))


def build_fleet_card(view: FleetView, period: str) -> Component:
    """Build the chart of the fleet's total, which shows the time preset `period`."""
    farm_count = len(view.farms)
    current_count = len(view.current_ids)
    if current_count == farm_count:
        title = tr("Fleet total")
    else:
        title = tr("Total of {count:,} of {total:,} farms", count=current_count, total=farm_count)
    axis = create_fleet_axis(view, period)
    graph = charts.build_graph(build_fleet_figure(view, axis), "100%", "fleet")
    card = widgets.build_card(title, graph, actions=[axis.build_presets()])
    return html.Div(card, className="wind-chart")


def _build_events_card(view: FarmView) -> Component:
    """Build the farm's upcoming cut-out risks and ramps, or the reason why it has none."""
    empty_text = tr("The forecast has expired.") if view.has_expired else tr("None forecast.")
    sections = []
    for title, lines in (
        (tr("Cut-out risk"), farm_table.build_cut_out_lines(view)),
        (tr("Large ramps"), farm_table.build_ramp_lines(view)),
    ):
        sections += [html.H2(title), html.Div(lines or html.P(empty_text, className="dimmed"))]
    return html.Section(sections, id="wind-alerts", className="card")


def build_forecast_tab(
    view: FarmView, selected_time: datetime | None, period: str
) -> list[Component]:
    """Build the chart, and explain `selected_time` if the forecast covers it."""
    times = view.table["time"]
    if selected_time and times.min() <= selected_time <= times.max():
        row = find_nearest_row(view.table, pd.Timestamp(selected_time))
    else:
        row = find_headline_row(view.table, view.territory)
    capacity = tr("Capacity {capacity}", capacity=farm_table.format_capacity(view))
    chart_card = widgets.build_card(
        tr("{hours}-hour forecast", hours=view.loaded_run.summary.lead_minutes // 60),
        charts.build_graph(build_farm_figure(view, row, period), "100%", "wind", id="wind-chart"),
        actions=[
            html.Span(tr("Click a time to see its contributions."), className="dimmed"),
            html.Span(capacity),
            _create_farm_axis(view, period).build_presets(),
        ],
    )
    explanation_card = explanation_panel.build_explanation_card(
        "wind-explanation", build_explanation(view, row)
    )
    return [
        html.Div(chart_card, className="wind-chart"),
        widgets.build_two_columns(explanation_card, _build_events_card(view)),
    ]


def build_explanation(view: FarmView, row: int) -> list[Component]:
    """Build the prediction interval and the feature contributions of `row` of the run's table."""
    loaded_run = view.loaded_run
    point = loaded_run.table.iloc[row]
    unit = formatting.select_power_unit(view.farm.capacity_kw)
    header = explanation_panel.build_prediction_header(
        f"{point['time']:%m-%d %H:%M}: {unit.format_power(point['forecast'])}",
        unit.format_number(point["low"]),
        unit.format_number(point["high"]),
    )

    def build_body() -> list[Component]:
        explanation = loaded_run.explain([row])
        contributions = explanation_panel.list_contributions(
            WIND,
            explanation,
            loaded_run.get_feature_values(row),
            scale=1 / unit.size_kw,
            label_only=(HOUR, LIMITS),
        )
        baseline_label = WIND.estimators[loaded_run.run.method].baseline_label or tr("Baseline")
        baseline = (str(baseline_label), explanation.baselines[0] / unit.size_kw)
        total = (tr("Forecast"), point["forecast"] / unit.size_kw)
        number_format = NumberFormat(unit.get_decimal_count(point["forecast"]), f" {unit.symbol}")
        return [build_contribution_bars(baseline, contributions, total, number_format)]

    return explanation_panel.build_explanation(header, build_body)
