"""Authorization. A route or callback without a `require_*` decorator is denied to everyone."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from app.accounts.credentials import current_principal
from app.accounts.roles import (
    Permission,
    Role,
    allow_anonymous,
    get_permission,
    get_permitted_territories,
    get_role,
    require_viewer,
)
from app.core import scope
from app.core.errors import AppError
from app.core.names import is_same_name
from app.db import territories
from app.db.account_tables import User
from app.db.database import Database
from app.i18n import LazyText

CALLBACK_PATH = "/_dash-update-component"
TERRITORY_STORE_ID = "territory"
"""The id of the Dash store through which a callback receives the selected territory's id."""
DASH_ROUTE_PERMISSIONS = {
    "/": require_viewer,
    "{path:path}": require_viewer,
    "/_dash-layout": require_viewer,
    "/_dash-dependencies": require_viewer,
    "/_dash-component-suites/{package_name}/{fingerprinted_path:path}": allow_anonymous,
}
"""Dash's built-in routes, which serve only the empty layout and its scripts."""


class AuthorizationDependency:
    """Checks a request's permission, and restricts its queries to the permitted territories."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.callbacks: Mapping[str, Mapping[str, Any]] = {}
        """Dash's `callback_map`."""

    def _get_requirement(self, request: Request) -> tuple[Permission | None, object]:
        """Return the required permission, and for a callback the territory id that it sends."""
        route = request.scope["route"]
        if route.path != CALLBACK_PATH:
            return get_permission(route.endpoint) or DASH_ROUTE_PERMISSIONS.get(route.path), None
        try:
            body = request.state.json_body
            territory_ids = [
                state.get("value")
                for state in body.get("state", ())
                if isinstance(state, dict) and state["id"] == TERRITORY_STORE_ID
            ]
            permission = get_permission(self.callbacks[body["output"]]["callback"])
        except AttributeError, KeyError, TypeError:
            return None, None
        return permission, territory_ids[0] if territory_ids else None

    def _find_territory_id(self, user: User, name: str) -> int | None:
        """Look up `name` among the territories that `user` may view."""
        with scope.use_scope(territories=get_permitted_territories(user, Role.VIEWER)):
            for territory in territories.list_territories(self._db):
                if is_same_name(territory.name, name):
                    return territory.id
        return None

    async def __call__(self, request: Request) -> AsyncIterator[None]:
        permission, territory_id = self._get_requirement(request)
        if permission is None:
            raise AppError("forbidden", LazyText("This operation is not permitted."))
        if permission is allow_anonymous:
            yield
            return
        principal = current_principal.get(None)
        if principal is None or not permission.is_granted_to(principal.user):
            raise permission.create_error()
        user = principal.user
        territory_name = request.query_params.get("territory")
        if territory_name and permission.role > Role.VIEWER:
            territory_id = await run_in_threadpool(self._find_territory_id, user, territory_name)
        if territory_id is not None and get_role(user, str(territory_id)) < permission.role:
            raise permission.create_error()
        with scope.use_scope(territories=get_permitted_territories(user, permission.role)):
            yield
