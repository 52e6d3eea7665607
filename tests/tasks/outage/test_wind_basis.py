"""Forecasts whose wind has another origin than the past storms', and ensemble members."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.cyclone.profile import GUST_FACTOR, LAND_FACTOR
from app.geo.land import compute_bounds
from app.tasks.outage.features import TRACK_WIND
from app.tasks.outage.pages.cell_panel import build_cell_panel
from app.tasks.outage.presentation.report import render_report
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.service import StormContext, describe_situation
from app.tasks.outage.task import OUTAGE
from app.tasks.outage.wind_basis import TRACK_BASIS, Basis, WindFactors, compute_wind_levels
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.importers import storm as storm_importer
from app.tasks.storms.importers.weather_bulletin import add_weather
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS, read_best_track
from tests.support.driver import create_driver, make_small_territory
from tests.support.grids import create_storm_grib
from tests.tasks.outage.helpers import STORM, generate_agency_bulletin

MODEL_GUST = Basis("model", "gust_ms")
STATION_GUST = Basis("station", "gust_ms")
STATION_WIND = Basis("station", "max_wind_ms")
HISTORY = PAST_STORMS[:3]


def fit_factors(*storms):
    return WindFactors.fit(
        compute_wind_levels({basis: np.array([wind_ms]) for basis, wind_ms in storm.items()})
        for storm in storms
    )


def test_factors_default_to_published_values():
    factors = fit_factors({TRACK_BASIS: 30})
    assert factors.get_conversion(TRACK_BASIS, STATION_GUST).factor == GUST_FACTOR
    assert factors.get_conversion(STATION_WIND, TRACK_BASIS).factor == 1 / LAND_FACTOR
    assert factors.get_conversion(MODEL_GUST, STATION_GUST).factor == 1


def test_factors_link_model_to_stations_through_tracks():
    storms = [{TRACK_BASIS: 30, STATION_GUST: 30}, {TRACK_BASIS: 20, MODEL_GUST: 30}] * 6
    conversion = fit_factors(*storms).get_conversion(MODEL_GUST, STATION_GUST)
    assert conversion.factor == pytest.approx(2 / 3, rel=0.05)
    assert conversion.storm_count == 12
    assert conversion.log_std < fit_factors().get_conversion(MODEL_GUST, STATION_GUST).log_std / 2


def test_sheltered_stations_change_only_sustained_wind_factor():
    factors = fit_factors(*[{STATION_GUST: 30, STATION_WIND: 10}] * 6)
    gust = factors.get_conversion(TRACK_BASIS, STATION_GUST)
    wind = factors.get_conversion(TRACK_BASIS, STATION_WIND)
    assert gust.factor == GUST_FACTOR
    assert gust.storm_count == 0
    assert wind.factor == pytest.approx(GUST_FACTOR / 3, rel=0.02)


def test_factors_ignore_distant_track():
    factors = fit_factors({TRACK_BASIS: 2, STATION_GUST: 15})
    assert factors.get_conversion(TRACK_BASIS, STATION_GUST).factor == GUST_FACTOR


def import_model_run(driver, storm, weather, member_factors=(), **options):
    """Store `weather` as a weather model's run, with one member per entry of `member_factors`."""

    def add_model_weather(plan, table, storm, frame, repository, is_observed, source):
        members = [frame.drop(columns="cell_id") * factor for factor in member_factors]
        source = replace(source, wind_origin="model", members=members)
        add_weather(plan, table, storm, frame, repository, is_observed, source)

    weather = weather.assign(storm=storm, cell_id=make_small_territory().cells["cell_id"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storm_importer, "add_weather", add_model_weather)
        return driver.import_file("storm", weather, yes=True, **options)


def generate_past_storms(names, *columns):
    storms = pd.concat(map(make_small_territory().generate_past_storm, names))
    return storms[["storm", "cell_id", "customers_out", *columns]]


def build_input(driver, storm):
    return OUTAGE.open_data(driver.snapshot).build_input(OutageOptions(storm=storm))


def forecast_storm(driver, storm):
    run, _ = driver.run_task(storm=storm)
    return StormContext.load(driver.context, run.id)


def compute_interval_ratio(storm_context):
    """Return high / low of the total, without the model's own error, which would dominate it."""
    loaded_run = storm_context.view.loaded_run
    card = loaded_run.model.card.model_copy(deep=True)
    card.calibration["errors"]["total"] = 1e-6
    model = replace(loaded_run.model, card=card)
    summary = OUTAGE.forecast(model, loaded_run.forecast_input).summary
    return summary.high / summary.low


@pytest.fixture(scope="module")
def track_driver(tmp_path_factory):
    """Return a territory whose past storms have only tracks, with the observed track of `STORM`."""
    driver = create_driver(tmp_path_factory.mktemp("home"))
    driver.import_file("cells", make_small_territory().cells)
    driver.import_file("storm", generate_past_storms(HISTORY), yes=True)
    tracks = pd.concat(map(read_best_track, [*HISTORY, STORM]))
    driver.import_file("track", tracks, answers={"weather": "observed"}, yes=True)
    return driver


def generate_model_weather(driver):
    gust_ms = GUST_FACTOR * build_input(driver, STORM).weather[TRACK_WIND]
    return pd.DataFrame({"gust_ms": gust_ms, "rain_mm": 100, "hours_above_20": 5})


def test_track_history_forecasts_from_model_wind(track_driver):
    weather = generate_model_weather(track_driver)
    import_model_run(track_driver, "Gridded", weather, answers={"weather": "observed"})
    native = forecast_storm(track_driver, STORM)
    converted = forecast_storm(track_driver, "Gridded")
    situation = describe_situation(converted).to_json()
    report = render_report(converted).replace("&#39;", "'")
    assert situation["customers_out"] == pytest.approx(native.view.summary.customers_out, rel=0.01)
    assert situation["inputs"] == "weather"
    assert situation["weather_used"] == ["gust_ms"]
    assert situation["wind_basis"]["history"] == {"track": 3}
    assert situation["wind_basis"]["conversions"][0]["factor"] == round(1 / GUST_FACTOR, 3)
    assert "past storms' wind: from tracks (3)" in report
    assert "Converted from model gusts to the past storms' track wind (× 0.81, a default" in report
    assert converted.view.cells["gust_ms"].to_numpy() == pytest.approx(weather["gust_ms"])
    assert "Wind from the track" in str(build_cell_panel(native.view, 0))
    assert "Wind from the track" not in str(build_cell_panel(converted.view, 0))
    assert compute_interval_ratio(native) == pytest.approx(1, abs=0.001)
    assert compute_interval_ratio(converted) > 1.5


def test_track_history_forecasts_from_grib_file(track_driver):
    cells = make_small_territory().cells
    content = create_storm_grib(compute_bounds(cells["lon"], cells["lat"], 0.5))
    track_driver.import_file("storm", content, "run.grib2", subject="GRIB", yes=True)
    summary = forecast_storm(track_driver, "GRIB").view.summary
    assert summary.wind_basis.origin == "model"
    assert summary.weather_status == "forecast"
    assert summary.cells_without_data == 0
    assert 0 < summary.low < summary.customers_out < summary.high


def test_model_run_supersedes_earlier_track(track_driver):
    weather = generate_model_weather(track_driver) * 0.8
    track_driver.import_file("track", generate_agency_bulletin(1, "Both"), yes=True)
    import_model_run(track_driver, "Both", weather)
    storm_context = forecast_storm(track_driver, "Both")
    wind_ms = storm_context.view.forecast_input.dataset.features[TRACK_WIND]
    assert storm_context.view.summary.wind_source == "weather"
    assert wind_ms.to_numpy() == pytest.approx(weather["gust_ms"] / GUST_FACTOR, rel=0.001)


def test_members_give_intervals_and_level_probabilities(driver):
    simulation = make_small_territory()
    driver.import_file("cells", simulation.cells)
    for name in HISTORY:
        import_model_run(driver, name, generate_past_storms([name], "gust_ms"))
    weather = generate_past_storms([STORM], "gust_ms")[["gust_ms"]] * 0.7
    factors = np.linspace(0.7, 1.3, 5)
    import_model_run(driver, "Agreeing", weather, [1, 1])
    import_model_run(driver, "Spread", weather, factors)
    import_model_run(driver, "Strongest", weather * factors[-1])
    import_model_run(driver, "Weakest", weather * factors[0])
    agreeing, spread, strongest, weakest = (
        forecast_storm(driver, name) for name in ("Agreeing", "Spread", "Strongest", "Weakest")
    )
    expected_ratio = strongest.view.summary.customers_out / weakest.view.summary.customers_out
    assert spread.view.summary.wind_basis.member_count == 5
    assert spread.view.summary.wind_basis.conversions == []
    assert compute_interval_ratio(agreeing) == pytest.approx(1, abs=0.001)
    assert compute_interval_ratio(spread) == pytest.approx(expected_ratio, rel=0.02)
    assert (spread.areas["high"] > agreeing.areas["high"]).all()
    assert spread.level_probabilities.level_1 > agreeing.level_probabilities.level_1
    assert list(driver.export_stored("storm", "Spread")) == ["storm", "cell_id", "gust_ms"]


def test_weather_history_forecasts_from_track(driver):
    driver.import_history(make_small_territory(), HISTORY)
    driver.import_file("track", generate_agency_bulletin(1), yes=True)
    base = forecast_storm(driver, STORM)
    stronger = StormContext.load(driver.context, base.view.run.id, Scenario(stronger_pct=20))
    forecast_input = base.view.forecast_input
    gust_ms = forecast_input.dataset.features["gust_ms"].to_numpy()
    assert base.view.summary.wind_source == "track"
    assert gust_ms == pytest.approx(GUST_FACTOR * forecast_input.weather[TRACK_WIND])
    assert stronger.view.summary.customers_out > 1.1 * base.view.summary.customers_out
    assert (stronger.changes["strength"] > 0).all()


def test_mixed_history_trains_on_every_storm_and_ignores_run_after_storm(driver):
    both, track_only, model_only = HISTORY
    driver.import_file("cells", make_small_territory().cells)
    driver.import_file("storm", generate_past_storms(HISTORY), yes=True)
    driver.import_file("track", pd.concat(map(read_best_track, [both, track_only])), yes=True)
    track_ms = {name: build_input(driver, name).weather[TRACK_WIND] for name in (both, track_only)}
    weather = pd.DataFrame({"gust_ms": 1.6 * track_ms[both]})
    for name in (both, model_only):
        import_model_run(driver, name, weather)
    import_model_run(driver, model_only, weather * 0.3)
    source = OUTAGE.open_data(driver.snapshot).get_training_source(OutageOptions(inputs="weather"))
    dataset = source.load()
    gust_ms = dataset.features["gust_ms"].groupby(dataset.rows["subject"]).max()
    calibration = OUTAGE.fit_calibration(dataset, dataset.target)
    assert gust_ms[model_only] == pytest.approx(weather["gust_ms"].max())
    assert 1.4 < gust_ms[track_only] / track_ms[track_only].max() < 1.6
    assert calibration.storm_counts == {"model": 2, "track": 1}
    assert calibration.converted_storm_count == 1


def test_model_runs_of_past_storms_calibrate_conversion_to_stations(driver):
    driver.import_history(make_small_territory(), HISTORY)
    digest = StormRepository(driver.snapshot).compute_history_digest(None)
    for name in [*HISTORY, STORM]:
        import_model_run(driver, name, generate_past_storms([name], "gust_ms")[["gust_ms"]] * 0.7)
    (conversion,) = build_input(driver, STORM).conversions
    assert conversion.factor == pytest.approx(1 / 0.7, rel=0.04)
    assert conversion.storm_count == 3
    assert StormRepository(driver.snapshot).compute_history_digest(None) != digest
