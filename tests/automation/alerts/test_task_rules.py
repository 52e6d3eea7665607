"""The alerts on storms, wind farms and line losses."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from app.automation.alerts.rules.storms import LEVEL_RULE, SITE_RULE
from app.db import runs
from app.db.tables import Run
from app.db.territories import get_territory
from app.tasks.line_loss import service as loss_service
from app.tasks.line_loss.simulate import Simulation as LossSimulation
from app.tasks.line_loss.task import LOSS
from app.tasks.outage.scenarios import ScenarioCreate, save_scenario
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.status import list_open_storms
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.simulate import generate_bulletin
from app.tasks.wind import service as wind_service
from app.tasks.wind.events import find_ramps
from app.tasks.wind.simulate import Simulation as WindSimulation
from app.tasks.wind.task import WIND
from tests.automation.alerts.helpers import add_channel, advance_clock, evaluate, list_events
from tests.support.driver import create_driver
from tests.tasks.load.helpers import use_local_time
from tests.tasks.situation import storm_replay
from tests.tasks.situation.storm_replay import LANDFALL, STORM

ISSUE_TIME = generate_bulletin(STORM, 0)["issue_time"].iloc[0]
NOW = datetime.fromisoformat("2026-09-06 09:00")


@pytest.fixture(scope="module")
def storm_template(tmp_path_factory):
    driver = storm_replay.import_approaching_storm(create_driver(tmp_path_factory.mktemp("home")))
    driver.run_task(storm=STORM)
    return driver


@pytest.fixture
def storm_driver(storm_template, tmp_path):
    return storm_replay.copy_driver(storm_template, tmp_path / "copy")


def get_status(driver):
    driver.territory = get_territory(driver.context.db, driver.territory.id)
    return list_open_storms(driver.context, storm_replay.load_repository(driver))[0]


def test_response_level_follows_page_with_deadband(storm_driver):
    driver = storm_driver
    channel = add_channel(driver)
    rate_pct = 100 * get_status(driver).response_share

    def evaluate_with_thresholds(*factors):
        thresholds = [min(factor * rate_pct, 100 - index) for index, factor in enumerate(factors)]
        ResponseLevels(from_pct=thresholds).save(driver.context.db, driver.territory)
        with use_local_time(ISSUE_TIME):
            (alert,) = evaluate(driver, LEVEL_RULE)
        return alert

    assert evaluate(driver) == []  # The bulletin is years old.
    alert = evaluate_with_thresholds(1.7, 1.6, 1.5, 0.5)
    assert (alert.subject, alert.severity) == (STORM, "warning")
    assert f"response level is {get_status(driver).response_level}, " in alert.message
    assert "level is III" in evaluate_with_thresholds(1.7, 1.6, 0.9, 0.5).message
    assert evaluate_with_thresholds(1.7, 0.95, 0.9, 0.5).severity == "critical"
    assert "just under response level II" in evaluate_with_thresholds(1.7, 1.1, 0.9, 0.5).message
    assert evaluate_with_thresholds(1.7, 1.6, 0.9, 0.5).severity == "warning"
    events = [name for _, name in list_events(driver, channel)]
    assert events == ["raised", "escalated", "escalated", "downgraded"]
    assert evaluate(driver, LEVEL_RULE)[0].stale


def test_response_level_follows_model_run_after_last_track(storm_driver):
    driver = storm_driver
    run_time = ISSUE_TIME + timedelta(hours=30)
    weather = storm_replay.SIMULATION.generate_past_storm(STORM).drop(columns="customers_out")
    answers = {"issue_time": f"{run_time:%Y-%m-%d %H:%M}"}
    with use_local_time(run_time):
        assert evaluate(driver, LEVEL_RULE) == []
        driver.import_file("storm", weather.assign(simulated=True), yes=True, answers=answers)
        driver.run_task(storm=STORM)
        assert [alert.subject for alert in evaluate(driver, LEVEL_RULE)] == [STORM]


def test_scenario_changes_no_alert_and_closed_storm_clears_it(storm_driver):
    driver = storm_driver
    with use_local_time(ISSUE_TIME):
        before = evaluate(driver)
        assert [alert.alert_type for alert in before] == ["response_level"]
        scenario = ScenarioCreate(name="Miss", scenario=Scenario(north_km=200))
        save_scenario(driver.context, get_status(driver).outage.run.id, scenario)
        assert evaluate(driver) == before
        final_counts = storm_replay.SIMULATION.generate_past_storm(STORM)
        storm_replay.import_simulated(driver, "storm", final_counts)
        assert evaluate(driver) == []


def test_sites_out_need_no_forecast_and_match_storms_page(storm_driver):
    driver = storm_driver
    storm_replay.import_counts(driver, -12, 6)
    assert evaluate(driver, SITE_RULE) == []  # The counts are years old.
    with use_local_time(LANDFALL + timedelta(hours=7)):
        alerts = evaluate(driver, SITE_RULE)
        sites = LiveView.load(driver.context, storm_replay.forecast_restoration(driver).id).sites
    expected_names = set(sites["name"][sites["is_out"]])
    assert 0 < len(expected_names) < len(sites)
    assert {alert.message.partition(" is probably")[0] for alert in alerts} == expected_names
    with use_local_time(LANDFALL + timedelta(hours=20)):
        assert [alert.stale for alert in evaluate(driver, SITE_RULE)] == [True] * len(alerts)
    storm_replay.import_counts(driver, 12, 240)
    with use_local_time(LANDFALL + timedelta(hours=241)):
        assert evaluate(driver, SITE_RULE) == []


def store_ramp_forecast(driver, run, fraction, start_index):
    """Store a copy of the wind forecast `run` that rises once, by `fraction` of the capacity."""
    fleet = wind_service.get_fleet_view(driver.context, run)
    (farm,) = fleet.farms.values()
    table = fleet.loaded_run.table
    indices = np.arange(len(table))
    power_kw = np.where(indices > start_index, fraction * farm.capacity_kw, 0)
    ramps = [ramp.to_json() for ramp in find_ramps(farm, farm.last_step + 1 + indices, power_kw)]
    names = ("territory_id", "task", "operation", "subject", "method", "model_version", "options")
    fields = {name: getattr(run, name) for name in (*names, "partition_ids")}
    copy = Run(**fields, summary=run.summary | {"ramps": ramps})
    runs.add_run(driver.context.db, copy, table.assign(forecast=power_kw))


@pytest.mark.slow
def test_wind_alerts_match_wind_page_and_survive_next_forecast(driver):
    simulation = WindSimulation(NOW, day_count=4, farm_count=1, step_minutes=60, gale_in_hours=12)
    with use_local_time(NOW):
        driver.import_file("farms", simulation.build_farms(), yes=True)
        driver.import_file("wind", simulation.build_readings(), yes=True)
        run, _ = driver.run_task(task=WIND, lead="24h")
        (risk,) = wind_service.get_fleet_view(driver.context, run).list_upcoming_cut_out_risks()
        alert = evaluate(driver)[0]
        assert (alert.alert_type, alert.subject, alert.severity) == ("cut_out", "W1", "critical")
        assert f"reach {risk.wind_ms:g} m/s" in alert.message

        store_ramp_forecast(driver, run, 0.27, 3)
        assert len(evaluate(driver)) == 1
        channel = add_channel(driver)
        for start_index, fraction in enumerate([0.31, 0.27, 0.4, 0.7], 3):
            store_ramp_forecast(driver, run, fraction, start_index)
            assert f"({fraction:.0%} of capacity)" in evaluate(driver)[1].message
        with advance_clock(hours=5):
            assert [alert.stale for alert in evaluate(driver)] == [True, True]
        store_ramp_forecast(driver, run, 0.1, 3)
        assert len(evaluate(driver)) == 1
    events = [name for _, name in list_events(driver, channel)]
    assert events == ["raised", "raised", "escalated", "cleared"]


@pytest.mark.slow
def test_loss_anomaly_is_raised_when_new_and_cleared_when_normal(driver):
    periods = LossSimulation(120).build_daily_periods(NOW.date(), 5)
    times = pd.to_datetime(periods["time"])
    area_id = periods["transformer_id"].iloc[0]
    is_faulty = (periods["transformer_id"] == area_id) & (times == times.max())

    def import_and_forecast(rows):
        driver.import_file("losses", rows, yes=True)
        view = loss_service.get_view(driver.context, driver.run_task(task=LOSS)[0].id)
        return view.areas.set_index("transformer_id")

    def list_subjects():
        with use_local_time(NOW + timedelta(days=1)):
            return {alert.subject for alert in evaluate(driver)}

    areas = import_and_forecast(
        periods.assign(sold_kwh=periods["sold_kwh"] * (1 - 0.3 * is_faulty))
    )
    assert evaluate(driver) == []  # The periods are months old.
    assert areas["finding"][area_id] == "new_anomaly"
    assert list_subjects() >= set(areas.index[areas["finding"] == "new_anomaly"])
    long_standing_ids = areas.index[areas["from_the_start"] & (areas["flagged"] == 1)]
    assert len(long_standing_ids)
    assert list_subjects().isdisjoint(long_standing_ids)
    import_and_forecast(periods[is_faulty])
    assert area_id not in list_subjects()
