"""Credentials that authenticate a user: sessions, API tokens, invitations and login links."""

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from secrets import token_urlsafe

from app.accounts.roles import Role, get_role
from app.core.clock import get_current_time
from app.db import users
from app.db.account_tables import Credential, User
from app.db.database import Database, DatabaseUnavailableError

SESSION_IDLE_TIMEOUT = timedelta(hours=24)
VIEWER_IDLE_TIMEOUT = timedelta(days=400)
"""For users with read-only access. This is the maximum cookie lifetime in browsers."""
LINK_LIFETIME = timedelta(days=7)
RENEWAL_INTERVAL = timedelta(hours=1)
MAX_LABEL_LENGTH = 60


@dataclass(frozen=True)
class Principal:
    """An authenticated user, and the credential that authenticated the request."""

    user: User
    credential: Credential

    @property
    def author(self) -> str:
        """The name to record as the author of changes, with the label of an API token."""
        if self.credential.kind == users.TOKEN:
            return f"{self.user.name} ({self.credential.label})"
        return self.user.name


current_principal: ContextVar[Principal] = ContextVar("current_principal")
"""The principal of the current request."""


def _hash_secret(secret: str) -> str:
    """Return the digest to store. Secrets are long and random, so a fast hash is sufficient."""
    return sha256(secret.encode()).hexdigest()


def _get_idle_timeout(user: User) -> timedelta:
    if any(get_role(user, territory) > Role.VIEWER for territory in user.roles):
        return SESSION_IDLE_TIMEOUT
    return VIEWER_IDLE_TIMEOUT


def issue_credential(db: Database, user: User | None, kind: str, label: str = "") -> str:
    """Create a credential and return its secret, of which only the hash is stored."""
    secret = token_urlsafe(32)
    lifetime = _get_idle_timeout(user) if user and kind == users.SESSION else LINK_LIFETIME
    credential = Credential(
        user_id=user.id if user else None,
        kind=kind,
        digest=_hash_secret(secret),
        label="".join(filter(str.isprintable, label.strip()))[:MAX_LABEL_LENGTH],
        expires_at=None if kind == users.TOKEN else get_current_time() + lifetime,
    )
    users.add_credential(db, credential, user.name if user else "")
    return secret


def create_login_path(db: Database, user: User | None, kind: str = users.INVITATION) -> str:
    """Issue a credential and return its sign-in URL path.

    An invitation whose `user` is None creates the first admin.
    """
    return f"/sign-in?key={issue_credential(db, user, kind)}"


def find_credential(db: Database, secret: str, *kinds: str) -> users.CredentialWithUser | None:
    """Return the unexpired credential of one of `kinds` that matches `secret`, with its user."""
    return users.find_credential(db, _hash_secret(secret), kinds)


def authenticate(
    db: Database, secret: str, kind: str, *, is_active: bool = True
) -> Principal | None:
    """Return the principal for `secret`, or None, and extend a session's expiry.

    `is_active` is False for a request that a page may have made by itself. That extends only the
    session of a user with read-only access, such as a wall display.
    """
    credential, user = find_credential(db, secret, kind) or (None, None)
    if not credential or not user:
        return None
    idle_timeout = _get_idle_timeout(user)
    new_expiry = get_current_time() + idle_timeout
    extension = new_expiry - (credential.expires_at or new_expiry)
    can_extend = is_active or idle_timeout == VIEWER_IDLE_TIMEOUT
    # A negative extension shortens the session of a viewer who has been granted a higher role.
    if extension < -RENEWAL_INTERVAL or (can_extend and extension > RENEWAL_INTERVAL):
        with suppress(DatabaseUnavailableError):  # A full disk must not block read access.
            users.renew_credential(db, credential, new_expiry)
    return Principal(user, credential)
