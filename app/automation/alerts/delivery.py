"""Sends each channel's outbox entries as one message, and retries with exponential backoff."""

import logging
import threading
from datetime import timedelta

from app.automation.alerts import messages, transport
from app.automation.alerts.transport import DeliveryFailure
from app.core.clock import get_current_time
from app.db import channels, territories
from app.db.alert_tables import Channel
from app.i18n import use_language
from app.services.context import AppContext

logger = logging.getLogger(__name__)

LEASE_DURATION = timedelta(seconds=transport.SEND_TIMEOUT_SECONDS + 30)
"""If the sending process dies, another one repeats the attempt after this time."""
MIN_MESSAGE_INTERVAL = timedelta(seconds=10)
"""Changes during this time after a message are merged into the next one."""
INITIAL_BACKOFF = timedelta(seconds=5)
MAX_BACKOFF = timedelta(minutes=5)
MAX_BACKOFF_EXPONENT = 10
CLEARED_ENTRY_LIFETIME = timedelta(days=3)
"""A channel that has failed for longer is not told of the alerts that have since been cleared."""


def compute_backoff(failure_count: int) -> timedelta:
    """Return the delay after `failure_count` consecutive failures, which is at least 1."""
    factor: int = 2 ** min(failure_count - 1, MAX_BACKOFF_EXPONENT)
    return min(INITIAL_BACKOFF * factor, MAX_BACKOFF)


def start_deliveries(context: AppContext) -> list[threading.Thread]:
    """Lease each channel that is due, and send to it in a thread of its own."""
    db = context.db
    threads = []
    for due_channel in channels.list_due_channels(db):
        if not transport.has_url(due_channel.url_variable):
            _record_missing_variable(context, due_channel)
        elif channel := channels.lease_channel(
            db, due_channel.id, get_current_time() + LEASE_DURATION
        ):
            thread = threading.Thread(target=_deliver_safely, args=[context, channel], daemon=True)
            thread.start()
            threads.append(thread)
    return threads


def _record_missing_variable(context: AppContext, channel: Channel) -> None:
    """Leave the channel due, since another process may have its variable."""
    if channel.last_error is None:
        failure = DeliveryFailure.MISSING_VARIABLE
        logger.warning("Channel %d: %s", channel.id, failure.describe(channel.url_variable))
        channels.update_channel(context.db, channel.id, last_error=failure.name.lower())


def _deliver_safely(context: AppContext, channel: Channel) -> None:
    try:
        _deliver_outbox(context, channel)
    except Exception:
        logger.exception("Delivery to channel %d failed; its lease will expire", channel.id)


def _deliver_outbox(context: AppContext, channel: Channel) -> None:
    db = context.db
    events = channels.list_pending_events(db, channel.id)
    if not events:
        channels.update_channel(db, channel.id, next_attempt_at=get_current_time())
        return
    territory = territories.get_territory(db, channel.territory_id)
    with use_language(channel.language):
        changes = messages.merge_events(events)
        message = messages.build_message(territory, changes, context.settings.url)
    failure = transport.send_message(channel.url_variable, message)
    if failure:
        logger.warning("Channel %d: %s", channel.id, failure.describe(channel.url_variable))
    now = get_current_time()
    last_error = failure.name.lower() if failure else None
    # Repeating a partial delivery would flood the recipients who have accepted it.
    if failure in (None, DeliveryFailure.PARTIAL):
        channels.update_channel(
            db,
            channel.id,
            [entry.id for entry, _ in events],
            next_attempt_at=now + MIN_MESSAGE_INTERVAL,
            failure_count=0,
            last_error=last_error,
            last_sent_at=now,
        )
    else:
        channels.update_channel(
            db,
            channel.id,
            next_attempt_at=now + compute_backoff(channel.failure_count + 1),
            failure_count=channel.failure_count + 1,
            last_error=last_error,
        )


def delete_expired_entries(context: AppContext) -> None:
    channels.delete_expired_entries(context.db, get_current_time() - CLEARED_ENTRY_LIFETIME)
