"""The routes with which an open page follows new data.

static/web/connection.js polls `/live/changes`. If one of the page's topics has changed,
static/web/live.js requests `/live/page`, and merges the result into the displayed page.
"""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

from dash import ClientsideFunction, Dash, Input, html
from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from app.accounts.roles import require_viewer
from app.core.schema import Schema
from app.dashboard import alert_indicator
from app.dashboard.page_renders import CROSS_TERRITORY_TOPICS, PageRender, PageRequest
from app.dashboard.render_queue import RenderQueue
from app.db import changes, territories
from app.db.tables import MAX_ID
from app.i18n import tr
from app.ui.components import Store, serialize_components
from app.ui.navigation import TERRITORY, Component, Page, PageUrl
from app.web.state import WebState

SOURCE_STORE_ID = "page-source"


class ChangesRead(Schema):
    revisions: dict[str, int]
    release: str
    """A page loads its scripts again after an upgrade."""


def build_layout() -> list[Component]:
    """Build the stores, and the notices that the scripts reveal."""
    messages = {
        "data-lost-message": tr(
            "The server has not answered since {time}. This screen is out of date.", time="{time}"
        ),
        "data-signed-out-message": tr(
            "You are signed out. This screen has not been updated since {time}.", time="{time}"
        ),
    }
    # Signing in from another tab keeps this page's view and forms.
    sign_in_link = html.A(tr("Sign in"), href="/", target="_blank", id="connection-sign-in")
    banner = html.Div(
        [html.Span(id="connection-message"), sign_in_link],
        id="connection-banner",
        role="alert",
        hidden=True,
        **messages,  # type: ignore[arg-type]
    )
    text = tr("There is new data. The page updates when you close or clear the form.")
    notice = html.Div(text, id="update-notice", className="warning", role="status", hidden=True)
    stores = [Store(id=name) for name in (SOURCE_STORE_ID, "alert-change")]
    return [banner, notice, *stores]


def register_callbacks(app: Dash, state: WebState) -> None:
    app.clientside_callback(  # type: ignore[no-untyped-call]
        ClientsideFunction("live", "startPage"), Input(SOURCE_STORE_ID, "data")
    )

    @app.callback(Input("alert-change", "data"), TERRITORY, prevent_initial_call=True)
    @require_viewer
    def update_alerts(_change_time: float, territory_id: int) -> None:
        territory = territories.get_territory(state.context.db, territory_id)
        alert_indicator.update_indicator(state, territory)


def _serialize_refresh(render: PageRender) -> str:
    commands = render.commands
    body = {
        "view": render.build_view(),
        "source": render.source.to_json(),
        "job_id": commands.job_id or next(reversed(commands.background_job_ids), None),
        "query": commands.query,
        "is_simulated": render.is_simulated,
    }
    return serialize_components(body)


def create_router(state: WebState, find_page: Callable[[PageUrl], Page]) -> APIRouter:
    router = APIRouter(prefix="/live", include_in_schema=False)
    db = state.context.db
    release = version("galegrid")
    renders = RenderQueue[PageRender]()

    @router.get("/changes")
    @require_viewer
    def read_changes(territory_id: Annotated[int, Query(ge=0, le=MAX_ID)] = 0) -> ChangesRead:
        revisions = changes.read_revisions(db, territory_id, CROSS_TERRITORY_TOPICS)
        return ChangesRead(revisions=revisions, release=release)

    @router.get("/page")
    @require_viewer
    async def render_page(
        territory_id: Annotated[int, Query(ge=1, le=MAX_ID)], href: str, automatic: bool = True
    ) -> Response:
        territory = await run_in_threadpool(territories.get_territory, db, territory_id)
        url = PageUrl.parse(href)
        request = PageRequest(state, find_page(url), territory, url, automatic)
        if not automatic:
            render = await run_in_threadpool(request.create_render)
        elif request.page.is_shareable:
            render = await renders.get_shared(
                request.view_key, request.find_render, request.get_render
            )
        else:
            render = await renders.run(request.create_render)
        return Response(_serialize_refresh(render), media_type="application/json")

    return router
