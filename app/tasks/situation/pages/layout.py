"""Selects the storm and the view from the URL and the phase, and assembles the Storms page."""

from collections.abc import Sequence
from typing import TypedDict

from dash import html

from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.ingest.source import truncate_text
from app.services.schemas import ImportRead
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.layout import FORECAST_VIEW, ViewContent, build_forecast_view
from app.tasks.restoration.crews import tab as crews_tab
from app.tasks.restoration.crews.roster import CREWS_FILE
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import (
    estimates_tab,
    header,
    notices,
    reports_tab,
    restoration_panel,
    review_panel,
)
from app.tasks.situation.phase import Phase
from app.tasks.situation.reports.urls import build_draft_url
from app.tasks.situation.status import StormStatus, select_default_storm
from app.tasks.storms.hazard import Scenario
from app.tasks.storms.repository import StormRepository
from app.ui.components import Store
from app.ui.forecast_controls import build_warning_list
from app.ui.navigation import Children, Component, PageUrl, notify, update_url_query
from app.web.state import WebState

PAGE_STATE_ID = "storm-page-state"

RESTORATION_VIEW = "restoration"
REVIEW_VIEW = "review"
CREWS_VIEW = "crews"
ESTIMATES_VIEW = "estimates"
REPORTS_VIEW = "reports"
FORECAST_PARAMETERS = ("forecast", "bulletin", *Scenario.model_fields)
"""A URL with any of these, and no `view`, is a link to the outage forecast."""


class PageState(TypedDict):
    """The contents of the store that tells callbacks which storm the page displays."""

    storm: str


def list_reset_keys(record: ImportRead) -> Sequence[str]:
    if record.forecast_subject:
        return ("view", *FORECAST_PARAMETERS)
    return crews_tab.CREW_COUNT_PARAMETERS if record.file_type == CREWS_FILE.name else ()


def build_layout(state: WebState, territory: Territory, url: PageUrl) -> Component:
    repository = StormRepository(Snapshot.load_current(state.context.db, territory))
    status = _select_storm(state, repository, url)
    update_url_query(territory=territory.id, storm=status.storm.name if status else None)
    if status is None:
        children = list(build_forecast_view(state, repository, None, None, url).body)
    else:
        labels = _list_views(status)
        view = _select_view(status, labels, url)
        content = _build_view(state, status, view, url)
        view_bar = header.build_view_bar(status, labels, view, content)
        children = [
            view_bar if repository.has_cells else None,
            *content.body,
            Store(id=PAGE_STATE_ID, data=dict(PageState(storm=status.storm.name))),
        ]
    toolbar = header.build_toolbar(repository, status)
    return html.Div([toolbar, *children], className="full-page storm-page")


def _select_storm(state: WebState, repository: StormRepository, url: PageUrl) -> StormStatus | None:
    if name := url.query.get("storm"):
        for storm in repository.storms:
            if storm.name == name:
                return StormStatus(state.context, repository, storm)
        notify(tr("This territory has no storm “{name}”.", name=truncate_text(name)), "yellow")
    return select_default_storm(state.context, repository)


def _list_views(status: StormStatus) -> dict[str, LazyText]:
    """Return the label of each view that the storm's data allows, in the order of the tabs."""
    labels = {}
    if status.storm.bulletins or status.totals is None:
        labels[FORECAST_VIEW] = LazyText("Outage forecast")
    if status.can_forecast_restoration:
        labels[RESTORATION_VIEW] = LazyText("Restoration")
    if status.phase is Phase.CLOSED and status.totals:
        labels[REVIEW_VIEW] = LazyText("Review")
    if status.can_forecast_restoration:
        if status.phase is not Phase.CLOSED:
            labels[CREWS_VIEW] = crews_tab.TAB_LABEL
        labels[ESTIMATES_VIEW] = LazyText("Estimates")
    labels[REPORTS_VIEW] = LazyText("Issued reports")
    return labels


def _select_view(status: StormStatus, labels: dict[str, LazyText], url: PageUrl) -> str:
    candidates = [url.query.get("view")]
    if any(name in url.query for name in FORECAST_PARAMETERS):
        candidates.append(FORECAST_VIEW)
    candidates += [RESTORATION_VIEW] if status.is_live else [REVIEW_VIEW, FORECAST_VIEW]
    return next((name for name in candidates if name in labels), RESTORATION_VIEW)


def _build_view(state: WebState, status: StormStatus, view: str, url: PageUrl) -> ViewContent:
    if view == FORECAST_VIEW:
        bulletin_age = [notices.build_bulletin_age(status)]
        return build_forecast_view(
            state, status.repository, status.storm, status.outage, url, bulletin_age
        )
    report_url = build_draft_url(status.territory, status.storm.name)
    report_link = html.A(tr("Report"), href=report_url, target="_blank", className="button")
    if view == REVIEW_VIEW:
        return ViewContent([review_panel.build_review_panel(status)], output_controls=[report_link])

    job_notices = []
    if view == RESTORATION_VIEW or status.phase is not Phase.CLOSED:
        job_notices = notices.refresh_restoration(state, status)
    if view != RESTORATION_VIEW:
        tab = html.Section(_build_tab(state, status, view, url), className="card storm-tab")
        return ViewContent([build_warning_list([], job_notices), tab])

    if not status.restoration.needs_refresh:
        notices.refresh_outage(state, status)
    run = status.restoration.run
    live = LiveView.load(state.context, run.id) if run else None
    output_controls: list[Component] = []
    if live:
        level = live.resolve_level(url.query.get("level"))
        menu = restoration_panel.build_export_control(live, level)
        output_controls.append(html.Div(menu, id=restoration_panel.EXPORT_ID))
    body = restoration_panel.build_restoration_panel(status, live, url, job_notices)
    return ViewContent([body], output_controls=[*output_controls, report_link])


def _build_tab(state: WebState, status: StormStatus, view: str, url: PageUrl) -> Children:
    if view == CREWS_VIEW:
        return crews_tab.build_tab(state, status.territory, status.storm.name, url)
    if view == ESTIMATES_VIEW:
        return estimates_tab.build_estimates_tab(state, status.territory, status.storm.name, url)
    return reports_tab.build_reports_tab(state, status.territory, status.storm.name)
