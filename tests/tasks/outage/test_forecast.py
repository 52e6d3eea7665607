"""Forecasts from supplied weather, their explanations, and backtests."""

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.simulate import PAST_STORMS, Simulation
from tests.support.driver import create_driver, make_small_territory

WINDS = ("max_wind_ms", "gust_ms")


@pytest.fixture
def history_driver(driver):
    return driver.import_history(make_small_territory())


@pytest.fixture
def weather():
    return make_small_territory().generate_weather("Yagi")


def scale_winds(weather, factor, columns=WINDS):
    return weather.assign(**{name: weather[name] * factor for name in columns})


def test_forecast_and_interval_lie_between_zero_and_customers(history_driver, weather):
    run, table = history_driver.forecast_storm(weather)
    assert " ".join(table).startswith("storm cell_id customers share customers_out low high")
    assert (table["low"] >= 0).all()
    assert (table["low"] <= table["customers_out"]).all()
    assert (table["customers_out"] <= table["high"]).all()
    assert (table["high"] <= table["customers"]).all()
    assert run.summary["customers_out"] == round(table["customers_out"].sum())
    assert run.summary["low"] < run.summary["customers_out"] < run.summary["high"]
    assert run.summary["severe_cells"] == (table["share"] >= 0.5).sum()
    assert run.summary["severe_cells"] > 0


def test_forecast_approximates_simulated_outcome(history_driver, weather):
    _, table = history_driver.forecast_storm(weather)
    actual = make_small_territory().generate_past_storm("Yagi")["customers_out"]
    assert table["customers_out"].sum() == pytest.approx(actual.sum(), rel=0.3)
    assert table["share"].corr(actual / table["customers"]) > 0.4


@pytest.mark.parametrize("columns", [WINDS, WINDS[:1], WINDS[1:]])
def test_forecast_is_monotonic_in_wind(history_driver, weather, columns):
    shares = []
    for factor in (0, 0.5, 0.9, 1, 1.1, 2, 5):
        _, table = history_driver.forecast_storm(scale_winds(weather, factor, columns))
        shares.append(table["share"])
    assert (np.diff(shares, axis=0) >= 0).all()


@pytest.mark.parametrize("storms", [PAST_STORMS, ("Kalmaegi",), ("Rammasun",)])
def test_forecast_extrapolates_to_calm_and_extreme_wind(driver, weather, storms):
    driver.import_history(make_small_territory(), storms)
    winds = weather[["storm", "cell_id", *WINDS]]
    calm_run, _ = driver.forecast_storm(scale_winds(winds, 0.1))
    extreme_run, _ = driver.forecast_storm(scale_winds(winds, 2.5))
    assert calm_run.summary["share"] < 0.01
    assert calm_run.summary["beyond_training"] is None
    assert extreme_run.summary["share"] > 0.85
    assert extreme_run.summary["beyond_training"]["column"] == "gust_ms"


@pytest.mark.parametrize(("storm_count", "has_intervals"), [(1, False), (2, False), (3, True)])
def test_forecast_has_intervals_from_three_past_storms(driver, weather, storm_count, has_intervals):
    driver.import_history(make_small_territory(), PAST_STORMS[:storm_count])
    run, table = driver.forecast_storm(weather)
    assert run.summary["customers_out"] > 0
    assert (run.summary["low"] is not None) == has_intervals
    assert table["high"].notna().any() == has_intervals


def test_forecast_weather_widens_intervals_without_changing_shares(history_driver, weather):
    observed_run, observed = history_driver.forecast_storm(weather, answers={"weather": "observed"})
    forecast_run, forecast = history_driver.forecast_storm(weather)
    assert forecast["share"].equals(observed["share"])
    assert forecast_run.summary["low"] < observed_run.summary["low"]
    assert observed_run.summary["low"] < observed_run.summary["high"]
    assert observed_run.summary["high"] < forecast_run.summary["high"]
    assert (forecast["low"] <= observed["low"]).all()
    assert (forecast["high"] >= observed["high"]).all()
    assert forecast["high"].sum() > observed["high"].sum()


