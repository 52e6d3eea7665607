"""A forecast reads only each series' latest days, and equals one from the whole history."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.db import imports
from app.services.model_registry import ModelRegistry
from app.tasks.load import simulate as load_simulation
from app.tasks.load.series import WINDOW_DAYS
from app.tasks.load.task import LOAD, PEAK
from app.tasks.series.dataset import TRAINING_WINDOW_DAYS, YEAR_WINDOW_DAYS
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.rows import combine_frames
from app.tasks.series.spans import Window
from app.tasks.wind import simulate as wind_simulation
from app.tasks.wind.task import WIND
from tests.support.driver import create_driver

TODAY = date(2025, 7, 9)
NOW = pd.Timestamp("2025-07-09 10:00")


def forecast_from_whole_history(driver, task, run):
    data = task.open_data(driver.snapshot)
    data.select_window_days = lambda: None
    model = ModelRegistry(driver.context, driver.territory, task).store.load(run.model_version)
    return task.forecast(model, data.build_input(task.options_class())).table


@pytest.mark.slow
def test_load_window_gives_the_forecast_of_the_whole_history(driver):
    simulation = load_simulation.Simulation(TODAY, day_count=330, bus_count=2, step_minutes=60)
    load = simulation.generate_load(NOW)
    # B1 was last negative before its window, and B2's readings ended long ago.
    load.loc[load["series_id"] == "B1", "load_mw"] -= load["load_mw"][:24].mean()
    load.loc[(load["series_id"] == "B1") & (load["time"] > "2024-12-01"), "load_mw"] = abs(
        load["load_mw"]
    )
    driver.import_file("load", load[(load["series_id"] == "B1") | (load["time"] < "2025-03-20")])
    weather = simulation.weather
    driver.import_file("weather", weather.assign(pressure=1000 + np.arange(len(weather)) % 37))

    run, table = driver.run_task(task=LOAD)
    series = driver.load_run(run).forecast_input.dataset.features.series
    assert [len(item.values) < WINDOW_DAYS + 10 for item in series.values()] == [True, True]
    assert series["B2"].last_day < series["B1"].first_day + 20
    expected = forecast_from_whole_history(driver, LOAD, run)
    assert table["low"].min() < 0
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=0.002, atol=0.02)


@pytest.mark.slow
def test_wind_window_gives_the_forecast_of_the_whole_history(driver):
    fleet = wind_simulation.Simulation(NOW, day_count=110, farm_count=1, step_minutes=60)
    driver.import_file("farms", fleet.build_farms())
    driver.import_file("wind", fleet.build_readings())
    run, table = driver.run_task(task=WIND)
    (farm,) = driver.load_run(run).forecast_input.dataset.features.series.values()
    assert farm.last_step < 24 * 94
    expected = forecast_from_whole_history(driver, WIND, run)
    # A rounding error in a feature can change the branch that a tree takes.
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=0.01)


@pytest.mark.parametrize(
    ("zone", "country", "day", "expected"),
    [
        ("Asia/Shanghai", "CN", "2025-01-24", YEAR_WINDOW_DAYS),
        ("Asia/Shanghai", "CN", "2025-03-05", WINDOW_DAYS),
        ("America/New_York", "US", "2025-03-05", YEAR_WINDOW_DAYS),
    ],
)
def test_window_has_the_previous_year_before_an_annual_event(
    tmp_path, zone, country, day, expected
):
    driver = create_driver(tmp_path, zone=zone, country=country)
    driver.import_file("load", f"series_id,time,load_mw\nA,{day} 08:00,1\n")
    assert LOAD.open_data(driver.snapshot).select_window_days() == expected


def test_window_counts_only_days_with_data_after_the_last_long_gap():
    spans = [[0, 9], [1000, 1009], [1020, 1024]]
    assert Window.from_spans(spans, 7) == Window(1008, 1000, 8)
    assert Window.from_spans(spans, 100) == Window(1000, 1000, 0)


def test_combine_frames_matches_a_group_by():
    rng = np.random.default_rng(0)
    key_columns = ["series_id", "time", "fold"]
    for _ in range(10):
        frames = [
            pd.DataFrame(
                {
                    "series_id": rng.choice(["b", "a", "c"], 12),
                    "time": rng.integers(-3, 3, 12).astype("datetime64[h]").astype("datetime64[s]"),
                    "fold": rng.integers(0, 2, 12),
                    rng.choice(["x", "y"]).item(): rng.choice([1, 2, np.nan], 12),
                }
            ).drop_duplicates(key_columns)
            for _ in range(4)
        ]
        expected = pd.concat(frames).groupby(key_columns).last().reset_index()
        pd.testing.assert_frame_equal(combine_frames(frames).astype({"series_id": "str"}), expected)


def test_repeated_rows_need_no_retraining_unless_their_source_is_undone(driver):
    simulation = load_simulation.Simulation(TODAY, day_count=20, bus_count=1, step_minutes=60)
    load = simulation.generate_load(TODAY)

    def is_current():
        return LOAD.open_data(driver.snapshot).get_training_source(None).is_current(digest)

    driver.import_file("load", load[:-30])
    driver.import_file("weather", simulation.weather)
    digest = LOAD.open_data(driver.snapshot).compute_digest("")
    driver.import_file("load", load)
    driver.import_file("weather", simulation.weather)
    assert is_current()

    corrected = load[:24].assign(load_mw=30)
    correction = driver.import_file("load", corrected)
    assert not is_current()
    driver.import_file("load", corrected)
    imports.undo_import(driver.context.db, driver.territory.id, correction.id)
    assert not is_current()


@pytest.mark.parametrize("second_start", [4, 3, 0])
def test_arrays_by_series_hold_the_newest_row_of_each_time(driver, second_start):
    times = pd.date_range("2025-07-01", periods=8, freq="h")
    for series_ids, rows, load_mw in (("BC", slice(4), 10), ("AB", slice(second_start, 8), 11)):
        index = pd.MultiIndex.from_product([list(series_ids), times[rows]])
        table = index.to_frame(index=False, name=["series_id", "time"])
        driver.import_file("load", table.assign(load_mw=load_mw), yes=True)
    arrays = SeriesRepository(driver.snapshot).read_arrays_by_series("load")
    assert list(arrays) == ["A", "B", "C"]
    assert list(arrays["B"]["time"]) == list(times)
    assert list(arrays["B"]["load_mw"]) == [10] * second_start + [11] * (8 - second_start)


def load_training_series(driver, task):
    source = task.open_data(driver.snapshot).get_training_source(task.options_class())
    return source.load().features.series


def test_training_reads_the_last_three_years_of_each_series(driver):
    peaks = load_simulation.Simulation(TODAY, 1300, bus_count=2, step_minutes=60).generate_peaks()
    is_omitted = (peaks["series_id"] == "B2") & (peaks["time"] < "2022-07-09")
    driver.import_file("peaks", peaks[~is_omitted].dropna())
    series = load_training_series(driver, PEAK)
    assert series["B1"].last_index + 1 == TRAINING_WINDOW_DAYS
    _, whole_series = PEAK.open_data(driver.snapshot).all_series
    np.testing.assert_array_equal(series["B2"].values, whole_series.values)
