"""Runs each `Schedule` as a DBOS workflow, once across any number of workers.

A DBOS cron schedule writes a workflow at every tick, even when there is nothing to do, and lets
ticks pile up behind a slow one. Here a workflow is enqueued only when its schedule is due. Its id
names the interval, so that all workers enqueue the same one, and its deduplication id is the
schedule's name, so that two runs never overlap.
"""

import logging
import math
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

from dbos import DBOS, WorkflowStatus
from dbos import error as dbos_errors

from app.core import scope
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import blobs
from app.jobs.execution import MAX_ATTEMPTS
from app.jobs.queue import APPLICATION_VERSION, ENDED_WORKFLOW_STATUSES
from app.jobs.schedule import Schedule, ScheduleLister

logger = logging.getLogger(__name__)

WORKFLOW_NAME = "schedule"
QUEUE_NAME = "schedules"
QUEUE_POLLING_SECONDS = 5
"""The worker that enqueues a run also wakes the queue, so this is only a fallback."""
TICK_SECONDS = 1
MAX_CHECK_THREADS = 64
WORKFLOW_RETENTION = timedelta(minutes=10)
"""How long an ended workflow is kept. It must exceed the clock skew between workers."""
DELETE_BATCH_SIZE = 1000


@contextmanager
def _log_errors(schedule_name: str) -> Iterator[None]:
    try:
        yield
    except (AppError, OSError) as error:
        logger.warning("Schedule %s failed: %s", schedule_name, error)
    except Exception:
        logger.exception("Schedule %s failed", schedule_name)


def _build_workflow_id(schedule_name: str, end_timestamp: int, suffix: str = "") -> str:
    """Return the id of a run that no worker enqueues after the Unix time `end_timestamp`."""
    return f"{end_timestamp}/{suffix}/{schedule_name}"


def _parse_workflow_id(workflow_id: str) -> tuple[str, int, str]:
    """Return the arguments of `_build_workflow_id`."""
    end_timestamp, suffix, schedule_name = workflow_id.split("/", 2)
    return schedule_name, int(end_timestamp), suffix


class ScheduleRunner:
    """Create it before `run_worker` launches DBOS, and call `run_until` afterwards."""

    def __init__(self, list_schedules: ScheduleLister) -> None:
        self._list_application_schedules = list_schedules
        self._interval_ends: dict[str, int] = {}
        """The end of the last interval that this worker has handled, by schedule name."""
        self._checks: dict[str, Future[None]] = {}

        # Outside a step, DBOS would record the result of each DBOS call that the schedule makes.
        @DBOS.step(name=WORKFLOW_NAME)
        def run_step(schedule_name: str) -> None:
            self._run_schedule(schedule_name)

        @DBOS.workflow(name=WORKFLOW_NAME, max_recovery_attempts=MAX_ATTEMPTS)
        def run_workflow(schedule_name: str) -> None:
            run_step(schedule_name)

    def run_until(self, stop_event: threading.Event) -> None:
        """Enqueue the schedules that are due, every `TICK_SECONDS`, until `stop_event` is set."""
        DBOS.register_queue(QUEUE_NAME, polling_interval_sec=QUEUE_POLLING_SECONDS)
        # Each check has a thread, so that an unresponsive network share delays no other schedule.
        with ThreadPoolExecutor(MAX_CHECK_THREADS) as executor:
            while not stop_event.is_set():
                with _log_errors("list"):
                    self._start_checks(executor)
                # Ticks are aligned to the intervals, so that none is skipped or starts late.
                stop_event.wait(TICK_SECONDS - get_current_time().timestamp() % TICK_SECONDS)

    def _list_schedules(self) -> list[Schedule]:
        cleanup = Schedule("workflow-cleanup", WORKFLOW_RETENTION, delete_ended_workflows)
        return [*self._list_application_schedules(), cleanup]

    def _start_checks(self, executor: ThreadPoolExecutor) -> None:
        self._checks = {name: check for name, check in self._checks.items() if not check.done()}
        now = get_current_time().timestamp()
        for schedule in self._list_schedules():
            seconds = math.ceil(schedule.interval.total_seconds())
            interval_end = (int(now) // seconds + 1) * seconds
            is_new_interval = self._interval_ends.get(schedule.name) != interval_end
            if is_new_interval and schedule.name not in self._checks:
                self._checks[schedule.name] = executor.submit(
                    self._enqueue_if_due, schedule, interval_end
                )

    def _enqueue_if_due(self, schedule: Schedule, interval_end: int) -> None:
        self._interval_ends[schedule.name] = interval_end
        with _log_errors(schedule.name):
            if schedule.is_due() and not _enqueue(schedule.name, interval_end):
                del self._interval_ends[schedule.name]  # The next tick tries again.

    def _run_schedule(self, schedule_name: str) -> None:
        with scope.use_scope(author=scope.SYSTEM_AUTHOR), _log_errors(schedule_name):
            for schedule in self._list_schedules():
                if schedule.name == schedule_name:
                    schedule.run()
        blobs.release_memory()

    def recover_runs(self, live_workers: list[str]) -> None:
        """Replace the runs of dead workers. DBOS would resume one without its deduplication id."""
        for workflow in _list_workflows(name=WORKFLOW_NAME, status=["PENDING"]):
            if workflow.executor_id not in live_workers:
                schedule_name, end_timestamp, suffix = _parse_workflow_id(workflow.workflow_id)
                DBOS.cancel_workflow(workflow.workflow_id)
                if suffix.count("+") < MAX_ATTEMPTS:
                    _enqueue(schedule_name, end_timestamp, f"{suffix}+")


def _enqueue(schedule_name: str, end_timestamp: int, suffix: str = "") -> bool:
    """Enqueue a run unless its id exists. Return False if another run of the schedule is active."""
    try:
        DBOS.enqueue_workflow_with_options(
            {
                "workflow_name": WORKFLOW_NAME,
                "workflow_id": _build_workflow_id(schedule_name, end_timestamp, suffix),
                "queue_name": QUEUE_NAME,
                "deduplication_id": schedule_name,
                "app_version": APPLICATION_VERSION,
            },
            schedule_name,
        )
    except dbos_errors.DBOSQueueDeduplicatedError:
        return False
    DBOS.wake_queue(QUEUE_NAME)
    return True


def _list_workflows(
    *, status: list[str], name: str | None = None, end_time: datetime | None = None, offset: int = 0
) -> list[WorkflowStatus]:
    return DBOS.list_workflows(
        name=name,
        status=status,
        end_time=end_time.isoformat() if end_time else None,
        limit=DELETE_BATCH_SIZE,
        offset=offset,
        load_input=False,
        load_output=False,
    )


def delete_ended_workflows() -> None:
    """Delete the ended workflows of jobs, and those of schedules whose interval has passed."""
    cutoff = get_current_time() - WORKFLOW_RETENTION

    def is_expired(workflow: WorkflowStatus) -> bool:
        if workflow.name != WORKFLOW_NAME:
            return True
        return _parse_workflow_id(workflow.workflow_id)[1] < cutoff.timestamp()

    kept_count = 0
    statuses = list(ENDED_WORKFLOW_STATUSES)
    while workflows := _list_workflows(status=statuses, end_time=cutoff, offset=kept_count):
        expired_ids = [workflow.workflow_id for workflow in workflows if is_expired(workflow)]
        DBOS.delete_workflows(expired_ids)
        kept_count += len(workflows) - len(expired_ids)
