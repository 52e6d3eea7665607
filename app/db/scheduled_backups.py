"""Queries on scheduled backups."""

from sqlalchemy import delete, select, update

from app.db.backup_tables import BackupStatus, ScheduledBackup
from app.db.database import Database


def add_backup(db: Database, backup: ScheduledBackup) -> ScheduledBackup:
    with db.begin_transaction() as session:
        session.add(backup)
    return backup


def list_backups(db: Database, status: BackupStatus) -> list[ScheduledBackup]:
    """Return the attempts with `status`, newest first."""
    query = select(ScheduledBackup).filter_by(status=status).order_by(ScheduledBackup.id.desc())
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def find_last_backup(db: Database, status: BackupStatus) -> ScheduledBackup | None:
    query = select(ScheduledBackup).filter_by(status=status).order_by(ScheduledBackup.id.desc())
    with db.begin_transaction() as session:
        return session.scalar(query.limit(1))


def finish_backup(
    db: Database, backup: ScheduledBackup, status: BackupStatus, **values: object
) -> None:
    """Record the outcome of `backup`. It replaces any earlier failure."""
    with db.begin_transaction() as session:
        session.execute(delete(ScheduledBackup).filter_by(status=BackupStatus.FAILED))
        session.execute(
            update(ScheduledBackup).filter_by(id=backup.id).values(status=status, **values)
        )


def delete_backup(db: Database, backup: ScheduledBackup) -> None:
    with db.begin_transaction() as session:
        session.execute(delete(ScheduledBackup).filter_by(id=backup.id))
