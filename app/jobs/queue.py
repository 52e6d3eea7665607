"""The producer and consumer of the DBOS job queues, which are stored in Galegrid's database."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, run_dbos_database_migrations

from app.core.scope import SYSTEM_AUTHOR
from app.core.types import JsonObject
from app.db import imports, jobs, territories
from app.db.database import Database
from app.db.locks import lock_territory
from app.db.tables import Job, Operation
from app.i18n import LazyText
from app.jobs.execution import (
    MAX_ATTEMPTS,
    JobHandler,
    create_internal_error,
    execute_job,
    fail_job,
)
from app.jobs.queue_watcher import FALLBACK_POLL_INTERVAL_SECONDS, watch_queues

logger = logging.getLogger(__name__)

APPLICATION_NAME = "galegrid"
# By default DBOS derives the version from the code, and never runs an older version's jobs.
APPLICATION_VERSION = "1"
WORKFLOW_NAME = "job"
ENDED_WORKFLOW_STATUSES = ("SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED")
CONCURRENCY_BY_QUEUE = {"import": 3, "quick": 3, "background": 1, "storm": 1, "slow": 1}
"""The maximum number of simultaneous jobs per worker."""


def _select_queue(job: Job) -> str:
    """Return a queue name, such that an import never waits behind a job that may train."""
    if job.operation == Operation.IMPORT:
        return "import"
    if job.operation in (Operation.TRAIN, Operation.BACKTEST):
        return "slow"
    if job.operation == Operation.EXPLAIN:
        return "background"
    if job.author == SYSTEM_AUTHOR:
        # Only a storm's forecast has a subject. It must not wait for a load model's training.
        return "storm" if job.arguments.get("query", {}).get("subject") else "background"
    return "quick"


def _get_database_url(db: Database) -> str:
    return db.engine.url.render_as_string(hide_password=False)


class JobQueue:
    """The producer side of the queues."""

    def __init__(self, db: Database) -> None:
        self._db = db
        database_url = _get_database_url(db)
        run_dbos_database_migrations(database_url)
        self._client = DBOSClient(
            system_database_url=database_url,
            application_name=APPLICATION_NAME,
            serializer=DBOSPortableJSONSerializer(),
        )

    def submit(self, territory_id: int, operation: Operation, arguments: JsonObject) -> Job:
        """Enqueue a job, or return an identical one that is queued or running on the same data."""
        territories.get_territory(self._db, territory_id)  # Raises if it does not exist.
        job = Job(
            id=uuid4().hex,
            territory_id=territory_id,
            operation=operation,
            arguments=arguments,
            status="queued",
            progress=0.0,
            message=LazyText("Waiting for a worker").get_translations(),
            result=None,
        )
        with lock_territory(self._db, territory_id, resource="jobs"):
            if duplicate := self._find_duplicate(job):
                return duplicate
            jobs.add_job(self._db, job)
        self._enqueue(job)
        return job

    def _find_duplicate(self, new_job: Job) -> Job | None:
        territory_id = new_job.territory_id
        for job in jobs.list_unfinished_jobs(self._db, territory_id):
            if (job.operation, job.arguments) == (new_job.operation, new_job.arguments) and (
                job.status == "queued"
                or not imports.has_changed_since(self._db, territory_id, job.created_at)
            ):
                return job
        return None

    def _enqueue(self, job: Job) -> None:
        self._client.enqueue(
            {
                "workflow_name": WORKFLOW_NAME,
                "workflow_id": job.id,
                "queue_name": _select_queue(job),
                "app_version": APPLICATION_VERSION,
            },
            job.id,
        )

    def recover_jobs(self, live_workers: list[str]) -> None:
        """Enqueue the jobs of dead workers, and those whose workflow is missing or has ended."""
        for job in jobs.list_unfinished_jobs(self._db):
            workflows = self._client.list_workflows(workflow_ids=[job.id], load_input=False)
            if not workflows:
                self._enqueue(job)
            elif workflows[0].status == "PENDING" and workflows[0].executor_id not in live_workers:
                self._client.resume_workflow(job.id, queue_name=_select_queue(job))
            elif workflows[0].status in ENDED_WORKFLOW_STATUSES:
                self._retry_job(job)

    def _retry_job(self, job: Job) -> None:
        """Replace the ended workflow of an unfinished job, or fail the job if no attempt is left.

        This counts as an attempt, because the workflow may have ended before it claimed the job.
        The update is conditional, so a job that has finished in the meantime is left unchanged.
        """
        attempts = job.attempts + 1
        if attempts >= MAX_ATTEMPTS:
            fail_job(self._db, job, create_internal_error(job))
        elif jobs.update_job(self._db, job, status="queued", attempts=attempts):
            logger.warning("The workflow of job %s ended without an outcome; retrying", job.id)
            self._client.delete_workflow(job.id)  # DBOS cannot resume an ended workflow.
            self._enqueue(job)

    def close(self) -> None:
        self._client.destroy()


@contextmanager
def run_worker(db: Database, handler: JobHandler, worker_name: str) -> Iterator[None]:
    """Execute queued jobs with `handler`, in background threads, until the context exits.

    The worker first resumes the unfinished jobs of an earlier worker with the same `worker_name`.
    """

    @DBOS.workflow(name=WORKFLOW_NAME)
    def run_workflow(job_id: str) -> None:
        execute_job(db, handler, job_id)

    DBOS(
        config={
            "name": APPLICATION_NAME,
            "application_version": APPLICATION_VERSION,
            "executor_id": worker_name,
            "system_database_url": _get_database_url(db),
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    try:
        for name, concurrency in CONCURRENCY_BY_QUEUE.items():
            DBOS.register_queue(
                name,
                worker_concurrency=concurrency,
                polling_interval_sec=FALLBACK_POLL_INTERVAL_SECONDS,
            )
        with watch_queues(db):
            yield
    finally:
        DBOS.destroy()
