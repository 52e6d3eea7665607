"""The state machine of an alert: raised, escalated, downgraded, stale and cleared."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from app.automation.alerts.conditions import AlertKey, Condition, Findings
from app.automation.alerts.schemas import AlertEvent, AlertType, Severity
from app.core.clock import get_current_time
from app.db.alert_tables import Alert
from app.db.alerts import AlertChanges, Notification

DEADBAND_TIMEOUT = timedelta(hours=2)
"""How long a value inside the deadband keeps its alert."""
STALE_TIMEOUT = timedelta(days=7)
"""An acknowledged alert that has been stale this long expires, with no notification."""


def _get_priority(item: Alert | Condition) -> tuple[int, int]:
    """Return a sort key by which the worse of two states is the greater."""
    return Severity(item.severity).order, item.rank


def get_urgency(alert: Alert) -> tuple[int, int]:
    """Return a sort key by severity and then by type, in the order of `AlertType`."""
    return Severity(alert.severity).order, -list(AlertType).index(AlertType(alert.alert_type))


def _index_by_key(conditions: Iterable[Condition]) -> dict[AlertKey, Condition]:
    return {condition.key: condition for condition in sorted(conditions, key=_get_priority)}


def reconcile_alerts(
    territory_id: int, open_alerts: Sequence[Alert], findings: Findings, changes: AlertChanges
) -> None:
    """Apply a rule's `findings` to its `open_alerts` in memory, and add the result to `changes`."""
    active = _index_by_key(findings.active)
    marginal = _index_by_key(findings.marginal)
    for alert in open_alerts:
        key = AlertKey.from_alert(alert)
        previous_state = dict(vars(alert))
        previous_severity = Severity(alert.severity)
        event = _advance_alert(alert, active.pop(key, None), marginal.get(key), findings)
        if vars(alert) != previous_state:
            changes.alerts.append(alert)
        if event:
            # A channel that was told of an alert is also told when it is downgraded.
            severities = {*previous_severity.list_up_to(), *Severity(alert.severity).list_up_to()}
            changes.notifications.append(Notification(alert, event, severities))
    for key, condition in active.items():
        alert = Alert(territory_id=territory_id, **key._asdict())
        _apply_condition(alert, condition)
        changes.alerts.append(alert)
        severities = set(condition.severity.list_up_to())
        changes.notifications.append(Notification(alert, AlertEvent.RAISED, severities))


def _advance_alert(
    alert: Alert, active: Condition | None, marginal: Condition | None, findings: Findings
) -> AlertEvent | None:
    """Move the open `alert` to its next state, and return the event to notify channels of."""
    now = get_current_time()
    priority = _get_priority(alert)
    if active and _get_priority(active) >= priority:
        _apply_condition(alert, active)
        if _get_priority(active) == priority:
            return None
        alert.acknowledged_at = None
        alert.acknowledged_by = None
        return AlertEvent.ESCALATED

    alert.is_stale = findings.is_stale(alert)
    alert.unconfirmed_since = alert.unconfirmed_since or now
    duration = now - alert.unconfirmed_since
    if alert.is_stale:
        if alert.acknowledged_at and duration >= STALE_TIMEOUT:
            alert.cleared_at = now
        return None
    if marginal and _get_priority(marginal) >= priority and duration < DEADBAND_TIMEOUT:
        alert.message = marginal.message.get_translations()
        return None
    if active:
        _apply_condition(alert, active)
        return AlertEvent.DOWNGRADED
    alert.cleared_at = now
    return AlertEvent.CLEARED


def _apply_condition(alert: Alert, condition: Condition) -> None:
    alert.severity = condition.severity
    alert.rank = condition.rank
    alert.message = condition.message.get_translations()
    alert.link = condition.link
    alert.is_simulated = condition.is_simulated
    alert.is_stale = False
    alert.unconfirmed_since = None
