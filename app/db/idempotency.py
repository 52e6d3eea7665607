"""Idempotency keys, with which a form that is submitted twice is applied once."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError

from app.core.clock import get_current_time
from app.db.account_tables import IdempotencyKey
from app.db.database import Database

KEY_LIFETIME = timedelta(days=1)


def _insert_key(db: Database, key: str) -> bool:
    is_expired = IdempotencyKey.created_at < get_current_time() - KEY_LIFETIME
    try:
        with db.begin_transaction() as session:
            session.execute(delete(IdempotencyKey).where(is_expired))
            session.add(IdempotencyKey(key=key))
    except IntegrityError:
        return False
    return True


@contextmanager
def claim_key(db: Database, key: str) -> Iterator[bool]:
    """Yield True to the first caller with `key`, and False to every concurrent or later one.

    If the first caller's block raises, the key is released, so that a corrected form can be sent.
    """
    is_first = _insert_key(db, key)
    try:
        yield is_first
    except Exception:
        if is_first:
            with db.begin_transaction() as session:
                session.execute(delete(IdempotencyKey).filter_by(key=key))
        raise
