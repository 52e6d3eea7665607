"""Scheduled backups, and their rotation.

Each attempt is recorded before its file is written. Rotation deletes only recorded files, so it
never touches a manual backup, a renamed copy, or another installation's backups.
"""

import logging
import shutil
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from secrets import token_hex

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.settings import Settings
from app.core.types import JsonObject
from app.db import scheduled_backups
from app.db.backup_tables import BackupStatus, ScheduledBackup
from app.db.database import Database
from app.i18n import LazyText
from app.jobs.schedule import Schedule
from app.services.backups import create_backup, list_temporary_directories
from app.services.context import AppContext

logger = logging.getLogger(__name__)

CHECK_INTERVAL = timedelta(minutes=1)
RETRY_INTERVAL = timedelta(minutes=30)
FAILURE_LIFETIME = timedelta(days=1)
"""A failure is retried long before this, unless scheduled backups have been turned off."""
FIRST_PERIOD_DATE = date(2024, 1, 7)
"""A Sunday, on which weekly backups are therefore made."""


@dataclass(frozen=True)
class BackupFailure:
    time: datetime
    message: JsonObject
    """By language code."""


def list_backup_schedules(context: AppContext) -> list[Schedule]:
    if context.settings.backup_dir is None:
        return []
    is_due = partial(is_backup_due, context)
    return [Schedule("backup", CHECK_INTERVAL, partial(run_backup, context), is_due)]


def find_backup_failure(db: Database) -> BackupFailure | None:
    """Return the failure of the last finished attempt, or None if that succeeded."""
    backup = scheduled_backups.find_last_backup(db, BackupStatus.FAILED)
    if backup is None or get_current_time() - backup.started_at > FAILURE_LIFETIME:
        return None
    return BackupFailure(backup.started_at, backup.message or {})


def _compute_period_start(settings: Settings, now: datetime) -> datetime:
    """Return the last time up to `now` at which a backup was scheduled."""
    wall_time = now.astimezone(settings.backup_time.tzinfo).replace(tzinfo=None)
    first_start = datetime.combine(FIRST_PERIOD_DATE, settings.backup_time, tzinfo=None)
    return now - (wall_time - first_start) % timedelta(hours=settings.backup_interval_hours)


def is_backup_due(context: AppContext) -> bool:
    """Return whether the current period has no backup, and no attempt has just failed."""
    now = get_current_time()

    def has_attempt(status: BackupStatus, since: datetime) -> bool:
        backup = scheduled_backups.find_last_backup(context.db, status)
        # An attempt by a host whose clock was far ahead must not suspend backups.
        return backup is not None and since <= backup.started_at <= now + RETRY_INTERVAL

    return not (
        has_attempt(BackupStatus.DONE, _compute_period_start(context.settings, now))
        or has_attempt(BackupStatus.FAILED, now - RETRY_INTERVAL)
    )


def run_backup(context: AppContext) -> None:
    """Write a backup if one is due, and then delete old ones. Calls must not overlap."""
    settings = context.settings
    db = context.db
    assert settings.backup_dir, "there is no schedule without a directory"
    for unfinished_backup in scheduled_backups.list_backups(db, BackupStatus.RUNNING):
        _recover_backup(db, unfinished_backup)
    if not is_backup_due(context):
        return
    directory = settings.backup_dir.absolute()
    now = get_current_time()
    path = directory / f"galegrid-{now:%Y%m%dT%H%M%SZ}-{token_hex(3)}.zip"
    backup = ScheduledBackup(path=str(path), started_at=now, status=BackupStatus.RUNNING)
    scheduled_backups.add_backup(db, backup)
    try:
        # A missing parent is an error, since it may be a share that is not mounted.
        directory.mkdir(mode=0o700, exist_ok=True)
        create_backup(settings, db, path, replace=False)
        scheduled_backups.finish_backup(
            db, backup, BackupStatus.DONE, size_bytes=path.stat().st_size
        )
    except Exception as error:
        _record_failure(db, backup, error.text if isinstance(error, AppError) else str(error))
        raise
    logger.info("Backed up to %s", path)
    _rotate_backups(db, directory, settings.backup_count)


def _record_failure(db: Database, backup: ScheduledBackup, reason: LazyText | str) -> None:
    text = LazyText(
        "The backup to {directory} failed: {reason}",
        directory=Path(backup.path).parent,
        reason=reason,
    )
    scheduled_backups.finish_backup(
        db, backup, BackupStatus.FAILED, message=text.get_translations()
    )


def _recover_backup(db: Database, backup: ScheduledBackup) -> None:
    """Finish the record of an attempt whose worker died, or whose own file has been restored."""
    path = Path(backup.path)
    for directory in list_temporary_directories(path):
        shutil.rmtree(directory, ignore_errors=True)
    if size_bytes := _find_size(path):  # The file appears only once it is complete.
        scheduled_backups.finish_backup(db, backup, BackupStatus.DONE, size_bytes=size_bytes)
    else:
        _record_failure(db, backup, LazyText("It was interrupted."))


def _find_size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _rotate_backups(db: Database, directory: Path, kept_count: int) -> None:
    """Keep the newest `kept_count` backups. A missing or modified file is not one of them."""
    intact_backups = [
        backup
        for backup in scheduled_backups.list_backups(db, BackupStatus.DONE)
        if Path(backup.path).parent == directory
        and _find_size(Path(backup.path)) == backup.size_bytes
    ]
    for backup in intact_backups[kept_count:]:
        Path(backup.path).unlink()
        scheduled_backups.delete_backup(db, backup)
