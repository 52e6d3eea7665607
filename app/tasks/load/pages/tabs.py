"""The tabs of a series' panel: daily peaks, accuracy, adjustments and excluded readings."""

from collections.abc import Mapping

import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.load import forecast_accuracy, overload_risk
from app.tasks.load.dataset import DEFAULT_LEAD_DAYS
from app.tasks.load.pages import adjustment_tab
from app.tasks.load.series_view import SeriesView
from app.timeseries.calendar import DAY_TYPES
from app.ui import formatting, widgets
from app.ui.navigation import Component
from app.ui.tabs import build_panel_tabs

MAX_LISTED_PERIODS = 100


def build_tabs(view: SeriesView, selected_tab: str) -> Component:
    """Build the tabs with the content of `selected_tab`. A callback fills the others on demand."""
    labels = {
        "days": tr("Coming days"),
        "accuracy": tr("Accuracy"),
        adjustment_tab.TAB_NAME: tr("Adjustments ({count})", count=len(view.adjustments)),
        "excluded": tr("Excluded readings ({count:,})", count=len(view.find_excluded_periods())),
    }
    selected_tab = selected_tab if selected_tab in labels else "days"
    panels = {}
    for name, label in labels.items():
        content = build_tab_content(view, name) if name == selected_tab else None
        panels[name] = (label, html.Div(content, id=get_content_id(name)))
    return build_panel_tabs("load-tabs", panels, value=selected_tab)


def get_content_id(tab_name: str) -> str:
    return f"load-tab-{tab_name}"


def build_tab_content(view: SeriesView, tab_name: str) -> list[Component]:
    match tab_name:
        case adjustment_tab.TAB_NAME:
            return adjustment_tab.build_adjustment_tab(view)
        case "excluded":
            return _build_exclusions_tab(view.find_excluded_periods())
        case "accuracy":
            return build_accuracy_tab(view)
        case _:
            return [_build_peak_table(view)]


def _build_peak_table(view: SeriesView) -> Component:
    """Build a table of the daily peaks, with a column for each day that has not passed."""
    peaks = view.table if view.is_peak_task else view.daily_peaks
    if peaks is None:
        return widgets.build_caption(tr("The forecast appears here when it is done."))
    if hour := view.forecasts.current_hour:
        peaks = peaks[peaks["time"] >= hour.normalize()]
    if peaks.empty:
        return widgets.build_caption(tr("No recent data"))
    limits = pd.Series({view.series_id: view.bus["limit_mw"]})
    peaks = overload_risk.compare_with_limits(peaks, limits, reverse=False)

    def build_row(label: str, texts: pd.Series[str]) -> list[Component]:
        cells = [
            html.Span(text, className=None if is_elapsed else "forecast-value")
            for text, is_elapsed in zip(texts, peaks["elapsed"], strict=True)
        ]
        return [label, *cells]

    rows = [build_row(tr("Peak (MW)"), peaks["forecast"].map(formatting.format_amount))]
    if not view.is_peak_task:
        rows.append(build_row(tr("Time"), peaks["time"].dt.strftime("%H:%M")))
    if pd.notna(view.bus["limit_mw"]) and view.bus["limit_mw"]:
        loadings = (peaks["forecast"] / peaks["limit_mw"]).map(formatting.format_fraction)
        probabilities = peaks["chance"].map(formatting.format_probability)
        rows.append(build_row(tr("Loading"), loadings))
        rows.append(
            build_row(tr("Probability"), probabilities.mask(peaks["elapsed"], formatting.BLANK))
        )
    return widgets.build_numeric_table(
        [tr("Day"), *map(formatting.format_day, peaks["time"])], rows
    )


def build_accuracy_tab(view: SeriesView) -> list[Component]:
    accuracy = forecast_accuracy.compute_accuracy(view.scored_rows)
    scores = view.loaded_run.summary.scores
    return [
        html.P(_describe_last_day(view.last_day_rows), id="load-last-day-accuracy"),
        _build_error_table(
            tr("Error by lead (days)"),
            {str(lead): lead for lead in range(1, DEFAULT_LEAD_DAYS + 1)},
            issued_errors=accuracy.error_by_lead_pct,
            validation_errors=scores.error_by_lead_pct if scores else {},
        ),
        _build_error_table(
            tr("By day type"),
            DAY_TYPES,
            issued_errors=accuracy.error_by_day_type_pct,
            validation_errors=scores.error_by_day_type_pct if scores else {},
        ),
    ]


def _describe_last_day(rows: pd.DataFrame) -> str:
    if rows.empty:
        return tr("No forecast was issued for the last complete day.")
    return tr(
        "{day} as issued: peak {forecast} MW, actual {actual} MW, mean error {error} MW.",
        day=formatting.format_day(rows["time"].iloc[0]),
        forecast=formatting.format_amount(rows["forecast"].max()),
        actual=formatting.format_amount(rows["actual"].max()),
        error=formatting.format_amount(forecast_accuracy.compute_mean_error(rows, "forecast")),
    )


def _build_error_table(
    title: str,
    column_labels: Mapping[str, object],
    issued_errors: Mapping[str, float | None],
    validation_errors: Mapping[str, float | None],
) -> Component:
    """Build a table of errors in percent, with a column for each key of `column_labels`."""

    def format_errors(errors: Mapping[str, float | None]) -> list[str]:
        values = map(errors.get, column_labels)
        return [f"{value:.1f}%" if value else formatting.BLANK for value in values]

    rows = [
        [tr("As issued"), *format_errors(issued_errors)],
        [tr("Validation, all series"), *format_errors(validation_errors)],
    ]
    return widgets.build_numeric_table([title, *map(str, column_labels.values())], rows)


def _build_exclusions_tab(periods: pd.DataFrame) -> list[Component]:
    rows = []
    for first_time, last_time, reason in periods.head(MAX_LISTED_PERIODS).itertuples(index=False):
        period = f"{first_time:%Y-%m-%d %H:%M}"
        if last_time > first_time:
            period = formatting.format_range(period, f"{last_time:%m-%d %H:%M}")
        rows.append([period, str(reason)])
    if rows:
        caption = tr("Models ignore these readings. The stored data is unchanged.")
    else:
        caption = tr("No readings were excluded.")
    return [
        html.P(caption, className="dimmed"),
        widgets.build_table([], rows, id="load-excluded-readings"),
    ]
