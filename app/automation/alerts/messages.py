"""The plain-text message that reports one or more changed alerts to a channel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.automation.alerts.lifecycle import get_urgency
from app.automation.alerts.schemas import AlertEvent, AlertType, Severity
from app.automation.alerts.transport import Message, NotifyType
from app.db.alert_tables import Alert, OutboxEntry
from app.db.tables import Territory
from app.i18n import LazyText, select_translation, tr
from app.ui.formatting import format_local_datetime

MAX_LISTED_ALERTS = 50
MAX_TITLE_SUBJECT_LENGTH = 60
MAX_LINE_LENGTH = 500
NOTIFY_TYPES: Mapping[str, NotifyType] = {
    Severity.INFO: "info",
    Severity.WARNING: "warning",
    Severity.CRITICAL: "failure",
}


class ChangedAlert(NamedTuple):
    alert: Alert
    event: AlertEvent

    @property
    def state_label(self) -> LazyText:
        severity = Severity(self.alert.severity).label
        match self.event:
            case AlertEvent.CLEARED if self.alert.is_stale:
                return LazyText("Expired")
            case AlertEvent.CLEARED:
                return LazyText("Cleared")
            case AlertEvent.ESCALATED:
                return LazyText("{severity}, escalated", severity=severity)
            case AlertEvent.DOWNGRADED:
                return LazyText("{severity}, downgraded", severity=severity)
            case AlertEvent.RAISED:
                return severity


def merge_events(events: Sequence[tuple[OutboxEntry, Alert]]) -> list[ChangedAlert]:
    """Reduce outbox entries, oldest first, to one net event per alert, the most urgent first."""
    changes: dict[int, ChangedAlert] = {}
    for entry, alert in events:
        if alert.cleared_at:
            changes[alert.id] = ChangedAlert(alert, AlertEvent.CLEARED)
        elif alert.id not in changes or changes[alert.id].event is not AlertEvent.RAISED:
            changes[alert.id] = ChangedAlert(alert, AlertEvent(entry.event))
    return sorted(
        changes.values(),
        key=lambda change: (change.alert.cleared_at is None, get_urgency(change.alert)),
        reverse=True,
    )


def to_single_line(text: str, max_length: int = MAX_LINE_LENGTH) -> str:
    """Replace line breaks and control characters, with which a name could forge a line."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= max_length else line[: max_length - 1] + "…"


def format_message(alert: Alert) -> str:
    """Return the text of `alert` in the current language, marked if stale or simulated."""
    parts = [select_translation(alert.message)]
    if alert.is_stale:
        parts.append(tr("There is no recent data to confirm this."))
    if alert.is_simulated:
        parts.append(tr("(Simulated data)"))
    return " ".join(parts)


def build_message(territory: Territory, changes: Sequence[ChangedAlert], base_url: str) -> Message:
    """Build the message for a result of `merge_events`. An empty `base_url` omits the link."""
    first = changes[0]
    if len(changes) == 1:
        subject = to_single_line(first.alert.subject, MAX_TITLE_SUBJECT_LENGTH)
        summary = f"{first.state_label} · {AlertType(first.alert.alert_type).label} · {subject}"
        link = first.alert.link
    else:
        counts = Counter(str(change.state_label) for change in changes)
        summary = " · ".join(f"{label} {count:,}" for label, count in counts.items())
        link = f"/alerts?territory={territory.id}"
    if any(change.alert.is_simulated for change in changes):
        summary = f"{tr('(Simulated data)')} {summary}"

    lines = [_format_line(territory, change) for change in changes[:MAX_LISTED_ALERTS]]
    if omitted := changes[MAX_LISTED_ALERTS:]:
        counts = Counter(str(AlertType(change.alert.alert_type).label) for change in omitted)
        types = " · ".join(f"{label} {count:,}" for label, count in counts.items())
        lines.append(tr("And {count:,} more: {types}", count=len(omitted), types=types))
    if base_url:
        lines.append(base_url.rstrip("/") + link)
    notify_type = "success" if first.alert.cleared_at else NOTIFY_TYPES[first.alert.severity]
    return Message(_format_title(territory, summary), "\n".join(lines), notify_type)


def _format_line(territory: Territory, change: ChangedAlert) -> str:
    alert = change.alert
    text = to_single_line(format_message(alert))
    time = format_local_datetime(alert.raised_at, territory)
    if alert.cleared_at:
        text = tr("Its last state: {message}", message=text)
    reference = tr("Alert {number}, raised {time}.", number=alert.id, time=time)
    return f"[{change.state_label}] {text} {reference}"


def _format_title(territory: Territory, summary: str) -> str:
    return f"[Galegrid] {to_single_line(territory.name)}: {summary}"


def build_test_message(territory: Territory, channel_name: str) -> Message:
    body = tr("This is a test of the channel “{name}”. It is not an alert.", name=channel_name)
    return Message(_format_title(territory, tr("Test message")), body, "info")
