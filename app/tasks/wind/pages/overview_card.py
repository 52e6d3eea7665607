"""The fleet's forecast as a card on the Overview page."""

from app.db.tables import Territory
from app.i18n import get_language
from app.tasks.wind.pages import forecast_charts, layout
from app.tasks.wind.service import MAX_DATA_AGE, FleetView, get_fleet_view, get_wind_forecast
from app.ui import charts, forecast_controls, widgets
from app.ui.navigation import OverviewCard
from app.web.state import WebState

STATISTIC_COUNT = 2
CHART_LAYOUT = {
    "margin": {"r": 4, "b": 20},
    "legend": {"font_size": 10},
    "xaxis": {"dtick": charts.DAY_MS},
}


def build_overview_card(state: WebState, territory: Territory) -> OverviewCard | None:
    forecast = get_wind_forecast(state.context, territory)
    return forecast_controls.build_forecast_card(
        state, [forecast], lambda: _build_fleet_card(get_fleet_view(state.context, forecast.run))
    )


def _build_fleet_card(view: FleetView) -> OverviewCard:
    axis = forecast_charts.create_fleet_axis(view)
    figure = view.context.caches.small.get(
        ("fleet", view.loaded_run.run.id, get_language(), axis.now),
        lambda: forecast_charts.build_fleet_figure(view, axis, **CHART_LAYOUT).to_dict(),
    )
    children = [
        widgets.build_headline(layout.list_statistics(view)[:STATISTIC_COUNT]),
        charts.build_graph(figure, "100%", "fleet"),
    ]
    return OverviewCard(children, view.total_recent_power.index.max(), MAX_DATA_AGE)
