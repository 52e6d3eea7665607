"""Worker heartbeats. They use the database's clock, since the hosts' clocks may differ."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.db.database import Database
from app.db.tables import Worker

HEARTBEAT_TIMEOUT = timedelta(seconds=20)
"""A worker without a heartbeat for this long is considered dead."""


def _get_database_time(session: Session) -> datetime:
    time = session.scalars(select(func.now())).one()
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def record_heartbeat(db: Database, name: str) -> None:
    with db.begin_transaction() as session:
        now = _get_database_time(session)
        session.execute(delete(Worker).where(Worker.seen_at < now - timedelta(days=1)))
        session.merge(Worker(name=name, seen_at=now))


def delete_heartbeat(db: Database, name: str) -> None:
    with db.begin_transaction() as session:
        session.execute(delete(Worker).filter_by(name=name))


def list_live_workers(db: Database) -> list[str]:
    with db.begin_transaction() as session:
        is_live = Worker.seen_at > _get_database_time(session) - HEARTBEAT_TIMEOUT
        return list(session.scalars(select(Worker.name).where(is_live)))


def read_heartbeat_ages(db: Database) -> dict[str, timedelta]:
    """Return the time since each worker's last heartbeat, by name. A record lasts for a day."""
    with db.begin_transaction() as session:
        now = _get_database_time(session)
        return {worker.name: now - worker.seen_at for worker in session.scalars(select(Worker))}
