"""The Setup page, which leads from a territory's first files to its first outage map."""

import dash_mantine_components as dmc
from dash import html

from app.accounts.roles import Role
from app.dashboard import setup_callbacks, setup_files
from app.dashboard.setup_steps import FILES_STEP, MAP_STEP, build_header
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.onboarding import SETUP_PATH
from app.tasks.outage.pages.routes import PATH as STORMS_PATH
from app.tasks.setup import staging
from app.tasks.setup.readiness import InputStatus, Readiness, compute_readiness
from app.tasks.storms.repository import StormRepository
from app.ui import widgets
from app.ui.navigation import Component, Page, PageUrl, build_url
from app.web.state import WebState


def build_layout(state: WebState, territory: Territory, _url: PageUrl) -> Component:
    context = state.context
    files = staging.list_files(context, territory.id)
    snapshot = Snapshot.load_current(context.db, territory)
    readiness = compute_readiness(StormRepository(snapshot))
    step = MAP_STEP if readiness.storm and readiness.has_counts else FILES_STEP
    is_importing = any(file.status is staging.FileStatus.IMPORTING for file in files)
    summary = [_build_map_card(readiness, territory, is_importing), _build_input_card(readiness)]
    columns = [
        setup_files.build_card(context, snapshot, files),
        html.Div(summary, className="column"),
    ]
    return html.Div(
        [
            build_header(tr("Set up {territory}", territory=territory.name), step),
            html.Div(columns, className="setup-columns"),
        ],
        className="column",
    )


def _build_input_card(readiness: Readiness) -> Component:
    items = [_build_input(item, item is readiness.next_input) for item in readiness.inputs]
    return widgets.build_card(
        tr("Inputs of the outage forecast"), html.Ul(items, id="setup-inputs")
    )


def _build_input(item: InputStatus, is_next: bool) -> Component:
    """Build a line of the checklist. The advice for any but the next input is collapsed."""
    title: list[Component] = [html.H3(str(item.label))]
    if is_next:
        label = tr("Needed next") if item.is_required else tr("Would help most")
        title.append(html.Span(label, className="setup-tag"))
    if item.detail:
        title.append(html.Span(str(item.detail), className="dimmed"))
    if item.is_present:
        return html.Li(html.Div(title), className="present")
    advice = html.P(str(item.advice))
    if is_next:
        return html.Li([html.Div(title), advice], className="next")
    return html.Li(html.Details([html.Summary(title), advice]))


def _build_map_card(readiness: Readiness, territory: Territory, is_importing: bool) -> Component:
    label = tr("Show the outage map")
    storm = readiness.storm
    button: Component = dmc.Button(label, size="md", fullWidth=True, disabled=True)
    if is_importing:
        text = tr("The map can be opened when the files are imported.")
    elif storm is None:
        text = tr("The map needs the customers' positions and a coming storm.")
    else:
        href = build_url(STORMS_PATH, territory=territory.id, storm=storm.name)
        button = html.A(label, href=href, className="button primary")
        if readiness.has_counts:
            text = tr("{storm} is ready to forecast, with customer counts.", storm=storm.name)
        else:
            text = tr("The map of {storm} will rank the cells, with no counts.", storm=storm.name)
    return html.Section([button, html.P(text)], id="setup-map", className="card")


SETUP_PAGE = Page(
    SETUP_PATH,
    LazyText("Setup"),
    "upload",
    build_layout,
    setup_callbacks.register_callbacks,
    min_role=Role.DISPATCHER,
    router=setup_callbacks.router,
    topics=["imports", "staged_files", "territories"],
)
