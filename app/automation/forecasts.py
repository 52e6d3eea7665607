"""Automatic forecasts: new data brings a forecast, and a burst of files brings one."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.automation.changes import Change, ChangeTracker
from app.automation.feeds.importer import AUTHOR_PREFIX
from app.core.clock import get_current_time
from app.db import jobs, territories
from app.db.database import DatabaseUnavailableError
from app.db.tables import Operation
from app.jobs.schedule import Schedule
from app.services.context import AppContext
from app.services.current_forecast import get_current_forecast
from app.services.job_handlers import TaskArguments
from app.services.scheduling import JobScheduler
from app.services.schemas import RunOptions
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask
from app.tasks.outage import bulletins
from app.tasks.outage.task import OUTAGE
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.status import list_open_storms
from app.tasks.storms.repository import StormRepository

CHECK_INTERVAL = timedelta(seconds=1)
QUIET_TIME = timedelta(seconds=4.5)
"""How long after a change another is awaited. A feed needs none, since it sees its next files."""
MAX_DELAY = timedelta(seconds=30)
"""How long a change waits for its forecast while further changes keep arriving."""
MAX_STORM_IDLE_TIME = timedelta(days=7)
"""An open storm without new data for this long has missed the territory, and is not forecast."""


@dataclass(frozen=True)
class ForecastRequest:
    task: ForecastTask
    options: RunOptions


def iter_needed_forecasts(context: AppContext, snapshot: Snapshot) -> Iterator[ForecastRequest]:
    """Yield the missing and stale forecasts, storms first, with the options that pages use."""
    repository = StormRepository(snapshot)
    for status in list_open_storms(context, repository) if repository.has_cells else ():
        storm = status.storm
        import_times = [
            partition.import_time for partition in (*storm.bulletins, *storm.count_sources.counts)
        ]
        if all(get_current_time() - time > MAX_STORM_IDLE_TIME for time in import_times):
            continue
        if storm.bulletins and not storm.outcomes and status.outage.needs_refresh:
            yield ForecastRequest(OUTAGE, bulletins.build_options(storm, storm.bulletins[-1]))
        if status.can_forecast_restoration and status.restoration.needs_refresh:
            yield ForecastRequest(RESTORATION, RestorationOptions(storm=storm.name))
    for task in context.tasks:
        is_storm_task = task in (OUTAGE, RESTORATION)
        if not is_storm_task and get_current_forecast(context, snapshot, task).needs_refresh:
            yield ForecastRequest(task, task.routine_options)


@dataclass
class _PendingChange:
    change: Change
    first_seen_at: datetime
    """When the oldest change without a forecast was noticed."""
    last_seen_at: datetime
    blocking_job_ids: frozenset[str] = frozenset()
    """The unfinished forecasts after which the territory is checked again."""


class ForecastTrigger:
    """Submits the forecasts that a change has made stale.

    Its state is only a cache. After a restart it checks every territory, which also covers the
    imports that were made while no worker ran.
    """

    def __init__(
        self,
        context: AppContext,
        scheduler: JobScheduler,
        changes: ChangeTracker,
        is_receiving: Callable[[int], bool],
    ) -> None:
        self._context = context
        self._scheduler = scheduler
        self._changes = changes
        self._is_receiving = is_receiving
        self._lock = threading.Lock()
        self._seen_changes: dict[int, Change] = {}
        self._pending: dict[int, _PendingChange] = {}

    @property
    def schedule(self) -> Schedule:
        return Schedule("forecasts", CHECK_INTERVAL, self.submit_forecasts, self.is_due)

    def is_due(self) -> bool:
        with self._lock:
            return bool(self._list_due_territories())

    def _list_due_territories(self) -> list[int]:
        now = get_current_time()
        for territory_id, change in self._changes.get_latest_changes().items():
            if change != self._seen_changes.get(territory_id):
                self._seen_changes[territory_id] = change
                earlier = self._pending.get(territory_id)
                first_seen_at = earlier.first_seen_at if earlier else now
                self._pending[territory_id] = _PendingChange(change, first_seen_at, now)
        return [
            territory_id
            for territory_id, pending in self._pending.items()
            if self._is_territory_due(territory_id, pending, now)
        ]

    def _is_territory_due(self, territory_id: int, pending: _PendingChange, now: datetime) -> bool:
        unfinished_jobs = jobs.list_unfinished_jobs(self._context.db, territory_id)
        if pending.blocking_job_ids:
            return not pending.blocking_job_ids <= {job.id for job in unfinished_jobs}
        if now - pending.first_seen_at >= MAX_DELAY:
            return True
        is_importing = any(job.operation == Operation.IMPORT for job in unfinished_jobs)
        if is_importing or self._is_receiving(territory_id):
            return False
        is_from_feed = pending.change.author.startswith(AUTHOR_PREFIX)
        return is_from_feed or now - pending.last_seen_at >= QUIET_TIME

    def submit_forecasts(self) -> None:
        with self._lock:
            for territory_id in self._list_due_territories():
                # It is removed first, so that an error in one territory does not block the others.
                pending = self._pending.pop(territory_id)
                try:
                    blocking_job_ids = self._submit_territory_forecasts(territory_id)
                except DatabaseUnavailableError:
                    self._pending[territory_id] = pending
                    raise
                if blocking_job_ids:
                    now = get_current_time()
                    self._pending[territory_id] = _PendingChange(
                        pending.change, now, pending.last_seen_at, blocking_job_ids
                    )

    def _submit_territory_forecasts(self, territory_id: int) -> frozenset[str]:
        """Return the ids of the unfinished jobs that already compute a needed forecast.

        Such a job may have read the data before the change. A second one is submitted only after
        it has ended and the forecast is still stale, so that work neither doubles nor piles up.
        """
        db = self._context.db
        unfinished_jobs = jobs.list_unfinished_jobs(db, territory_id)
        snapshot = Snapshot.load_current(db, territories.get_territory(db, territory_id))
        blocking_job_ids = set()
        for request in iter_needed_forecasts(self._context, snapshot):
            arguments = TaskArguments(task=request.task.name, options=request.options.to_json())
            job_ids = [
                job.id
                for job in unfinished_jobs
                if (job.operation, job.arguments) == (Operation.PREDICT, arguments.to_json())
            ]
            blocking_job_ids.update(job_ids)
            if not job_ids:
                self._scheduler.refresh_forecast(territory_id, request.task, request.options)
        return frozenset(blocking_job_ids)
