"""Queries on users and their credentials."""

from datetime import datetime

from sqlalchemy import bindparam, delete, or_, select, update

from app.core.clock import get_current_time
from app.core.scope import use_scope
from app.db import audit
from app.db.account_tables import Credential, User
from app.db.database import Database

# The stored values of `Credential.kind`.
SESSION = "sign-in"
TOKEN = "token"
INVITATION = "invitation"
"""A one-time link that sets a password."""
LOGIN_LINK = "pass"
"""A link that signs in without a password."""

IS_UNEXPIRED = or_(Credential.expires_at.is_(None), Credential.expires_at > bindparam("now"))
CREDENTIAL_QUERY = (
    select(Credential, User)
    .outerjoin(User)
    .where(Credential.digest == bindparam("digest"), IS_UNEXPIRED)
)
"""Built once, because every request runs it."""

type CredentialWithUser = tuple[Credential, User | None]


def list_users(db: Database) -> list[User]:
    with db.begin_transaction() as session:
        return list(session.scalars(select(User).order_by(User.name)))


def save_user(
    db: Database, user: User, audit_detail: str, invitation: Credential | None = None
) -> User | None:
    """Insert or update `user`, and consume `invitation` in the same transaction.

    Return None if a concurrent request has already consumed the invitation.
    """
    with db.begin_transaction() as session:
        if invitation:
            query = delete(Credential).filter_by(id=invitation.id).returning(Credential.id)
            if session.scalar(query) is None:
                return None
        session.add(audit.create_entry("user", None, f"{user.name}:", audit_detail))
        return session.merge(user)


def delete_user(db: Database, user: User) -> None:
    with db.begin_transaction() as session:
        session.execute(delete(Credential).filter_by(user_id=user.id))
        session.execute(delete(User).filter_by(id=user.id))
        session.add(audit.create_entry("user", None, f"{user.name}: removed"))


def add_credential(db: Database, credential: Credential, user_name: str) -> None:
    """Store `credential` and delete expired ones. A link replaces the user's link of that kind."""
    is_obsolete = Credential.expires_at < get_current_time()
    if credential.kind in (INVITATION, LOGIN_LINK):
        has_same_kind = Credential.kind == credential.kind
        is_obsolete |= has_same_kind & (Credential.user_id == credential.user_id)
    if credential.kind == SESSION:
        entry = audit.create_entry("sign_in", None, credential.label)
    else:
        entry = audit.create_entry("credential", None, user_name, credential.kind, credential.label)
    with db.begin_transaction() as session:
        session.execute(delete(Credential).where(is_obsolete))
        session.add_all([credential, entry])


def find_credential(db: Database, digest: str, kinds: tuple[str, ...]) -> CredentialWithUser | None:
    """Return the unexpired credential of one of `kinds` whose secret has `digest`."""
    parameters = {"digest": digest, "now": get_current_time()}
    # Neither table has a territory, and the criteria of a scope would double the query's cost.
    with use_scope(territories=None), db.begin_transaction() as session:
        row = session.execute(CREDENTIAL_QUERY, parameters).first()
    return (row[0], row[1]) if row and row[0].kind in kinds else None


def list_credentials(db: Database, user: User) -> list[Credential]:
    """Return the unexpired credentials of `user`, oldest first."""
    query = select(Credential).filter_by(user_id=user.id).where(IS_UNEXPIRED)
    with db.begin_transaction() as session:
        return list(session.scalars(query.order_by(Credential.id), {"now": get_current_time()}))


def renew_credential(db: Database, credential: Credential, expires_at: datetime) -> None:
    query = update(Credential).filter_by(id=credential.id).values(expires_at=expires_at)
    with db.begin_transaction() as session:
        session.execute(query)


def revoke_credentials(db: Database, user: User, credentials: list[Credential]) -> None:
    credential_ids = [credential.id for credential in credentials]
    with db.begin_transaction() as session:
        session.execute(delete(Credential).where(Credential.id.in_(credential_ids)))
        session.add_all(
            audit.create_entry("revoke", None, user.name, credential.kind, credential.label)
            for credential in credentials
        )
