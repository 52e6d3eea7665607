"""The networks' features. A feature name is "<column> <form>", optionally followed by a number.

A network predicts the deviation from the *reference load*, a blend of the last observed day and
the last observed week, divided by the series' scale. Unlike a ratio, this is well defined for zero
and negative load. Weather and calendar features are changes from the same blend of their values.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.feature_groups import (
    HOLIDAY,
    RECENT,
    SEASON,
    SOLAR,
    WEEKDAY,
    is_daily_aggregate,
)
from app.tasks.load.series import LoadSeries
from app.timeseries.day_arrays import compute_trailing_mean, resample_hourly, shift_days
from app.timeseries.weather import TEMPERATURES

type FeatureColumns = dict[str, FloatArray]
"""Maps a feature name to one value per horizon."""

LEAD_DECAY = 0.7
"""The last observed day has weight `LEAD_DECAY ** lead` in the reference load."""
WEATHER_FACTORS = (*TEMPERATURES, "rh_pct", "rain_mm", SOLAR)
WEATHER_FORMS = ("level", "change", "eve")
"""The target day's value, its change, and the previous day's change."""
LAGGED_CURVES = (f"{RECENT} last", f"{RECENT} same", f"{RECENT} month")
"""The last observed day, the last day with the target's weekday, and the four-week mean."""
MAX_EXTRA_COLUMNS = 3
"""Each extra weather column doubles the cost of exact Shapley values."""
COMFORT_RANGES_C = {"tmean_c": (16, 20), "tmax_c": (21, 25)}
LONG_BREAK_DAYS = 5
FESTIVAL_KNOTS = (-20, -9, -3, 2, 7, 13, 24)


def _blend_day_and_week(values: FloatArray, horizons: DayHorizons) -> FloatArray:
    last_day = values[horizons.origin]
    week_mean = compute_trailing_mean(values, 7)[horizons.origin]
    return np.asarray(week_mean + ((last_day - week_mean).T * LEAD_DECAY**horizons.lead).T)


def compute_reference_mw(series: LoadSeries, horizons: DayHorizons) -> FloatArray:
    """Return the reference load, of shape (horizons, slots)."""
    return _blend_day_and_week(series.filled, horizons)


def get_scale_mw(series: LoadSeries, horizons: DayHorizons) -> FloatArray:
    """Return the series' scale at each origin, of shape (horizons, 1)."""
    return series.scale_mw[horizons.origin, None]


def _compute_change(series: LoadSeries, horizons: DayHorizons, values: FloatArray) -> FloatArray:
    """Return `values` on the target day minus their blend at the origin."""
    # Gaps in the load are filled from the last valid day, so the blend uses that day's values too.
    aligned = values[series.last_valid_index].astype(np.float64)
    return values[horizons.target] - _blend_day_and_week(aligned, horizons)


def _iter_day_indicators(series: LoadSeries) -> Iterator[tuple[str, NDArray[Any]]]:
    calendar = {name: values.to_numpy() for name, values in series.calendar.items()}
    yield f"{WEEKDAY} weekend", calendar["weekend"]
    for weekday in range(7):
        yield f"{WEEKDAY} day {weekday + 1}", calendar["weekday"] == weekday
    yield f"{HOLIDAY} break", (calendar["break_days"] > 0) & ~calendar["weekend"]
    yield f"{HOLIDAY} long", calendar["break_days"] >= LONG_BREAK_DAYS
    yield f"{HOLIDAY} feast", calendar["feast"]
    yield f"{HOLIDAY} make_up", calendar["weekend"] & ~calendar["off"]
    for knot in FESTIVAL_KNOTS[1:-1]:
        hat_function = np.interp(
            calendar["from_spring_festival"], FESTIVAL_KNOTS, np.equal(FESTIVAL_KNOTS, knot)
        )
        yield f"{HOLIDAY} festival {knot}", hat_function


def _build_calendar_features(series: LoadSeries, horizons: DayHorizons) -> FeatureColumns:
    features = {
        name: _compute_change(series, horizons, values)
        for name, values in _iter_day_indicators(series)
    }
    angle = 2 * np.pi * series.calendar["day_of_year"].to_numpy()[horizons.target] / 365.25
    features[f"{SEASON} wave 1"] = np.sin(angle)
    features[f"{SEASON} wave 2"] = np.cos(angle)
    return features


def _build_weather_features(
    series: LoadSeries, horizons: DayHorizons, column: str, values: FloatArray
) -> FeatureColumns:
    forms = (
        values[horizons.target],
        _compute_change(series, horizons, values),
        _compute_change(series, horizons, shift_days(values)),
    )
    return {f"{column} {name}": form for name, form in zip(WEATHER_FORMS, forms, strict=True)}


def _compute_lagged_deviations(series: LoadSeries, horizons: DayHorizons) -> dict[str, FloatArray]:
    """Return past load as relative deviations from the reference, of shape (horizons, slots)."""
    load = series.filled
    curves = (
        load[horizons.origin],
        load[horizons.same_weekday],
        compute_trailing_mean(load, 28)[horizons.origin],
    )
    lagged = dict(zip(LAGGED_CURVES, curves, strict=True))
    if series.slot_count == 1:
        for lag in range(1, 7):
            lagged[f"{RECENT} before {lag}"] = shift_days(load, lag)[horizons.origin]
    reference = compute_reference_mw(series, horizons)
    scale = get_scale_mw(series, horizons)
    return {name: (values - reference) / scale for name, values in lagged.items()}


def build_peak_features(series: LoadSeries, horizons: DayHorizons) -> FeatureColumns:
    lagged = _compute_lagged_deviations(series, horizons)
    features = {name: values[:, 0] for name, values in lagged.items()}
    weather = series.weather.columns
    factors = [name for name in WEATHER_FACTORS if name in weather]
    extras = sorted(name for name in weather if name not in factors and is_daily_aggregate(name))
    for name in factors + extras[:MAX_EXTRA_COLUMNS]:
        values = np.log1p(weather[name]) if name == "rain_mm" else weather[name]
        features |= _build_weather_features(series, horizons, name, values)
        if name in COMFORT_RANGES_C:
            low, high = COMFORT_RANGES_C[name]
            heat = np.maximum(values - high, 0)
            cold = np.maximum(low - values, 0)
            features[f"{name} heat"] = _compute_change(series, horizons, heat)
            features[f"{name} cold"] = _compute_change(series, horizons, cold)
    return features | _build_calendar_features(series, horizons)


def build_curve_features(series: LoadSeries, horizons: DayHorizons) -> FeatureColumns:
    features = {
        f"{name} {hour}": values
        for name, curves in _compute_lagged_deviations(series, horizons).items()
        for hour, values in enumerate(resample_hourly(curves).T)
    }
    for name in WEATHER_FACTORS:
        if name in series.weather.columns:
            features |= _build_weather_features(series, horizons, name, series.weather[name])
    features[f"{RECENT} lead"] = np.power(LEAD_DECAY, horizons.lead)
    return features | _build_calendar_features(series, horizons)
