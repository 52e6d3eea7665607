"""Overload alerts."""

from datetime import timedelta

import pandas as pd
import pytest

from app.automation.alerts.monitor import RuleMonitor
from app.db.imports import undo_import
from app.i18n import use_language
from tests.automation.alerts.helpers import (
    add_channel,
    advance_clock,
    build_readings,
    evaluate,
    get_severities,
    import_limits,
    import_readings,
    list_alerts,
    list_events,
)
from tests.tasks.load import helpers as load_helpers


@pytest.fixture(autouse=True)
def fixed_time():
    with load_helpers.use_local_time("2024-08-14 00:10"):
        yield


def test_overload_needs_no_model_and_does_not_flap_at_limit(driver):
    channel = add_channel(driver)
    import_limits(driver, B1=100, B2=100)
    import_readings(driver, B1=120, B2=99, B3=500)
    (alert,) = evaluate(driver)
    assert (alert.alert_type, alert.subject, alert.severity) == ("overload", "B1", "critical")
    assert alert.message == "B1 is over its limit of 100.0 MW: 120.0 MW at 08-14 00:00."
    assert alert.link == "/load?territory=1&series=B1"
    with use_language("zh"):
        assert (
            list_alerts(driver)[0].message == "B1 越限：08-14 00:00 负荷 120.0 MW，限额 100.0 MW。"
        )
    for step, load_mw in enumerate([99, 101, 97, 102], 1):
        with advance_clock(minutes=15 * step):
            import_readings(driver, B1=load_mw)
            assert get_severities(evaluate(driver)) == {"B1": "critical"}
    with advance_clock(hours=2):
        import_readings(driver, B1=80)
        assert evaluate(driver) == []
    assert list_events(driver, channel) == [("B1", "raised"), ("B1", "cleared")]


def test_reverse_overload_of_simulated_data_is_labelled(driver):
    driver.import_file("buses", "series_id,name,reverse_limit_mw,simulated\nB1,Solar,10,1\n")
    driver.import_file("load", build_readings(driver.territory, B1=-12).assign(simulated=1))
    (alert,) = evaluate(driver)
    assert alert.message.startswith("Solar (B1) (reverse) is over its limit of 10.0 MW: 12.0 MW")
    assert alert.message.endswith("(Simulated data)")


def test_backfilled_overload_raises_nothing(driver):
    import_limits(driver, B1=100)
    import_readings(driver, timedelta(hours=3), B1=120)
    assert evaluate(driver) == []


def test_silence_or_spike_does_not_clear_overload(driver):
    import_limits(driver, B1=100, B2=100)
    import_readings(driver, B1=120, B2=120)
    evaluate(driver)
    with advance_clock(hours=3):
        import_readings(driver, B2=9999)
        assert [alert.stale for alert in evaluate(driver)] == [True, True]


@pytest.mark.parametrize("earlier_age", [None, timedelta(hours=1), timedelta(days=1)])
def test_undone_import_clears_overload(driver, earlier_age):
    import_limits(driver, B1=100)
    if earlier_age:
        import_readings(driver, earlier_age, B1=80)
    record = import_readings(driver, B1=120)
    assert len(evaluate(driver)) == 1
    undo_import(driver.context.db, driver.territory.id, record.id)
    assert evaluate(driver) == []


def test_monitor_follows_new_data_and_its_age(driver):
    monitor = RuleMonitor(driver.context)
    import_limits(driver, B1=100)
    monitor.check_rules()
    import_readings(driver, B1=120)
    monitor.check_rules()
    assert [alert.stale for alert in list_alerts(driver)] == [False]
    with advance_clock(hours=3):
        monitor.check_rules()
    assert [alert.stale for alert in list_alerts(driver)] == [True]


@pytest.mark.slow
def test_likely_overloads_match_load_page(driver):
    simulation = load_helpers.create_simulation(day_count=14)
    readings = simulation.generate_load(load_helpers.TODAY)
    driver.import_file("load", readings)
    peaks_mw = readings.groupby("series_id")["load_mw"].max()
    import_limits(driver, B1=0.85 * peaks_mw["B1"], B2=2 * peaks_mw["B2"], B3=2 * peaks_mw["B3"])
    assert evaluate(driver) == []
    risks = load_helpers.issue_forecasts(driver).overload_risks.set_index("series_id")
    assert list(risks.index[risks["status"] == "likely"]) == ["B1"]
    (alert,) = evaluate(driver)
    assert (alert.subject, alert.severity) == ("B1", "warning")
    assert f"on {risks['first_crossing']['B1']:%m-%d %H:%M} (forecast" in alert.message

    start = pd.Timestamp("2024-08-15 10:00")
    load_helpers.create_adjustment(
        driver, start, start + timedelta(hours=2), 2 * peaks_mw["B2"], "B2"
    )
    assert get_severities(evaluate(driver)) == {"B1": "warning", "B2": "warning"}
    with advance_clock(days=3):
        assert [alert.stale for alert in evaluate(driver)] == [True, True]
    import_limits(driver, B1=2 * peaks_mw["B1"], B2=9 * peaks_mw["B2"])
    assert evaluate(driver) == []
