"""The ORM class of scheduled backups."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from app.core.types import JsonObject
from app.db.tables import Base


class BackupStatus(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class ScheduledBackup(Base):
    """One attempt at a scheduled backup. Rotation deletes only the files that are listed here."""

    __tablename__ = "scheduled_backups"

    id: Mapped[int] = mapped_column(primary_key=True)
    path: Mapped[str]
    started_at: Mapped[datetime]
    status: Mapped[str]
    size_bytes: Mapped[int | None] = mapped_column(BigInteger)
    """The size of the file, once it is complete."""
    message: Mapped[JsonObject | None]
    """The reason of a failure, by language code."""
