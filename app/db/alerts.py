"""Queries on alerts. Each uses the index on `cleared_at`, so cleared alerts cost nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.core.scope import get_author
from app.db import audit
from app.db.alert_tables import Alert, AlertRevision, Channel, OutboxEntry
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText


class Notification(NamedTuple):
    alert: Alert
    event: str
    min_severities: Collection[str]
    """The values of `Channel.min_severity` whose channels receive it."""


@dataclass
class AlertChanges:
    alerts: list[Alert] = field(default_factory=list)
    """New alerts, and modified results of `list_open_alerts`."""
    notifications: list[Notification] = field(default_factory=list)


class AlertCount(NamedTuple):
    territory_id: int
    severity: str
    open_count: int
    acknowledged_count: int


def get_revision(db: Database, territory_id: int) -> int:
    with db.begin_transaction() as session:
        query = select(AlertRevision.revision).filter_by(territory_id=territory_id)
        return session.scalar(query) or 0


def _increment_revision(session: Session, territory_id: int, expected: int | None = None) -> bool:
    """Lock and increment the territory's revision. Return False if it is not `expected`."""
    statement = update(AlertRevision).filter_by(territory_id=territory_id)
    if expected is not None:
        statement = statement.filter_by(revision=expected)
    statement = statement.values(revision=AlertRevision.revision + 1)
    return session.scalar(statement.returning(AlertRevision.revision)) is not None


def store_changes(db: Database, territory_id: int, revision: int, changes: AlertChanges) -> bool:
    """Store the alerts and their outbox entries in one transaction.

    Return False, and store nothing, if another writer has changed the alerts since `revision`.
    """
    if revision == 0 and not _insert_revision(db, territory_id):
        return False
    with db.begin_transaction() as session:
        if not _increment_revision(session, territory_id, max(revision, 1)):
            return False
        session.add_all(changes.alerts)
        session.flush()
        channel_query = select(Channel).filter_by(territory_id=territory_id)
        for channel in session.scalars(channel_query.with_for_update(read=True)).all():
            session.add_all(
                OutboxEntry(
                    territory_id=territory_id, channel_id=channel.id, alert_id=alert.id, event=event
                )
                for alert, event, min_severities in changes.notifications
                if channel.min_severity in min_severities
            )
    return True


def _insert_revision(db: Database, territory_id: int) -> bool:
    try:
        with db.begin_transaction() as session:
            session.add(AlertRevision(territory_id=territory_id, revision=1))
    except IntegrityError:
        return False
    return True


def list_open_alerts(db: Database, territory_id: int) -> list[Alert]:
    with db.begin_transaction() as session:
        query = select(Alert).filter_by(territory_id=territory_id, cleared_at=None)
        return list(session.scalars(query))


def list_cleared_alerts(db: Database, territory_id: int, limit: int) -> list[Alert]:
    """Return the `limit` alerts that were cleared last, newest first."""
    query = select(Alert).filter_by(territory_id=territory_id).where(Alert.cleared_at.is_not(None))
    with db.begin_transaction() as session:
        return list(session.scalars(query.order_by(Alert.cleared_at.desc()).limit(limit)))


def count_open_alerts(db: Database) -> list[AlertCount]:
    """Count the open alerts of each territory in the current scope, by severity."""
    query = (
        select(Alert.territory_id, Alert.severity, func.count(), func.count(Alert.acknowledged_at))
        .where(Alert.territory_id.in_(select(Territory.id)), Alert.cleared_at.is_(None))
        .group_by(Alert.territory_id, Alert.severity)
    )
    with db.begin_transaction() as session:
        return [AlertCount(*row) for row in session.execute(query)]


def get_alert(db: Database, alert_id: int) -> Alert:
    alert = db.find_row(Alert, alert_id)
    if alert is None:
        raise NotFoundError("unknown_alert", LazyText("There is no alert {id}.", id=alert_id))
    return alert


def acknowledge_alerts(db: Database, territory_id: int, alert_ids: Sequence[int]) -> None:
    """Acknowledge the alerts that nobody has acknowledged, each with an audit entry."""
    query = select(Alert).filter_by(territory_id=territory_id, acknowledged_at=None)
    with db.begin_transaction() as session:
        _increment_revision(session, territory_id)
        for alert in session.scalars(query.where(Alert.id.in_(alert_ids))).all():
            alert.acknowledged_at = get_current_time()
            alert.acknowledged_by = get_author()
            details = (f"#{alert.id}", alert.alert_type, alert.subject, alert.severity)
            session.add(audit.create_entry("acknowledge", territory_id, *details))
