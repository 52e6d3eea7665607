"""The Alerts page's Channels tab, on which an admin adds, tests and removes channels."""

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, State, ctx, html

from app.accounts.roles import require_admin
from app.automation.alerts import channels
from app.automation.alerts.schemas import ChannelCreate, Severity
from app.db.alert_tables import Channel
from app.db.channels import delete_channel, list_channels
from app.db.idempotency import claim_key
from app.db.tables import Territory
from app.db.territories import get_territory
from app.i18n import LANGUAGES, Language, get_language, tr
from app.services.context import AppContext
from app.ui import formatting, forms, widgets
from app.ui.navigation import TERRITORY, Children, Component, navigate, notify
from app.web.state import WebState


def build_tab(context: AppContext, territory: Territory) -> list[Component]:
    introduction = tr(
        "A channel sends this territory's alerts to e-mail, a webhook or a chat service. "
        "Put its Apprise URL in an environment variable of the server, and name that variable here."
    )
    severity_labels = {str(severity): severity.label for severity in Severity}
    controls = [
        dmc.TextInput(id="channel-name", label=tr("Name")),
        dmc.TextInput(
            id="channel-variable", label=tr("Environment variable"), placeholder="ALERT_MAIL_URL"
        ),
        dmc.Select(
            id="channel-language",
            label=tr("Language"),
            data=widgets.to_options(LANGUAGES),
            value=get_language(),
            allowDeselect=False,
        ),
        dmc.Select(
            id="channel-severity",
            label=tr("Lowest severity"),
            data=widgets.to_options(severity_labels),
            value=Severity.WARNING.value,
            allowDeselect=False,
        ),
        dmc.Button(tr("Add channel"), id="channel-add"),
        forms.build_key_store("channel-key"),
    ]
    children = [html.P(introduction), forms.build_form(controls, my="sm")]
    rows = [
        _build_row(context, territory, item) for item in list_channels(context.db, territory.id)
    ]
    if not rows:
        return [*children, widgets.build_caption(tr("There is no channel, so nothing is sent."))]
    headings = [
        tr("Name"),
        tr("Environment variable"),
        tr("Language"),
        tr("Lowest severity"),
        tr("Last message"),
        tr("Waiting to be sent"),
        "",
        "",
    ]
    return [*children, widgets.build_table(headings, rows, id="channel-list")]


def _build_row(context: AppContext, territory: Territory, channel: Channel) -> list[Children]:
    description = channels.describe_channel(context, channel)
    last_sent = formatting.BLANK
    if channel.last_sent_at:
        last_sent = formatting.format_local_datetime(channel.last_sent_at, territory)
    buttons = [
        dmc.Button(
            tr("Send a test"),
            id={"channel": channel.name, "action": "test"},
            variant="subtle",
            size="compact-xs",
        ),
        widgets.build_confirm_button(
            tr("Remove"),
            tr("Remove {name}?", name=channel.name),
            {"channel": channel.name, "action": "remove"},
            role_class="",
        ),
    ]
    return [
        channel.name,
        channel.url_variable,
        LANGUAGES[channel.language],
        str(description.min_severity.label),
        last_sent,
        formatting.format_count(description.pending_count),
        widgets.build_warning(description.error) if description.error else None,
        dmc.Group(buttons, gap=0, justify="end", wrap="nowrap"),
    ]


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context

    @app.callback(
        Input("channel-add", "n_clicks"),
        State("channel-name", "value"),
        State("channel-variable", "value"),
        State("channel-language", "value"),
        State("channel-severity", "value"),
        State("channel-key", "data"),
        TERRITORY,
        running=forms.disable_while_running("channel-add"),
        prevent_initial_call=True,
    )
    @require_admin
    def add_channel(
        click_count: int | None,
        name: str | None,
        url_variable: str | None,
        language: Language,
        severity: str,
        form_key: str,
        territory_id: int,
    ) -> None:
        if not click_count:
            return
        request = ChannelCreate(
            name=name or "",
            url_variable=url_variable or "",
            language=language,
            min_severity=Severity(severity),
        )
        with claim_key(context.db, form_key) as is_first:
            if is_first:
                channels.add_channel(context, get_territory(context.db, territory_id), request)
        navigate()

    @app.callback(
        Input({"channel": ALL, "action": ALL}, "n_clicks"), TERRITORY, prevent_initial_call=True
    )
    @require_admin
    def apply_channel_action(_click_counts: list[int | None], territory_id: int) -> None:
        # A refreshed list or an opened popover triggers this too, with no click.
        if not ctx.triggered_id or len(ctx.triggered) > 1 or not ctx.triggered[0]["value"]:
            return
        territory = get_territory(context.db, territory_id)
        channel = channels.find_channel(context, territory, ctx.triggered_id["channel"])
        if ctx.triggered_id["action"] == "test":
            channels.send_test_message(context, channel)
            notify(tr("The test message was sent."), "green")
        else:
            delete_channel(context.db, channel)
        navigate()
