"""The chart of one series: readings, forecast, interval, limits, holidays and temperature."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from app.i18n import tr
from app.tasks.load.issued_forecasts import has_adjusted_rows
from app.tasks.load.series_view import SeriesView
from app.timeseries.calendar import DAY_TYPES
from app.timeseries.day_arrays import DAY_MINUTES, to_datetime
from app.ui import charts
from app.ui.time_axis import ALL_PERIOD, TimeAxis

CURVE_HISTORY_DAYS = 5
PEAK_HISTORY_DAYS = 42
NOON_MINUTES = DAY_MINUTES // 2
HOLIDAY_COLOR = "rgba(128,136,144,0.14)"
HOLIDAY_LABEL_SHIFTS_PX = (0, 14)
"""Consecutive labels are on different lines, since a label may be wider than its band."""


@dataclass(frozen=True)
class _Overlay:
    """Plotly shapes and their annotations."""

    shapes: list[dict[str, object]] = field(default_factory=list)
    annotations: list[dict[str, object]] = field(default_factory=list)

    def add_label(self, text: str, **position: object) -> None:
        self.annotations.append({**position, "text": text, "showarrow": False, "font_size": 11})


def create_time_axis(view: SeriesView, period: str) -> TimeAxis:
    """Create the chart's axis. Daily peaks ignore `period`, since a day has only one of them."""
    start = to_datetime(view.current_series.first_day + _select_days(view).start).item()
    end = view.table["time"].max().normalize() + pd.Timedelta(days=1)
    territory = view.forecasts.snapshot.territory
    period = ALL_PERIOD if view.is_peak_task else period
    return TimeAxis.create(territory, pd.Timestamp(start), end, period)


def build_figure(view: SeriesView, row: int, offset_c: float, period: str) -> go.Figure:
    """Build the chart with `row` marked, and a temperature scenario if `offset_c` is nonzero."""
    days = _select_days(view)
    has_temperature = view.current_series.weather.has_temperature.any()
    traces = [*_iter_history_traces(view, days), *_iter_forecast_traces(view, row, offset_c)]
    if has_temperature:
        traces.extend(_iter_temperature_traces(view, days))
    overlay = _Overlay()
    _add_limits(overlay, view)
    _add_holidays(overlay, view, days)
    figure = charts.build_figure(
        traces,
        showlegend=True,
        legend=charts.LEGEND,
        margin=charts.TIME_CHART_MARGIN,
        hovermode="x unified",
        xaxis={
            **charts.TIME_AXIS,
            "hoverformat": "%m-%d" if view.is_peak_task else "%m-%d %H:%M",
            "anchor": "free",
            "position": 0,
        },
        yaxis={"title": "MW", "domain": [0.22 if has_temperature else 0.0, 1], "tickformat": ",~f"},
        yaxis2={"title": "°C", "domain": [0, 0.17], "nticks": 3, "tickfont_size": 9, **charts.AXIS},
        shapes=overlay.shapes,
        annotations=overlay.annotations,
        uirevision=f"{view.task.name} {view.series_id}",
    )
    return create_time_axis(view, period).apply_to(figure)


def _select_days(view: SeriesView) -> slice:
    """Return the day indices of `view.current_series` for the recent history and the forecast."""
    forecast_start = view.input_series.last_day + 1 - view.current_series.first_day
    history_days = PEAK_HISTORY_DAYS if view.is_peak_task else CURVE_HISTORY_DAYS
    forecast_days = view.table["time"].dt.normalize().nunique()
    return slice(max(0, forecast_start - history_days), forecast_start + forecast_days)


def _get_line_mode(view: SeriesView) -> str:
    return "lines+markers" if view.is_peak_task else "lines"


def _iter_history_traces(view: SeriesView, days: slice) -> Iterator[go.Scatter]:
    """Yield the valid readings, the excluded readings and the forecasts issued for them."""
    series = view.current_series
    raw = series.actual[days].ravel()
    # Unlike `series.values`, the readings include sparse and partly observed days.
    if series.readings and not view.is_peak_task:
        clean = series.readings.clean[days].ravel()
    else:
        clean = series.values[days].ravel()
    clean = np.where(series.flag_storm_slots(days).ravel(), raw, clean)
    times = to_datetime(series.first_day + days.start, np.arange(len(raw)) * series.step_minutes)
    history = pd.DataFrame({"time": times, "clean": clean, "raw": raw})
    yield charts.build_measured_trace(history, "clean", tr("Measured"))

    excluded = history[history["clean"].isna() & history["raw"].notna()]
    if len(excluded):
        # The markers are clipped to the plotted range, since a spike would flatten the chart.
        plotted = np.append(clean, view.table["forecast"])
        yield go.Scatter(
            x=excluded["time"],
            y=excluded["raw"].clip(min(0, np.nanmin(plotted)), np.nanmax(plotted)),
            text=excluded["raw"],
            name=tr("Excluded"),
            mode="markers",
            marker={"symbol": "x", "size": 5, "color": charts.SERIES_COLORS[1]},
            hovertemplate="%{text}",
        )

    issued = view.get_latest_scored_rows(series.first_day + days.start)
    issued = issued.set_index("time").reindex(history["time"]).reset_index()
    if issued["forecast"].notna().any():
        trace = charts.build_time_trace(
            issued, "forecast", tr("As issued"), color=charts.NEGATIVE_COLOR, width=1.3, dash="dot"
        )
        yield trace.update(mode=_get_line_mode(view))


