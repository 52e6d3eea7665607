"""The `galegrid user` commands."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer, prompt

from app.cli.console import print_summary
from app.cli.options import JsonOption, open_context

if TYPE_CHECKING:
    from app.db.account_tables import User
    from app.services.context import AppContext

RoleOption = Annotated[Literal["viewer", "dispatcher", "admin", "none"], Option("--role")]
TerritoryOption = Annotated[
    str | None, Option("--territory", "-t", help="Default: all territories.")
]
PasswordStdinOption = Annotated[
    bool, Option("--password-stdin", help="Read the password from standard input.")
]

cli = Typer(help="Manage accounts, roles and API tokens.", no_args_is_help=True)


def _load_user(name: str) -> tuple[AppContext, User]:
    from app.accounts.users import find_user

    context = open_context(with_tasks=False)
    return context, find_user(context.db, name)


def _save_role(context: AppContext, user: User, role_name: str, territory_name: str | None) -> User:
    from app.accounts import users
    from app.accounts.roles import Role
    from app.services.territories import find_territory

    territory = find_territory(context, territory_name) if territory_name else None
    return users.grant_role(context.db, user, Role[role_name.upper()], territory)


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return str(prompt("Password", hide_input=True, confirmation_prompt=True))


@cli.command("add")
def add_user(
    name: str,
    role: RoleOption,
    territory_name: TerritoryOption = None,
    password_stdin: PasswordStdinOption = False,
) -> None:
    """Add a user, and print the one-time link at which they set their password."""
    from app.accounts import users

    context = open_context(with_tasks=False)
    user = users.build_user(context.db, name)
    if password_stdin:
        user.password_hash = users.hash_password(_read_password(from_stdin=True))
    _save_role(context, user, role, territory_name)
    if not password_stdin:
        invite_user(name)


@cli.command("invite")
def invite_user(name: str) -> None:
    """Print a one-time link at which a user sets a new password."""
    from app.accounts import credentials

    context, user = _load_user(name)
    base_url = context.settings.url.rstrip("/") or "http://127.0.0.1:8050"
    print(base_url + credentials.create_login_path(context.db, user))


@cli.command("password")
def set_password(name: str, password_stdin: PasswordStdinOption = False) -> None:
    """Set a user's password, which revokes their sessions and API tokens."""
    from app.accounts import users

    context, user = _load_user(name)
    users.set_password(context.db, user, _read_password(password_stdin))
    print(f"{user.name} has a new password.")


@cli.command("grant")
def grant_role(name: str, role: RoleOption, territory_name: TerritoryOption = None) -> None:
    """Give a user a role in a territory. The role `none` removes it."""
    context, user = _load_user(name)
    user = _save_role(context, user, role, territory_name)
    print(f"{user.name}'s role in {territory_name or 'all territories'} is {role}.")


@cli.command("token")
def create_token(
    name: str, label: Annotated[str, Option(help="The token's purpose.")] = "script"
) -> None:
    """Print a new API token, which has the user's roles."""
    from app.accounts import credentials
    from app.db.users import TOKEN

    context, user = _load_user(name)
    print(credentials.issue_credential(context.db, user, TOKEN, label))


@cli.command("revoke")
def revoke_credentials(name: str) -> None:
    """Revoke all of a user's sessions, tokens and links."""
    from app.db import users

    context, user = _load_user(name)
    users.revoke_credentials(context.db, user, users.list_credentials(context.db, user))
    print(f"{user.name} is signed out everywhere.")


@cli.command("remove")
def remove_user(name: str) -> None:
    """Remove a user. Their entries stay in the audit log."""
    from app.db import users

    context, user = _load_user(name)
    users.delete_user(context.db, user)
    print(f"{user.name} is removed.")


@cli.command("list")
def list_users(as_json: JsonOption = False) -> None:
    """List the users."""
    from app.accounts.users import describe_user
    from app.db import users

    db = open_context(with_tasks=False).db
    descriptions = {user.name: describe_user(db, user).to_json() for user in users.list_users(db)}
    print_summary(descriptions, as_json)
