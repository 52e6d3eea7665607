"""Execution of a single job, with retries and recording of its outcome."""

import logging
import time
from collections.abc import Callable

from app.core import scope
from app.core.errors import AppError
from app.core.types import JsonObject
from app.db import blobs, jobs
from app.db.database import Database, DatabaseUnavailableError
from app.db.tables import Job
from app.i18n import LazyText
from app.jobs.progress import JobCancelledError, Progress
from app.jobs.results import serialize_error

logger = logging.getLogger(__name__)

type JobHandler = Callable[[Job, Progress], JsonObject]

MAX_ATTEMPTS = 3
RETRY_DELAY_SECONDS = 2
INTERRUPTED_ERROR = AppError(
    "interrupted",
    LazyText(
        "The job was interrupted {count} times. Check the server's memory.", count=MAX_ATTEMPTS
    ),
)


def execute_job(db: Database, handler: JobHandler, job_id: str) -> None:
    """Claim a job, run `handler` on it, and record the outcome.

    It retries for as long as the database is down or full, since a failure must be recorded too.
    """
    last_error = INTERRUPTED_ERROR
    with scope.use_scope(job_id=job_id):
        while True:
            try:
                if job := jobs.claim_job(db, job_id):
                    with scope.use_scope(author=job.author):
                        _run_attempt(db, handler, job, last_error)
                return
            except DatabaseUnavailableError as error:
                logger.warning("%s", error)
                last_error = error
                time.sleep(RETRY_DELAY_SECONDS)
            finally:
                blobs.release_memory()


def _run_attempt(db: Database, handler: JobHandler, job: Job, last_error: AppError) -> None:
    """Run `handler` once, or fail `job` with `last_error` if it has exceeded `MAX_ATTEMPTS`."""

    def report_progress(fraction: float, text: LazyText) -> None:
        message = text.get_translations()
        if not jobs.update_job(db, job, status="running", progress=fraction, message=message):
            raise JobCancelledError

    if job.attempts > MAX_ATTEMPTS:
        fail_job(db, job, last_error)
        return
    try:
        logger.info("%s begins, attempt %d", job.operation, job.attempts)
        report_progress(0, LazyText("Starting"))
        jobs.finish_job(db, job.id, handler(job, report_progress))
        logger.info("done")
    except DatabaseUnavailableError:
        raise
    except JobCancelledError:
        logger.info("cancelled, or claimed by another worker")
    except Exception as error:  # noqa: BLE001
        fail_job(db, job, convert_exception(job, error))


def convert_exception(job: Job, error: Exception) -> AppError:
    """Return the error to record for `job`. An unexpected `error` is logged with its traceback."""
    if isinstance(error, AppError):
        return error
    if isinstance(error, OSError):
        return AppError("disk", LazyText("The disk cannot be used: {reason}", reason=error))
    logger.error("unhandled exception", exc_info=error)
    return create_internal_error(job)


def create_internal_error(job: Job) -> AppError:
    return AppError("internal", LazyText("Something went wrong. The log has job {id}.", id=job.id))


def fail_job(db: Database, job: Job, error: AppError) -> None:
    """Record `error` as the outcome of `job`, unless it has ended or been claimed again."""
    logger.info("failed: %s", error.code)
    message = error.text.get_translations()
    jobs.update_job(db, job, status="failed", message=message, result=serialize_error(error))


def cancel_job(db: Database, job_id: str) -> None:
    """Mark a job as cancelled. A running job stops when it next reports progress."""
    message = LazyText("Cancelled.").get_translations()
    jobs.update_job(db, jobs.get_job(db, job_id), status="cancelled", message=message)
