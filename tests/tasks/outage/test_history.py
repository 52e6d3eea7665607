"""Inputs that differ in form from the past storms: partial weather, and another agency's track."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.cyclone.basis import convert_wind
from app.cyclone.profile import KNOT_MS
from app.geo.kriging import estimate_drift, fill_by_kriging
from app.tasks.outage.features import REGIONAL_WINDS, TRACK_WIND
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin, read_best_track
from tests.support.driver import create_driver, make_small_territory
from tests.tasks.outage.helpers import PASSED_FIX_INDEX, STORM, import_track_history

REGIONAL_GUST = REGIONAL_WINDS["gust_ms"]


def build_input(driver, storm, **arguments):
    return OUTAGE.open_data(driver.snapshot).build_input(OutageOptions(storm=storm), **arguments)


def load_training_features(driver, **options):
    source = OUTAGE.open_data(driver.snapshot).get_training_source(OutageOptions(**options))
    dataset = source.load()
    return dataset.features.set_index(dataset.rows["subject"])


# A simulated coast of 300 km, on which each storm's gusts peak at `peak_km`.
COAST_KM = np.arange(300.0)
COAST_CELLS = pd.DataFrame(
    {"cell_id": np.arange(300), "lon": 110 + COAST_KM / 104, "lat": 21, "customers": 1000}
)


def generate_coastal_storm(name, peak_km, peak_ms):
    gust_ms = peak_ms * (0.45 + 0.55 * np.exp(-(((COAST_KM - peak_km) / 90) ** 2)))
    regional_ms = pd.Series(gust_ms).rolling(200, min_periods=1, center=True).mean()
    share = 1 / (1 + (45 / gust_ms) ** 3 * (35 / regional_ms) ** 3)
    return COAST_CELLS[["cell_id"]].assign(
        storm=name, gust_ms=gust_ms.round(1), customers_out=(1000 * share).round()
    )


@pytest.fixture
def coast_driver(driver):
    driver.import_file("cells", COAST_CELLS, yes=True)
    storms = [("A", 40, 55), ("B", 150, 40), ("C", 260, 50), ("D", 100, 35)]
    past_storms = pd.concat(generate_coastal_storm(*storm) for storm in storms)
    driver.import_file("storm", past_storms, yes=True)
    return driver


def test_worst_hit_zone_has_same_forecast_as_in_whole_file(coast_driver):
    weather = generate_coastal_storm("E", 60, 45).drop(columns="customers_out")
    is_in_zone = weather["gust_ms"] >= weather["gust_ms"].quantile(0.7)
    _, whole = coast_driver.forecast_storm(weather)
    run, partial = coast_driver.forecast_storm(weather[is_in_zone])
    features = build_input(coast_driver, "E").dataset.features
    coast_driver.import_file("storm", generate_coastal_storm("F", 0, 60), yes=True)
    expected = whole["customers_out"][is_in_zone].to_numpy()
    assert partial["customers_out"][is_in_zone].to_numpy() == pytest.approx(expected, rel=0.15)
    assert partial["customers_out"][~is_in_zone].isna().all()
    assert coast_driver.load_run(run).forecast_input.dataset.features.equals(features)


def test_past_storm_with_partial_weather_trains_on_whole_regional_wind(coast_driver):
    storm = generate_coastal_storm("E", 60, 45)
    is_in_zone = storm["gust_ms"] >= storm["gust_ms"].quantile(0.7)
    coast_driver.import_file("storm", storm.drop(columns="customers_out"), yes=True)
    expected = build_input(coast_driver, "E").dataset.features[REGIONAL_GUST][is_in_zone]
    partial_storm = storm.assign(gust_ms=storm["gust_ms"].where(is_in_zone))
    coast_driver.import_file("storm", partial_storm, yes=True)
    regional_ms = load_training_features(coast_driver).loc["E", REGIONAL_GUST]
    assert regional_ms.to_numpy() == pytest.approx(expected.to_numpy(), rel=0.1)


def test_kriging_follows_covariate_outside_observed_points():
    peaks_km = [40, 150, 260, 100, 60]
    winds = np.array([generate_coastal_storm("A", peak, 50)["gust_ms"] for peak in peaks_km])
    winds[-1, 200:] *= 0.5  # No past storm has this pattern, but the covariate shows it.
    values = np.where(COAST_KM < 100, winds[-1], np.nan)
    drift = estimate_drift(winds[:-1], winds)
    filled = fill_by_kriging(COAST_KM / 104, np.zeros(300), values, winds[:-1], drift)
    assert filled == pytest.approx(winds[-1], rel=0.01)


def test_kriging_scales_past_pattern_and_skips_points_without_history():
    pattern = np.array([40, 30, 20, np.nan])
    past_values = np.outer([0.5, 1, 1.5], pattern)
    values = np.array([48, 36, np.nan, np.nan])
    filled = fill_by_kriging(np.arange(4) / 10, np.zeros(4), values, past_values)
    assert filled == pytest.approx(1.2 * pattern, rel=0.02, nan_ok=True)


def generate_jma_track(storm):
    """Return the best track in JMA's conventions, with a simulated gale radius."""
    fixes = read_best_track(storm)
    wind_ms = convert_wind(fixes.pop("max_wind_kt").to_numpy() * KNOT_MS, 1, 10, True)
    return fixes.assign(max_wind_ms=wind_ms, wind_averaging_min=10, r30kt_long_km=600)


