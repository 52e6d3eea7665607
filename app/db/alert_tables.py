"""The ORM classes of alerts, notification channels and their outbox."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_current_time
from app.core.types import JsonObject
from app.db.tables import Base, TerritoryScopedMixin


class Alert(TerritoryScopedMixin, Base):
    """One occurrence of a condition. It refers to no run, import or job, which may be deleted."""

    __tablename__ = "alerts"
    __table_args__ = (Index("ix_alerts_cleared_at", "territory_id", "cleared_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    alert_type: Mapped[str]
    subject: Mapped[str]
    qualifier: Mapped[str]
    """Distinguishes the open alerts of one type and subject, such as a storm's sites."""
    severity: Mapped[str]
    rank: Mapped[int]
    """Orders the states of one severity. A higher rank is worse."""
    message: Mapped[JsonObject]
    """The text by language code."""
    link: Mapped[str]
    """The path and query of the page that shows the subject."""
    is_simulated: Mapped[bool]
    is_stale: Mapped[bool]
    """Whether the data that would confirm or clear the alert is missing or too old."""
    raised_at: Mapped[datetime] = mapped_column(default=get_current_time)
    unconfirmed_since: Mapped[datetime | None]
    """The time since which the data has been stale, or the value inside its deadband."""
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    cleared_at: Mapped[datetime | None]


class AlertRevision(TerritoryScopedMixin, Base):
    """A counter that each change to a territory's alerts increments, which serializes writers."""

    __tablename__ = "alert_revisions"

    territory_id: Mapped[int] = mapped_column(ForeignKey("territories.id"), primary_key=True)
    revision: Mapped[int]


class Channel(TerritoryScopedMixin, Base):
    """A destination for a territory's alerts, with the state of its deliveries."""

    __tablename__ = "channels"
    __table_args__ = (UniqueConstraint("territory_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    url_variable: Mapped[str]
    """The name of the environment variable that holds the Apprise URL, which is never stored."""
    language: Mapped[str]
    min_severity: Mapped[str]
    next_attempt_at: Mapped[datetime] = mapped_column(default=get_current_time)
    """The end of the backoff, or of the lease of the process that is sending."""
    failure_count: Mapped[int] = mapped_column(default=0)
    """The number of consecutive failed attempts."""
    last_error: Mapped[str | None]
    """A `DeliveryFailure`, or None after a success."""
    last_sent_at: Mapped[datetime | None]


class OutboxEntry(TerritoryScopedMixin, Base):
    """A change to an alert that a channel has yet to receive. It is deleted once it is sent."""

    __tablename__ = "alert_outbox"
    # A sender deletes the ids that it has read, so SQLite must not give them to new entries.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    channel_id: Mapped[int] = mapped_column(
        ForeignKey("channels.id", ondelete="CASCADE"), index=True
    )
    alert_id: Mapped[int] = mapped_column(ForeignKey("alerts.id"))
    event: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_current_time)
