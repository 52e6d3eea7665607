"""Selects the bulletin and the forecast from the URL, and assembles the outage forecast's view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import dash_mantine_components as dmc
from dash import html
from dash.exceptions import PreventUpdate
from pydantic import ValidationError

from app.core.parameters import AreaLevel
from app.db.tables import DataPartition, Run, Territory
from app.i18n import tr
from app.services.current_forecast import CurrentForecast, find_stale_reason
from app.tasks.outage import bulletins
from app.tasks.outage.pages import forecast_panel, onboarding, scenarios_tab, toolbar
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.presentation import layers
from app.tasks.outage.service import StormContext
from app.tasks.outage.storm_view import StormView
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.hazard import BASE_SCENARIO, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm
from app.ui import job_bar, widgets
from app.ui.components import Store
from app.ui.forecast_controls import build_forecast_button, build_stale_notice, request_forecast
from app.ui.navigation import Component, PageUrl, notify
from app.web.state import WebState

VIEW_STATE_ID = "storm-view-state"
FORECAST_BUTTON_ID = "storm-forecast"
FORECAST_VIEW = "forecast"
"""The value of the `view` URL parameter."""


class ViewState(TypedDict):
    """The contents of the store that tells callbacks what the page displays."""

    storm: str | None
    bulletin: int | None
    run: int | None
    scenario: dict[str, float]
    level: NotRequired[AreaLevel | None]
    """The level of the area table."""


@dataclass(frozen=True)
class ViewContent:
    """One view of the Storms page, with the controls that it adds after the view tabs."""

    body: Sequence[Component]
    controls: Sequence[Component] = ()
    output_controls: Sequence[Component] = ()


def load_storm_context(state: WebState, view_state: ViewState) -> StormContext:
    """Load the displayed forecast. Call this inside a callback."""
    if view_state["run"] is None:
        raise PreventUpdate
    scenario = Scenario(**view_state["scenario"])
    return StormContext.load(state.context, view_state["run"], scenario, view_state.get("level"))


def build_forecast_view(
    state: WebState,
    repository: StormRepository,
    storm: Storm | None,
    current: CurrentForecast | None,
    url: PageUrl,
    notices: Sequence[Component] = (),
) -> ViewContent:
    """Build the view of `storm`, whose outage forecast is `current`. Both are None without one.

    `notices` are shown above a forecast, after its own.
    """
    territory = repository.snapshot.territory
    bulletin = None
    run = None
    if storm and current:
        bulletin, run = _select_forecast(storm, current, url)

    view = None
    level = None
    bulletin_id = bulletin.id if bulletin else None
    if current and run:
        storm_context = StormContext.load(state.context, run.id, _parse_scenario(run, url))
        view = storm_context.view
        storm_context = replace(storm_context, requested_level=_parse_level(view, url))
        level = storm_context.level
        bulletin_id = view.summary.bulletin_id
        body = _build_forecast_body(state, storm_context, current, url, notices)
    elif storm and bulletin and repository.has_cells:
        body = _build_placeholder(state, territory, storm, bulletin)
    else:
        body = onboarding.build_onboarding(repository, storm)

    view_state = ViewState(
        storm=storm.name if storm else None,
        bulletin=bulletin_id,
        run=run.id if run else None,
        scenario=view.scenario.changes if view else {},
        level=level,
    )
    output_controls: list[Component] = []
    if view:
        links = toolbar.build_output_controls(view, level)
        output_controls.append(html.Div(links, id=toolbar.OUTPUT_CONTROLS_ID))
    return ViewContent(
        [body, Store(id=VIEW_STATE_ID, data=dict(view_state))],
        toolbar.build_controls(repository, storm, bulletin_id, view),
        output_controls,
    )


def request_layer_data(state: WebState, view: StormView, layer_name: str) -> None:
    """Submit the job that computes the main causes, if the layer needs them."""
    if layer_name == layers.CAUSE_LAYER and view.causes is None:
        job_bar.watch_job(state.scheduler.submit_main_causes(view.run.territory_id, view.run.id))


def _select_forecast(
    storm: Storm, current: CurrentForecast, url: PageUrl
) -> tuple[DataPartition | None, Run | None]:
    """Return the bulletin and run that `url` selects: by default the newest and the current."""
    bulletin_id = url.get_int("bulletin")
    bulletin = next((bulletin for bulletin in storm.bulletins if bulletin.id == bulletin_id), None)
    run_id = url.get_int("forecast")
    forecasts = bulletins.list_storm_forecasts(current.snapshot, OUTAGE.name, storm.name)
    forecast = next((forecast for forecast in forecasts if forecast.run.id == run_id), None)
    if bulletin:
        forecast = forecast or bulletins.find_bulletin_forecast(bulletin, forecasts)
        return bulletin, forecast.run if forecast else None
    newest_bulletin = storm.bulletins[-1] if storm.bulletins else None
    return newest_bulletin, forecast.run if forecast else current.run


def _parse_scenario(run: Run, url: PageUrl) -> Scenario:
    if OUTAGE.read_summary(run).wind_source != "track":
        return BASE_SCENARIO
    try:
        return Scenario.model_validate(url.query, extra="ignore")
    except ValidationError:
        notify(tr("The scenario in this link is out of range."), "yellow")
        return BASE_SCENARIO


def _parse_level(view: StormView, url: PageUrl) -> AreaLevel | None:
    return next((level for level in view.dividing_levels if level == url.query.get("level")), None)


def _build_forecast_body(
    state: WebState,
    storm_context: StormContext,
    current: CurrentForecast,
    url: PageUrl,
    notices: Sequence[Component],
) -> Component:
    """Build the forecast panel, and submit the jobs for any data that it is missing."""
    view = storm_context.view
    layer_name = url.query.get("layer", "")
    if layer_name not in layers.get_layers(view):
        layer_name = layers.get_default_layer_name(view)
    for bulletin in storm_context.list_bulletins_to_backfill():
        options = bulletins.build_options(storm_context.storm, bulletin)
        if job := state.scheduler.refresh_forecast(view.run.territory_id, OUTAGE, options):
            job_bar.watch_job(job)
    request_layer_data(state, view, layer_name)
    notices = [*_list_notices(storm_context, current), *notices]
    return forecast_panel.build_forecast_panel(storm_context, layer_name, url, notices)


def _list_notices(storm_context: StormContext, current: CurrentForecast) -> list[Component]:
    """Build a notice if the displayed forecast is a scenario, is superseded, or is stale."""
    view = storm_context.view
    run = view.run
    build_href = widgets.make_url_builder(PATH, territory=run.territory_id, storm=run.subject)
    if view.scenario:
        content = scenarios_tab.build_banner_content(storm_context)
        return [html.Div(content, id=scenarios_tab.BANNER_ID, className="scenario-banner")]
    if current.run and current.run.id == run.id:
        stale_reason = current.stale_reason
    elif storm_context.storm.outcomes:
        stale_reason = find_stale_reason(storm_context.context, current.snapshot, OUTAGE, run)
    else:
        link = html.A(tr("Show the latest"), href=build_href(view=FORECAST_VIEW), className="link")
        return [widgets.build_warning(tr("This is not the latest forecast for this storm."), link)]
    if stale_reason is None:
        return []
    return [build_stale_notice(stale_reason.describe(OUTAGE), FORECAST_BUTTON_ID)]


def _build_placeholder(
    state: WebState, territory: Territory, storm: Storm, bulletin: DataPartition
) -> Component:
    """Build the body for a bulletin with no forecast, and submit one unless the storm is past."""
    if storm.is_past:
        text = tr(
            "{storm} is a past storm with no forecast. "
            "A hindcast uses a model that is trained without it.",
            storm=storm.name,
        )
        button = build_forecast_button(FORECAST_BUTTON_ID, tr("Forecast now"), size="sm")
        prompt = dmc.Stack([html.P(text), button], align="center")
        return html.Div(prompt, className="job-placeholder")
    options = bulletins.build_options(storm, bulletin)
    request_forecast(state, territory.id, OUTAGE, options)
    text = tr("The map of {storm} appears here when its forecast is done.", storm=storm.name)
    return widgets.build_job_placeholder(text)
