"""The Leaflet map. It loads no tiles or other resources from external hosts."""

import json
from collections.abc import Sequence
from typing import Any, Literal

import dash_leaflet as leaflet
from dash import html
from pydantic import BaseModel

from app.geo.land import BoundingBox
from app.i18n import tr
from app.ui.navigation import Component

MAX_ZOOM = 16
FIT_OPTIONS = {"paddingTopLeft": [12, 36], "paddingBottomRight": [12, 12]}
"""The top padding keeps the territory clear of the layer switch."""
TILE_PATH = "{z}/{x}/{y}.png"
THEME_PARAMETER = "&theme={theme}"
"""Ends a tile URL. static/web/map.js fills it in, and redraws the tiles when the theme changes."""


class Basemap(BaseModel, frozen=True):
    """What a map shows apart from its overlays. static/web/map.js reads it as JSON."""

    bounds: BoundingBox
    """The box that fills the map at first."""
    extent: BoundingBox
    """The box of all cells, including outlying islands."""
    pan_bounds: BoundingBox
    coastline_url: str
    details_url: str
    """The URL of the names and outlines, which load after the overlays."""
    search_url: str
    raster_url: str | None = None
    """Leaflet's URL template for the offline raster tiles."""
    attribution: str = ""
    """The credit for the raster tiles, or the reason why they cannot be shown."""
    cell_href_prefix: str | None = None
    """With a cell's id appended, the page to open for it. None selects the cell on this page."""


def to_leaflet_bounds(box: BoundingBox) -> list[list[float]]:
    west, south, east, north = box
    return [[south, west], [north, east]]


def build_label(
    text: str,
    priority: int,
    class_name: str,
    direction: Literal["top", "bottom", "left", "right"] = "top",
) -> Component:
    """Build a marker's label, which is hidden while it overlaps one of higher `priority`.

    The names of places, districts and counties have the priorities 10, 20 and 30.
    """
    attributes: dict[str, Any] = {"data-priority": priority}
    # The text is a child, because Leaflet would parse the `content` property as HTML.
    content = html.Span(text, className="map-label", **attributes)
    label: Component = leaflet.Tooltip(
        content, permanent=True, direction=direction, className=class_name
    )
    return label


def build_cell_map(map_id: str, basemap: Basemap, overlays: Sequence[Component]) -> Component:
    """Build a map that draws `overlays` over `basemap`, with names, search and fit controls.

    A cell that is chosen in the search sets `clickData`, with its `cell_id`.
    """
    land = leaflet.GeoJSON(
        url=basemap.coastline_url, interactive=False, style={"className": "land"}
    )
    attributes: dict[str, Any] = {
        "data-basemap": basemap.model_dump_json(),
        "data-fit-options": json.dumps(FIT_OPTIONS),
        "data-search-placeholder": tr("Search the map"),
        "data-search-hint": tr("County, district, office, feeder, cell, critical site or bus"),
        "data-no-match": tr("No match"),
        "data-search-failed": tr("The search failed. Try again."),
        "data-zoom-in": tr("Zoom in"),
        "data-zoom-out": tr("Zoom out"),
        "data-fit-territory": tr("Fit the territory"),
        "data-fit-extent": tr("Show all cells, including outlying islands"),
    }
    container: Component = leaflet.MapContainer(
        [
            html.Div(hidden=True, **attributes),
            # This layer comes first, so that its handler runs before any tile is requested.
            leaflet.LayerGroup(eventHandlers={"add": {"variable": "galegrid.initializeMap"}}),
            leaflet.Pane(land, name="land", style={"zIndex": 150}),
            *overlays,
            leaflet.ScaleControl(position="bottomright", imperial=False),
        ],
        id=map_id,
        bounds=to_leaflet_bounds(basemap.bounds),
        boundsOptions=FIT_OPTIONS,
        maxBounds=to_leaflet_bounds(basemap.pan_bounds),
        minZoom=3,
        maxZoom=MAX_ZOOM,
        zoomSnap=0.1,
        zoomControl=False,
        attributionControl=False,
        fadeAnimation=False,
        trackResize=False,
        trackViewport=False,
        className="map",
    )
    return container