def _mask_elapsed_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Mask the rows that repeat a reading, which must not be drawn as a forecast."""
    names = table.columns.intersection(["forecast", "model_forecast", "low", "high"])
    return table.assign(**{name: table[name].mask(table["elapsed"]) for name in names})


def _iter_forecast_traces(view: SeriesView, row: int, offset_c: float) -> Iterator[go.Scatter]:
    table = _mask_elapsed_rows(view.table)
    yield from charts.build_interval_traces(table)
    if has_adjusted_rows(table):
        yield charts.build_time_trace(
            table,
            "model_forecast",
            tr("Before adjustment"),
            color=charts.NEGATIVE_COLOR,
            width=1,
            dash="dash",
        )
    trace = charts.build_forecast_trace(table, "forecast", tr("Forecast"))
    yield trace.update(mode=_get_line_mode(view))
    if view.daily_peaks is not None:
        trace = charts.build_time_trace(
            view.daily_peaks, "forecast", tr("Daily peaks"), color=charts.NEGATIVE_COLOR
        )
        yield trace.update(mode="markers", marker={"symbol": "diamond", "size": 6})
    if offset_c:
        yield charts.build_time_trace(
            _mask_elapsed_rows(view.forecast_scenario(offset_c)),
            "forecast",
            f"{offset_c:+g} °C",
            color=charts.POSITIVE_COLOR,
            width=1.5,
            dash="dash",
        )
    yield charts.build_selection_marker(view.table.iloc[[row]])


def _iter_temperature_traces(view: SeriesView, days: slice) -> Iterator[go.Scatter]:
    """Yield the daily extremes. The days after the last complete one have open markers."""
    series = view.current_series
    day_numbers = series.first_day + np.arange(len(series.values))[days]
    times = to_datetime(day_numbers, 0 if view.is_peak_task else NOON_MINUTES)
    symbols = np.where(day_numbers > series.last_day, "circle-open", "circle")
    labels = {"tmax_c": tr("Maximum temperature"), "tmin_c": tr("Minimum temperature")}
    for column, label in labels.items():
        values = np.where(series.weather.has_temperature, series.weather[column], np.nan)[days]
        yield go.Scatter(
            x=times,
            y=values.round(1),
            yaxis="y2",
            name=label,
            mode="lines+markers",
            line={"color": charts.SERIES_COLORS[2], "width": 1, "dash": "dot"},
            marker={"size": 5, "symbol": symbols},
            showlegend=False,
        )


def _add_limits(overlay: _Overlay, view: SeriesView) -> None:
    limits_mw = {tr("Limit"): view.bus["limit_mw"]}
    if not view.is_peak_task:
        limits_mw[tr("Reverse limit")] = -abs(view.bus["reverse_limit_mw"])
    for label, limit_mw in limits_mw.items():
        if pd.isna(limit_mw):
            continue
        extent = {"xref": "paper", "x0": 0, "x1": 1, "y0": limit_mw, "y1": limit_mw}
        overlay.shapes.append(
            {"type": "line", **extent, "line": {"color": charts.CRITICAL_COLOR, "width": 1}}
        )
        text = f"{label} {limit_mw:,g} MW"
        overlay.add_label(text, xref="paper", x=1, y=limit_mw, yanchor="top")


def _add_holidays(overlay: _Overlay, view: SeriesView, days: slice) -> None:
    """Shade the holidays and make-up workdays, and label the first day of each run of them."""
    series = view.current_series
    holiday_names = series.get_holiday_names()
    day_types = series.calendar["type"].iloc[days]
    day_types = day_types[day_types.isin(["holiday", "make_up"])]
    # A daily peak is plotted at midnight, so its band is centered there.
    offset_minutes = -NOON_MINUTES if view.is_peak_task else 0
    label_shifts = cycle(HOLIDAY_LABEL_SHIFTS_PX)
    for day, day_type in zip(day_types.index.tolist(), day_types, strict=True):
        start = to_datetime(day, offset_minutes)[()]
        end = start + np.timedelta64(1, "D")
        extent = {"yref": "paper", "y0": 0, "y1": 1, "x0": str(start), "x1": str(end)}
        style = {"fillcolor": HOLIDAY_COLOR, "line_width": 0, "layer": "below"}
        overlay.shapes.append({"type": "rect", **extent, **style})
        if day - 1 not in day_types.index:
            text = charts.escape_text(holiday_names.get(day, DAY_TYPES[day_type]))
            position = {"yref": "paper", "y": 0, "yanchor": "bottom", "yshift": next(label_shifts)}
            overlay.add_label(text, x=str(start), xanchor="left", **position)
