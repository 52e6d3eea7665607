"""The outage forecast's card on the Overview page."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from dash import html

from app.services.current_forecast import CurrentForecast
from app.tasks.outage import bulletins
from app.tasks.outage.pages import map_marks, storm_map
from app.tasks.outage.pages.routes import PATH, build_map_url, describe_basemap
from app.tasks.outage.presentation import headline, layers, tables, track_geometry
from app.tasks.outage.service import StormContext
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.storm import Storm
from app.ui import widgets
from app.ui.forecast_controls import list_stale_notices, refresh_card_forecast
from app.ui.map import Basemap, build_cell_map
from app.ui.navigation import Component, OverviewCard, build_url
from app.web.state import WebState

MAX_BULLETIN_AGE = timedelta(hours=12)
MAX_ROW_COUNT = 5
MAX_STATISTIC_COUNT = 3


def build_forecast_card(state: WebState, storm: Storm, current: CurrentForecast) -> OverviewCard:
    """Build the card, and submit a forecast if the newest bulletin of `storm` has none."""
    snapshot = current.snapshot
    bulletin = storm.bulletins[-1]
    (issue_time,) = bulletins.list_issue_times(snapshot, [bulletin])
    if current.run is None:
        options = bulletins.build_options(storm, bulletin)
        failures = refresh_card_forecast(state, snapshot.territory.id, OUTAGE, options)
        notices = failures or [widgets.build_pending_notice()]
        return OverviewCard(notices, issue_time, MAX_BULLETIN_AGE)

    storm_context = StormContext.load(state.context, current.run.id)
    view = storm_context.view
    statistics = headline.list_statistics(storm_context)[:MAX_STATISTIC_COUNT]
    children = [
        *list_stale_notices(current),
        widgets.build_headline([widgets.Statistic(*item, is_forecast=True) for item in statistics]),
        *map(widgets.build_warning, OUTAGE.list_warnings(view.summary)),
        _build_forecast_map(storm_context),
        _build_top_rows_table(storm_context),
    ]
    return OverviewCard(children, issue_time, MAX_BULLETIN_AGE)


def build_card_map(
    basemap: Basemap,
    overlays: Sequence[Component],
    *,
    layer: layers.Layer,
    mark_legend: Component,
    tooltip_url: str,
    cell_href_prefix: str,
) -> Component:
    """Build the Storms page's map with the one `layer`. A cell from the search opens that page."""
    basemap = basemap.model_copy(update={"cell_href_prefix": cell_href_prefix})
    legend = html.Div(storm_map.build_layer_legend(layer), className="legend")
    attributes: dict[str, Any] = {"data-tooltip-url": tooltip_url}
    children = [build_cell_map("overview-map", basemap, overlays), legend]
    frame = html.Div(children, className="map-frame", **attributes)
    return html.Div([frame, mark_legend], id="overview-map-pane", className="map-pane")


def _build_forecast_map(storm_context: StormContext) -> Component:
    view = storm_context.view
    layer_name = layers.get_default_layer_name(view)
    track = track_geometry.TrackOverlay.from_forecast(storm_context)
    return build_card_map(
        describe_basemap(storm_context),
        storm_map.build_overlays(storm_context, layer_name, track_geometry.find_nearest_step(view)),
        layer=layers.LAYERS[layer_name],
        mark_legend=map_marks.build_mark_legend(track, storm_context.sites),
        tooltip_url=build_map_url(view, "at"),
        cell_href_prefix=build_url(
            PATH, territory=view.run.territory_id, storm=view.run.subject, cell=""
        ),
    )


def _build_top_rows_table(storm_context: StormContext) -> Component:
    name = tables.get_main_table_name(storm_context.view)
    top_rows = tables.get_sorted_table(storm_context, name)[:MAX_ROW_COUNT]
    return widgets.build_column_table(top_rows, tables.list_columns(storm_context, name))
