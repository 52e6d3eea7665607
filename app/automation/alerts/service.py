"""Listing and acknowledging alerts, for the page, the API and the CLI."""

from datetime import datetime

from app.automation.alerts.lifecycle import get_urgency
from app.automation.alerts.messages import format_message
from app.automation.alerts.schemas import AlertRead, AlertType, Severity
from app.db import alerts
from app.db.alert_tables import Alert
from app.db.database import Database

MAX_CLEARED_ALERTS = 1000


def list_alerts(db: Database, territory_id: int, *, cleared: bool = False) -> list[Alert]:
    """Return the open alerts, or with `cleared` those that were cleared last.

    Open alerts are sorted with the unacknowledged first, then by urgency, then newest first.
    """
    if cleared:
        return alerts.list_cleared_alerts(db, territory_id, MAX_CLEARED_ALERTS)
    return sorted(
        alerts.list_open_alerts(db, territory_id),
        key=lambda alert: (alert.acknowledged_at is None, get_urgency(alert), alert.id),
        reverse=True,
    )


def acknowledge_alert(db: Database, alert_id: int) -> Alert:
    """Acknowledge an alert in the current scope. A repeat keeps the first acknowledgement."""
    alerts.acknowledge_alerts(db, alerts.get_alert(db, alert_id).territory_id, [alert_id])
    return alerts.get_alert(db, alert_id)


def _format_time(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def describe_alert(alert: Alert) -> AlertRead:
    return AlertRead(
        alert_id=alert.id,
        alert_type=AlertType(alert.alert_type),
        subject=alert.subject,
        severity=Severity(alert.severity),
        raised_at=alert.raised_at.isoformat(),
        message=format_message(alert),
        link=alert.link,
        simulated=alert.is_simulated,
        stale=alert.is_stale,
        acknowledged_at=_format_time(alert.acknowledged_at),
        acknowledged_by=alert.acknowledged_by,
        cleared_at=_format_time(alert.cleared_at),
    )
