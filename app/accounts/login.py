"""Password authentication, with exponential backoff after failed attempts."""

import math
import time
from threading import Lock

from cachetools import TTLCache

from app.accounts.users import MAX_NAME_LENGTH, MAX_PASSWORD_LENGTH, PASSWORD_HASHER
from app.core import scope
from app.core.errors import AppError
from app.core.names import is_same_name, normalize_name
from app.db import audit, users
from app.db.account_tables import User
from app.db.database import Database
from app.i18n import LazyText

UNTHROTTLED_ATTEMPTS = 5
MAX_BACKOFF_SECONDS = 300


class PasswordAuthenticator:
    """Verifies passwords, and throttles the attempts for each user name."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = Lock()
        self._attempts: TTLCache[str, tuple[int, float]] = TTLCache(maxsize=100_000, ttl=3600)
        """By normalized name: the attempt count, and the monotonic time when the backoff ends."""

    def _record_attempt(self, name: str) -> None:
        """Count an attempt for `name`, or raise `too_many_tries` during its backoff.

        Call this before verifying the password, or concurrent attempts would bypass the limit.
        """
        with self._lock:
            previous_count, blocked_until = self._attempts.get(name, (0, 0))
            remaining_seconds = blocked_until - time.monotonic()
            if remaining_seconds > 0:
                text = LazyText(
                    "Too many attempts. Try again in {seconds} seconds.",
                    seconds=math.ceil(remaining_seconds),
                )
                raise AppError("too_many_tries", text)
            attempt_count = previous_count + 1
            backoff_seconds = 0
            if attempt_count >= UNTHROTTLED_ATTEMPTS:
                backoff_seconds = min(2 ** (attempt_count - 2), MAX_BACKOFF_SECONDS)
            self._attempts[name] = (attempt_count, time.monotonic() + backoff_seconds)

    def authenticate(self, name: str, password: str, client_address: str = "") -> User:
        """Return the user, or record the failure with `client_address` and raise `AppError`."""
        name = normalize_name(name[: 2 * MAX_NAME_LENGTH])
        password = password[: MAX_PASSWORD_LENGTH + 1]
        self._record_attempt(name)
        matches = (user for user in users.list_users(self._db) if is_same_name(user.name, name))
        user = next(matches, None)
        if not user or not user.password_hash:
            # Take as long as a verification, so that timing does not reveal which names exist.
            PASSWORD_HASHER.hash(password)
        elif PASSWORD_HASHER.verify(password, user.password_hash):
            with self._lock:
                self._attempts.pop(name, None)
            return user
        # An unknown name is not recorded: it may be a password typed in the wrong field.
        with scope.use_scope(author=user.name if user else "?"):
            audit.record_event(self._db, "sign_in_failed", None, client_address)
        raise AppError("stranger", LazyText("The name or the password is wrong."))
