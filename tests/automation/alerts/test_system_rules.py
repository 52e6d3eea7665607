"""The alerts on jobs, workers and feeds."""

from datetime import timedelta
from unittest.mock import Mock
from uuid import uuid4

import pytest

from app.automation.alerts.monitor import WorkerMonitor
from app.automation.backups import run_backup
from app.automation.feeds.service import remove_feed
from app.automation.retention import run_maintenance
from app.core.clock import get_current_time, use_fixed_time
from app.core.errors import AppError
from app.core.scope import SYSTEM_AUTHOR, use_scope
from app.db import jobs, retention
from app.db.tables import Job, Operation, Worker
from app.i18n import LazyText, use_language
from app.jobs.execution import fail_job
from tests.automation.alerts.helpers import advance_clock, evaluate, get_severities, list_alerts
from tests.automation.feeds.helpers import AMBIGUOUS_DATES, FeedDriver, build_readings
from tests.automation.test_backups import configure_backups


def add_forecast_job(driver, author=SYSTEM_AUTHOR, error_code=None, storm="Yagi"):
    arguments = {"task": "outage", "query": {"subject": storm}}
    add_job(driver, Operation.PREDICT, arguments, author, error_code)


def add_job(driver, operation, arguments, author, error_code):
    job = Job(
        id=uuid4().hex,
        territory_id=driver.territory.id,
        operation=operation,
        arguments=arguments,
        author=author,
        status="running" if error_code else "done",
        progress=0,
        message={},
        attempts=1,
    )
    jobs.add_job(driver.context.db, job)
    if error_code:
        fail_job(driver.context.db, job, AppError(error_code, LazyText("Cancelled.")))


@pytest.mark.parametrize(
    ("author", "error_code", "expected_severity"),
    [
        (SYSTEM_AUTHOR, "unfit_model", "warning"),
        (SYSTEM_AUTHOR, "little_history", "info"),
        ("analyst", "bad_lead", "info"),
        ("analyst", "internal", "warning"),
    ],
)
def test_failed_job_severity_depends_on_cause(driver, author, error_code, expected_severity):
    add_forecast_job(driver, author, error_code)
    assert get_severities(evaluate(driver)) == {"outage": expected_severity}


def test_failed_job_is_raised_once_and_cleared_by_same_job(driver):
    for _ in range(2):
        add_forecast_job(driver, error_code="internal")
        assert [alert.alert_id for alert in evaluate(driver)] == [1]
    assert list_alerts(driver)[0].message.endswith(" · Yagi). Cancelled.")
    with use_language("zh"):
        assert "Cancelled" not in list_alerts(driver)[0].message
    add_forecast_job(driver, storm="Nesat")
    assert len(evaluate(driver)) == 1
    add_forecast_job(driver)
    assert evaluate(driver) == []


@pytest.mark.parametrize(
    ("kind", "expected"), [("terrain", "（导入 · 地形）"), ("auto", "（导入）")]
)
def test_failed_import_names_its_file_type_in_the_language(driver, kind, expected):
    add_job(driver, Operation.IMPORT, {"kind": kind}, "analyst", "unreadable")
    evaluate(driver)
    with use_language("zh"):
        assert expected in list_alerts(driver)[0].message


def set_heartbeat_ages(driver, **ages_seconds):
    with driver.context.db.begin_transaction() as session:
        for name, age_seconds in ages_seconds.items():
            session.merge(
                Worker(name=name, seen_at=get_current_time() - timedelta(seconds=age_seconds))
            )


def test_dead_workers_are_raised_after_grace_period_and_cleared(driver):
    start_time = get_current_time()
    monitor = WorkerMonitor(driver.context)

    def check_workers(*elapsed_seconds):
        for seconds in elapsed_seconds:
            with use_fixed_time(start_time + timedelta(seconds=seconds)):
                monitor.check_workers()
        return get_severities(list_alerts(driver))

    set_heartbeat_ages(driver, previous=600)
    assert check_workers(15, 30, 45, 59) == {}
    assert check_workers(75) == {"all": "critical"}
    set_heartbeat_ages(driver, first=0, second=0)
    assert check_workers(90) == {}
    set_heartbeat_ages(driver, second=35)
    assert check_workers(105) == {"second": "warning"}
    set_heartbeat_ages(driver, first=35)
    assert check_workers(120) == {"all": "critical", "second": "warning"}
    assert len(evaluate(driver)) == 2  # The workers' rules leave these alerts alone.
    set_heartbeat_ages(driver, first=0, second=0)
    assert check_workers(135) == {}


def test_suspended_server_reports_no_dead_worker(driver):
    monitor = WorkerMonitor(driver.context)
    set_heartbeat_ages(driver, first=3600)
    with advance_clock(hours=1):
        monitor.check_workers()
    assert list_alerts(driver) == []


def test_feed_alerts_follow_silence_held_files_and_source(driver, tmp_path):
    directory = tmp_path / "drop"
    directory.mkdir()
    feed = FeedDriver(driver, directory=str(directory), silence="1h")

    def list_types():
        with use_fixed_time(feed.now):
            return [(alert.alert_type, alert.subject) for alert in evaluate(driver)]

    assert list_types() == []
    feed.advance_clock(3601)
    assert list_types() == [("silent_feed", "scada")]
    (directory / "good.csv").write_text(build_readings(0))
    feed.receive_files()
    assert list_types() == []

    directory.rename(tmp_path / "unmounted")
    feed.advance_clock(60)
    assert list_types() == []
    feed.advance_clock(60)
    assert list_types() == [("failed_feed", "scada")]
    (tmp_path / "unmounted").rename(directory)
    feed.advance_clock(600)
    assert list_types() == []

    (directory / "ambiguous.csv").write_text(AMBIGUOUS_DATES)
    feed.receive_files()
    assert list_types() == [("failed_feed", "scada")]
    remove_feed(driver.context, "scada")
    assert list_types() == []


def test_failed_backup_is_raised_and_cleared_by_next_one(driver, tmp_path):
    directory = tmp_path / "scheduled"
    directory.touch()
    context = configure_backups(driver, directory)
    with pytest.raises(FileExistsError):
        run_backup(context)
    (alert,) = evaluate(driver)
    assert (alert.alert_type, alert.subject) == ("failed_job", "backup")
    assert alert.message.startswith("The backup to ")
    directory.unlink()
    with advance_clock(hours=1):
        run_backup(context)
        assert evaluate(driver) == []


@pytest.mark.parametrize(
    ("error", "expected_reason"),
    [(PermissionError("read-only"), "read-only"), (KeyError("task"), "The log has job")],
)
def test_failed_retention_is_raised_and_cleared_by_next_run(
    driver, monkeypatch, error, expected_reason
):
    with monkeypatch.context() as patch, use_scope(author=SYSTEM_AUTHOR):
        patch.setattr(retention, "delete_finished_jobs", Mock(side_effect=error))
        run_maintenance(driver.context)
        run_maintenance(driver.context)
    (alert,) = evaluate(driver)
    assert (alert.alert_type, alert.subject, alert.severity) == (
        "failed_job",
        "maintain",
        "warning",
    )
    assert expected_reason in alert.message
    with advance_clock(hours=1):
        run_maintenance(driver.context)
        assert evaluate(driver) == []
