"""The callbacks that all views of the Storms page share."""

from dash import Dash, State

from app.db.tables import Job, Operation
from app.tasks.outage.pages import callbacks as outage_callbacks
from app.tasks.restoration.crews import tab as crews_tab
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.pages import (
    estimates_tab,
    notices,
    reports_tab,
    restoration_callbacks,
)
from app.tasks.situation.pages.layout import PAGE_STATE_ID, PageState
from app.ui.forecast_controls import register_forecast_callback
from app.web.state import WebState

PAGE_STATE = State(PAGE_STATE_ID, "data")


def register_callbacks(app: Dash, state: WebState) -> None:
    outage_callbacks.register_callbacks(app, state)
    restoration_callbacks.register_callbacks(app, state)
    crews_tab.register_callbacks(app, state)
    estimates_tab.register_callbacks(app, state)
    reports_tab.register_callbacks(app, state)

    def submit_forecast(territory_id: int, page_state: PageState) -> list[Job]:
        options = RestorationOptions(storm=page_state["storm"])
        return [state.scheduler.submit_task(territory_id, Operation.PREDICT, RESTORATION, options)]

    register_forecast_callback(app, notices.RETRY_BUTTON_ID, submit_forecast, [PAGE_STATE])
