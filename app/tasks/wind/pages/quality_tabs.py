"""A farm's tabs for its power curve, its forecast accuracy and the same-time estimate."""

from collections.abc import Mapping
from enum import IntEnum

import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import LazyText, tr
from app.services.task import ShapDisplay
from app.tasks.wind.cleaning import QUALITY_FLAG_LABELS, OutlierFlag
from app.tasks.wind.columns import POWER, WIND
from app.tasks.wind.importers import UNDATED_FORECASTS_TEXT
from app.tasks.wind.service import CLEANING_WINDOW_DAYS, FarmView
from app.tasks.wind.task import WindTask
from app.ui import charts, formatting, shap_views, widgets
from app.ui.navigation import Component

OUTLIER_FLAG_LABELS = {
    OutlierFlag.NONE: LazyText("Kept"),
    OutlierFlag.ISOLATED: LazyText("Isolation forest"),
    OutlierFlag.LOCAL: LazyText("Local outlier factor"),
}
FLAG_COLORS = (
    "rgba(134,142,150,0.45)",
    *(charts.SERIES_COLORS[index] for index in (1, 2, 3, 0)),
)
"""By flag value. Readings without a flag are translucent gray."""
LINE_COLORS = (charts.NEGATIVE_COLOR, charts.NEUTRAL_COLOR, charts.POSITIVE_COLOR)

MAX_PLOTTED_WIND_MS = 40
# Fractions of capacity.
MIN_PLOTTED_POWER = -0.05
MAX_PLOTTED_POWER = 1.2
# Overlapping markers are drawn once: a power curve has one per flag in each cell of this grid.
CELLS_PER_MS = 8
CELLS_PER_CAPACITY = 120

ESTIMATE_ID_PREFIX = "estimate"
CHART_HEIGHT = "max(360px, 100dvh - 290px)"


class EstimateTask(WindTask):
    """The labels of the same-time estimate's SHAP plots. This task is not registered or run."""

    shap_display = ShapDisplay(LazyText("Effect on the estimate (kW)"), 1, LazyText("Estimate"))
    derived_columns = ()


ESTIMATE_TASK = EstimateTask()


def _build_power_curve[Flag: IntEnum](
    view: FarmView, flag_column: str, flag_labels: Mapping[Flag, LazyText], chart_name: str
) -> Component:
    """Plot power against wind speed, with one trace per flag in `flag_column`."""
    capacity_kw = view.farm.capacity_kw
    unit = formatting.select_power_unit(capacity_kw)
    readings = view.flagged_readings
    points = readings.assign(
        x=readings[WIND.name].clip(0, MAX_PLOTTED_WIND_MS),
        y=readings[POWER.name].clip(upper=MAX_PLOTTED_POWER * capacity_kw),
    )
    traces = []
    for (flag, label), color in zip(flag_labels.items(), FLAG_COLORS, strict=False):
        flag_points = points[points[flag_column] == flag]
        cells = (flag_points[["x", "y"]] * [CELLS_PER_MS, CELLS_PER_CAPACITY / capacity_kw]).round()
        distinct_points = flag_points[~cells.duplicated()]
        trace = go.Scatter(
            x=distinct_points["x"],
            y=distinct_points["y"].clip(lower=MIN_PLOTTED_POWER * capacity_kw) / unit.size_kw,
            text=distinct_points["time"].dt.strftime("%Y-%m-%d %H:%M"),
            name=f"{label} ({len(flag_points):,})",
            mode="markers",
            marker={"size": 4, "color": color},
        )
        traces.append(trace)
    return charts.build_chart(
        traces,
        CHART_HEIGHT,
        chart_name,
        showlegend=True,
        legend={**charts.LEGEND, "itemsizing": "constant"},
        xaxis_title=WIND.heading,
        yaxis={"title": unit.symbol, "tickformat": ",~f"},
    )


def build_power_curve_tab(view: FarmView) -> list[Component]:
    """Build the power curve twice: flagged by the default cleaning, and by the published one."""
    if WIND.name not in view.farm.measurements:
        return [html.P(tr("A power curve needs measured wind speed in the readings."))]
    default_curve = _build_power_curve(view, "fault", QUALITY_FLAG_LABELS, "galegrid-cleaning")
    paper_curve = _build_power_curve(view, "paper", OUTLIER_FLAG_LABELS, "paper")
    cards = widgets.build_two_columns(
        widgets.build_card(tr("Default cleaning"), default_curve),
        widgets.build_card(tr("Published cleaning"), paper_curve),
    )
    caption = tr(
        "Readings of the last {days} days. Cleaning does not change the stored data.",
        days=CLEANING_WINDOW_DAYS,
    )
    return [cards, widgets.build_caption(caption)]


def _build_rmse_chart(rmse: pd.DataFrame, column_labels: Mapping[str, str]) -> Component:
    traces = [
        go.Scatter(x=rmse["minutes"] / 60, y=rmse[column], name=label, line_color=color)
        for (column, label), color in zip(column_labels.items(), LINE_COLORS, strict=False)
    ]
    return charts.build_chart(
        traces,
        CHART_HEIGHT,
        "by-lead",
        showlegend=True,
        legend=charts.LEGEND,
        xaxis={"title": tr("Hours ahead"), "dtick": 4},
        yaxis={"ticksuffix": "%", "rangemode": "tozero"},
    )


def _build_accuracy_table(rmse: pd.DataFrame, column_labels: Mapping[str, str]) -> Component:
    rows = [
        [
            f"{row['minutes'] / 60:.3g}",
            *(formatting.format_percentage(100 - row[column]) for column in column_labels),
        ]
        for _, row in rmse.iterrows()
    ]
    headings = [tr("Hours ahead"), *column_labels.values()]
    return widgets.build_numeric_table(headings, rows, id="wind-accuracy")


def build_accuracy_tab(view: FarmView) -> list[Component]:
    """Build the holdout RMSE and accuracy by lead, of the model and of both baselines."""
    rmse = view.rmse_by_lead
    if rmse.empty:
        message = tr("The history is too short for validation, so this model has no scores.")
        return [html.P(message)]
    all_labels = {
        "forecast": tr("Forecast"),
        "last": tr("Persistence"),
        "vendor": tr("Vendor's forecast"),
    }
    labels = {column: label for column, label in all_labels.items() if rmse[column].notna().any()}
    cards = widgets.build_two_columns(
        widgets.build_card(tr("RMSE as a percentage of capacity"), _build_rmse_chart(rmse, labels)),
        widgets.build_card(
            tr("Accuracy: 1 − RMSE / capacity"), _build_accuracy_table(rmse, labels)
        ),
    )
    caption = tr(
        "Validated on the latest third of the readings, which were held out from training."
    )
    warnings = [UNDATED_FORECASTS_TEXT] if view.farm.last_undated_step >= 0 else []
    return [*map(widgets.build_warning, warnings), cards, widgets.build_caption(caption)]


def build_estimate_tab(view: FarmView) -> list[Component]:
    """Build the SHAP plots of the same-time estimate."""
    shap = view.estimate_shap
    if shap is None:
        return [
            html.P(tr("An estimate needs readings other than power, such as measured wind speed."))
        ]
    introduction = tr(
        "The published method's estimate of expected power, from the other readings of the same "
        "time. It shows what drives output. It is not a forecast, and is not scored."
    )
    return [html.P(introduction), *shap_views.build_layout(ESTIMATE_ID_PREFIX, ESTIMATE_TASK, shap)]
