"""The aggregates that `/metrics` reports. Each reads an index range, or the rows in use."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from app.db.database import Database
from app.db.jobs import UNFINISHED_STATUSES
from app.db.tables import CurrentPartition, DataPartition, Import, Job, Operation, Run


class JobCount(NamedTuple):
    operation: str
    status: str
    job_count: int
    oldest_time: datetime


def count_unfinished_jobs(db: Database, territory_id: int) -> list[JobCount]:
    return _count_jobs(db, territory_id, Job.status.in_(UNFINISHED_STATUSES))


def count_recent_jobs(db: Database, territory_id: int, since: datetime) -> list[JobCount]:
    return _count_jobs(db, territory_id, Job.created_at > since)


def _count_jobs(db: Database, territory_id: int, condition: ColumnElement[bool]) -> list[JobCount]:
    query = (
        select(Job.operation, Job.status, func.count(), func.min(Job.created_at))
        .where(Job.territory_id == territory_id, condition)
        .group_by(Job.operation, Job.status)
    )
    with db.begin_transaction() as session:
        return [JobCount(*row) for row in session.execute(query)]


def get_import_times(db: Database, territory_id: int) -> dict[str, datetime]:
    """Return the time of the last import whose rows are current, by file type."""
    import_ids = (
        select(DataPartition.import_id)
        .join(CurrentPartition)
        .where(CurrentPartition.territory_id == territory_id)
    )
    query = (
        select(Import.file_type, func.max(Import.created_at))
        .where(Import.id.in_(import_ids))
        .group_by(Import.file_type)
    )
    with db.begin_transaction() as session:
        return dict(session.execute(query).all())


def find_forecast_time(db: Database, territory_id: int, task: str) -> datetime | None:
    """Return the time at which the task's last forecast was made."""
    query = select(func.max(Run.created_at)).where(
        Run.territory_id == territory_id, Run.task == task, Run.operation == Operation.PREDICT
    )
    with db.begin_transaction() as session:
        return session.scalar(query)
