import numpy as np
import pandas as pd
import pytest

from app.tasks.wind.cleaning import OutlierFlag, QualityFlag, clean_readings
from app.tasks.wind.methods.cleaned_forest import cleaning
from tests.tasks.wind.helpers import create_simulation, import_farm, load_first_farm


def compute_flags(driver, readings):
    """Import `readings` and return the `QualityFlag` of each row that has a power value."""
    farm = load_first_farm(import_farm(driver, readings))
    return pd.Series(clean_readings(farm).flags[farm.get_readings().index], readings.dropna().index)


def test_clean_readings_flags_stops_and_curtailment_but_not_gales(driver):
    simulation = create_simulation(day_count=200)
    flags = compute_flags(driver, simulation.build_readings())
    truth = simulation.ground_truth.loc[flags.index]
    is_faulty = truth["is_faulty"]
    is_gale = truth["wind_ms"] > truth["wind_ms"].quantile(0.99)
    assert (flags[is_faulty & (truth["wind_ms"] > 9)] > 0).mean() > 0.95
    assert {QualityFlag.STOP, QualityFlag.CURTAILED} <= set(flags)
    assert (flags[~is_faulty] > 0).mean() < 0.005
    assert not flags[is_gale & ~is_faulty].any()


def test_clean_readings_flags_frozen_sensors_and_spikes_but_not_cut_out(driver):
    readings = create_simulation().build_readings()
    readings.loc[100:110, "wind_ms"] = 7.77
    readings.loc[200:210, "power_kw"] = 20_000
    readings.loc[200:210, "wind_ms"] = np.linspace(7, 8, 11)
    readings.loc[300, "power_kw"] = 480_000
    readings.loc[400:405, "power_kw"] = 0
    readings.loc[400:405, "wind_ms"] = np.linspace(27, 30, 6)
    flags = compute_flags(driver, readings)
    assert set(flags.loc[100:110]) == {QualityFlag.FROZEN}
    assert set(flags.loc[200:210]) == {QualityFlag.FROZEN}
    assert flags[300] == QualityFlag.SPIKE
    assert not flags.loc[400:405].any()
    assert driver.export_stored("wind")["power_kw"][300] == 480_000


def test_flag_isolated_values_flags_most_extreme_percent():
    values = np.random.default_rng(0).normal(size=2000)
    is_outlier = cleaning.flag_isolated_values(np.append(values, np.nan))[:-1]
    assert is_outlier.sum() == 20
    assert np.abs(values[is_outlier]).min() > 2.2


def test_outlier_factor_finds_multivariate_outlier():
    rng = np.random.default_rng(0)
    trend = np.linspace(0, 1, 1000)
    table = pd.DataFrame({name: trend + rng.normal(0, 0.01, 1000) for name in "abcd"})
    table.loc[500] = [0.3, 0.7, 0.3, 0.7]
    assert cleaning.compute_mean_outlier_factor(table).argmax() == 500
    _, flags = cleaning.replace_outliers(table)
    assert set(flags.loc[500]) == {OutlierFlag.LOCAL}


def test_interpolate_missing_is_cubic_for_continuous_column():
    squares = pd.Series(np.arange(30.0) ** 2)
    filled = cleaning.interpolate_missing(squares.mask(squares == 400))
    assert filled[20] == pytest.approx(400, abs=0.2)  # linear interpolation gives 401


def test_interpolate_missing_uses_nearest_value_for_discrete_column():
    filled = cleaning.interpolate_missing(pd.Series([1, None, None, 3, None]))
    assert filled.tolist() == [1, 1, 3, 3, 3]
