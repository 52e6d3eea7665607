"""Queries on jobs."""

from datetime import datetime

from sqlalchemy import select, update

from app.core.errors import NotFoundError
from app.core.types import JsonObject
from app.db.database import Database
from app.db.tables import Job, Operation
from app.i18n import LazyText

UNFINISHED_STATUSES = ("queued", "running")


def add_job(db: Database, job: Job) -> Job:
    with db.begin_transaction() as session:
        session.add(job)
    return job


def get_job(db: Database, job_id: str) -> Job:
    with db.begin_transaction() as session:
        job = session.get(Job, job_id)
    if job is None:
        raise NotFoundError("unknown_job", LazyText("There is no job {id}.", id=job_id))
    return job


def list_unfinished_jobs(db: Database, territory_id: int | None = None) -> list[Job]:
    query = select(Job).where(Job.status.in_(UNFINISHED_STATUSES)).order_by(Job.created_at)
    if territory_id is not None:
        query = query.where(Job.territory_id == territory_id)
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def list_recent_jobs(
    db: Database, territory_id: int, operation: Operation, since: datetime
) -> list[Job]:
    """Return the jobs of one operation that were submitted after `since`, newest first."""
    query = select(Job).filter_by(territory_id=territory_id, operation=operation)
    query = query.where(Job.created_at > since).order_by(Job.created_at.desc())
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def claim_job(db: Database, job_id: str) -> Job | None:
    """Start a new attempt and return the job, or return None if the job has ended."""
    query = update(Job).where(Job.id == job_id, Job.status.in_(UNFINISHED_STATUSES))
    with db.begin_transaction() as session:
        return session.scalar(query.values(attempts=Job.attempts + 1).returning(Job))


def update_job(db: Database, job: Job, **values: object) -> bool:
    """Set columns of `job`. Return False if it has ended or a later attempt has started."""
    query = (
        update(Job)
        .filter_by(id=job.id, attempts=job.attempts)
        .where(Job.status.in_(UNFINISHED_STATUSES))
    )
    with db.begin_transaction() as session:
        return session.scalar(query.values(values).returning(Job.id)) is not None


def finish_job(db: Database, job_id: str, result: JsonObject) -> None:
    """Record success, overriding a cancellation that came too late to stop the job."""
    query = update(Job).where(Job.id == job_id).values(status="done", progress=1.0, result=result)
    with db.begin_transaction() as session:
        session.execute(query)
