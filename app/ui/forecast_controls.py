"""The export links, warnings and forecast refresh that the task pages share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

import dash_mantine_components as dmc
import pandas as pd
from dash import Dash, Input, State, html

from app.accounts.roles import require_dispatcher
from app.db.tables import Job, Operation
from app.i18n import select_translation, tr
from app.services.current_forecast import CurrentForecast
from app.services.schemas import RunOptions
from app.services.task import ForecastTask
from app.ui import formatting, job_bar, widgets
from app.ui.navigation import TERRITORY, Component, OverviewCard, build_url, current_commands
from app.web.state import WebState

TABLE_FORMATS = {"CSV": "csv", "XLSX": "xlsx"}
"""Values of the `format` query parameter, by label."""


def build_export_urls(
    path: str, formats: Mapping[str, str] = TABLE_FORMATS, **query: object
) -> dict[str, str]:
    """Return the download URL of `path` in each of `formats`, by label."""
    return {label: build_url(path, format=value, **query) for label, value in formats.items()}


def build_run_export_urls(
    run_id: int, formats: Mapping[str, str] = TABLE_FORMATS, **query: object
) -> dict[str, str]:
    """Return the download URL of a run's result in each of `formats`, by label."""
    return build_export_urls(f"/api/v1/runs/{run_id}/file", formats, **query)


def build_filing_urls(run_id: int, day: date, **query: object) -> dict[str, str]:
    """Return the download URLs, by label, of the `day` that a dispatcher submits."""
    label = tr("{day}, for submission", day=formatting.format_day(pd.Timestamp(day)))
    urls = build_run_export_urls(run_id, TABLE_FORMATS, **query, day=day)
    return {tr("{label} ({format})", label=label, format=name): url for name, url in urls.items()}


def build_export_menu(urls_by_label: Mapping[str, str]) -> Component:
    return widgets.build_download_menu(tr("Export"), urls_by_label)


def build_forecast_button(button_id: str, label: str | None = None, **props: object) -> Component:
    """Build a button for `register_forecast_callback`. `label` defaults to "Forecast again"."""
    button: Component = dmc.Button(
        label or tr("Forecast again"),
        id=button_id,
        className=widgets.DISPATCHER_ONLY_CLASS,
        **props,
    )
    return button


def build_stale_notice(reason: object, button_id: str | None = None) -> Component:
    """Build a warning of `str(reason)`, with a "Forecast again" button if `button_id` is set."""
    if button_id is None:
        return widgets.build_warning(reason)
    return widgets.build_warning(reason, build_forecast_button(button_id, size="compact-xs"))


def build_warning_list(messages: Iterable[object], notices: Sequence[Component] = ()) -> Component:
    """Build a row of the `notices` components, followed by a warning for each of `messages`."""
    warnings = [widgets.build_warning(message) for message in messages]
    return html.Div([*notices, *warnings], className="warnings")


def list_stale_notices(*forecasts: CurrentForecast) -> list[Component]:
    """Build one notice for each distinct reason why one of `forecasts` is stale."""
    reasons = [
        str(forecast.stale_reason.describe(forecast.task))
        for forecast in forecasts
        if forecast.stale_reason
    ]
    return [build_stale_notice(reason) for reason in dict.fromkeys(reasons)]


def refresh_page_forecast(state: WebState, *forecasts: CurrentForecast) -> None:
    """Submit a job for the first of `forecasts` that is missing or stale, and follow it.

    The page renders again when the job succeeds, and then submits the next one. A forecast that
    has recently failed is submitted last, so that it does not block the others.
    """

    def has_failed(forecast: CurrentForecast) -> bool:
        task = forecast.task
        territory_id = forecast.snapshot.territory.id
        return bool(state.scheduler.find_forecast_failure(territory_id, task, task.routine_options))

    if outdated := [forecast for forecast in forecasts if forecast.needs_refresh]:
        forecast = min(outdated, key=has_failed)
        task = forecast.task
        territory_id = forecast.snapshot.territory.id
        request_forecast(state, territory_id, task, task.routine_options)


def request_forecast(
    state: WebState, territory_id: int, task: ForecastTask, options: RunOptions
) -> None:
    """Submit a forecast that the page lacks, and follow it.

    Only a user's action repeats one that has recently failed, and an automatic refresh does not.
    """
    commands = current_commands.get()
    if commands and commands.is_automatic:
        job = state.scheduler.refresh_forecast(territory_id, task, options)
        commands.omits_forecast |= job is None
    else:
        job = state.scheduler.submit_task(territory_id, Operation.PREDICT, task, options)
    if job:
        job_bar.watch_job(job)


def refresh_card_forecast(
    state: WebState, territory_id: int, task: ForecastTask, options: RunOptions
) -> list[Component]:
    """Submit a background forecast. If it has recently failed, return a notice of the reason."""
    job = state.scheduler.find_forecast_failure(territory_id, task, options)
    if job is None:
        pending_job = state.scheduler.refresh_forecast(territory_id, task, options)
        if pending_job and (commands := current_commands.get()):
            commands.background_job_ids.append(pending_job.id)
        return []
    text = tr(
        "{task}: the forecast failed. {reason}",
        task=task.label,
        reason=select_translation(job.message),
    )
    return [widgets.build_warning(text)]


def build_forecast_card(
    state: WebState, forecasts: Sequence[CurrentForecast], build_card: Callable[[], OverviewCard]
) -> OverviewCard | None:
    """Refresh `forecasts` in the background, and build their Overview card with its notices.

    `build_card` is called only if one of them has a run. Return None if none has input data.
    """
    if not any(forecast.has_inputs for forecast in forecasts):
        return None
    failures = []
    for forecast in forecasts:
        if forecast.needs_refresh:
            task = forecast.task
            territory_id = forecast.snapshot.territory.id
            failures += refresh_card_forecast(state, territory_id, task, task.routine_options)
    if not any(forecast.run for forecast in forecasts):
        return OverviewCard(failures or [widgets.build_pending_notice()])
    card = build_card()
    return replace(card, children=[*list_stale_notices(*forecasts), *failures, *card.children])


def register_forecast_callback(
    app: Dash,
    button_id: str,
    submit_jobs: Callable[..., Iterable[Job]],
    states: Sequence[State] = (),
) -> None:
    """On a click, call `submit_jobs` with the territory id and the values of `states`.

    The job bar follows the last job that it returns.
    """

    @app.callback(Input(button_id, "n_clicks"), TERRITORY, *states, prevent_initial_call=True)
    @require_dispatcher
    def submit_forecast(click_count: int | None, territory_id: int, *state_values: object) -> None:
        if click_count:
            for job in submit_jobs(territory_id, *state_values):
                job_bar.watch_job(job)
