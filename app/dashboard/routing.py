"""Renders the view for the browser's URL: with the shell on the first request, then by callback."""

import logging
from collections.abc import Sequence

from dash import ALL, ClientsideFunction, Dash, Input, Output
from fastapi import APIRouter, Response

from app.accounts.credentials import current_principal
from app.accounts.roles import require_global_admin, require_viewer
from app.core import scope
from app.core.errors import AppError
from app.dashboard import (
    account_page,
    alert_indicator,
    layout,
    live_updates,
    new_territory_page,
)
from app.dashboard.account_page import ACCOUNT_PAGE
from app.dashboard.admin_page import ADMIN_PAGE
from app.dashboard.alerts_page import ALERTS_PAGE
from app.dashboard.data_page import DATA_PAGE
from app.dashboard.models_page import create_models_page
from app.dashboard.overview_page import create_overview_page
from app.dashboard.page_renders import PageRequest
from app.dashboard.setup_page import SETUP_PAGE
from app.db import jobs, territories
from app.db.tables import Territory
from app.i18n import tr
from app.services.snapshot import Snapshot
from app.tasks.line_loss.pages import LINE_LOSS_PAGE
from app.tasks.load.pages import LOAD_PAGE
from app.tasks.situation.pages import STORMS_PAGE
from app.tasks.wind.pages import WIND_PAGE
from app.ui import job_bar, widgets
from app.ui.components import serialize_components
from app.ui.navigation import (
    QUERY_STORE_ID,
    Children,
    Component,
    Location,
    Page,
    PageCommands,
    PageUrl,
    build_url,
    initial_shell,
    notify,
    update_shell,
    update_url_query,
)
from app.web.authorization import TERRITORY_STORE_ID
from app.web.state import WebState

logger = logging.getLogger(__name__)

TASK_PAGES = (STORMS_PAGE, LOAD_PAGE, WIND_PAGE, LINE_LOSS_PAGE)
OVERVIEW_PAGE = create_overview_page(TASK_PAGES)
MODELS_PAGE = create_models_page(TASK_PAGES)
NAVIGATION_PAGES = (OVERVIEW_PAGE, *TASK_PAGES, ALERTS_PAGE, DATA_PAGE, MODELS_PAGE, ADMIN_PAGE)
PAGES = (*NAVIGATION_PAGES, SETUP_PAGE, ACCOUNT_PAGE)


def notify_error(error: Exception) -> None:
    """Show an `AppError` to the user. Log any other error, and show that it occurred."""
    if isinstance(error, AppError):
        notify(str(error))
    else:
        logger.error("A callback failed", exc_info=error)
        notify(tr("Something went wrong. The server's log has the details."))


def find_page(url: PageUrl) -> Page:
    return next((page for page in PAGES if page.path == url.path), OVERVIEW_PAGE)


def _apply_commands(commands: PageCommands) -> None:
    if commands.query:
        update_url_query(**commands.query)
    if commands.job_id:
        update_shell("job", data=commands.job_id)
    for message, color in commands.notifications:
        notify(message, color)


def _select_territory(
    state: WebState, available: list[Territory], url: PageUrl, location: Location
) -> Territory:
    """Select the territory in the URL, else the last one shown, and update the header for it."""
    requested_id = url.get_int("territory")
    selected_id = str(requested_id or location.get("last_territory"))
    territory = next((item for item in available if str(item.id) == selected_id), available[0])
    if requested_id not in (None, territory.id):
        notify(
            tr("The territory in this link does not exist, or you have no role in it."), "yellow"
        )
    path = find_page(url).path
    names_by_url = {build_url(path, territory=item.id): item.name for item in available}
    selector = widgets.build_link_select(
        tr("Territory"), names_by_url, build_url(path, territory=territory.id), size="xs"
    )
    update_shell("territory-switch", children=selector)
    update_shell(TERRITORY_STORE_ID, data=territory.id)
    update_url_query(territory=territory.id)
    is_simulated = Snapshot.load_current(state.context.db, territory).simulated
    update_shell("simulated", hidden=not is_simulated)
    return territory


def _watch_latest_user_job(state: WebState, territory: Territory) -> None:
    """Follow only the current user's job, since the page renders again when it ends."""
    user_jobs = [
        job
        for job in jobs.list_unfinished_jobs(state.context.db, territory.id)
        if job.author == scope.get_author()
    ]
    if user_jobs:
        job_bar.watch_job(user_jobs[-1])


def _render_location(state: WebState, location: Location) -> tuple[Children, Sequence[Component]]:
    """Update the shell for `location`, and return `(page, navigation_links)`."""
    available = territories.list_territories(state.context.db)
    url = PageUrl.parse(location["href"])
    update_shell(live_updates.SOURCE_STORE_ID, data=None)
    if not available:
        if url.path == ACCOUNT_PAGE.path:
            return account_page.build_layout(state, None, url), []
        if require_global_admin.is_granted_to(current_principal.get().user):
            return new_territory_page.build_layout(), []
        text = tr("You have no territory yet. Ask an admin for a role.")
        return widgets.build_warning(text), []
    territory = _select_territory(state, available, url, location)
    page = find_page(url)
    request = PageRequest(state, page, territory, url)
    update_shell(layout.HEADER_ID, className=f"app-header {request.role} on-{page.icon}-page")
    # A shared render has its own source, but the header's alerts are read for this user.
    source = request.read_source()
    alert_indicator.update_indicator(state, territory)
    if url.path == layout.NEW_TERRITORY_PATH:
        navigation = layout.build_navigation(NAVIGATION_PAGES, None, territory)
        return new_territory_page.build_layout(), navigation
    _watch_latest_user_job(state, territory)
    update_shell(live_updates.SOURCE_STORE_ID, data=source.to_json())
    render = request.get_render()
    _apply_commands(render.commands)
    return render.build_view(), layout.build_navigation(NAVIGATION_PAGES, page, territory)


def create_router(state: WebState) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/live/layout")
    @require_viewer
    def render_first_view(href: str, last_territory: str = "") -> Response:
        """Return the shell with the view at `href`, which Dash receives as its layout."""
        shell = layout.build_layout(state)
        location = Location(href=href, last_territory=last_territory)
        with initial_shell.set(shell):
            update_shell("url", data=location)
            try:
                body, navigation = _render_location(state, location)
            except Exception as error:  # noqa: BLE001
                notify_error(error)
            else:
                update_shell("nav", children=navigation)
                update_shell("page", children=body)
        return Response(serialize_components(shell), media_type="application/json")

    return router


def register_callbacks(app: Dash, state: WebState) -> None:
    clientside_inputs = {
        "navigate": Input("navigation-request", "data"),
        "updateQuery": Input(QUERY_STORE_ID, "data"),
        "openSelectedLink": Input({"link_select": ALL, "initial_value": ALL}, "value"),
    }
    for function_name, callback_input in clientside_inputs.items():
        app.clientside_callback(  # type: ignore[no-untyped-call]
            ClientsideFunction("url", function_name),
            callback_input,
            prevent_initial_call=function_name != "updateQuery",
        )

    @app.callback(
        Output("page", "children"),
        Output("nav", "children"),
        Input("url", "data"),
        prevent_initial_call=True,
    )
    @require_viewer
    def render_page(location: Location) -> tuple[Children, Children]:
        return _render_location(state, location)
