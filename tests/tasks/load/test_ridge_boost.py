"""The default estimator's daily peak, and its use of hourly temperatures, on simulated load."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.tasks.load.task import LOAD, PEAK

TIMES = pd.date_range("2024-01-01", "2024-07-31 23:00", freq="h")
TEST_PERIOD = {"first_day": date(2024, 6, 1), "last_day": date(2024, 7, 31)}


def import_load(driver, load_mw):
    driver.import_file("load", pd.DataFrame({"series_id": "B1", "time": TIMES, "load_mw": load_mw}))


def test_curve_maximum_is_unbiased_peak_of_noisy_load(driver):
    profile_mw = np.interp(TIMES.hour, (0, 5, 9, 20, 23), (60, 60, 100, 100, 70))
    import_load(driver, profile_mw * np.random.default_rng(0).normal(1, 0.02, len(TIMES)))
    _, table = driver.run_task("backtest", LOAD, **TEST_PERIOD)
    maxima = table.set_index("time")[["forecast", "actual"]].resample("D").max().mean()
    assert maxima["actual"] > 103
    assert maxima["forecast"] == pytest.approx(maxima["actual"], abs=1)


def test_peak_follows_evening_temperature(driver):
    rng = np.random.default_rng(0)
    # The evening's temperature varies independently of the day's extremes.
    evening_c = rng.uniform(12, 34, len(TIMES) // 24).repeat(24)
    daytime_c = rng.uniform(12, 34, len(TIMES) // 4).repeat(4)
    is_evening = (TIMES.hour >= 16) & (TIMES.hour < 20)
    temperatures_c = np.where(is_evening, evening_c, daytime_c)
    import_load(driver, 60 + is_evening * (30 + 2 * np.abs(evening_c - 20)))
    driver.import_file("weather", pd.DataFrame({"time": TIMES, "temp_c": temperatures_c.round(1)}))
    _, table = driver.run_task("backtest", PEAK, **TEST_PERIOD)
    assert (table["forecast"] / table["actual"] - 1).abs().mean() < 0.02