def test_forecast_is_nan_for_cells_without_wind(history_driver, weather):
    weather.loc[10:19, list(WINDS)] = np.nan
    run, table = history_driver.forecast_storm(weather[10:])
    assert table[["share", "customers_out", "low", "high"]][:20].isna().all(axis=None)
    assert table["share"][20:].notna().all()
    expected_count = make_small_territory().cells["customers"][:20].sum()
    assert run.summary["customers_without_data"] == expected_count


def test_forecast_imputes_missing_gusts_from_sustained_wind(history_driver, weather):
    _, complete = history_driver.forecast_storm(weather)
    weather.loc[:99, "gust_ms"] = np.nan
    _, imputed = history_driver.forecast_storm(weather)
    assert (imputed["share"] - complete["share"]).abs().max() < 0.1


def test_forecast_requires_only_a_wind_shared_with_past_storms(driver, weather):
    simulation = make_small_territory()
    driver.import_file("cells", simulation.cells[["cell_id", "lon", "lat", "customers"]])
    past_storms = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    driver.import_file("storm", past_storms[["storm", "cell_id", "max_wind_ms", "customers_out"]])
    run, _ = driver.forecast_storm(weather)
    assert run.summary["weather_used"] == ["max_wind_ms"]
    with pytest.raises(AppError, match="wind column in common"):
        driver.forecast_storm(weather[["storm", "cell_id", "rain_mm"]])


def test_summary_has_capped_and_reported_totals(driver, weather):
    simulation = make_small_territory()
    past_storm = simulation.generate_past_storm("Rammasun")
    driver.import_file("cells", simulation.cells)
    driver.import_file("storm", past_storm.assign(customers_out=2 * simulation.cells["customers"]))
    run, _ = driver.forecast_storm(weather)
    total = run.summary["customers_out"]
    assert total <= run.summary["customers"]
    assert run.summary["customers_out_as_reported"] == pytest.approx(2 * total, abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_explanation_adds_up_to_forecast(driver, seed):
    simulation = make_small_territory(seed)
    driver.import_history(simulation)
    run, table = driver.forecast_storm(simulation.generate_weather("Yagi", 0.6 + seed / 5)[3:])
    loaded_run = driver.load_run(run)
    explanation = loaded_run.explain(slice(None))
    np.testing.assert_allclose(explanation.total, table["share"], atol=1e-5)
    assert set(explanation.contributions) == set(loaded_run.model.card.columns)


@pytest.mark.slow
def test_backtest_does_not_leak_held_out_outcome(tmp_path):
    simulation = make_small_territory()
    storms = (*PAST_STORMS, "Yagi")
    outcome = simulation.generate_past_storm("Yagi")
    original_driver = create_driver(tmp_path / "original").import_history(simulation, storms)
    run, original = original_driver.run_task("backtest")
    modified_driver = create_driver(tmp_path / "modified").import_history(simulation, storms)
    modified_driver.import_file("storm", outcome.assign(customers_out=1))
    _, modified = modified_driver.run_task("backtest")

    is_yagi = original["storm"] == "Yagi"
    columns = ["share", "low", "high"]
    assert original.loc[is_yagi, columns].equals(modified.loc[is_yagi, columns])
    assert not original.loc[~is_yagi, "share"].equals(modified.loc[~is_yagi, "share"])
    assert original.loc[is_yagi, "actual"].tolist() == outcome["customers_out"].tolist()
    assert run.summary["storms_with_range"] == 4


def test_simulation_has_dimensions_of_published_data(driver):
    simulation = Simulation()
    driver.import_history(simulation)
    source = OUTAGE.open_data(driver.snapshot).get_training_source(OutageOptions())
    assert len(simulation.cells) == 1641
    assert len(source.columns) == 26
    assert len(source.subjects) == 3


def test_simulation_is_determined_by_seed():
    storm = Simulation().generate_past_storm("Yagi")
    assert Simulation().generate_past_storm("Yagi").equals(storm)
    assert not Simulation(seed=1).generate_past_storm("Yagi").equals(storm)
