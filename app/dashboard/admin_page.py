"""The Admin page: the audit log and, for global admins, user management."""

from collections.abc import Mapping
from urllib.parse import urljoin

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, State, ctx, html, set_props

from app.accounts import credentials
from app.accounts.credentials import current_principal
from app.accounts.roles import (
    ALL_TERRITORIES,
    ROLE_LABELS,
    Role,
    get_permitted_territories,
    require_global_admin,
)
from app.accounts.users import build_user, find_user, grant_role
from app.core import scope
from app.core.errors import AppError
from app.core.names import is_same_name
from app.dashboard import audit_text
from app.db import audit, territories, users
from app.db.account_tables import User
from app.db.database import Database
from app.db.idempotency import claim_key
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.services.context import AppContext
from app.ui import formatting, forms, tabs, widgets
from app.ui.navigation import (
    LOCATION,
    TERRITORY,
    Children,
    Component,
    Location,
    Page,
    PageUrl,
    build_url,
)
from app.web.state import WebState

PATH = "/admin"
AUDIT_PAGE_SIZE = 100


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    db = state.context.db
    user = current_principal.get().user
    tab_labels = {"audit": tr("Audit log")}
    if require_global_admin.is_granted_to(user):
        tab_labels["users"] = tr("Users")
    selected_tab = tabs.get_selected_tab(url, tab_labels)
    with scope.use_scope(territories=get_permitted_territories(user, Role.ADMIN)):
        if selected_tab == "users":
            body = _build_users_tab(db, territory.id)
        else:
            body = _build_audit_tab(state.context, territory, url.get_int("before"))
    build_href = widgets.make_url_builder(PATH, territory=territory.id)
    tab_bar = tabs.build_link_tabs(tab_labels, selected_tab, build_href, title=tr("Admin"))
    card = html.Section(body, id="admin-body", className="card")
    return html.Div([tab_bar, card], className="column")


def _build_audit_tab(
    context: AppContext, territory: Territory, before_id: int | None
) -> list[Component]:
    """Build one page of the audit entries that precede `before_id`, newest first."""
    db = context.db
    territory_names = {record.id: record.name for record in territories.list_territories(db)}
    entries = audit.list_entries(db, AUDIT_PAGE_SIZE, before_id)
    rows = [
        [
            formatting.format_local_datetime(entry.created_at, territory),
            audit_text.format_author(entry.author),
            str(audit.ACTIONS[entry.action]),
            territory_names.get(entry.territory_id or 0),
            audit_text.format_detail(context, entry.action, entry.detail),
        ]
        for entry in entries
    ]
    headings = [tr("Time"), tr("User"), tr("Action"), tr("Territory"), tr("Details")]
    children = [widgets.build_table(headings, rows, id="audit")]
    if len(entries) == AUDIT_PAGE_SIZE:
        next_page_url = build_url(PATH, territory=territory.id, before=entries[-1].id)
        children.append(html.A(tr("Older"), href=next_page_url, className="link"))
    return children


def _build_users_tab(
    db: Database, territory_id: int, invitation: Children = None
) -> list[Component]:
    territory_labels = {ALL_TERRITORIES: tr("All territories")}
    for territory in territories.list_territories(db):
        territory_labels[str(territory.id)] = territory.name
    role_labels = {str(role): str(label) for role, label in ROLE_LABELS.items()}
    role_labels[str(Role.NONE)] = tr("No role")
    all_users = users.list_users(db)
    controls = [
        dmc.Autocomplete(
            id="user-name",
            label=tr("User (new or existing)"),
            data=[user.name for user in all_users],
        ),
        _build_select("user-role", tr("Role"), role_labels, str(Role.VIEWER)),
        _build_select("user-territory", tr("Territory"), territory_labels, str(territory_id)),
        dmc.Button(tr("Grant"), id="user-grant"),
        forms.build_key_store("user-grant-key"),
    ]
    rows: list[list[Children]] = []
    for user in all_users:
        roles = [
            html.Div(f"{territory_labels[territory_key]}: {role_labels[role]}")
            for territory_key, role in user.roles.items()
        ]
        credential_count = sum(
            credential.kind in (users.SESSION, users.TOKEN)
            for credential in users.list_credentials(db, user)
        )
        actions = None if _is_current_user(user) else _build_user_actions(user)
        rows.append([user.name, roles, credential_count, actions])
    headings = [tr("User name"), tr("Role"), tr("Sign-ins and API tokens"), ""]
    return [
        forms.build_form(controls, mb="sm"),
        html.Div(invitation),
        widgets.build_table(headings, rows, id="users"),
    ]


