"""Forecasts from tracks, and the `StormContext` that the Storms page and the report show."""

import re

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.db import runs
from app.db.tables import Operation
from app.i18n import use_language
from app.services import exports
from app.services.current_forecast import StaleReason, get_current_forecast
from app.tasks.outage.presentation.report import render_report
from app.tasks.outage.presentation.static_map import MapLabel
from app.tasks.outage.service import StormContext, describe_situation
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.simulate import PAST_STORMS, generate_bulletin, read_best_track
from tests.support.driver import make_small_territory

STORM = "Yagi"
MARKUP = "<b>x</b>"
FARMS_CSV = "series_id,capacity_kw,lon,lat\nnear,9000,110.2,20.3\nfar,9000,118,30\nunlocated,9000,,"


@pytest.fixture
def track_driver(driver):
    """Return a driver with past storms and their tracks, sites, and wind farms."""
    simulation = make_small_territory()
    driver.import_history(simulation)
    driver.import_file("track", pd.concat(map(read_best_track, PAST_STORMS)))
    cells = simulation.cells.query("customers > 0")
    sites = cells[["lon", "lat"]][::50].assign(name=cells["cell_id"] + MARKUP)
    distant_site = pd.DataFrame({"name": ["Far"], "lon": 112, "lat": 23})
    driver.import_file("sites", pd.concat([sites, distant_site]))
    driver.import_file("farms", FARMS_CSV)
    return driver


def forecast_track(driver, fixes, storm=STORM, **options):
    """Import `fixes` as a bulletin of `storm`, forecast it, and return the `StormContext`."""
    driver.import_file("track", fixes.assign(storm=storm))
    run, _ = driver.run_task(storm=storm, inputs="track", **options)
    return StormContext.load(driver.context, run.id)


def get_total(storm_context):
    return storm_context.view.summary.customers_out


def count_forecasts(driver):
    return len(runs.list_runs(driver.context.db, driver.territory.id, "outage", Operation.PREDICT))


def get_current(driver):
    return get_current_forecast(driver.context, driver.snapshot, OUTAGE, STORM)


def test_interval_widens_with_lead_time_and_contains_forecast(track_driver):
    short_lead = forecast_track(track_driver, generate_bulletin(STORM, 4), "Short lead").view
    long_lead = forecast_track(track_driver, generate_bulletin(STORM, 0), "Long lead").view
    assert long_lead.summary.customers_out > 0
    assert long_lead.summary.customers_out == short_lead.summary.customers_out
    assert long_lead.summary.low < short_lead.summary.low
    for table in (long_lead.cells, long_lead.districts):
        assert (table["low"] <= table["customers_out"] + 0.01).all()
        assert (table["customers_out"] <= table["high"] + 0.01).all()
        assert table["chance_severe"].between(0, 1).all()
    assert long_lead.districts["customers_out"].is_monotonic_decreasing
    assert (long_lead.districts["gale_from"] < long_lead.districts["safe_from"]).all()


@pytest.mark.parametrize(
    ("perturbation", "method", "cause"),
    [
        ({"north_km": -150}, None, "track"),
        ({"strength": 0.6}, None, "strength"),
        ({}, "wind_curve", "model"),
    ],
)
def test_change_between_bulletins_is_attributed_to_cause(track_driver, perturbation, method, cause):
    first = forecast_track(track_driver, generate_bulletin(STORM, 0))
    fixes = generate_bulletin(STORM, 1, **perturbation)
    second = forecast_track(track_driver, fixes, method=method)
    changes = second.changes
    total_change = get_total(second) - get_total(first)
    assert second.reference_forecast.run.id == first.view.run.id
    assert changes["change"].sum() == pytest.approx(total_change, abs=len(changes))
    assert changes[cause].sum() == pytest.approx(total_change, rel=0.1)
    assert changes["cause"][0] == cause


def test_repeated_bulletin_is_listed_once_and_unchanged_areas_have_no_model_cause(track_driver):
    first = forecast_track(track_driver, generate_bulletin(STORM, 0))
    forecast_track(track_driver, generate_bulletin(STORM, 1))
    repeat = forecast_track(track_driver, generate_bulletin(STORM, 1))
    assert repeat.bulletin_totals["run"].tolist() == [first.view.run.id, repeat.view.run.id]
    assert repeat.reference_forecast.run.id == first.view.run.id
    assert (repeat.changes["change"] == 0).all()
    assert set(repeat.changes["cause"]) == {"track"}
    assert "Change since the last bulletin" not in render_report(repeat)


def test_change_from_track_to_weather_is_attributed_to_inputs(track_driver):
    forecast_track(track_driver, generate_bulletin(STORM, 0))
    track_driver.import_file("storm", make_small_territory().generate_weather(STORM))
    run, _ = track_driver.run_task(storm=STORM)
    assert set(StormContext.load(track_driver.context, run.id).changes["cause"]) == {"inputs"}


