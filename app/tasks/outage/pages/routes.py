"""The routes that only the Storms page requests, and the functions that build their URLs."""

import logging
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response

from app.accounts.roles import require_viewer
from app.core.errors import AppError
from app.db import runs, territories
from app.db.tables import Run
from app.geo.land import BoundingBox
from app.geo.mbtiles import TileFile
from app.i18n import get_language
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.tasks.outage.api import RunPath, StormContextDependency
from app.tasks.outage.pages import cell_panel
from app.tasks.outage.presentation import layers, track_geometry
from app.tasks.outage.service import StormContext
from app.tasks.outage.storm_view import StormView
from app.tasks.storms.cell_layers import LINES, CellLayers
from app.tasks.storms.counts.sources import compute_digest
from app.tasks.storms.repository import StormRepository
from app.ui.map import MAX_ZOOM, THEME_PARAMETER, TILE_PATH, Basemap
from app.ui.navigation import build_url
from app.ui.scales import Theme
from app.ui.tiles import CellMap
from app.web.dependencies import ContextDependency, StateDependency
from app.web.downloads import create_download_response

logger = logging.getLogger(__name__)

PATH = "/storms"
BASEMAP_PATH = f"{PATH}/basemap"
SAMPLE_URL = f"{PATH}/sample.csv"
CACHE_HEADERS = {"Cache-Control": "private, max-age=86400"}
GEOJSON_MEDIA_TYPE = "application/geo+json"

ZoomPath = Annotated[int, Path(ge=0, le=MAX_ZOOM)]
TileIndexPath = Annotated[int, Path(ge=0, lt=2**MAX_ZOOM)]
DegreesQuery = Annotated[float, Query(allow_inf_nan=False)]

router = APIRouter(prefix=PATH, include_in_schema=False)


def build_map_url(view: StormView, resource: str, **query: object) -> str:
    """Return the URL of a map route. `edition` also invalidates the browser's cache."""
    path = f"{PATH}/map/{view.run.id}/{resource}"
    return build_url(path, edition=view.revision, **view.scenario.changes, **query)


def build_tile_url(view: StormView, layer_name: str, step: int) -> str:
    """Return Leaflet's URL template for the tiles of a layer."""
    layer_step = step if layer_name == layers.INSTANT_WIND_LAYER else None
    return build_map_url(view, f"{layer_name}/{TILE_PATH}", step=layer_step) + THEME_PARAMETER


def build_run_tile_url(run: Run, layer_name: str) -> str:
    """Return the result of `build_tile_url` for a layer that no later import changes."""
    path = f"{PATH}/map/{run.id}/{layer_name}/{TILE_PATH}"
    return build_url(path, edition=run.created_at.timestamp()) + THEME_PARAMETER


def build_line_tile_url(run: Run, snapshot: Snapshot) -> str | None:
    """Return Leaflet's URL template for the lines of the current `snapshot`, if it has any."""
    digests = [partition.digest for partition in CellLayers(snapshot).list_partitions(LINES)]
    path = f"{PATH}/lines/{run.id}/{TILE_PATH}"
    return build_url(path, edition=compute_digest(digests)) if digests else None


def build_basemap_url(repository: StormRepository, resource: str, **query: object) -> str:
    """Return the URL of a basemap route for the current data, which is in `repository`."""
    path = f"{BASEMAP_PATH}/{repository.snapshot.territory.id}/{resource}"
    return build_url(path, edition=repository.territory_digest, **query)


def describe_basemap(storm_context: StormContext) -> Basemap:
    """Describe the basemap of an outage forecast."""
    view = storm_context.view
    return create_basemap(
        storm_context.context,
        storm_context.repository,
        layers.get_cell_map(storm_context),
        track_geometry.compute_initial_bounds(view),
        build_map_url(view, "coast"),
        has_track=view.hazard is not None,
    )


def create_basemap(
    context: AppContext,
    repository: StormRepository,
    cell_map: CellMap,
    bounds: BoundingBox,
    coastline_url: str,
    *,
    has_track: bool,
) -> Basemap:
    """`repository` has the current data. A faulty raster file is reported, and left out."""
    raster_url = None
    attribution = ""
    if path := context.settings.basemap:
        try:
            attribution = TileFile(path).read_attribution()
        except AppError as error:
            logger.warning("GALEGRID_BASEMAP is %s: %s", path, error)
            attribution = str(error)
        else:
            edition = path.stat().st_mtime_ns
            raster_url = build_url(f"{BASEMAP_PATH}/raster/{TILE_PATH}", edition=edition)
    return Basemap(
        bounds=bounds,
        extent=cell_map.footprints.extent,
        pan_bounds=cell_map.get_pan_bounds(wide=has_track),
        coastline_url=coastline_url,
        details_url=build_basemap_url(repository, "details", locale=get_language()),
        search_url=build_basemap_url(repository, "search"),
        raster_url=raster_url,
        attribution=attribution,
    )


@router.get("/lines/{run}/{zoom}/{x}/{y}.png")
@require_viewer
def get_line_tile(
    context: ContextDependency, run_id: RunPath, zoom: ZoomPath, x: TileIndexPath, y: TileIndexPath
) -> Response:
    """Get a tile of the current lines of a run's territory."""
    territory_id = runs.get_run(context.db, run_id).territory_id
    snapshot = Snapshot.load_current(
        context.db, territories.get_territory(context.db, territory_id)
    )
    png = layers.get_line_map(context, CellLayers(snapshot)).draw_tile((zoom, x, y))
    return Response(png, headers=CACHE_HEADERS, media_type="image/png")


@router.get("/map/{run}/{layer}/{zoom}/{x}/{y}.png")
@require_viewer
def get_tile(
    storm_context: StormContextDependency,
    layer: str,
    zoom: ZoomPath,
    x: TileIndexPath,
    y: TileIndexPath,
    step: Annotated[int, Query(ge=0)] = 0,
    theme: Theme = "light",
) -> Response:
    if layer not in layers.list_drawable_layers(storm_context.view):
        raise HTTPException(404)
    values = layers.get_layer_values(storm_context, layer, step)
    cell_map = layers.get_cell_map(storm_context)
    png = cell_map.draw_tile((zoom, x, y), values, layers.LAYERS[layer].scale, theme)
    return Response(png, headers=CACHE_HEADERS, media_type="image/png")


@router.get("/map/{run}/coast")
@require_viewer
def get_coastline(storm_context: StormContextDependency) -> Response:
    has_track = storm_context.view.hazard is not None
    land = layers.get_cell_map(storm_context).get_coastline(wide=has_track)
    return Response(land, headers=CACHE_HEADERS, media_type=GEOJSON_MEDIA_TYPE)


@router.get("/map/{run}/at")
@require_viewer
def get_tooltip(
    storm_context: StormContextDependency, lon: DegreesQuery, lat: DegreesQuery
) -> list[str]:
    """Get the lines of the tooltip for the cell at a position, or none if there is no cell."""
    row = storm_context.view.find_row_at(lon, lat)
    return [] if row is None else cell_panel.list_tooltip_lines(storm_context.view, row)


@router.get("/sample.csv")
@require_viewer
def download_sample_storm(state: StateDependency) -> Response:
    """Download a storm file to try out. Only the demo has one."""
    if state.sample_storm is None:
        raise HTTPException(404)
    name, content = state.sample_storm()
    return create_download_response(content, name, "csv", simulated=True)
