"""Page definitions and URLs, and the commands that a callback can send to the browser."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import uuid4

from dash import Dash, State, set_props
from dash.development.base_component import Component as DashComponent
from fastapi import APIRouter

from app.accounts.roles import Role
from app.core.types import JsonObject
from app.db.tables import Territory
from app.i18n import LazyText
from app.modeling.card import ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.services.schemas import ImportRead
from app.services.task import ForecastTask
from app.web.authorization import TERRITORY_STORE_ID
from app.web.state import WebState

type Component = DashComponent | str | float | None
"""One node that Dash can render. None renders nothing."""
type Children = Component | Sequence[Component]
"""The `children` of a component. Dash does not accept nested sequences."""
type Event = dict[str, Any]
"""The payload of an event from a grid, chart or map."""

type DiagnosticsView = Callable[[ForecastTask, ModelCard, ModelDiagnostics], Sequence[Component]]
"""Builds the Models page's tab for `ModelDiagnostics.estimator_diagnostics`."""

TERRITORY = State(TERRITORY_STORE_ID, "data")
"""Passes the current territory's id to a callback. Authorization checks the user's role in it."""
LOCATION = State("url", "data")
"""Passes the current `Location` to a callback."""

QUERY_STORE_ID = "query-update"
MAX_INT_DIGITS = 9
URL_TIME_FORMAT = "%Y-%m-%dT%H:%M"
NOTIFICATION_TIMEOUT_MS = 3500


class Location(TypedDict):
    """The contents of the `url` store, which static/web/url.js writes."""

    href: str
    last_territory: NotRequired[str]
    """The id of the territory that this browser displayed most recently."""


@dataclass(frozen=True)
class PageUrl:
    """A parsed URL. The query holds the view state, so that a view can be shared as a link."""

    path: str
    query: Mapping[str, str]

    @classmethod
    def parse(cls, href: str) -> PageUrl:
        parts = urlsplit(href)
        return cls(parts.path, dict(parse_qsl(parts.query)))

    def get_int(self, name: str) -> int | None:
        """Return the query parameter `name` as a non-negative int, or None if it is not one."""
        value = self.query.get(name, "")
        return int(value) if value.isdecimal() and len(value) <= MAX_INT_DIGITS else None

    def get_time(self, name: str) -> datetime | None:
        """Return the query parameter `name` as a naive datetime, or None if it is not one."""
        try:
            return datetime.strptime(self.query.get(name, ""), URL_TIME_FORMAT)  # noqa: DTZ007
        except ValueError:
            return None


def build_url(path: str, **query: object) -> str:
    """Append `query` to `path`, omitting the parameters that are None."""
    parameters = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(parameters)}"


@dataclass(frozen=True)
class OverviewCard:
    """The contents of a task's card on the Overview page."""

    children: Sequence[Component]
    data_time: datetime | None = None
    """The time of the latest input data, in the territory's time zone."""
    max_age: timedelta = timedelta.max
    """The age of `data_time` above which the card shows a warning."""


@dataclass(frozen=True)
class Page:
    path: str
    label: LazyText
    icon: str
    build_layout: Callable[[WebState, Territory, PageUrl], Children]
    register_callbacks: Callable[[Dash, WebState], None]
    subject_key: str | None = None
    """The query parameter that names the displayed storm or series."""
    build_overview_card: Callable[[WebState, Territory], OverviewCard | None] | None = None
    """Returns None if the territory has no data for this page."""
    min_role: Role = Role.VIEWER
    diagnostics_views: Mapping[str, DiagnosticsView] = field(default_factory=dict)
    """By the name of each task that this page shows."""
    router: APIRouter | None = None
    """Routes that only this page requests, such as map tiles."""
    topics: Sequence[str] | None = None
    """The topics of `app.db.change_tracking` that refresh the open page. None for all."""
    is_shareable: bool = False
    """Whether the page depends on nothing of the user but the role in the territory."""
    list_reset_keys: Callable[[ImportRead], Sequence[str]] = lambda _record: ()
    """Returns the query parameters that would hide the result of the user's import."""


def list_task_topics(*tasks: ForecastTask) -> list[str]:
    """Return the topics of the data, forecasts, models and settings of `tasks`."""
    topics = ["territories", "audit/delete_model"]
    for task in tasks:
        topics += [f"imports/{file_type.name}" for file_type in task.file_types]
        topics += [f"runs/{task.name}", f"active_models/{task.name}"]
    return topics


def get_refill_props(component_id: str, property_name: str) -> dict[str, Any]:
    """Return the props of a container that is filled by the callback with this input.

    A refresh of the page triggers that callback again.
    """
    return {"data-refilled-by": f"{component_id}.{property_name}"}


@dataclass
class PageCommands:
    """The commands of a page's render, which are applied for each user who receives that render."""

    is_automatic: bool
    """Whether an open page has requested the render by itself."""
    job_id: str | None = None
    """The job whose result the page is waiting for."""
    background_job_ids: list[str] = field(default_factory=list)
    """The jobs that a refresh waits for, but that a newly opened page does not follow."""
    omits_forecast: bool = False
    """Whether the page lacks a forecast that only a user's action submits again."""
    query: dict[str, object] = field(default_factory=dict)
    notifications: list[tuple[str, str]] = field(default_factory=list)
    """The `(message, color)` pairs to show when the page is opened, but not on a refresh."""


current_commands: ContextVar[PageCommands | None] = ContextVar("current_commands", default=None)

initial_shell: ContextVar[DashComponent | None] = ContextVar("initial_shell", default=None)
"""The shell of a browser's first view, while that view is rendered outside any callback."""


def update_shell(component_id: str, **props: object) -> None:
    """Set `props` on a component outside the page, in a callback or for the first view."""
    shell = initial_shell.get()
    if shell is None:
        set_props(component_id, props)
        return
    for name, value in props.items():
        setattr(shell[component_id], name, value)


def navigate(href: str | None = None) -> None:
    """Open `href`, or render the current page again if it is None. Call this inside a callback."""
    update_shell("navigation-request", data={"href": href, "nonce": uuid4().hex})


def update_url_query(**query: object) -> None:
    """Merge `query` into the browser's URL without rendering the page again.

    A value of None removes its parameter. Call this inside a callback.
    """
    if commands := current_commands.get():
        commands.query |= query
    else:
        update_shell(QUERY_STORE_ID, data=query)


def build_notification(message: str, color: str) -> JsonObject:
    """Build an item of `sendNotifications`. A red one stays until it is dismissed."""
    return {
        "action": "show",
        "id": uuid4().hex,
        "message": message,
        "color": color,
        "autoClose": False if color == "red" else NOTIFICATION_TIMEOUT_MS,
        "withBorder": True,
    }


def notify(message: str, color: str = "red") -> None:
    """Show a notification. Call this inside a callback."""
    if commands := current_commands.get():
        commands.notifications.append((message, color))
    else:
        update_shell("notifications", sendNotifications=[build_notification(message, color)])