def test_scenario_matches_forecast_of_modified_track_and_is_not_stored(track_driver):
    fixes = generate_bulletin(STORM, 0)
    base = forecast_track(track_driver, fixes)
    run_id = base.view.run.id
    forecast_count = count_forecasts(track_driver)
    shifted = StormContext.load(track_driver.context, run_id, Scenario(north_km=-111.2))
    weaker = StormContext.load(track_driver.context, run_id, Scenario(stronger_pct=-20))
    assert count_forecasts(track_driver) == forecast_count
    assert get_total(weaker) < 0.8 * get_total(base)
    assert "Scenario, not the forecast: 20% weaker." in render_report(weaker)
    expected = forecast_track(track_driver, fixes.assign(lat=fixes["lat"] - 1), "Shifted")
    assert get_total(shifted) == pytest.approx(get_total(expected), rel=0.06)


def test_sites_and_farms_are_ranked_by_impact(track_driver):
    storm_context = forecast_track(track_driver, generate_bulletin(STORM, 0))
    shares = storm_context.view.cells.set_index("cell_id")["share"]
    matched_sites = storm_context.sites[:-1]
    expected_shares = sorted(shares[matched_sites["name"].str[:3]], reverse=True)
    assert matched_sites["share"].tolist() == expected_shares
    distant_site = storm_context.sites.iloc[-1]
    assert distant_site["name"] == "Far"
    assert np.isnan(distant_site["share"])
    farms = storm_context.farms
    assert farms["series_id"].tolist() == ["near", "far"]
    assert farms["hours_above_cut_out"][0] > 10
    assert farms["hours_above_cut_out"][1] == 0


def test_report_is_translated_and_has_cone_and_escaped_names(track_driver):
    storm_context = forecast_track(track_driver, generate_bulletin(STORM, 0))
    lon, lat = storm_context.view.cells[["lon", "lat"]].iloc[-1]
    labels = [
        MapLabel("<i>Town", lon, lat),
        MapLabel("Overlapping", lon, lat),
        MapLabel("Far", 0, 0),
    ]
    with use_language("zh"):
        report = render_report(storm_context, labels)
    assert "停电预测报告" in report
    assert re.findall(r'class="place"[^>]*>([^<]*)', report) == ["&lt;i&gt;Town"]
    assert re.search(r'id="cone" d="M', report)
    assert "示例阈值" in report
    assert MARKUP not in report
    assert "&lt;b&gt;" in report


def test_district_export_has_gale_times(track_driver):
    run = forecast_track(track_driver, generate_bulletin(STORM, 0)).view.run
    assert b"gale_from" in exports.export_run(track_driver.context, run, "csv", "districts")


@pytest.mark.parametrize(
    ("share", "expected"), [(0.3, "I"), (0.29, "II"), (0.05, "III"), (0.01, "IV"), (0.009, None)]
)
def test_response_level_begins_at_threshold(share, expected):
    assert ResponseLevels().get_level(share) == expected


def test_response_levels_reject_ascending_thresholds(driver):
    with pytest.raises(AppError, match="higher outage rate"):
        ResponseLevels(from_pct=(1, 5, 15, 30)).save(driver.context.db, driver.territory)


def test_forecast_warns_of_weather_older_than_track(track_driver):
    track_driver.import_file("storm", make_small_territory().generate_weather(STORM))
    track_driver.import_file("track", generate_bulletin(STORM, 2))
    run, _ = track_driver.run_task()
    warnings = OUTAGE.list_warnings(OUTAGE.read_summary(run))
    assert any("older than the track" in str(warning) for warning in warnings)


def test_current_forecast_prefers_hindcast_with_counts_to_ranking(driver):
    simulation = make_small_territory()
    driver.import_file("cells", simulation.cells)
    forecast_track(driver, generate_bulletin(STORM, 0))
    past_storms = pd.concat(map(simulation.generate_past_storm, [STORM, PAST_STORMS[0]]))
    driver.import_file("storm", past_storms)
    hindcast, _ = driver.run_task(storm=STORM)
    assert get_current(driver).run.id == hindcast.id


def test_current_forecast_can_be_stale_only_until_outcome_is_known(driver):
    simulation = make_small_territory()
    driver.import_history(simulation, PAST_STORMS[:1])
    run, _ = driver.forecast_storm(simulation.generate_weather(STORM))
    assert get_current(driver).stale_reason is None
    driver.import_file("storm", simulation.generate_past_storm(PAST_STORMS[1]), yes=True)
    assert get_current(driver).stale_reason is StaleReason.DATA_CHANGED
    outcome = simulation.generate_past_storm(STORM)[["storm", "cell_id", "customers_out"]]
    driver.import_file("storm", outcome)
    assert get_current(driver).run.id == run.id
    assert get_current(driver).stale_reason is None


def test_forecast_without_history_ranks_cells_by_wind(driver):
    driver.import_file("cells", make_small_territory().cells.assign(customers=100))
    storm_context = forecast_track(driver, generate_bulletin(STORM, 0))
    view = storm_context.view
    assert view.summary.customers_out is None
    assert view.cells[["share", "customers_out"]].isna().all(axis=None)
    wind = view.forecast_input.dataset.features["sheltered_wind_ms"]
    assert wind[view.cells["rank"].argsort()].is_monotonic_decreasing
    assert "no counts" in render_report(storm_context)
    assert describe_situation(storm_context).response_level is None
