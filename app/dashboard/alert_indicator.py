"""The header's summary of the open alerts, which every page shows."""

from collections import Counter

from dash import html

from app.automation.alerts import service
from app.automation.alerts.messages import format_message
from app.automation.alerts.schemas import Severity
from app.db import alerts
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import tr
from app.ui import widgets
from app.ui.navigation import Component, build_url, update_shell
from app.ui.severity import SeverityLevel
from app.web.state import WebState

INDICATOR_ID = "alert-indicator"
ALERTS_PATH = "/alerts"


def build_layout() -> Component:
    return html.Div(id=INDICATOR_ID, role="status")


def build_severity_badge(
    severity: Severity, count: int | None = None, *, is_muted: bool = False
) -> Component:
    """Build the word for `severity` in its color. A muted badge has only an outline."""
    text = str(severity.label) if count is None else f"{severity.label} {count:,}"
    return widgets.build_severity_badge(SeverityLevel(severity), text, is_muted=is_muted)


def update_indicator(state: WebState, territory: Territory) -> None:
    """Show the alerts of `territory`, and a count of those elsewhere."""
    db = state.context.db
    links = [_build_summary(db, territory), _build_other_territories_link(db, territory)]
    update_shell(INDICATOR_ID, children=[link for link in links if link])


def _build_summary(db: Database, territory: Territory) -> Component:
    """Build the counts by severity, and the text of the most urgent unacknowledged alert."""
    open_alerts = service.list_alerts(db, territory.id)
    if not open_alerts:
        return None
    counts = Counter(alert.severity for alert in open_alerts)
    unacknowledged = {alert.severity for alert in open_alerts if not alert.acknowledged_at}
    children = [
        build_severity_badge(severity, counts[severity], is_muted=severity not in unacknowledged)
        for severity in reversed(Severity)
        if counts[severity]
    ]
    text = format_message(open_alerts[0]) if unacknowledged else tr("All acknowledged")
    children.append(html.Span(text, className="alert-text"))
    href = build_url(ALERTS_PATH, territory=territory.id)
    return html.A(children, href=href, title=text, className="alert-summary")


def _build_other_territories_link(db: Database, territory: Territory) -> Component:
    """Link to the user's other territory that has the most severe unacknowledged alert."""
    counts = [
        count
        for count in alerts.count_open_alerts(db)
        if count.territory_id != territory.id
        and count.open_count > count.acknowledged_count
        and count.severity != Severity.INFO
    ]
    if not counts:
        return None
    worst = max(counts, key=lambda count: Severity(count.severity).order)
    total = sum(
        count.open_count - count.acknowledged_count
        for count in counts
        if count.severity == worst.severity
    )
    return html.A(
        [tr("Other territories"), build_severity_badge(Severity(worst.severity), total)],
        href=build_url(ALERTS_PATH, territory=worst.territory_id),
        className="alert-elsewhere",
    )