def generate_cma_track(storm):
    """Return the best track in CMA's conventions, which have no radii."""
    fixes = generate_jma_track(storm).drop(columns="r30kt_long_km")
    wind_ms = convert_wind(fixes["max_wind_ms"].to_numpy(), 10, 2, True)
    return fixes.assign(max_wind_ms=wind_ms, wind_averaging_min=2)


@pytest.fixture(scope="module")
def jma_driver(tmp_path_factory):
    """Return a territory with JMA's past tracks. Each test adds storms with its own names."""
    driver = create_driver(tmp_path_factory.mktemp("home")).import_history(make_small_territory())
    driver.import_file("track", pd.concat(map(generate_jma_track, PAST_STORMS)))
    return driver


def forecast_observed_track(driver, fixes, storm):
    # Far from the eye, the wind depends on the storm's size.
    fixes = fixes.assign(storm=storm, lat=fixes["lat"] - 0.8)
    driver.import_file("track", fixes, answers={"weather": "observed"}, yes=True)
    run, _ = driver.run_task(storm=storm, inputs="track")
    return driver.load_run(run)


def compute_interval_ratio(loaded_run):
    """Return high / low of the total, without the model's own error, which would dominate it."""
    card = loaded_run.model.card.model_copy(deep=True)
    card.calibration["errors"]["total"] = 1e-6
    model = replace(loaded_run.model, card=card)
    summary = OUTAGE.forecast(model, loaded_run.forecast_input).summary
    return summary.high / summary.low


def test_track_of_other_agency_gives_same_total_and_wider_interval(jma_driver):
    jma = forecast_observed_track(jma_driver, generate_jma_track(STORM), "By JMA")
    cma = forecast_observed_track(jma_driver, generate_cma_track(STORM), "By CMA")
    features = build_input(jma_driver, "By CMA").dataset.features
    reported_peak_ms = generate_cma_track(STORM)["max_wind_ms"].max() * 0.88 ** np.log10(5)
    assert cma.summary.customers_out == pytest.approx(jma.summary.customers_out, rel=0.1)
    assert compute_interval_ratio(jma) == pytest.approx(1, abs=0.001)
    assert compute_interval_ratio(cma) > 1.5
    assert cma.forecast_input.dataset.features.equals(features)
    assert cma.forecast_input.hazard.track.wind_ms.max() == pytest.approx(reported_peak_ms)


def test_past_track_of_other_agency_is_converted_for_training(driver):
    driver.import_history(make_small_territory())
    driver.import_file("track", pd.concat(map(generate_jma_track, PAST_STORMS)))
    storm = PAST_STORMS[2]
    expected = load_training_features(driver, inputs="track").loc[storm, TRACK_WIND]
    driver.import_file("track", generate_cma_track(storm), yes=True)
    wind_ms = load_training_features(driver, inputs="track").loc[storm, TRACK_WIND]
    assert wind_ms.mean() == pytest.approx(expected.mean(), rel=0.03)


def test_scenario_changes_only_steps_after_issue_time(jma_driver):
    bulletin = generate_bulletin(STORM, PASSED_FIX_INDEX).assign(storm="Passed")
    jma_driver.import_file("track", bulletin)
    base = build_input(jma_driver, "Passed")
    changed = build_input(jma_driver, "Passed", scenario=Scenario(north_km=111.2, stronger_pct=20))
    is_past = base.hazard.track.lead_h == 0
    shift_deg = changed.hazard.track.lat - base.hazard.track.lat
    wind_factor = changed.hazard.track.wind_ms / base.hazard.track.wind_ms
    assert shift_deg[is_past] == pytest.approx(0)
    assert wind_factor[is_past] == pytest.approx(1)
    assert shift_deg[-1] == pytest.approx(1, abs=0.01)
    assert wind_factor[-1] == pytest.approx(1.2)
    assert changed.dataset.features[TRACK_WIND].equals(base.dataset.features[TRACK_WIND])


def test_scenario_changes_all_steps_of_observed_track(jma_driver):
    fixes = generate_jma_track(STORM).assign(storm="Observed")
    jma_driver.import_file("track", fixes, answers={"weather": "observed"})
    base = build_input(jma_driver, "Observed").hazard
    changed = base.apply_scenario(Scenario(stronger_pct=20))
    assert changed.model_track.wind_ms == pytest.approx(1.2 * base.model_track.wind_ms)


def test_track_model_omits_coast_distance_in_inland_territory(driver):
    def list_columns():
        data = OUTAGE.open_data(driver.snapshot)
        return data.get_training_source(OutageOptions(inputs="track")).columns

    import_track_history(driver)
    assert "coast_km" in list_columns()
    driver.import_file("cells", make_small_territory().cells.assign(coast_km=200), yes=True)
    assert "coast_km" not in list_columns()
