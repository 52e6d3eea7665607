"""The layers of the restoration map, and the routes from which the browser fetches them."""

from datetime import timedelta
from typing import Annotated

import numpy as np
import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Response

from app.accounts.roles import require_viewer
from app.core.types import FloatArray
from app.i18n import LazyText, tr
from app.tasks.outage.api import RunPath
from app.tasks.outage.pages import routes as outage_routes
from app.tasks.outage.pages.routes import (
    CACHE_HEADERS,
    GEOJSON_MEDIA_TYPE,
    DegreesQuery,
    TileIndexPath,
    ZoomPath,
)
from app.tasks.outage.presentation.layers import LAYERS as OUTAGE_LAYERS
from app.tasks.outage.presentation.layers import SHARE_SCALE, Layer
from app.tasks.situation.live_view import LiveView
from app.tasks.situation.pages import basemap_routes
from app.tasks.situation.pages.area_panel import format_area_title
from app.tasks.situation.pages.headline import format_expected_time
from app.ui import formatting
from app.ui.navigation import build_url
from app.ui.scales import ColorScale, Theme
from app.web.dependencies import ContextDependency

LIVE_PATH = f"{outage_routes.PATH}/live"
RATE_LAYER = "out_now"
COUNT_LAYER = "customers_out_now"
TIME_LAYER = "time_to_restore"
LAYERS = {
    RATE_LAYER: Layer(LazyText("Rate now"), SHARE_SCALE, LazyText("Outage rate now (counted)")),
    COUNT_LAYER: Layer(
        LazyText("Count now"),
        OUTAGE_LAYERS["customers_out"].scale,
        LazyText("Customers out now (counted)"),
    ),
    TIME_LAYER: Layer(
        LazyText("Time to restore"),
        ColorScale.from_breaks("BuPu", (0.5, 1, 2, 3, 5, 7, 14), dark_name="Magma"),
        LazyText("Days until 90% restored (forecast)"),
    ),
}
"""By the value of the `layer` URL parameter."""

router = APIRouter(include_in_schema=False)
router.include_router(outage_routes.router)
router.include_router(basemap_routes.router)


def load_live_view(context: ContextDependency, run_id: RunPath) -> LiveView:
    return LiveView.load(context, run_id)


LiveViewDependency = Annotated[LiveView, Depends(load_live_view)]


def build_map_url(live: LiveView, resource: str, **query: object) -> str:
    """Return the URL of a map route. `edition` keeps apart databases that reuse a run's id."""
    run = live.restoration.run
    path = f"{LIVE_PATH}/{run.id}/{resource}"
    return build_url(path, edition=run.created_at.timestamp(), **query)


def _get_layer_values(live: LiveView, layer_name: str) -> FloatArray:
    if layer_name == RATE_LAYER:
        return live.outage_rates
    if layer_name == COUNT_LAYER:
        return live.restoration.cell_out_now
    return np.nan_to_num(live.restoration.cell_hours) / 24


@router.get(LIVE_PATH + "/{run}/{layer}/{zoom}/{x}/{y}.png")
@require_viewer
def get_tile(
    live: LiveViewDependency,
    layer: str,
    zoom: ZoomPath,
    x: TileIndexPath,
    y: TileIndexPath,
    theme: Theme = "light",
) -> Response:
    if layer not in LAYERS:
        raise HTTPException(404)
    png = live.cell_map.draw_tile(
        (zoom, x, y), _get_layer_values(live, layer), LAYERS[layer].scale, theme
    )
    return Response(png, headers=CACHE_HEADERS, media_type="image/png")


@router.get(LIVE_PATH + "/{run}/coast")
@require_viewer
def get_coastline(live: LiveViewDependency) -> Response:
    land = live.cell_map.get_coastline(wide=live.track is not None)
    return Response(land, headers=CACHE_HEADERS, media_type=GEOJSON_MEDIA_TYPE)


@router.get(LIVE_PATH + "/{run}/at")
@require_viewer
def get_tooltip(live: LiveViewDependency, lon: DegreesQuery, lat: DegreesQuery) -> list[str]:
    """Get the lines of the tooltip for the cell at a position, or none if there is no cell."""
    row = live.find_row_at(lon, lat)
    if row is None:
        return []
    out_now = live.restoration.cell_out_now[row]
    (hours,) = live.restoration.compute_cell_hours([row])
    lines = [format_area_title(live, "cell", live.cells["cell_id"].iloc[row])]
    if pd.notna(out_now):
        line = tr(
            "Out now: {out} of {customers} customers",
            out=formatting.format_count(out_now),
            customers=formatting.format_count(live.cells["customers"].iloc[row]),
        )
        lines.append(line)
    elif live.has_counts:
        lines.append(tr("No count yet"))
    if hours > 0:
        time = live.restoration.summary.origin + timedelta(hours=hours)
        lines.append(tr("90% restored by {time} (forecast)", time=format_expected_time(time)))
    return lines
