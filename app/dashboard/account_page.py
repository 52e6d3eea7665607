"""The Account page: the current user's password, sessions and API tokens."""

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, Output, State, ctx, html
from dash.exceptions import PreventUpdate

from app.accounts import credentials
from app.accounts.credentials import current_principal
from app.accounts.roles import require_viewer
from app.accounts.users import set_password
from app.db import users
from app.db.idempotency import claim_key
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.ui import formatting, forms, widgets
from app.ui.navigation import Component, Page, PageUrl, navigate, notify
from app.web import sign_in
from app.web.state import WebState

CREDENTIAL_LABELS = {users.SESSION: LazyText("Sign-in"), users.TOKEN: LazyText("API token")}


def build_layout(state: WebState, territory: Territory | None, _url: PageUrl) -> Component:
    """Build the page. `territory` is None for a user who has no role in any."""
    user = current_principal.get().user
    sign_out_form = html.Form(
        html.Button(tr("Sign out"), className="button"), action=sign_in.SIGN_OUT_PATH, method="POST"
    )
    password_form = _build_password_form() if user.password_hash else None
    token_controls = [
        dmc.TextInput(id="account-token-label", label=tr("Purpose of the token"), flex=1),
        dmc.Button(tr("Create a token"), id="account-create-token", variant="default"),
        forms.build_key_store("account-token-key"),
    ]
    cards = [
        widgets.build_card(user.name, password_form, actions=[sign_out_form]),
        widgets.build_card(
            tr("Sign-ins and API tokens"),
            html.Div([_build_credential_table(state, territory), html.Div(id="account-secret")]),
            forms.build_form(token_controls, mt="sm"),
        ),
    ]
    return html.Div(cards, className="column narrow")


def _build_password_form() -> Component:
    controls = [
        dmc.PasswordInput(
            id="account-current-password",
            label=tr("Current password"),
            autoComplete="current-password",
        ),
        dmc.PasswordInput(
            id="account-new-password",
            label=sign_in.format_new_password_label(),
            autoComplete="new-password",
        ),
        dmc.Button(tr("Change the password"), id="account-change-password", variant="default"),
    ]
    revoke_tokens = dmc.Checkbox(
        id="account-revoke-tokens", label=tr("Also revoke my API tokens"), checked=False, mt="sm"
    )
    return html.Div([forms.build_form(controls, grow=True), revoke_tokens])


def _build_credential_table(state: WebState, territory: Territory | None) -> Component:
    principal = current_principal.get()
    rows: list[list[Component]] = []
    for credential in users.list_credentials(state.context.db, principal.user):
        if credential.kind not in CREDENTIAL_LABELS:
            continue
        if credential.id == principal.credential.id:
            action = tr("Current session")
        else:
            action = dmc.Button(
                tr("Revoke"),
                id={"revoke": credential.id},
                variant="subtle",
                color="red",
                size="compact-xs",
            )
        if territory:
            created_at = formatting.format_local_datetime(credential.created_at, territory)
        else:
            created_at = f"{credential.created_at:%Y-%m-%d %H:%M} UTC"
        rows.append([str(CREDENTIAL_LABELS[credential.kind]), credential.label, created_at, action])
    return widgets.build_table([tr("Kind"), tr("Address or purpose"), tr("Since"), ""], rows)


def register_callbacks(app: Dash, state: WebState) -> None:
    db = state.context.db

    @app.callback(
        Input("account-change-password", "n_clicks"),
        State("account-current-password", "value"),
        State("account-new-password", "value"),
        State("account-revoke-tokens", "checked"),
        running=forms.disable_while_running("account-change-password"),
        prevent_initial_call=True,
    )
    @require_viewer
    def change_password(
        _click_count: int,
        current_password: str | None,
        new_password: str | None,
        revoke_tokens: bool,
    ) -> None:
        principal = current_principal.get()
        user = state.authenticator.authenticate(principal.user.name, current_password or "")
        set_password(
            db,
            user,
            new_password or "",
            current_session=principal.credential,
            keep_tokens=not revoke_tokens,
        )
        notify(tr("The password is changed, and your other sign-ins have ended."), "green")
        navigate()

    @app.callback(
        Output("account-secret", "children"),
        Input("account-create-token", "n_clicks"),
        State("account-token-label", "value"),
        State("account-token-key", "data"),
        running=forms.disable_while_running("account-create-token"),
        prevent_initial_call=True,
    )
    @require_viewer
    def create_token(_click_count: int, label: str | None, form_key: str) -> Component:
        user = current_principal.get().user
        with claim_key(db, form_key) as is_first_submission:
            if not is_first_submission:
                raise PreventUpdate
            secret = credentials.issue_credential(db, user, users.TOKEN, label or "script")
        forms.renew_key("account-token-key")
        return widgets.build_secret_display(secret)

    @app.callback(Input({"revoke": ALL}, "n_clicks"), prevent_initial_call=True)
    @require_viewer
    def revoke_credential(click_counts: list[int | None]) -> None:
        if not any(click_counts):
            return
        user = current_principal.get().user
        matches = [
            credential
            for credential in users.list_credentials(db, user)
            if credential.id == ctx.triggered_id["revoke"]
        ]
        users.revoke_credentials(db, user, matches)
        navigate()


ACCOUNT_PAGE = Page(
    "/account", LazyText("Account"), "account", build_layout, register_callbacks, topics=()
)
