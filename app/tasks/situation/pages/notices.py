"""Keeps a displayed storm's forecasts current, and builds the notices about their state."""

from datetime import timedelta

from dash import html

from app.core.clock import get_local_time
from app.i18n import LazyText, select_translation, tr
from app.services.current_forecast import CurrentForecast
from app.services.schemas import RunOptions
from app.tasks.outage import bulletins
from app.tasks.outage.pages.overview_card import MAX_BULLETIN_AGE
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.pages.headline import MAX_COUNT_AGE
from app.tasks.situation.phase import Phase
from app.tasks.situation.status import StormStatus
from app.ui import formatting, job_bar, widgets
from app.ui.forecast_controls import build_forecast_button
from app.ui.navigation import Component
from app.ui.severity import SeverityLevel
from app.web.state import WebState

RETRY_BUTTON_ID = "live-forecast"
COUNT_AGE_ID = "live-count-age"


def refresh_restoration(state: WebState, status: StormStatus) -> list[Component]:
    """Submit the restoration forecast if it is missing or stale, and return a notice of that.

    The page renders again when the job succeeds.
    """
    if not status.can_forecast_restoration or not status.restoration.needs_refresh:
        return []
    options = RestorationOptions(storm=status.storm.name)
    retry_button = build_forecast_button(RETRY_BUTTON_ID, size="compact-xs")
    earlier_basis = None
    if summary := status.restoration_summary:
        time = formatting.format_short_datetime(summary.origin)
        earlier_basis = html.Span(tr("The forecast below uses data up to {time}.", time=time))
    if job := state.scheduler.find_forecast_failure(status.territory.id, RESTORATION, options):
        text = tr(
            "{task}: the forecast failed. {reason}",
            task=RESTORATION.label,
            reason=select_translation(job.message),
        )
        return [widgets.build_warning(text, earlier_basis, retry_button)]
    is_submitted = _submit_forecast(state, status.restoration, options)
    # storms.css shows the first child, or the next two if the job was stopped or not submitted.
    children = [
        html.Span(tr("The restoration forecast is being updated."), className="while-running"),
        html.Span(tr("The forecast was not made."), id=widgets.JOB_FAILURE_ID, className="stopped"),
        html.Span(retry_button, className="stopped"),
        earlier_basis,
    ]
    class_name = "warning" if is_submitted else "warning not-submitted"
    return [html.Div(children, id="live-pending", className=class_name, role="status")]


def refresh_outage(state: WebState, status: StormStatus) -> None:
    """Submit the outage forecast of the newest bulletin if it has none, for its map layers."""
    storm = status.storm
    if storm.bulletins and not storm.outcomes and status.outage.run is None:
        _submit_forecast(state, status.outage, bulletins.build_options(storm, storm.bulletins[-1]))


def _submit_forecast(state: WebState, current: CurrentForecast, options: RunOptions) -> bool:
    """Return False if the forecast recently failed or was cancelled, and so is not submitted."""
    job = state.scheduler.refresh_forecast(current.snapshot.territory.id, current.task, options)
    if job:
        job_bar.watch_job(job)
    return job is not None


def build_count_age(status: StormStatus) -> Component:
    """Build a warning if the newest count of an open storm is older than `MAX_COUNT_AGE`."""
    if status.totals is None or status.phase is Phase.CLOSED:
        return None
    age = get_local_time(status.territory.timezone) - status.totals.counted_at
    text = tr("The last count was {ago}.", ago=formatting.format_age(age))
    return _build_age_warning(text, age, MAX_COUNT_AGE)


def build_bulletin_age(status: StormStatus) -> Component:
    """Build a warning if the storm has not passed, and its newest bulletin is stale."""
    storm = status.storm
    if not storm.bulletins or status.phase not in (Phase.APPROACHING, Phase.UNDER_WAY):
        return None
    (issue_time,) = bulletins.list_issue_times(status.repository.snapshot, storm.bulletins[-1:])
    age = get_local_time(status.territory.timezone) - issue_time
    text = tr("The latest bulletin was issued {ago}.", ago=formatting.format_age(age))
    return _build_age_warning(text, age, MAX_BULLETIN_AGE)


def _build_age_warning(text: str, age: timedelta, max_age: timedelta) -> Component:
    severity = widgets.get_age_severity(age, max_age)
    if severity is None:
        return None
    return widgets.build_warning(text, is_critical=severity is SeverityLevel.CRITICAL)


def list_restoration_warnings(status: StormStatus) -> list[LazyText]:
    summary = status.restoration_summary
    return RESTORATION.list_warnings(summary) if summary else []
