"""The Alerts page: the open and the cleared alerts and, for admins, the channels."""

from collections.abc import Sequence

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, State, ctx, html

from app.accounts.credentials import current_principal
from app.accounts.roles import Role, get_role, require_dispatcher
from app.automation.alerts import service
from app.automation.alerts.messages import format_message
from app.automation.alerts.schemas import AlertType, Severity
from app.dashboard import channels_tab
from app.dashboard.alert_indicator import ALERTS_PATH, build_severity_badge
from app.db.alert_tables import Alert
from app.db.alerts import acknowledge_alerts
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.ui import formatting, tabs, widgets
from app.ui.components import Store
from app.ui.navigation import TERRITORY, Children, Component, Page, PageUrl, navigate
from app.web.state import WebState

PAGE_SIZE = 100
EMPTY_TEXTS = {
    "open": LazyText("No alert is open."),
    "cleared": LazyText("No alert has cleared yet."),
}


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    tab_labels = {"open": tr("Open alerts"), "cleared": tr("Cleared")}
    if get_role(current_principal.get().user, territory.id) >= Role.ADMIN:
        tab_labels["channels"] = tr("Channels")
    selected_tab = tabs.get_selected_tab(url, tab_labels)
    build_href = widgets.make_url_builder(ALERTS_PATH, territory=territory.id, view=selected_tab)
    if selected_tab == "channels":
        body = channels_tab.build_tab(state.context, territory)
    else:
        alerts = service.list_alerts(
            state.context.db, territory.id, cleared=selected_tab == "cleared"
        )
        if alerts:
            body = _build_list(territory, alerts, url.get_int("start") or 0, build_href)
        else:
            body = [html.P(str(EMPTY_TEXTS[selected_tab]), className="empty-state")]
    tab_bar = tabs.build_link_tabs(tab_labels, selected_tab, build_href, title=tr("Alerts"))
    return html.Div([tab_bar, html.Section(body, className="card")], className="column")


def _build_list(
    territory: Territory, alerts: Sequence[Alert], start: int, build_href: widgets.UrlBuilder
) -> list[Component]:
    """Build the page of `alerts` that begins at index `start`, or the first if that is too high."""
    start = start if start < len(alerts) else 0
    end = min(start + PAGE_SIZE, len(alerts))
    rows = [_build_row(territory, alert) for alert in alerts[start:end]]
    headings = [tr("No."), tr("Severity"), tr("Type"), tr("Alert"), tr("Raised"), tr("Status")]
    toolbar: list[Component] = [
        html.Span(
            tr("{first:,} to {last:,} of {count:,}", first=start + 1, last=end, count=len(alerts)),
            className="dimmed",
        )
    ]
    if start:
        href = build_href(start=max(start - PAGE_SIZE, 0))
        toolbar.append(html.A(tr("Previous page"), href=href, className="link"))
    if end < len(alerts):
        toolbar.append(html.A(tr("Next page"), href=build_href(start=end), className="link"))
    if alert_ids := [
        item.id for item in alerts if not item.acknowledged_at and not item.cleared_at
    ]:
        button = dmc.Button(
            tr("Acknowledge all {count:,}", count=len(alert_ids)),
            id="alerts-acknowledge-all",
            variant="default",
            size="xs",
            className=widgets.DISPATCHER_ONLY_CLASS,
        )
        toolbar += [widgets.build_spacer(), button, Store(id="alerts-listed", data=alert_ids)]
    table = widgets.build_table(headings, rows, id="alert-list")
    return [html.Div(toolbar, className="toolbar"), table]


def _build_row(territory: Territory, alert: Alert) -> list[Children]:
    is_muted = bool(alert.acknowledged_at or alert.cleared_at)
    return [
        alert.id,
        build_severity_badge(Severity(alert.severity), is_muted=is_muted),
        str(AlertType(alert.alert_type).label),
        html.A(format_message(alert), href=alert.link, className="link wrap-text"),
        formatting.format_local_datetime(alert.raised_at, territory),
        _build_status(territory, alert),
    ]


def _build_status(territory: Territory, alert: Alert) -> Children:
    lines = []
    if alert.cleared_at:
        time = formatting.format_local_datetime(alert.cleared_at, territory)
        is_expired = alert.is_stale
        lines.append(
            tr("Expired {time}", time=time) if is_expired else tr("Cleared {time}", time=time)
        )
    if alert.acknowledged_at:
        time = formatting.format_local_datetime(alert.acknowledged_at, territory)
        lines.append(tr("Acknowledged by {name}, {time}", name=alert.acknowledged_by, time=time))
    if lines:
        return [html.Div(line, className="dimmed") for line in lines]
    return html.Button(
        tr("Acknowledge"),
        id={"acknowledge": alert.id},
        className=f"button {widgets.DISPATCHER_ONLY_CLASS}",
    )


def register_callbacks(app: Dash, state: WebState) -> None:
    db = state.context.db
    channels_tab.register_callbacks(app, state)

    @app.callback(Input({"acknowledge": ALL}, "n_clicks"), TERRITORY, prevent_initial_call=True)
    @require_dispatcher
    def acknowledge_one(_click_counts: list[int | None], territory_id: int) -> None:
        # A refreshed list triggers this too, with no click.
        if ctx.triggered_id and len(ctx.triggered) == 1 and ctx.triggered[0]["value"]:
            acknowledge_alerts(db, territory_id, [ctx.triggered_id["acknowledge"]])
            navigate()

    @app.callback(
        Input("alerts-acknowledge-all", "n_clicks"),
        State("alerts-listed", "data"),
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_dispatcher
    def acknowledge_listed(
        click_count: int | None, alert_ids: list[int], territory_id: int
    ) -> None:
        """Acknowledge the alerts that the page has listed, and none that were raised since."""
        if click_count:
            acknowledge_alerts(db, territory_id, alert_ids)
            navigate()


ALERTS_PAGE = Page(
    ALERTS_PATH,
    LazyText("Alerts"),
    "warning",
    build_layout,
    register_callbacks,
    topics=["alerts", "channels"],
)
