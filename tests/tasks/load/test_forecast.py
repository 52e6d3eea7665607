"""Load and peak forecasts with the default method, from imported files to stored runs."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import shap

from app.core.errors import AppError
from app.tasks.load.task import LOAD, PEAK
from tests.support.driver import create_driver
from tests.support.trained_models import copy_models
from tests.tasks.load.helpers import (
    TODAY,
    compute_relative_error,
    create_simulation,
    import_history,
    parametrize_tasks,
)

MIDNIGHT = pd.Timestamp(TODAY)
MORNING = MIDNIGHT + pd.Timedelta(hours=9)


@pytest.fixture
def actual_load():
    """Return the simulated load, through the last day that any forecast covers."""
    return create_simulation().generate_load(TODAY + timedelta(days=8))


@pytest.fixture(scope="module")
def trained_driver(tmp_path_factory):
    """Return a territory with both models, trained on the default history."""
    driver = import_history(create_driver(tmp_path_factory.mktemp("trained")))
    for task in (LOAD, PEAK):
        driver.run_task(task=task)
    return driver


@pytest.fixture
def history_driver(driver, trained_driver):
    """Return a new territory with the default history and its models."""
    return copy_models(trained_driver, import_history(driver))


def select_series(table, series_id):
    return table[table["series_id"] == series_id]


def run_forecast(driver, task, **options):
    """Run a forecast, and return its table."""
    _, table = driver.run_task(task=task, **options)
    return table


def list_warnings(task, run):
    return [str(warning) for warning in task.list_warnings(task.read_summary(run))]


def test_load_forecast_tracks_actual_load_and_beats_baselines(history_driver, actual_load):
    run, table = history_driver.run_task(task=LOAD)
    error = compute_relative_error(table, actual_load)
    coverage = table.merge(actual_load).eval("low <= load_mw <= high").mean()
    assert table.groupby("series_id").size().tolist() == [7 * 24] * 3
    assert table["time"].min() == MIDNIGHT
    assert error < 0.05
    assert select_series(table, "B3")["forecast"].min() < 0
    assert 0.6 < coverage < 0.97
    assert not list_warnings(LOAD, run)
    for method in LOAD.baselines:
        baseline_table = run_forecast(history_driver, LOAD, method=method)
        assert compute_relative_error(baseline_table, actual_load) > 2 * error


@pytest.mark.slow
@parametrize_tasks
@pytest.mark.parametrize("lead_days", [1, 7])
@pytest.mark.parametrize("cutoff", [None, "09:00"])
def test_backtest_ignores_readings_after_cutoff(tmp_path, task, lead_days, cutoff):
    test_day = date(2024, 8, 10)
    load = create_simulation().generate_load(TODAY)
    cutoff_time = pd.Timestamp(test_day) + pd.Timedelta(days=-lead_days, hours=9 if cutoff else 24)

    def run_backtest(name, perturbed_from):
        load_mw = load["load_mw"].mask(load["time"] >= perturbed_from, load["load_mw"] * 1.3 + 1)
        driver = import_history(create_driver(tmp_path / name), load.assign(load_mw=load_mw))
        _, table = driver.run_task(
            "backtest",
            task,
            first_day=test_day,
            last_day=test_day,
            lead=f"{lead_days}d",
            cutoff=cutoff,
        )
        return table.drop(columns="actual")

    expected = run_backtest("unperturbed", MIDNIGHT)
    pd.testing.assert_frame_equal(run_backtest("after", cutoff_time), expected, check_exact=True)
    if lead_days == 1:
        assert not run_backtest("before", cutoff_time - pd.Timedelta(hours=5)).equals(expected)


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ({"lead": "8d"}, "bad_lead"),
        ({"cutoff": "9"}, "bad_cutoff"),
        ({"first_day": date(2020, 1, 1)}, "bad_period"),
    ],
)
def test_backtest_rejects_invalid_option(driver, options, expected_code):
    import_history(driver)
    with pytest.raises(AppError) as exception_info:
        driver.run_task("backtest", LOAD, **options)
    assert exception_info.value.code == expected_code


@parametrize_tasks
def test_forecast_uses_partial_day_without_treating_it_as_complete(history_driver, task):
    driver = history_driver
    midnight_table = run_forecast(driver, task)
    load = create_simulation().generate_load(MORNING)
    morning_load = load[load["time"] >= MIDNIGHT]
    driver.import_file("load", morning_load)
    table = run_forecast(driver, task)
    days = table["time"].dt.normalize()
    assert days.min() == MIDNIGHT
    assert days.nunique() == 8
    merged = table.merge(midnight_table, on=["series_id", "time"], suffixes=("", "_midnight"))
    mean_change = (merged["forecast"] - merged["forecast_midnight"]).abs().mean()
    assert mean_change < 0.03 * merged["forecast_midnight"].mean()

    driver.import_file("load", morning_load.assign(load_mw=morning_load["load_mw"] * 1.1))
    raised_table = run_forecast(driver, task)
    is_tomorrow = table["lead_days"] == 1
    assert raised_table["forecast"][is_tomorrow].sum() > table["forecast"][is_tomorrow].sum()


def test_peak_forecast_is_equal_from_readings_and_from_peaks_file(driver, trained_driver):
    expected = run_forecast(trained_driver, PEAK)
    simulation = create_simulation()
    driver.import_file("peaks", simulation.generate_peaks())
    driver.import_file("weather", simulation.weather)
    table = run_forecast(driver, PEAK)
    assert table["forecast"].tolist() == pytest.approx(expected["forecast"].tolist())


def test_load_forecast_requires_readings(driver):
    driver.import_file("peaks", create_simulation().generate_peaks())
    with pytest.raises(AppError, match="no load readings"):
        driver.run_task(task=LOAD)


def test_load_forecast_handles_mixed_steps_and_skips_short_series(driver):
    simulation = create_simulation(step_minutes=5, seed=1)

    def generate_new_series(end):
        return select_series(simulation.generate_load(end), "B1").assign(series_id="New")

    new_load = generate_new_series(TODAY).query("time >= '2024-07-31'")
    driver.import_file("load", pd.concat([new_load, new_load.head(30).assign(series_id="Short")]))
    run, table = import_history(driver).run_task(task=LOAD, lead="1d")
    assert table.groupby("series_id").size().to_dict() == {"B1": 24, "B2": 24, "B3": 24, "New": 288}
    assert run.summary["skipped"] == ["Short"]
    assert compute_relative_error(table, generate_new_series(TODAY + timedelta(days=1))) < 0.15


@parametrize_tasks
@pytest.mark.parametrize("day_count", [7, 14])
def test_forecast_from_short_history_has_interval(driver, actual_load, task, day_count):
    load = select_series(create_simulation().generate_load(TODAY), "B1")
    driver.import_file("load", load[load["time"] >= MIDNIGHT - pd.Timedelta(days=day_count)])
    run, table = driver.run_task(task=task)
    actual_mw = select_series(actual_load, "B1")["load_mw"]
    relative_widths = (table["high"] - table["low"]) / table["forecast"]
    assert table["forecast"].between(0.7 * actual_mw.min(), 1.3 * actual_mw.max()).all()
    assert relative_widths.between(0.01, 0.8).all()
    assert "Too few past temperatures" in list_warnings(task, run)[0]


def test_missing_future_weather_widens_interval_and_warns(tmp_path):
    def forecast_widths(name, weather):
        driver = import_history(create_driver(tmp_path / name), weather=weather)
        run, table = driver.run_task(task=PEAK)
        return run, (table["high"] - table["low"]).groupby(table["lead_days"]).mean()

    weather = create_simulation().weather
    _, reference_widths = forecast_widths("complete", weather)
    run, widths = forecast_widths("truncated", weather.query("time <= '2024-08-15'"))
    assert widths[1] == pytest.approx(reference_widths[1], rel=0.05)
    assert (widths.iloc[2:] > 1.2 * reference_widths.iloc[2:]).all()
    assert "no weather yet" in list_warnings(PEAK, run)[0]


def test_load_forecast_is_accurate_with_hourly_weather(driver, actual_load):
    daily_weather = create_simulation().weather
    rows = daily_weather.loc[daily_weather.index.repeat(24)]
    hours = np.resize(np.arange(24), len(rows))
    diurnal_cycle = (1 - np.cos((hours - 3) * np.pi / 12)) / 2
    temperature_c = rows["tmin_c"] + diurnal_cycle * (rows["tmax_c"] - rows["tmin_c"])
    hourly_weather = pd.DataFrame(
        {
            "时间": rows["time"] + pd.to_timedelta(hours, "h"),
            "气温(°F)": 32 + 1.8 * temperature_c,
            "ghi_w_m2": rows["solar_mj_m2"] / 0.0864 * 2 * diurnal_cycle,
        }
    )
    table = run_forecast(import_history(driver, weather=hourly_weather), LOAD)
    assert compute_relative_error(table, actual_load) < 0.05


def test_invalid_readings_are_excluded_from_forecast_but_stored(driver, actual_load):
    simulation = create_simulation()
    load = simulation.generate_load(TODAY)
    age_days = (MIDNIGHT - load["time"]) / pd.Timedelta(days=1)
    is_meter_failure = (load["series_id"] == "B1") & (age_days <= 1)
    is_spike = (load["series_id"] == "B2") & age_days.isin([0.25, 2.5, 30])
    is_stuck = age_days.between(3.1, 4.9)
    is_missing = age_days.between(20, 28)
    load.loc[is_meter_failure, "load_mw"] = np.resize([0.02, -0.01, 0.01], 24)
    load.loc[is_spike, "load_mw"] = 19_000
    load.loc[is_stuck, "load_mw"] = 7.77
    load = load[~is_missing]
    weather = simulation.weather.copy()
    weather.loc[weather["time"].isin([MIDNIGHT, MIDNIGHT - pd.Timedelta(days=2)]), "tmax_c"] = 54.9

    run, table = import_history(driver, load, weather).run_task(task=LOAD)
    assert compute_relative_error(table, actual_load) < 0.06
    assert run.summary["set_aside"] == ["B1"]
    assert driver.export_stored("load")["load_mw"].tolist() == load["load_mw"].tolist()


@pytest.mark.slow
@parametrize_tasks
def test_forecast_ignores_hour_long_spike_in_partial_day(tmp_path, task):
    load = create_simulation(step_minutes=15).generate_load(MORNING)
    is_spike_time = load["time"].between("2024-08-14 07:00", "2024-08-14 08:00")
    is_spike = is_spike_time & (load["series_id"] == "B1")
    spiked_load = load.assign(load_mw=load["load_mw"] * np.where(is_spike, 2.5, 1))
    expected = run_forecast(import_history(create_driver(tmp_path / "clean"), load), task)
    table = run_forecast(import_history(create_driver(tmp_path / "spiked"), spiked_load), task)
    assert table["forecast"].tolist() == pytest.approx(
        expected["forecast"].tolist(), rel=0.06, abs=0.5
    )


def test_outlier_last_peak_widens_interval_without_moving_forecast(driver):
    peaks = select_series(create_simulation().generate_peaks(), "B1")
    recent_max_mw = peaks["peak_mw"].tail(14).max()
    driver.import_file("peaks", peaks.assign(peak_mw=[*peaks["peak_mw"][:-1], 2.3 * recent_max_mw]))
    run, table = driver.run_task(task=PEAK)
    assert table["forecast"].max() < 1.15 * recent_max_mw
    assert table["high"][0] > 2 * recent_max_mw
    assert run.summary["jumped"] == ["B1"]


def test_all_zero_series_is_forecast_without_distorting_scores(driver):
    load = select_series(create_simulation().generate_load(TODAY), "B1")
    driver.import_file("load", load.assign(series_id="Z", load_mw=0))
    run, table = import_history(driver).run_task(task=PEAK)
    assert select_series(table, "Z")["high"].max() < 0.5
    assert run.summary["scores"]["error_pct"] < 40


@pytest.mark.parametrize("factor", [0.5, 1.6])
@pytest.mark.slow
def test_load_forecast_follows_three_day_old_load_transfer(driver, actual_load, factor):
    is_transferred = (actual_load["series_id"] == "B1") & (
        actual_load["time"] >= "2024-08-10 14:00"
    )
    load = actual_load.assign(load_mw=actual_load["load_mw"] * np.where(is_transferred, factor, 1))
    table = run_forecast(import_history(driver, load[load["time"] < MIDNIGHT]), LOAD)
    assert compute_relative_error(select_series(table, "B1"), load) < 0.05


@pytest.mark.parametrize(
    ("today", "special_day"),
    [
        pytest.param(date(2019, 4, 25), "2019-04-28", id="make_up_workday"),
        pytest.param(date(2020, 1, 21), "2020-01-25", id="spring_festival"),
    ],
)
@pytest.mark.slow
def test_load_forecast_beats_last_week_on_special_day(driver, today, special_day):
    simulation = create_simulation(today=today, day_count=400, bus_count=1)
    import_history(driver, simulation.generate_load(today), simulation.weather)
    load = simulation.generate_load(today + timedelta(days=8))
    actual = load[load["time"].dt.normalize() == special_day]
    error = compute_relative_error(run_forecast(driver, LOAD), actual)
    baseline_error = compute_relative_error(run_forecast(driver, LOAD, method="last_week"), actual)
    assert error < baseline_error / 3


def test_peak_forecast_extends_decline_into_first_spring_festival(driver):
    today = date(2020, 1, 20)
    simulation = create_simulation(today=today, day_count=100, bus_count=1)
    import_history(driver, simulation.generate_load(today), simulation.weather)
    run, table = driver.run_task(task=PEAK)
    typical_peak_mw = simulation.generate_peaks()["peak_mw"][-28:-14].median()
    assert table["forecast"].iloc[-2] < 0.9 * typical_peak_mw
    assert run.summary["first_festival"] == ["B1"]


@pytest.mark.parametrize("has_utc_offsets", [False, True])
def test_dst_changes_are_imported_and_skipped_hour_is_not_forecast(tmp_path, has_utc_offsets):
    driver = create_driver(tmp_path, "Sydney", "Australia/Sydney", "AU")
    times = pd.date_range("2023-03-20", "2023-09-29 23:00", freq="h", tz="Australia/Sydney")
    load_mw = 20 + 5 * np.sin(times.hour / 4) + np.random.default_rng(0).normal(0, 0.2, len(times))
    file_times = times if has_utc_offsets else times.tz_localize(None)
    driver.import_file("load", pd.DataFrame({"time": file_times, "load_mw": load_mw}), subject="A")
    assert driver.export_stored("load")["load_mw"].tolist() == pytest.approx(load_mw.tolist())
    table = run_forecast(driver, LOAD)
    assert len(table) == 7 * 24 - 1
    assert pd.Timestamp("2023-10-01 02:00") not in table["time"].tolist()


@parametrize_tasks
def test_explanation_sums_to_forecast_and_attributes_heat(driver, task):
    simulation = create_simulation()
    weather = simulation.weather.copy()
    weather.loc[weather["time"] >= MIDNIGHT, ["tmax_c", "tmin_c"]] += 4
    import_history(driver, simulation.generate_load(MORNING), weather)
    run, table = driver.run_task(task=task)
    explanation = driver.load_run(run).explain(slice(0, None, 5))
    assert explanation.total == pytest.approx(table["forecast"][::5], abs=1e-3)
    assert explanation.contributions["temp_c"].mean() > 0.04 * table["forecast"].mean()


@parametrize_tasks
def test_tree_contributions_match_shap_library(trained_driver, task):
    run, _ = trained_driver.run_task(task=task)
    trees = trained_driver.load_run(run).model.predictor.trees
    rows = np.random.default_rng(0).normal(0, 0.1, (20, trees.feature_count)).astype(np.float32)
    _, contributions = trees.explain(rows)
    expected = shap.TreeExplainer(trees.booster).shap_values(rows)
    assert contributions == pytest.approx(expected, abs=1e-6)


def test_model_is_retrained_after_a_week_or_a_history_change(driver, actual_load):
    def forecast_after_import(first_date, last_date, factor=1):
        rows = actual_load[actual_load["time"].between(first_date, f"{last_date} 23:00")]
        driver.import_file("load", rows.assign(load_mw=factor * rows["load_mw"]))
        run, _ = driver.run_task(task=PEAK)
        return run.model_version

    initial_run, _ = import_history(driver).run_task(task=PEAK)
    assert forecast_after_import("2024-08-14", "2024-08-18") == initial_run.model_version
    retrained_version = forecast_after_import("2024-08-19", "2024-08-21")
    assert retrained_version != initial_run.model_version
    assert forecast_after_import("2024-06-01", "2024-08-22") == retrained_version
    assert forecast_after_import("2024-06-01", "2024-06-05", factor=1.01) != retrained_version
