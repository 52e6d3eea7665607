"""User management: names, roles and passwords."""

from typing import Annotated

from pwdlib import PasswordHash
from pydantic import Field

from app.accounts.roles import ALL_TERRITORIES, ROLE_LABELS, Role, get_role
from app.core.errors import AppError
from app.core.names import find_by_name, is_same_name
from app.core.schema import Schema
from app.db import territories, users
from app.db.account_tables import Credential, User
from app.db.database import Database
from app.db.tables import Territory
from app.i18n import LazyText

MAX_NAME_LENGTH = 60
MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 200
PASSWORD_HASHER = PasswordHash.recommended()


def find_user(db: Database, name: str) -> User:
    """Return the user called `name`, or raise `unknown_user`."""
    return find_by_name(users.list_users(db), name, "unknown_user", LazyText("user"))


def build_user(db: Database, name: str) -> User:
    """Validate `name` and return an unsaved user without a password or roles."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        text = LazyText("Give a name of up to {limit} characters.", limit=MAX_NAME_LENGTH)
        raise AppError("bad_name", text)
    if any(is_same_name(user.name, name) for user in users.list_users(db)):
        raise AppError("user_exists", LazyText("There is already a user “{name}”.", name=name))
    return User(name=name, password_hash=None, roles={})


def grant_role(db: Database, user: User, role: Role, territory: Territory | None) -> User:
    """Set the user's role in `territory`, or globally if it is None. `Role.NONE` revokes it.

    Raise AppError if a higher global role would override the role in `territory`.
    """
    global_role = get_role(user, ALL_TERRITORIES)
    if territory and role < global_role:
        text = LazyText(
            "{name} has the role “{role}” in all territories, which also applies here. "
            "Lower that role first.",
            name=user.name,
            role=ROLE_LABELS[global_role],
        )
        raise AppError("role_overridden", text)
    territory_key = str(territory.id) if territory else ALL_TERRITORIES
    territory_name = territory.name if territory else ALL_TERRITORIES
    roles = user.roles | {territory_key: str(role)}
    user.roles = {key: role_name for key, role_name in roles.items() if role_name != str(Role.NONE)}
    saved_user = users.save_user(db, user, f"{role} in {territory_name}")
    assert saved_user
    return saved_user


def hash_password(password: str) -> str:
    """Validate the length of `password` and return its hash."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        text = LazyText(
            "A password needs {minimum} to {maximum} characters.",
            minimum=MIN_PASSWORD_LENGTH,
            maximum=MAX_PASSWORD_LENGTH,
        )
        raise AppError("bad_password", text)
    return PASSWORD_HASHER.hash(password)


def set_password(
    db: Database,
    user: User,
    password: str,
    invitation: Credential | None = None,
    current_session: Credential | None = None,
    *,
    keep_tokens: bool = False,
) -> User:
    """Save the password, and revoke the user's links and sessions except `current_session`.

    Replacing a password also revokes the API tokens, unless `keep_tokens` is set. An `invitation`
    is consumed, and raises `AppError` if it already was.
    """
    revoke_tokens = user.password_hash is not None and not keep_tokens
    user.password_hash = hash_password(password)
    saved_user = users.save_user(db, user, "new password", invitation)
    if saved_user is None:
        raise create_expired_link_error()
    credentials_to_revoke = [
        credential
        for credential in users.list_credentials(db, saved_user)
        if (revoke_tokens or credential.kind != users.TOKEN)
        and (current_session is None or credential.id != current_session.id)
    ]
    users.revoke_credentials(db, saved_user, credentials_to_revoke)
    return saved_user


def create_expired_link_error() -> AppError:
    text = LazyText("This link has been used, or has expired. Ask for a new one.")
    return AppError("stranger", text)


class UserRead(Schema):
    roles: dict[str, str]
    """Role names by territory name."""
    session_count: Annotated[int, Field(alias="sign_ins")]
    token_labels: Annotated[list[str], Field(alias="tokens")]


def describe_user(db: Database, user: User) -> UserRead:
    territory_names = {
        str(territory.id): territory.name for territory in territories.list_territories(db)
    }
    credentials = users.list_credentials(db, user)
    return UserRead(
        roles={territory_names.get(key, key): role for key, role in user.roles.items()},
        session_count=sum(credential.kind == users.SESSION for credential in credentials),
        token_labels=[
            credential.label for credential in credentials if credential.kind == users.TOKEN
        ],
    )
