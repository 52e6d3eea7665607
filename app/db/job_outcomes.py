"""Queries on the outcomes of recent jobs, for alerts."""

from datetime import datetime

from sqlalchemy import select

from app.db.database import Database
from app.db.tables import Job


def list_jobs_by_status(db: Database, territory_id: int, status: str, since: datetime) -> list[Job]:
    """Return the jobs with `status` that were submitted after `since`, oldest first."""
    query = select(Job).filter_by(territory_id=territory_id, status=status)
    query = query.where(Job.created_at > since).order_by(Job.created_at)
    with db.begin_transaction() as session:
        return list(session.scalars(query))
