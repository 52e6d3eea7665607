"""Schedules, with a worker in the test's process and stub functions."""

from collections import Counter
from contextlib import closing
from datetime import timedelta
from threading import Event, Thread

import pytest
from dbos import DBOS

from app.core.clock import get_current_time
from app.db.tables import Operation
from app.jobs import schedule_runner
from app.jobs.queue import JobQueue, run_worker
from app.jobs.schedule import Schedule
from app.jobs.schedule_runner import ScheduleRunner
from tests.support.driver import create_driver
from tests.support.fault_injection import wait_until

pytestmark = pytest.mark.slow

SECOND = timedelta(seconds=1)
CENTURY = timedelta(days=36_500)


def list_workflow_schedules(**filters):
    """Return the schedule name of each stored workflow, or "job" for a job's workflow."""
    return sorted(
        workflow.workflow_id.rpartition("/")[2] if workflow.name == "schedule" else "job"
        for workflow in DBOS.list_workflows(load_input=False, load_output=False, **filters)
    )


def test_schedules_run_once_without_overlap_and_leave_no_rows(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(schedule_runner, "TICK_SECONDS", 0.05)
    driver = create_driver(tmp_path, url=database_url)
    db = driver.context.db
    run_counts = Counter()
    release_event = Event()
    stop_event = Event()
    cleanup_time = get_current_time() + timedelta(hours=1)

    def create_schedule(name, interval, action=lambda: None, **options):
        def run():
            run_counts[name] += 1
            action()

        return Schedule(name, interval, run, **options)

    def fail_job(_job, _progress):
        raise OSError("disk full")

    schedules = [
        create_schedule("once", CENTURY),
        create_schedule("idle", SECOND, is_due=lambda: False),
        create_schedule("hanging-check", SECOND, is_due=lambda: not release_event.wait()),
        create_schedule("blocked", SECOND, release_event.wait),
        create_schedule("failing", SECOND, lambda: 1 / 0),
    ]
    runner = ScheduleRunner(lambda: schedules)
    ticker = Thread(target=runner.run_until, args=[stop_event])
    with (
        closing(JobQueue(db)) as queue,
        run_worker(db, fail_job, "worker"),
    ):
        ticker.start()
        try:
            wait_until(lambda: "once" in list_workflow_schedules(status=["SUCCESS"]))
            runner._interval_ends.clear()  # The state of a second or a restarted worker.
            queue.submit(driver.territory.id, Operation.PREDICT, {})
            wait_until(lambda: run_counts["failing"] >= 2)
            assert run_counts["once"] == 1
            assert run_counts["blocked"] == 1
            assert "idle" not in list_workflow_schedules()

            schedules[:] = [schedule for schedule in schedules if schedule.name == "blocked"]
            runner.recover_runs(live_workers=[])
            wait_until(lambda: run_counts["blocked"] == 2)
        finally:
            stop_event.set()
            release_event.set()
            ticker.join()
        wait_until(lambda: not DBOS.list_workflows(status=["PENDING", "ENQUEUED"]))
        monkeypatch.setattr(schedule_runner, "get_current_time", lambda: cleanup_time)
        schedule_runner._enqueue("workflow-cleanup", int(cleanup_time.timestamp()))
        wait_until(lambda: list_workflow_schedules() == ["once", "workflow-cleanup"], 60)
