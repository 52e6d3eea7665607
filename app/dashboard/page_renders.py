"""Renders a page to JSON, which the users who display the same view of the same data share."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import cast
from uuid import uuid4

import orjson
from dash import html

from app.accounts.credentials import current_principal
from app.accounts.roles import Permission, Role, get_role
from app.core.clock import get_current_time
from app.core.errors import AppError
from app.core.schema import Schema
from app.db import changes, jobs
from app.db.database import DatabaseUnavailableError
from app.db.tables import Territory
from app.i18n import get_language
from app.services.snapshot import Snapshot
from app.ui import forms, widgets
from app.ui.components import serialize_components
from app.ui.navigation import Component, Page, PageCommands, PageUrl, current_commands
from app.web.state import WebState

MAX_RENDER_AGE_SECONDS = 20
CROSS_TERRITORY_TOPICS = ("alerts",)
"""The header counts the alerts of all of the user's territories."""


class PageSource(Schema):
    """What a page was rendered from."""

    territory_id: int
    timezone: str
    topics: list[str] | None
    """None for all topics."""
    revisions: dict[str, int]


@dataclass(frozen=True)
class PageRender:
    document: str
    commands: PageCommands
    role: Role
    source: PageSource
    is_simulated: bool

    def build_view(self) -> Component:
        body = cast(Component, orjson.Fragment(forms.renew_serialized_keys(self.document)))
        # A new id makes React remount the page, instead of keeping the previous map and grid rows.
        return html.Div(body, id=uuid4().hex, className=f"view {self.role}")


@dataclass(frozen=True)
class PageRequest:
    """The current user's request for the view at `url`."""

    state: WebState
    page: Page
    territory: Territory
    url: PageUrl
    is_automatic: bool = False
    """Whether an open page makes the request by itself."""

    @property
    def role(self) -> Role:
        return get_role(current_principal.get().user, self.territory.id)

    @property
    def view_key(self) -> Hashable:
        """What the requests that can share a render have in common."""
        query = frozenset(self.url.query.items())
        return self.territory.id, self.url.path, query, self.role, get_language()

    def _read_revisions(self) -> dict[str, int]:
        db = self.state.context.db
        return changes.read_revisions(db, self.territory.id, CROSS_TERRITORY_TOPICS)

    def read_source(self) -> PageSource:
        """Call this before the page is rendered, so that a change during that is not missed."""
        return PageSource(
            territory_id=self.territory.id,
            timezone=self.territory.timezone,
            topics=None if self.page.topics is None else list(self.page.topics),
            revisions=self._read_revisions(),
        )

    def _build_cache_key(self, revisions: Mapping[str, int]) -> Hashable:
        period_index = get_current_time().timestamp() // MAX_RENDER_AGE_SECONDS
        return self.view_key, frozenset(revisions.items()), period_index

    def find_render(self) -> PageRender | None:
        """Return the cached render of the current data, unless one of its jobs has ended."""
        context = self.state.context
        key = self._build_cache_key(self._read_revisions())
        render: PageRender | None = context.caches.pages.find(key)
        if render is None or (render.commands.omits_forecast and not self.is_automatic):
            return None
        if job_ids := {render.commands.job_id, *render.commands.background_job_ids} - {None}:
            unfinished_jobs = jobs.list_unfinished_jobs(context.db, self.territory.id)
            if not job_ids <= {job.id for job in unfinished_jobs}:
                return None
        return render

    def create_render(self) -> PageRender:
        """Render the page, and cache the render if the page is shareable."""
        context = self.state.context
        source = self.read_source()
        commands = PageCommands(self.is_automatic)
        is_shareable = self.page.is_shareable
        try:
            if self.role < self.page.min_role:
                raise Permission(self.page.min_role).create_error()
            with current_commands.set(commands):
                body = self.page.build_layout(self.state, self.territory, self.url)
        except DatabaseUnavailableError:
            raise  # A refresh keeps the page, and reports that it is out of date.
        except AppError as error:
            body = widgets.build_warning(error)
            is_shareable = False
        is_simulated = Snapshot.load_current(context.db, self.territory).simulated
        render = PageRender(serialize_components(body), commands, self.role, source, is_simulated)
        if is_shareable:
            context.caches.pages.put(self._build_cache_key(source.revisions), render)
        return render

    def get_render(self) -> PageRender:
        return self.find_render() or self.create_render()