def _is_current_user(user: User) -> bool:
    return user.id == current_principal.get().user.id


def _build_select(select_id: str, label: str, options: Mapping[str, str], value: str) -> Component:
    select: Component = dmc.Select(
        id=select_id,
        label=label,
        data=widgets.to_options(options),
        value=value,
        allowDeselect=False,
    )
    return select


def _build_user_actions(user: User) -> Component:
    def build_button(action: str, label: str, question: str) -> Component:
        button_id = {"user": user.name, "action": action}
        return widgets.build_confirm_button(label, question, button_id, role_class="")

    buttons = [
        build_button(
            "invite",
            tr("Password link"),
            tr("Create a link at which {name} sets a new password?", name=user.name),
        ),
        build_button(
            "revoke",
            tr("Sign out everywhere"),
            tr("End all the sign-ins and tokens of {name}?", name=user.name),
        ),
        build_button("remove", tr("Remove"), tr("Remove {name}?", name=user.name)),
    ]
    group: Component = dmc.Group(buttons, gap=0, justify="end")
    return group


def _create_invitation(db: Database, user: User, location: Location) -> Children:
    """Issue a single-use link at which `user` sets a password, and return its display."""
    link = urljoin(location["href"], credentials.create_login_path(db, user))
    hint = tr("Send this link to {name}. It works once, within 7 days.", name=user.name)
    return [html.P(hint), widgets.build_secret_display(link)]


def _find_or_build_user(db: Database, name: str, role: Role) -> User:
    """Return the user to grant `role` to. Revoking a role never creates a user."""
    is_known = any(is_same_name(user.name, name) for user in users.list_users(db))
    if not is_known and role is not Role.NONE:
        return build_user(db, name)
    user = find_user(db, name)
    if _is_current_user(user):
        raise AppError("own_role", LazyText("Ask another admin to change your own role."))
    return user


def register_callbacks(app: Dash, state: WebState) -> None:
    db = state.context.db

    @app.callback(
        Input("user-grant", "n_clicks"),
        State("user-name", "value"),
        State("user-role", "value"),
        State("user-territory", "value"),
        State("user-grant-key", "data"),
        LOCATION,
        TERRITORY,
        running=forms.disable_while_running("user-grant"),
        prevent_initial_call=True,
    )
    @require_global_admin
    def grant_user_role(
        _click_count: int,
        name: str | None,
        role_name: str,
        territory_key: str,
        form_key: str,
        location: Location,
        territory_id: int,
    ) -> None:
        with claim_key(db, form_key) as is_first_submission:
            if not is_first_submission:
                return
            role = Role[role_name.upper()]
            user = _find_or_build_user(db, name or "", role)
            is_new_user = user.id is None
            territory = None
            if territory_key != ALL_TERRITORIES:
                territory = territories.get_territory(db, int(territory_key))
            user = grant_role(db, user, role, territory)
            invitation = _create_invitation(db, user, location) if is_new_user else None
        set_props("admin-body", {"children": _build_users_tab(db, territory_id, invitation)})

    @app.callback(
        Input({"user": ALL, "action": ALL}, "n_clicks"),
        LOCATION,
        TERRITORY,
        prevent_initial_call=True,
    )
    @require_global_admin
    def apply_user_action(
        click_counts: list[int | None], location: Location, territory_id: int
    ) -> None:
        if not any(click_counts):
            return
        user = find_user(db, ctx.triggered_id["user"])
        invitation = None
        match ctx.triggered_id["action"]:
            case "invite":
                invitation = _create_invitation(db, user, location)
            case "revoke":
                users.revoke_credentials(db, user, users.list_credentials(db, user))
            case "remove":
                users.delete_user(db, user)
        set_props("admin-body", {"children": _build_users_tab(db, territory_id, invitation)})


ADMIN_PAGE = Page(
    PATH, LazyText("Admin"), "admin", build_layout, register_callbacks, min_role=Role.ADMIN
)
