"""Retention deletes routine forecasts, unused automatic models and finished jobs, and no more."""

from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from app.automation.retention import run_maintenance
from app.core import scope
from app.core.clock import use_fixed_time
from app.core.errors import NotFoundError
from app.db import jobs, runs
from app.db.tables import Job, Operation
from app.services import exports
from app.services.explanations import explain_row
from app.services.model_registry import ModelRegistry
from app.tasks.load.adjustments import create_adjustments
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.service import LatestLoadForecasts
from app.tasks.load.simulate import Simulation
from app.tasks.load.task import LOAD, PEAK
from tests.support.driver import create_driver

START = datetime(2025, 7, 9, tzinfo=UTC)
LOAD_ROWS = Simulation(date(2025, 7, 12), day_count=12, bus_count=1, step_minutes=60).generate_load(
    date(2025, 7, 12)
)


@contextmanager
def act_at(hours, author=scope.SYSTEM_AUTHOR):
    with use_fixed_time(START + timedelta(hours=hours)), scope.use_scope(author=author):
        yield


def import_until(driver, hours, factor=1):
    rows = LOAD_ROWS[LOAD_ROWS["time"] < pd.Timestamp(START.date()) + pd.Timedelta(hours=hours)]
    with act_at(hours):
        driver.import_file("load", rows.assign(load_mw=factor * rows["load_mw"]))


def forecast_at(driver, hours, author=scope.SYSTEM_AUTHOR, task=LOAD, **options):
    with act_at(hours, author):
        return driver.run_task(task=task, **options)[0]


def activate_persistence(driver, task):
    with act_at(0, "admin"):
        version = driver.train(task, method="persistence").version
        ModelRegistry(driver.context, driver.territory, task).activate(version)
    return version


def list_run_ids(driver, task=LOAD):
    stored = runs.list_runs(driver.context.db, driver.territory.id, task.name, Operation.PREDICT)
    return {run.id for run in stored}


@pytest.mark.slow
def test_only_superseded_routine_forecasts_are_deleted(tmp_path, database_url):
    driver = create_driver(tmp_path, zone="UTC", url=database_url)
    import_until(driver, 1)
    activate_persistence(driver, LOAD)
    activate_persistence(driver, PEAK)
    superseded = forecast_at(driver, 1)
    kept = [forecast_at(driver, 1, "dispatcher"), forecast_at(driver, 1, lead="2d")]
    kept.append(forecast_at(driver, 1))
    exports.export_run(driver.context, kept[-1], "csv")
    kept.append(forecast_at(driver, 1))
    with act_at(1, "dispatcher"):
        request = AdjustmentCreate(
            series="B1", start="2025-07-10 08:00", end="2025-07-10 09:00", change_mw=1, reason="A"
        )
        create_adjustments(LatestLoadForecasts.load(driver.context, driver.territory), request)
    import_until(driver, 2)
    kept.append(forecast_at(driver, 2))  # The dispatcher's peaks are reconciled with it.
    peak_run = forecast_at(driver, 2, "dispatcher", PEAK)
    import_until(driver, 3)
    unused = forecast_at(driver, 3)
    last_of_day = forecast_at(driver, 3)
    import_until(driver, 30)
    recent = [forecast_at(driver, 30), forecast_at(driver, 30)]
    all_ids = list_run_ids(driver)

    with act_at(48):
        run_maintenance(driver.context)
    assert list_run_ids(driver) == all_ids
    for _ in range(2):
        with act_at(52):
            run_maintenance(driver.context)
        assert all_ids - list_run_ids(driver) == {superseded.id, unused.id}
    with act_at(24 * 400):
        run_maintenance(driver.context)
    assert list_run_ids(driver) == {run.id for run in (*kept, last_of_day, recent[-1])}
    assert list_run_ids(driver, PEAK) == {peak_run.id}
    assert explain_row(driver.context, last_of_day.id, "2025-07-10 08:00", "B1").contributions


@pytest.mark.slow
def test_only_unused_automatic_models_are_deleted(tmp_path):
    driver = create_driver(tmp_path, zone="UTC")
    import_until(driver, 1)
    trained_by_person = activate_persistence(driver, LOAD)
    versions = []
    for index, author in enumerate(["dispatcher", *[scope.SYSTEM_AUTHOR] * 4], start=1):
        import_until(driver, 1, factor=1 + index / 100)
        versions.append(forecast_at(driver, 1 + index / 10, author).model_version)
    used_by_person, unused, selected, rollback_target, active = versions
    registry = ModelRegistry(driver.context, driver.territory, LOAD)
    for version in (selected, rollback_target, active):
        registry.activate(version)

    with act_at(24 * 6):
        run_maintenance(driver.context)
    assert unused in registry.store.list_versions()
    with act_at(24 * 8):
        run_maintenance(driver.context)
    expected = {trained_by_person, used_by_person, selected, rollback_target, active}
    assert set(registry.store.list_versions()) == expected


def test_only_old_finished_jobs_are_deleted(driver):
    db = driver.context.db
    cases = {
        "old": (0, "done", True),
        "recent": (48, "failed", True),
        "queued": (0, "queued", True),
        "released": (0, "done", False),
    }
    for job_id, (hours, status, can_expire) in cases.items():
        job = Job(
            id=job_id,
            territory_id=driver.territory.id,
            operation=Operation.TRAIN,
            arguments={},
            status=status,
            progress=0,
            message={},
            can_expire=can_expire,
        )
        with act_at(hours):
            jobs.add_job(db, job)
    with act_at(24 * 8):
        run_maintenance(driver.context)
    with pytest.raises(NotFoundError):
        jobs.get_job(db, "old")
    for job_id in ("recent", "queued", "released"):
        assert jobs.get_job(db, job_id).id == job_id
