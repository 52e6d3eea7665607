"""Automatic forecasts, with a real queue whose jobs the tests execute."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from app.automation.changes import ChangeTracker
from app.automation.forecasts import MAX_DELAY, MAX_STORM_IDLE_TIME, ForecastTrigger
from app.core import scope
from app.core.clock import get_current_time, use_fixed_time
from app.db import imports, jobs
from app.db.tables import Operation
from app.jobs.execution import cancel_job
from app.jobs.queue import JobQueue
from app.services.scheduling import JobScheduler
from app.tasks.load.task import LOAD
from app.tasks.outage.task import OUTAGE
from app.tasks.registry import TASKS
from tests.automation.feeds.helpers import build_readings
from tests.support.driver import make_small_territory
from tests.support.simulated_data import import_task_data
from tests.support.web_client import run_job


class TriggerDriver:
    def __init__(self, driver, queue):
        self.driver = driver
        self.db = driver.context.db
        self.scheduler = JobScheduler(self.db, queue)
        self.is_receiving = False
        self.offset = timedelta()
        self.restart()

    def restart(self):
        self.trigger = ForecastTrigger(
            self.driver.context,
            self.scheduler,
            ChangeTracker(self.db),
            lambda _territory_id: self.is_receiving,
        )

    def advance_clock(self, seconds):
        """Check for changes now and `seconds` later, and return the unfinished jobs."""
        for step_seconds in (0, seconds):
            self.offset += timedelta(seconds=step_seconds)
            with use_fixed_time(get_current_time() + self.offset):
                if self.trigger.is_due():
                    self.trigger.submit_forecasts()
        return jobs.list_unfinished_jobs(self.db)

    def import_storm(self, strength=1.0):
        """Import a bulletin. Without past storms, its forecast trains no model."""
        weather = make_small_territory().generate_weather("Yagi", strength)
        return self.driver.import_file("storm", weather, yes=True)


@pytest.fixture
def automation(driver):
    with closing(JobQueue(driver.context.db)) as queue:
        yield TriggerDriver(driver, queue)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_new_data_submits_forecast_of_each_task(driver, automation, task):
    import_task_data(driver, task)
    submitted_jobs = automation.advance_clock(5)
    assert task.name in [job.arguments["task"] for job in submitted_jobs]
    assert {job.author for job in submitted_jobs} == {scope.SYSTEM_AUTHOR}


def test_burst_brings_one_forecast_and_so_does_an_undo(driver, automation):
    driver.import_file("cells", make_small_territory().cells)
    for strength in (0.8, 0.9, 1.0):
        record = automation.import_storm(strength)
        assert automation.advance_clock(1) == []
    (job,) = automation.advance_clock(5)
    run_job(driver.context, job.id)
    automation.restart()
    assert automation.advance_clock(5) == []

    imports.undo_import(automation.db, driver.territory.id, record.id)
    automation.offset += MAX_STORM_IDLE_TIME
    assert automation.advance_clock(5) == []
    automation.offset = timedelta()
    automation.restart()
    (undo_job,) = automation.advance_clock(5)
    run_job(driver.context, undo_job.id)
    assert OUTAGE.find_current_run(driver.snapshot, "Yagi").job_id == undo_job.id


def test_feed_waits_for_its_next_files_but_not_beyond_max_delay(driver, automation):
    with scope.use_scope(author="feed:scada"):
        driver.import_file("load", build_readings(1))
        automation.is_receiving = True
        assert automation.advance_clock(10) == []
        driver.import_file("load", build_readings(2))
    submitted_jobs = automation.advance_clock(MAX_DELAY.total_seconds() - 10)
    assert [job.arguments["task"] for job in submitted_jobs] == ["load", "peak"]


def test_forecast_that_a_page_requested_is_repeated_only_if_it_ends_stale(driver, automation):
    driver.import_file("cells", make_small_territory().cells)
    automation.import_storm()
    (job,) = automation.advance_clock(5)
    jobs.update_job(automation.db, job, status="running")
    driver.import_file("sites", make_small_territory().generate_sites())
    assert [job.id for job in automation.advance_clock(5)] == [job.id]
    run_job(driver.context, job.id)
    assert automation.advance_clock(1) == []

    driver.import_file("load", build_readings(1))
    page_job = automation.scheduler.submit_task(
        driver.territory.id, Operation.PREDICT, LOAD, LOAD.routine_options
    )
    jobs.update_job(automation.db, page_job, status="running")
    driver.import_file("load", build_readings(2))
    assert [job.arguments["task"] for job in automation.advance_clock(5)] == ["load", "peak"]
    jobs.finish_job(automation.db, page_job.id, {})
    assert [job.arguments["task"] for job in automation.advance_clock(1)] == ["peak", "load"]


def test_simultaneous_requests_share_one_job(driver, automation):
    def submit_forecast(_index):
        return automation.scheduler.submit_task(
            driver.territory.id, Operation.PREDICT, LOAD, LOAD.routine_options
        ).id

    with ThreadPoolExecutor(4) as executor:
        assert len(set(executor.map(submit_forecast, range(4)))) == 1


def test_cancelled_forecast_is_repeated_only_for_new_data(driver, automation):
    driver.import_file("load", build_readings(1))
    for job in automation.advance_clock(5):
        cancel_job(automation.db, job.id)
    automation.restart()
    assert automation.advance_clock(3600) == []
    request = (driver.territory.id, LOAD, LOAD.routine_options)
    assert automation.scheduler.refresh_forecast(*request) is None
    assert automation.scheduler.find_forecast_failure(*request) is None

    with use_fixed_time(get_current_time() + automation.offset):
        driver.import_file("load", build_readings(2))
    assert [job.arguments["task"] for job in automation.advance_clock(5)] == ["load", "peak"]
