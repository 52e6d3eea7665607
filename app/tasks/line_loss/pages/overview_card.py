"""The Overview page's card of the transformer areas to inspect first."""

from datetime import timedelta

from app.db.tables import Run, Territory
from app.services.context import AppContext
from app.tasks.line_loss import service
from app.tasks.line_loss.pages import area_list
from app.ui import forecast_controls, formatting, widgets
from app.ui.navigation import OverviewCard
from app.web.state import WebState

MAX_DATA_AGE = timedelta(days=65)
LISTED_AREA_COUNT = 3
HEADLINE_FINDINGS = ("new_anomaly", "unexplained", "too_low")


def build_overview_card(state: WebState, territory: Territory) -> OverviewCard | None:
    forecast = service.get_current_loss_forecast(state.context, territory)

    def build_card() -> OverviewCard:
        assert forecast.run is not None
        return _build_run_card(state.context, territory, forecast.run)

    return forecast_controls.build_forecast_card(state, [forecast], build_card)


def _build_run_card(context: AppContext, territory: Territory, run: Run) -> OverviewCard:
    view = service.get_view(context, run.id)
    statistics = area_list.format_finding_statistics(view, view.areas)
    headline = widgets.build_headline(
        [statistics[finding] for finding in HEADLINE_FINDINGS if finding in statistics]
    )
    table = widgets.build_column_table(
        view.areas[:LISTED_AREA_COUNT], area_list.list_value_columns(view)
    )
    data_time = service.get_last_period(context, run)
    if data_time is None:
        data_time = formatting.to_local_time(run.created_at, territory)
    return OverviewCard([headline, table], data_time, MAX_DATA_AGE)
