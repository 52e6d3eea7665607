"""The panel of one series: its chart, the explanation of the selected time, and its tabs."""

from datetime import timedelta
from typing import TypedDict

import dash_mantine_components as dmc
import pandas as pd
from babel.dates import format_date
from dash import html

from app.i18n import get_language, tr
from app.tasks.load.columns import TYPHOON
from app.tasks.load.feature_groups import HOLIDAY, MORNING, RECENT, SEASON, TEMPERATURE, WEEKDAY
from app.tasks.load.issued_forecasts import (
    ADJUSTMENT,
    CURVE_ALIGNMENT,
    get_reported_excess,
    split_revisions,
)
from app.tasks.load.pages import chart, tabs
from app.tasks.load.series import MAX_LAG_DAYS, LoadSeries
from app.tasks.load.series_view import SeriesView
from app.tasks.load.task import LOAD, PEAK
from app.timeseries.calendar import DAY_TYPES
from app.timeseries.day_arrays import to_day_number
from app.ui import charts, explanation_panel, formatting, widgets
from app.ui.contribution_bars import LabeledValue, NumberFormat, build_contribution_bars
from app.ui.navigation import Children, Component

TEMPERATURE_OFFSETS_C = (-3, 0, 3, 6)
NEUTRAL_TEMPERATURE_C = 18
"""The daily mean from which a temperature effect is labeled as heat instead of cold."""
LABEL_ONLY_FEATURES = (RECENT, MORNING, SEASON, "sky")


class ViewState(TypedDict):
    """The contents of the `load-view-state` store."""

    series: str
    task: str
    row: int
    """The selected position in `SeriesView.table`."""
    period: str
    """The chart's time preset."""


def create_view_state(view: SeriesView, row: int, period: str) -> ViewState:
    return ViewState(series=view.series_id, task=view.task.name, row=row, period=period)


def build_panel(
    view: SeriesView, state: ViewState, tab_name: str, offset_c: int = 0
) -> list[Component]:
    """Build the panel in `state`, with a scenario of `offset_c` degrees warmer if nonzero."""
    row = state["row"]
    figure = chart.build_figure(view, row, offset_c, state["period"])
    graph = charts.build_graph(figure, "100%", "load", id="load-chart")
    explanation = explanation_panel.build_explanation_card(
        "load-explanation", build_explanation(view, row, offset_c)
    )
    controls = _build_controls(view, offset_c, state["period"])
    return [
        widgets.build_card(_format_title(view), graph, actions=controls),
        explanation,
        tabs.build_tabs(view, tab_name),
    ]


def _format_title(view: SeriesView) -> str:
    name = view.bus["name"]
    if pd.isna(name) or str(name) == view.series_id:
        return view.series_id
    return f"{name} · {view.series_id}"


def _build_controls(view: SeriesView, selected_offset_c: int, period: str) -> list[Component]:
    offset_labels = {
        str(offset_c): f"{offset_c:+} °C" if offset_c else "±0 °C"
        for offset_c in TEMPERATURE_OFFSETS_C
    }
    task_labels = {LOAD.name: tr("Curve"), PEAK.name: tr("Daily peaks")}
    shared_props = {"size": "xs", "transitionDuration": 0}
    data_time = view.risk["data_time"] if view.risk["lagging"] else None
    return [
        widgets.build_data_age(
            data_time, timedelta(days=MAX_LAG_DAYS), view.forecasts.snapshot.territory
        ),
        html.Span(tr("Scenario"), className="dimmed"),
        dmc.SegmentedControl(
            id="load-temperature-offset",
            data=widgets.to_options(offset_labels),
            value=str(selected_offset_c),
            disabled=not view.input_series.weather.has_temperature.any(),
            **shared_props,
        ),
        dmc.SegmentedControl(
            id="load-task",
            data=widgets.to_options(task_labels),
            value=view.task.name,
            disabled=not view.has_curve,
            **shared_props,
        ),
        None if view.is_peak_task else chart.create_time_axis(view, period).build_presets(),
    ]


def build_explanation(view: SeriesView, row: int, offset_c: float) -> list[Component]:
    """Explain the forecast at `row`, with its value at `offset_c` degrees warmer if nonzero."""
    point = view.table.iloc[row]
    time_label = formatting.format_day(point["time"])
    if not view.is_peak_task:
        time_label += f" {point['time']:%H:%M}"
    header = explanation_panel.build_prediction_header(
        title=f"{time_label}: {formatting.format_amount(point['forecast'])} MW",
        low=formatting.format_amount(point["low"]),
        high=formatting.format_amount(point["high"]),
        suffix=_format_risk_suffix(view, view.table, row),
    )

    def build_body() -> list[Component]:
        scenario = [_build_scenario_result(view, row, offset_c)] if offset_c else []
        return [*scenario, *_describe_reported_peak(view, row), _build_contributions(view, row)]

    return explanation_panel.build_explanation(header, build_body)


