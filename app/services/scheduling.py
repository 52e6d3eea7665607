"""Submitting jobs to the queue."""

from dataclasses import dataclass
from datetime import timedelta

from app.core import scope
from app.core.clock import get_current_time
from app.db import active_models, imports, jobs
from app.db.database import Database
from app.db.tables import Job, Operation
from app.ingest.prompts import ImportOptions
from app.jobs.queue import JobQueue
from app.services.batch_imports import BatchImportArguments, FileImportArguments
from app.services.job_handlers import ExplainArguments, TaskArguments
from app.services.schemas import RunOptions
from app.services.task import ForecastTask

RETRY_INTERVAL = timedelta(minutes=30)
"""How long a failed automatic forecast is not repeated on the same data."""
CANCELLATION_INTERVAL = timedelta(days=1)
"""The same for a forecast that a user has cancelled."""


@dataclass(frozen=True)
class JobScheduler:
    db: Database
    queue: JobQueue

    def submit_import(
        self, territory_id: int, file_type_name: str, upload_id: str, options: ImportOptions
    ) -> Job:
        arguments = FileImportArguments(
            file_type=file_type_name, upload_id=upload_id, options=options
        )
        return self.queue.submit(territory_id, Operation.IMPORT, arguments.to_json())

    def submit_batch_import(self, territory_id: int, files: list[FileImportArguments]) -> Job:
        arguments = BatchImportArguments(files=files)
        return self.queue.submit(territory_id, Operation.IMPORT, arguments.to_json())

    def submit_task(
        self, territory_id: int, operation: Operation, task: ForecastTask, options: RunOptions
    ) -> Job:
        """Submit a `train`, `predict` or `backtest` job."""
        arguments = TaskArguments(task=task.name, options=options.to_json())
        return self.queue.submit(territory_id, operation, arguments.to_json())

    def submit_main_causes(self, territory_id: int, run_id: int) -> Job:
        arguments = ExplainArguments(run_id=run_id)
        return self.queue.submit(territory_id, Operation.EXPLAIN, arguments.to_json())

    def find_forecast_failure(
        self, territory_id: int, task: ForecastTask, options: RunOptions
    ) -> Job | None:
        """Return the newest such forecast job, if it recently failed on the same data and model."""
        job = self._find_stopped_forecast(territory_id, task, options)
        return job if job and job.status == "failed" else None

    def _find_stopped_forecast(
        self, territory_id: int, task: ForecastTask, options: RunOptions
    ) -> Job | None:
        """Like `find_forecast_failure`, but also return a job that was recently cancelled."""
        arguments = TaskArguments(task=task.name, options=options.to_json()).to_json()
        now = get_current_time()
        since = now - CANCELLATION_INTERVAL
        recent_jobs = jobs.list_recent_jobs(self.db, territory_id, Operation.PREDICT, since)
        job = next((job for job in recent_jobs if job.arguments == arguments), None)
        if job is None:
            return None
        has_just_failed = job.status == "failed" and job.created_at > now - RETRY_INTERVAL
        if not has_just_failed and job.status != "cancelled":
            return None
        records = active_models.list_active_models(self.db, territory_id, task.name)
        if any(record.selected_at and record.selected_at > job.created_at for record in records):
            return None
        return None if imports.has_changed_since(self.db, territory_id, job.created_at) else job

    def refresh_forecast(
        self, territory_id: int, task: ForecastTask, options: RunOptions
    ) -> Job | None:
        """Submit a background forecast, unless it recently failed or was cancelled."""
        if self._find_stopped_forecast(territory_id, task, options):
            return None
        with scope.use_scope(author=scope.SYSTEM_AUTHOR):
            return self.submit_task(territory_id, Operation.PREDICT, task, options)
