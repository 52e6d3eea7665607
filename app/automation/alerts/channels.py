"""Adding, listing, testing and removing the channels to which alerts are sent."""

import re

from app.automation.alerts import messages, transport
from app.automation.alerts.schemas import AlertEvent, ChannelCreate, ChannelRead, Severity
from app.automation.alerts.transport import DeliveryFailure
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.names import create_not_found_error, is_same_name, join_names
from app.db import alerts, channels, territories
from app.db.alert_tables import Channel
from app.db.tables import Territory
from app.i18n import LazyText, use_language
from app.services.context import AppContext

MAX_NAME_LENGTH = 100
MAX_LISTED_TERRITORIES = 20
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")


def _validate_name(context: AppContext, territory: Territory, name: str) -> str:
    name = " ".join(name.split())
    # A slash cannot be part of a route's path, and indicates a URL in the wrong field.
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or "/" in name:
        text = LazyText(
            "Give the channel a name of up to {limit} characters, with no slash.",
            limit=MAX_NAME_LENGTH,
        )
        raise AppError("bad_name", text)
    if any(
        is_same_name(item.name, name) for item in channels.list_channels(context.db, territory.id)
    ):
        raise channels.create_duplicate_error(name)
    return name


def _validate_variable(name: str) -> str:
    """Raise an error that never quotes `name`, which may be the URL itself."""
    name = name.strip()
    if not VARIABLE_NAME.fullmatch(name):
        text = LazyText(
            "Give the name of the environment variable that holds the URL, such as ALERT_MAIL_URL, "
            "and not the URL itself."
        )
        raise AppError("bad_variable", text)
    # An unset variable is valid, because the server's environment may differ from this one.
    if transport.check_url(name) is DeliveryFailure.INVALID_URL:
        raise AppError("bad_channel_url", DeliveryFailure.INVALID_URL.describe(name))
    return name


def add_channel(context: AppContext, territory: Territory, request: ChannelCreate) -> Channel:
    """Store a channel. Its first message lists the open alerts that nobody has acknowledged."""
    channel = Channel(
        territory_id=territory.id,
        name=_validate_name(context, territory, request.name),
        url_variable=_validate_variable(request.url_variable),
        language=request.language,
        min_severity=request.min_severity,
    )
    open_alerts = [
        alert
        for alert in alerts.list_open_alerts(context.db, territory.id)
        if not alert.acknowledged_at
        and Severity(alert.severity).order >= request.min_severity.order
    ]
    return channels.add_channel(context.db, channel, open_alerts, AlertEvent.RAISED)


def find_channel(context: AppContext, territory: Territory | None, name: str) -> Channel:
    """Return the channel `name` of `territory`, or else of the only territory that has one."""
    candidates = channels.list_channels(context.db, territory.id if territory else None)
    matches = [channel for channel in candidates if is_same_name(channel.name, name)]
    if not matches:
        names = [channel.name for channel in candidates]
        raise create_not_found_error(names, name, "unknown_channel", LazyText("channel"))
    if len(matches) > 1:
        names = [territories.get_territory(context.db, item.territory_id).name for item in matches]
        text = LazyText(
            "Several territories have a channel “{name}”. Name one of them: {territories}.",
            name=name,
            territories=join_names(names, MAX_LISTED_TERRITORIES),
        )
        raise AppError("ambiguous_channel", text)
    return matches[0]


def send_test_message(context: AppContext, channel: Channel) -> None:
    """Send a message now, bypassing the outbox, or raise AppError."""
    territory = territories.get_territory(context.db, channel.territory_id)
    with use_language(channel.language):
        message = messages.build_test_message(territory, channel.name)
    if failure := transport.send_message(channel.url_variable, message):
        raise AppError("delivery_failed", failure.describe(channel.url_variable))
    channels.update_channel(
        context.db, channel.id, last_error=None, last_sent_at=get_current_time()
    )


def describe_channel(context: AppContext, channel: Channel) -> ChannelRead:
    error = None
    if channel.last_error:
        error = str(DeliveryFailure[channel.last_error.upper()].describe(channel.url_variable))
    return ChannelRead(
        name=channel.name,
        territory=territories.get_territory(context.db, channel.territory_id).name,
        url_variable=channel.url_variable,
        language=channel.language,
        min_severity=Severity(channel.min_severity),
        pending_count=channels.count_pending_alerts(context.db).get(channel.id, 0),
        last_sent_at=channel.last_sent_at.isoformat() if channel.last_sent_at else None,
        error=error,
    )


def describe_channels(context: AppContext, territory: Territory | None) -> list[ChannelRead]:
    """Describe the channels of `territory`, or those of all territories in the current scope."""
    records = channels.list_channels(context.db, territory.id if territory else None)
    return [describe_channel(context, channel) for channel in records]
