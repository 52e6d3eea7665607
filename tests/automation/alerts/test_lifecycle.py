"""The life cycle of an alert, with rules that return given findings."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from app.automation.alerts import service
from app.automation.alerts.conditions import Findings, Rule
from app.automation.alerts.schemas import AlertType, Severity
from app.core.scope import use_scope
from app.db import alerts, audit
from tests.automation.alerts.helpers import (
    add_channel,
    advance_clock,
    apply_findings,
    create_condition,
    evaluate,
    list_alerts,
    list_events,
)
from tests.support.driver import create_driver

WARNING = create_condition()
CRITICAL = create_condition(severity=Severity.CRITICAL)


def test_alert_is_raised_escalated_downgraded_and_cleared_once_each(driver):
    channel = add_channel(driver)
    critical_channel = add_channel(driver, "Phone", min_severity=Severity.CRITICAL)
    for conditions in ([WARNING], [CRITICAL, WARNING], [WARNING], []):
        apply_findings(driver, *conditions)
        revision = alerts.get_revision(driver.context.db, driver.territory.id)
        apply_findings(driver, *conditions)
        assert alerts.get_revision(driver.context.db, driver.territory.id) == revision
    events = [name for _, name in list_events(driver, channel)]
    assert events == ["raised", "escalated", "downgraded", "cleared"]
    assert list_events(driver, critical_channel) == [("B1", "escalated"), ("B1", "downgraded")]
    assert list_alerts(driver) == []
    assert len(list_alerts(driver, cleared=True)) == 1


def test_acknowledgement_is_audited_once_and_reset_by_escalation(driver):
    db = driver.context.db
    (alert,) = apply_findings(driver, WARNING)
    for author in ("first", "second"):
        with use_scope(author=author):
            service.acknowledge_alert(db, alert.alert_id)
    entries = [entry for entry in audit.list_entries(db, 10) if entry.action == "acknowledge"]
    assert [(entry.author, entry.detail) for entry in entries] == [
        ("first", "#1 overload B1 warning")
    ]
    assert apply_findings(driver, WARNING)[0].acknowledged_by == "first"
    assert apply_findings(driver, CRITICAL)[0].acknowledged_by is None


def test_deadband_keeps_alert_until_timeout_and_raises_none(driver):
    channel = add_channel(driver)
    assert apply_findings(driver, marginal=[WARNING]) == []
    for _ in range(3):
        apply_findings(driver, WARNING)
        assert len(apply_findings(driver, marginal=[WARNING])) == 1
    with advance_clock(hours=2):
        assert apply_findings(driver, marginal=[WARNING]) == []
    assert list_events(driver, channel) == [("B1", "raised"), ("B1", "cleared")]


def test_stale_alert_is_never_cleared_and_expires_only_if_acknowledged(driver):
    channel = add_channel(driver)
    apply_findings(driver, CRITICAL)
    (alert,) = apply_findings(driver, WARNING, is_stale=lambda _alert: True)
    assert (alert.severity, alert.stale) == (Severity.CRITICAL, True)
    assert alert.message.endswith("There is no recent data to confirm this.")
    with advance_clock(days=8):
        assert len(apply_findings(driver, is_stale=lambda _alert: True)) == 1
        service.acknowledge_alert(driver.context.db, alert.alert_id)
        assert apply_findings(driver, is_stale=lambda _alert: True) == []
    assert list_events(driver, channel) == [("B1", "raised")]


def test_failing_rule_raises_alert_and_clears_none(driver):
    apply_findings(driver, WARNING)
    open_alerts = evaluate(driver, Rule((AlertType.OVERLOAD,), lambda _input: 1 / 0))
    states = {(alert.alert_type, alert.stale) for alert in open_alerts}
    assert states == {(AlertType.OVERLOAD, True), (AlertType.FAILED_JOB, False)}
    assert [alert.stale for alert in apply_findings(driver, WARNING)] == [False]


def test_concurrent_evaluations_store_each_change_once(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    channel = add_channel(driver)

    def evaluate_concurrently(conditions):
        barrier = threading.Barrier(2)
        waited_threads = set()

        def find_conditions(_rule_input):
            if threading.get_ident() not in waited_threads:  # Both have read the same alerts.
                waited_threads.add(threading.get_ident())
                barrier.wait(10)
            return Findings(conditions)

        rule = Rule((AlertType.OVERLOAD,), find_conditions)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: evaluate(driver, rule), range(2)))

    for conditions in ([WARNING], [CRITICAL], []):
        evaluate_concurrently(conditions)
    assert [name for _, name in list_events(driver, channel)] == ["raised", "escalated", "cleared"]


@pytest.mark.parametrize(
    "run_query",
    [
        lambda db: alerts.list_open_alerts(db, 1),
        lambda db: alerts.list_cleared_alerts(db, 1, 10),
        alerts.count_open_alerts,
    ],
)
def test_query_seeks_in_index_on_cleared_at(driver, run_query):
    db = driver.context.db
    statements = []
    event.listen(db.engine, "before_cursor_execute", lambda *values: statements.append(values[2:4]))
    run_query(db)
    statement, parameters = statements[-1]
    with db.engine.connect() as connection:
        plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters).all()
    assert "ix_alerts_cleared_at (territory_id=? AND cleared_at" in str(plan)
    assert "ORDER BY" not in str(plan)
