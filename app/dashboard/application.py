"""The Dash application: it registers the routes and callbacks of the shell and of every page."""

from dash import Dash, html
from dash._dash_renderer import _set_react_version
from fastapi import FastAPI

from app.dashboard import job_updates, live_updates, new_territory_page, routing, upload_dialog
from app.dashboard.scripts import Bundles, DeferringDash
from app.ui import job_bar
from app.web.state import WebState

REACT_VERSION = "19.2.4"
"""Mantine requires React 19. Dash ships this version, but defaults to 18."""


def mount_dashboard(server: FastAPI, state: WebState) -> Dash:
    """Add the dashboard's routes and callbacks to `server`."""
    bundles = Bundles.read()
    server.include_router(bundles.create_router())
    server.include_router(upload_dialog.router)
    server.include_router(job_updates.router)
    server.include_router(routing.create_router(state))
    server.include_router(live_updates.create_router(state, routing.find_page))
    for page in routing.PAGES:
        if page.router:
            server.include_router(page.router)
    _set_react_version(REACT_VERSION)  # type: ignore[no-untyped-call]
    app = DeferringDash(
        bundles,
        name=__name__,
        server=server,
        title="Galegrid",
        update_title=None,
        suppress_callback_exceptions=True,
        on_error=routing.notify_error,
        shared_storage=None,
    )
    app.layout = html.Div()  # static/web/loader.js substitutes the response of `/live/layout`.
    routing.register_callbacks(app, state)
    job_bar.register_callbacks(app, state)
    live_updates.register_callbacks(app, state)
    upload_dialog.register_callbacks(app, state)
    new_territory_page.register_callbacks(app, state)
    for page in routing.PAGES:
        page.register_callbacks(app, state)
    return app