def _describe_reported_peak(view: SeriesView, row: int) -> list[Component]:
    """Say why the day's peak exceeds the curve, if `row` is the time of such a peak."""
    peak = view.find_daily_peak(row)
    if peak is None or not get_reported_excess(peak).any():
        return []
    text = tr(
        "The day's peak is {peak} MW, since reported peaks exceed the readings.",
        peak=formatting.format_amount(peak["forecast"].iloc[0]),
    )
    return [widgets.build_caption(text)]


def _format_risk_suffix(view: SeriesView, table: pd.DataFrame, row: int) -> str:
    probability = view.compute_overload_probability(table, row)
    if pd.isna(probability):
        return ""
    text = formatting.format_probability(probability)
    if view.find_daily_peak(row) is not None:
        return " · " + tr("the day's overload probability {probability}", probability=text)
    return " · " + tr("overload probability {probability}", probability=text)


def _build_scenario_result(view: SeriesView, row: int, offset_c: float) -> Component:
    table = view.forecast_scenario(offset_c)
    load = formatting.format_amount(table["forecast"][row])
    text = tr("At {change:+g} °C: {load} MW", change=offset_c, load=load)
    children: list[Component] = [html.Strong(text), _format_risk_suffix(view, table, row)]
    return html.P(children, id="load-scenario-result")


def _build_contributions(view: SeriesView, row: int) -> Component:
    point = view.table.iloc[row]
    explanation = view.explain_row(row)
    feature_values = view.get_feature_values(row)
    contributions: list[LabeledValue] = []
    for key, contribution in explanation.contributions.iloc[0].items():
        feature = str(key)
        label = _build_feature_label(
            view.input_series, point["time"], feature, feature_values[feature], contribution
        )
        contributions.append((label, contribution))
    revisions_mw = split_revisions(view.loaded_run.table, view.table).iloc[row]
    if revisions_mw[CURVE_ALIGNMENT]:
        contributions.append((tr("Aligned with the load curve"), revisions_mw[CURVE_ALIGNMENT]))
    if point["reason"]:
        label = tr("Adjusted: {reason}", reason=point["reason"])
        contributions.append((label, revisions_mw[ADJUSTMENT]))
    baseline_label = view.task.estimators[view.run.method].baseline_label or tr("Baseline")
    return build_contribution_bars(
        baseline=(str(baseline_label), explanation.baselines[0]),
        contributions=contributions,
        total=(tr("Forecast"), point["forecast"]),
        number_format=NumberFormat(formatting.get_decimal_count(point["forecast"]), " MW"),
    )


def _build_feature_label(
    series: LoadSeries, time: pd.Timestamp, feature: str, value: float, contribution: float
) -> Children:
    day = int(to_day_number(time))
    if feature == WEEKDAY:
        return format_date(time, "EEEE", get_language())
    if feature == HOLIDAY:
        return _get_holiday_label(series, day)
    if feature == TEMPERATURE:
        return _build_temperature_label(series, day, value, contribution)
    if feature == TYPHOON.name:
        return tr("Typhoon, outage rate {rate:.0f}%", rate=value)
    label = LOAD.get_feature_label(feature)
    if feature in LABEL_ONLY_FEATURES:
        return label
    return widgets.build_feature_label(label, value, LOAD.find_column(feature))


def _get_holiday_label(series: LoadSeries, day: int) -> str:
    if holiday_name := series.get_holiday_names().get(day):
        return holiday_name
    if series.calendar["type"][day] == "make_up":
        return str(DAY_TYPES["make_up"])
    return tr("Adjacent holidays")


def _build_temperature_label(
    series: LoadSeries, day: int, tmax_c: float, contribution: float
) -> Children:
    """Label the effect with the maximum temperature on a warm day, and else with the minimum."""
    day_index = day - series.first_day
    is_warm = series.weather["tmean_c"][day_index] >= NEUTRAL_TEMPERATURE_C
    if contribution < 0:
        label = tr("Milder weather")
    elif is_warm:
        label = tr("Heat")
    else:
        label = tr("Cold")
    temperature_c = tmax_c if is_warm else series.weather["tmin_c"][day_index]
    return widgets.build_feature_label(label, temperature_c, LOAD.find_column(TEMPERATURE))
