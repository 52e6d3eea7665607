"""Queries on notification channels and their outbox."""

from collections.abc import Sequence
from datetime import datetime
from itertools import batched

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.exc import IntegrityError

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import audit
from app.db.alert_tables import Alert, Channel, OutboxEntry
from app.db.database import Database
from app.i18n import LazyText

MAX_BOUND_IDS = 10_000
"""Both databases limit the number of parameters in a statement."""


def create_duplicate_error(name: str) -> AppError:
    text = LazyText("There is already a channel “{name}”. Choose another name.", name=name)
    return AppError("channel_exists", text)


def add_channel(db: Database, channel: Channel, alerts: Sequence[Alert], event: str) -> Channel:
    """Store `channel`, with an outbox entry of `event` for each of `alerts`."""
    territory_id = channel.territory_id
    details = (channel.name, channel.url_variable)
    try:
        with db.begin_transaction() as session:
            session.add_all([channel, audit.create_entry("add_channel", territory_id, *details)])
            session.flush()
            session.add_all(
                OutboxEntry(
                    territory_id=territory_id, channel_id=channel.id, alert_id=alert.id, event=event
                )
                for alert in alerts
            )
    except IntegrityError as error:
        raise create_duplicate_error(channel.name) from error
    return channel


def list_channels(db: Database, territory_id: int | None = None) -> list[Channel]:
    query = select(Channel).order_by(Channel.id)
    if territory_id is not None:
        query = query.filter_by(territory_id=territory_id)
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def delete_channel(db: Database, channel: Channel) -> None:
    """Delete `channel` and its outbox entries."""
    with db.begin_transaction() as session:
        if session.scalar(delete(Channel).filter_by(id=channel.id).returning(Channel.id)):
            session.add(audit.create_entry("remove_channel", channel.territory_id, channel.name))


def count_pending_alerts(db: Database) -> dict[int, int]:
    """Return the number of alerts in the outbox, by channel id."""
    alert_count = func.count(OutboxEntry.alert_id.distinct())
    query = select(OutboxEntry.channel_id, alert_count).group_by(OutboxEntry.channel_id)
    with db.begin_transaction() as session:
        return {channel_id: count for channel_id, count in session.execute(query)}  # noqa: C416


def list_due_channels(db: Database) -> list[Channel]:
    """Return the channels that have outbox entries, and are neither leased nor backing off."""
    query = select(Channel).where(
        Channel.next_attempt_at <= get_current_time(),
        exists().where(OutboxEntry.channel_id == Channel.id),
    )
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def lease_channel(db: Database, channel_id: int, until: datetime) -> Channel | None:
    """Return the channel if it is due, and keep other processes from sending to it `until`."""
    statement = (
        update(Channel)
        .where(Channel.id == channel_id, Channel.next_attempt_at <= get_current_time())
        .values(next_attempt_at=until)
    )
    with db.begin_transaction() as session:
        return session.scalar(statement.returning(Channel))


def list_pending_events(db: Database, channel_id: int) -> list[tuple[OutboxEntry, Alert]]:
    """Return the channel's outbox entries with their alerts, oldest first."""
    query = select(OutboxEntry, Alert).join(Alert).where(OutboxEntry.channel_id == channel_id)
    with db.begin_transaction() as session:
        return [(entry, alert) for entry, alert in session.execute(query.order_by(OutboxEntry.id))]


def update_channel(
    db: Database, channel_id: int, finished_entry_ids: Sequence[int] = (), **values: object
) -> None:
    """Set columns of a channel, and delete outbox entries in the same transaction."""
    with db.begin_transaction() as session:
        session.execute(update(Channel).filter_by(id=channel_id).values(values))
        for entry_ids in batched(finished_entry_ids, MAX_BOUND_IDS, strict=False):
            session.execute(delete(OutboxEntry).where(OutboxEntry.id.in_(entry_ids)))


def delete_expired_entries(db: Database, cleared_before: datetime) -> None:
    """Delete the outbox entries of the alerts that were cleared before `cleared_before`."""
    is_expired = exists().where(Alert.id == OutboxEntry.alert_id, Alert.cleared_at < cleared_before)
    with db.begin_transaction() as session:
        if session.scalar(select(OutboxEntry.id).where(is_expired).limit(1)):
            session.execute(delete(OutboxEntry).where(is_expired))
