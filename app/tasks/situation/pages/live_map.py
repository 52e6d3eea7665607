"""The restoration map: counts and times by cell, beside the outage forecast and its wind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dash_leaflet as leaflet
from dash import html

from app.db.tables import Run
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.tasks.outage.pages import storm_map
from app.tasks.outage.pages.routes import build_run_tile_url, create_basemap
from app.tasks.outage.presentation import layers as outage_layers
from app.tasks.outage.presentation.layers import Layer
from app.tasks.outage.schemas import OutageSummary
from app.tasks.outage.task import OUTAGE
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import live_marks, routes
from app.tasks.storms.columns import GUST, PEAK_WIND, WIND
from app.tasks.storms.repository import StormRepository
from app.ui import widgets
from app.ui.map import THEME_PARAMETER, TILE_PATH, Basemap, build_cell_map, to_leaflet_bounds
from app.ui.navigation import Component

MAP_ID = "live-map"
LAYER_SWITCH_ID = "live-layer"
TILES_ID = "live-tiles"
LEGEND_ID = "live-legend"
SELECTION_ID = "live-selected-cell"
FORECAST_LAYER = "share"


@dataclass(frozen=True)
class TiledLayer:
    layer: Layer
    url: str
    """Leaflet's URL template for the tiles."""


def list_layers(live: LiveView, outage_run: Run | None) -> dict[str, TiledLayer]:
    """Return the layers by name, the default first."""
    names = list(routes.LAYERS) if live.has_counts else [routes.TIME_LAYER]
    layers = {
        name: TiledLayer(
            routes.LAYERS[name], routes.build_map_url(live, f"{name}/{TILE_PATH}") + THEME_PARAMETER
        )
        for name in names
    }
    if outage_run:
        for name, layer in _list_outage_layers(OUTAGE.read_summary(outage_run)).items():
            layers[name] = TiledLayer(layer, build_run_tile_url(outage_run, name))
    return layers


def _list_outage_layers(summary: OutageSummary) -> dict[str, Layer]:
    """Select layers by the summary, so that the forecast is loaded only when one is displayed."""
    layers = {}
    if summary.has_counts:
        layers[FORECAST_LAYER] = replace(
            outage_layers.LAYERS[FORECAST_LAYER],
            label=LazyText("Forecast rate"),
            description=LazyText("Outage rate over the whole storm (forecast)"),
        )
    wind_names = [name for name in (WIND.name, GUST.name) if name in summary.weather_features]
    if summary.track and not wind_names:
        wind_names = [PEAK_WIND.name]
    return layers | {name: outage_layers.LAYERS[name] for name in wind_names}


def describe_basemap(live: LiveView, repository: StormRepository) -> Basemap:
    """Describe the basemap. `repository` has the current data."""
    return create_basemap(
        live.context,
        repository,
        live.cell_map,
        live.bounds,
        routes.build_map_url(live, "coast"),
        has_track=live.track is not None,
    )


def build_overlays(
    live: LiveView, outage_run: Run | None, repository: StormRepository, tile_url: str
) -> list[Component]:
    """Build a layer's tiles, the marks, and the lines in the current `repository`."""
    bounds = to_leaflet_bounds(live.cell_map.footprints.extent)
    return [
        leaflet.TileLayer(id=TILES_ID, url=tile_url, bounds=bounds, noWrap=True),
        *live_marks.build_marks(live, outage_run),
        *storm_map.build_line_overlay(live.restoration.run, repository.snapshot),
    ]


def build_map(
    live: LiveView,
    outage_run: Run | None,
    layer_name: str | None,
    selection: Sequence[Component] = (),
) -> Component:
    """Build the map, which shows the default layer if it has none called `layer_name`."""
    layers = list_layers(live, outage_run)
    if layer_name is None or layer_name not in layers:
        layer_name = next(iter(layers))
    territory = live.restoration.repository.snapshot.territory
    repository = StormRepository(Snapshot.load_current(live.context.db, territory))
    overlays = [
        leaflet.LayerGroup(list(selection), id=SELECTION_ID),
        *build_overlays(live, outage_run, repository, layers[layer_name].url),
    ]
    cell_map = build_cell_map(MAP_ID, describe_basemap(live, repository), overlays)
    labels = {name: tiled.layer.label for name, tiled in layers.items()}
    legend = storm_map.build_layer_legend(layers[layer_name].layer)
    children = [
        cell_map,
        storm_map.build_layer_switch(LAYER_SWITCH_ID, labels, layer_name),
        html.Div(legend, id=LEGEND_ID, className="legend"),
        widgets.build_simulated_badge(live.restoration.summary.simulated),
    ]
    attributes: dict[str, Any] = {"data-tooltip-url": routes.build_map_url(live, "at")}
    return html.Div(children, className="map-frame", **attributes)
