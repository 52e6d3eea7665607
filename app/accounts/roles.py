"""Roles, and the decorators that declare which role a route or a Dash callback requires."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import wraps
from typing import Any

from anyio.to_thread import run_sync

from app.core.errors import AppError
from app.db.account_tables import User
from app.i18n import LazyText

ALL_TERRITORIES = "*"


class Role(IntEnum):
    """Each role includes the permissions of the lower ones. The lowercase names are stored."""

    NONE = 0
    VIEWER = 1
    DISPATCHER = 2
    ADMIN = 3

    def __str__(self) -> str:
        return self.name.lower()


ROLE_LABELS = {
    Role.VIEWER: LazyText("Viewer"),
    Role.DISPATCHER: LazyText("Dispatcher"),
    Role.ADMIN: LazyText("Administrator"),
}


def get_role(user: User, territory: int | str) -> Role:
    """Return the higher of the user's global role and their role in the `territory` id."""
    role_names: Mapping[str, str] = user.roles
    keys = (str(territory), ALL_TERRITORIES)
    return max(Role[role_names.get(key, "none").upper()] for key in keys)


def get_permitted_territories(user: User, role: Role) -> frozenset[int] | None:
    """Return the ids of the territories where `user` has at least `role`, or None for all."""
    if get_role(user, ALL_TERRITORIES) >= role:
        return None
    return frozenset(int(key) for key in user.roles if get_role(user, key) >= role)


@dataclass(frozen=True)
class Permission:
    """A required role. An instance is a decorator for routes and Dash callbacks."""

    role: Role
    all_territories: bool = False
    """Whether the role is required globally, rather than in the territory of the request."""

    def is_granted_to(self, user: User | None) -> bool:
        """Return whether `user` has this permission in any territory. None means anonymous."""
        if user is None:
            return self.role is Role.NONE
        territory_ids = get_permitted_territories(user, self.role)
        if territory_ids is None:
            return True
        if self.all_territories:
            return False
        # A user without a territory can still open the dashboard and change their password.
        return bool(territory_ids) or self.role is Role.VIEWER

    def create_error(self) -> AppError:
        """Return the `forbidden` error for a user who lacks this permission."""
        if self.all_territories:
            scope_text = LazyText("in all territories")
        else:
            scope_text = LazyText("in this territory")
        text = LazyText(
            "This requires the role “{role}” {scope}.",
            role=ROLE_LABELS[self.role],
            scope=scope_text,
        )
        return AppError("forbidden", text)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Attach this permission to `function`, for `get_permission` to read.

        A synchronous `function` also runs in a thread pool, because Dash would otherwise run it on
        the event loop.
        """

        @wraps(function)
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            if inspect.iscoroutinefunction(function):
                return await function(*args, **kwargs)
            return await run_sync(lambda: function(*args, **kwargs))

        wrapper.permission = self  # type: ignore[attr-defined]
        return wrapper


allow_anonymous = Permission(Role.NONE)
require_viewer = Permission(Role.VIEWER)
require_dispatcher = Permission(Role.DISPATCHER)
require_admin = Permission(Role.ADMIN)
require_global_admin = Permission(Role.ADMIN, all_territories=True)


def get_permission(function: object) -> Permission | None:
    """Return the permission that decorates `function`. None means that nobody may call it."""
    return getattr(function, "permission", None)
