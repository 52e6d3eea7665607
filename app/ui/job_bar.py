"""The progress bar of a background job, with its Cancel button."""

import dash_mantine_components as dmc
from dash import ClientsideFunction, Dash, Input, State, html

from app.accounts.roles import require_dispatcher
from app.db.tables import Job
from app.i18n import tr
from app.jobs.execution import cancel_job
from app.ui.components import Store
from app.ui.navigation import Component, current_commands, update_shell
from app.ui.widgets import DISPATCHER_ONLY_CLASS
from app.web.state import WebState


def build_layout() -> Component:
    cancel_button = dmc.Button(
        tr("Cancel"),
        id="job-cancel",
        size="compact-sm",
        variant="default",
        className=DISPATCHER_ONLY_CLASS,
    )
    children = [
        html.Span(id="job-message", role="status"),
        html.Progress(id="job-progress", value="0"),
        cancel_button,
        Store(id="job"),
    ]
    return html.Div(children, id="job-bar", hidden=True)


def watch_job(job: Job) -> None:
    """Make static/web/jobs.js poll `job` until it finishes. Call this inside a callback."""
    if commands := current_commands.get():
        commands.job_id = job.id
    else:
        update_shell("job", data=job.id)


def register_callbacks(app: Dash, state: WebState) -> None:
    app.clientside_callback(ClientsideFunction("jobs", "watchJob"), Input("job", "data"))  # type: ignore[no-untyped-call]

    @app.callback(Input("job-cancel", "n_clicks"), State("job", "data"), prevent_initial_call=True)
    @require_dispatcher
    def cancel_watched_job(_click_count: int, job_id: str | None) -> None:
        if job_id:
            cancel_job(state.context.db, job_id)
