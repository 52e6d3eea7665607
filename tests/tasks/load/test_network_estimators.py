"""The two published methods and their comparison methods, on one synthetic series."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from app.modeling.estimator import Dataset
from app.tasks.load.batch import DayHorizons, LoadBatch
from app.tasks.load.methods.spiking_network import trainer
from app.tasks.load.pages.diagnostics import build_curve_diagnostics, build_peak_diagnostics
from app.tasks.load.series import MAX_LEAD_DAYS, LoadSeries
from app.tasks.load.task import LOAD, PEAK
from app.timeseries.calendar import Calendar
from app.timeseries.weather import DailyWeather

FIRST_DAY = 19_000
HELD_OUT_DAYS = 30
ORIGIN = 240
TASKS = {"peak": PEAK, "load": LOAD}
PUBLISHED_METHODS = [("peak", "paper"), ("load", "paper")]
ALL_METHODS = [
    *PUBLISHED_METHODS,
    ("peak", "elm"),
    ("peak", "backprop"),
    ("peak", "unselected"),
    ("load", "untuned"),
]


def build_series(task_name, day_count=260, slot_count=24):
    """Build a series with gaps, whose load depends on temperature and on days off."""
    row_count = day_count + MAX_LEAD_DAYS
    rng = np.random.default_rng(0)
    calendar = Calendar("CN", None, "Asia/Shanghai", range(FIRST_DAY, FIRST_DAY + row_count)).table
    temperature = rng.normal(24, 3, row_count)
    weather = {
        "tmean_c": temperature,
        "rh_pct": rng.uniform(40, 90, row_count),
        "sky": np.arange(row_count) % 3 / 2,
    }
    profile = 1 + 0.3 * np.sin(np.linspace(0, 2 * np.pi, 1 if task_name == "peak" else slot_count))
    values = np.outer(50 + 2 * temperature - 10 * calendar["off"], profile)
    values += rng.normal(0, 0.5, values.shape)
    values[3:5] = np.nan
    values[5, 0] = np.nan
    values[day_count:] = np.nan
    return LoadSeries(
        name="town",
        first_day=FIRST_DAY,
        last_index=day_count - 1,
        known_minutes=0,
        values=values,
        actual=values,
        readings=None,
        weather=DailyWeather.from_columns(weather, row_count),
        calendar=calendar,
    )


def fit_estimator(task_name, method, series, **dataset_options):
    batch = LoadBatch({series.name: series}, pd.DataFrame())
    dataset = Dataset(batch, np.zeros(0), pd.DataFrame(), **dataset_options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "SEARCH_STEP_COUNT", 15)
        patch.setattr(trainer, "FINAL_STEP_COUNT", 200)
        return TASKS[task_name].estimators[method].fit(dataset)


@cache
def _fit_once(task_name, method):
    series = build_series(task_name)
    training_series = series.truncate_after(FIRST_DAY + series.last_index - HELD_OUT_DAYS)
    return fit_estimator(task_name, method, training_series)


def get_fitted_estimator(task_name, method):
    """Return a copy of the estimator fitted without the last `HELD_OUT_DAYS` of the series."""
    return deepcopy(_fit_once(task_name, method))


def build_horizons(origin):
    lead = np.arange(1, MAX_LEAD_DAYS + 1)
    return DayHorizons(np.full_like(lead, origin), lead, np.zeros_like(lead))


def assert_explanation_sums_to_forecast(estimator, series):
    batch = LoadBatch.from_horizons([(series, build_horizons(series.last_index))], points_per_day=3)
    predictions = estimator.predict(batch)
    assert np.isfinite(predictions).all()
    np.testing.assert_allclose(estimator.explain(batch).total, predictions, atol=1e-8)


def list_chart_names(task_name, estimator):
    """Return the names of the charts that the Models page draws from the stored diagnostics."""
    stored = json.loads(json.dumps(estimator.get_diagnostics().to_json(), allow_nan=False))
    build_layout = build_peak_diagnostics if task_name == "peak" else build_curve_diagnostics
    layout = build_layout(TASKS[task_name], None, SimpleNamespace(estimator_diagnostics=stored))
    classes = [getattr(child, "className", "") for root in layout for child in root._traverse()]
    return {name.removeprefix("chart chart-") for name in classes if name.startswith("chart ")}


@pytest.mark.parametrize(("task_name", "method"), ALL_METHODS)
def test_estimator_halves_persistence_error(task_name, method):
    series = build_series(task_name)
    target = series.last_index - np.arange(HELD_OUT_DAYS)
    lead = 1 + target % MAX_LEAD_DAYS
    horizons = DayHorizons(target - lead, lead, np.zeros_like(lead))
    predictions = get_fitted_estimator(task_name, method).forecast_days(series, horizons)
    error = np.abs(predictions - series.values[target]).mean()
    persistence_error = np.abs(series.filled[horizons.origin] - series.values[target]).mean()
    assert error < persistence_error / 2


@pytest.mark.parametrize(("task_name", "method"), ALL_METHODS)
def test_loaded_estimator_forecasts_identically_and_explains(task_name, method):
    estimator = get_fitted_estimator(task_name, method)
    series = build_series(task_name)
    horizons = build_horizons(ORIGIN)
    loaded = type(estimator).load(estimator.save())
    np.testing.assert_array_equal(
        loaded.forecast_days(series, horizons), estimator.forecast_days(series, horizons)
    )
    assert_explanation_sums_to_forecast(loaded, series)


@pytest.mark.parametrize(("task_name", "method"), PUBLISHED_METHODS)
def test_explanation_ranks_temperature_first(task_name, method):
    requests = [(build_series(task_name), build_horizons(ORIGIN))]
    batch = LoadBatch.from_horizons(requests, points_per_day=3)
    explanation = get_fitted_estimator(task_name, method).explain(batch)
    assert explanation.contributions.abs().mean().idxmax() == "temp_c"


@pytest.mark.parametrize(("task_name", "method"), PUBLISHED_METHODS)
def test_forecast_ignores_load_after_origin(task_name, method):
    estimator = get_fitted_estimator(task_name, method)
    series = build_series(task_name)
    truncated = series.truncate_after(FIRST_DAY + ORIGIN)
    horizons = build_horizons(ORIGIN)
    np.testing.assert_array_equal(
        estimator.forecast_days(truncated, horizons), estimator.forecast_days(series, horizons)
    )


@pytest.mark.parametrize(("task_name", "method"), PUBLISHED_METHODS)
def test_unseen_series_falls_back_to_last_week(task_name, method):
    series = replace(build_series(task_name), name="new")
    estimator = get_fitted_estimator(task_name, method)
    predictions = estimator.forecast_days(series, build_horizons(ORIGIN))
    np.testing.assert_array_equal(predictions[:7], series.values[ORIGIN - 6 : ORIGIN + 1])


@pytest.mark.parametrize("task_name", TASKS)
@pytest.mark.parametrize(("day_count", "scale"), [(10, 1), (17, 1), (17, 0)])
def test_estimator_handles_short_history_near_zero_without_weather(task_name, day_count, scale):
    series = build_series(task_name, day_count, slot_count=288)
    values = scale * (series.values - 100)
    series = replace(series, values=values, weather=DailyWeather.from_columns({}, len(values)))
    estimator = fit_estimator(task_name, "paper", series)
    assert_explanation_sums_to_forecast(estimator, series)
    predictions = estimator.forecast_days(series, build_horizons(series.last_index))
    assert np.abs(predictions).max() <= 100 * scale + 1e-6
    assert bool(list_chart_names(task_name, estimator)) == (day_count > 10)


@pytest.mark.parametrize(("task_name", "method"), PUBLISHED_METHODS)
def test_training_can_be_cancelled(task_name, method):
    def cancel_training(_progress):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fit_estimator(task_name, method, build_series(task_name), progress=cancel_training)


def test_each_frequent_weather_type_gets_a_network():
    networks = get_fitted_estimator("peak", "elm").networks["town"]
    assert list(networks) == ["sunny", "cloudy", "rainy"]


def test_rare_weather_type_falls_back_to_all_weather_network():
    series = build_series("peak")
    sky = np.where(np.arange(len(series.values)) % 10 == 0, 1.0, 0.0)
    weather = DailyWeather(series.weather.columns | {"sky": sky}, series.weather.has_temperature)
    estimator = fit_estimator("peak", "elm", replace(series, weather=weather))
    assert list(estimator.networks["town"]) == ["all", "sunny"]


@pytest.mark.parametrize(
    ("task_name", "method", "expected"),
    [
        ("peak", "paper", {"information", "selection", "swarm"}),
        ("peak", "elm", {"information", "selection"}),
        ("peak", "backprop", {"information", "selection"}),
        ("peak", "unselected", {"swarm"}),
        ("load", "paper", {"season", "loadings", "variance", "search", "daily-errors"}),
        ("load", "untuned", {"season", "loadings", "variance", "daily-errors"}),
    ],
)
def test_diagnostics_chart_every_training_step(task_name, method, expected):
    assert list_chart_names(task_name, get_fitted_estimator(task_name, method)) == expected
