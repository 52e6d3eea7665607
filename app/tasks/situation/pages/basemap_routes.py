"""The routes from which every map fetches its names, outlines, search results and raster tiles."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel

from app.accounts.roles import require_viewer
from app.core.parameters import AreaLevel
from app.db import territories
from app.geo.land import BoundingBox
from app.geo.mbtiles import TileFile
from app.i18n import LazyText, get_language
from app.services.snapshot import Snapshot
from app.tasks.outage.pages.routes import (
    BASEMAP_PATH,
    CACHE_HEADERS,
    TileIndexPath,
    ZoomPath,
    build_basemap_url,
)
from app.tasks.situation.basemap.area_map import AreaMap
from app.tasks.situation.basemap.names import MapName, list_names
from app.tasks.situation.basemap.search import (
    AREA_LEVELS,
    ResultType,
    SearchResult,
    search_territory,
)
from app.tasks.storms.areas import LEVEL_LABELS
from app.tasks.storms.repository import StormRepository
from app.ui.map import TILE_PATH
from app.web.dependencies import ContextDependency, IdPath

MAX_QUERY_LENGTH = 100
RESULT_LABELS: dict[ResultType, LazyText] = {
    **{level: LEVEL_LABELS[level] for level in LEVEL_LABELS},
    "site": LazyText("Critical site"),
    "bus": LazyText("Bus"),
}

router = APIRouter(prefix=BASEMAP_PATH, include_in_schema=False)


class MapDetails(BaseModel):
    names: list[MapName]
    border_url: str | None
    """Leaflet's URL template for the borders, or None if the territory has none."""
    border_bounds: BoundingBox | None


class SearchOption(BaseModel):
    name: str
    description: str
    lon: float
    lat: float
    bounds: BoundingBox
    cell_id: str | None
    outline_url: str | None
    """Leaflet's URL template for the outline of an area."""


def load_area_map(context: ContextDependency, territory_id: IdPath) -> AreaMap:
    territory = territories.get_territory(context.db, territory_id)
    return AreaMap(context, StormRepository(Snapshot.load_current(context.db, territory)))


AreaMapDependency = Annotated[AreaMap, Depends(load_area_map)]


@router.get("/raster/{zoom}/{x}/{y}.png")
@require_viewer
def get_raster_tile(
    context: ContextDependency, zoom: ZoomPath, x: TileIndexPath, y: TileIndexPath
) -> Response:
    """Get a tile of the MBTiles file, or an empty response where the file has none."""
    if context.settings.basemap is None:
        raise HTTPException(404)
    tile = TileFile(context.settings.basemap).read_tile(zoom, x, y)
    if tile is None:
        return Response(status_code=204, headers=CACHE_HEADERS)
    return Response(tile.content, headers=CACHE_HEADERS, media_type=tile.media_type)


@router.get("/{territory_id}/details", response_model=MapDetails)
@require_viewer
def get_details(area_map: AreaMapDependency) -> Response:
    """Get the names and the borders. A stored forecast can outlast the import of its cells."""

    def build_json() -> str:
        details = MapDetails(names=[], border_url=None, border_bounds=None)
        if area_map.repository.has_cells:
            details.names = list_names(area_map)
            details.border_bounds = area_map.border_bounds
        if details.border_bounds:
            details.border_url = build_basemap_url(area_map.repository, f"borders/{TILE_PATH}")
        return details.model_dump_json()

    content = area_map.get_cached(("details", get_language()), build_json)
    return Response(content, headers=CACHE_HEADERS, media_type="application/json")


@router.get("/{territory_id}/borders/{zoom}/{x}/{y}.png")
@require_viewer
def get_border_tile(
    area_map: AreaMapDependency,
    zoom: ZoomPath,
    x: TileIndexPath,
    y: TileIndexPath,
    level: AreaLevel | None = None,
    area: int = 0,
) -> Response:
    """Get a tile of all borders, or with `level` a tile of the outline of the `area` number."""
    if level is None:
        png = area_map.draw_border_tile((zoom, x, y))
    elif level in AREA_LEVELS:
        png = area_map.draw_outline_tile((zoom, x, y), level, area)
    else:
        raise HTTPException(404)
    return Response(png, headers=CACHE_HEADERS, media_type="image/png")


@router.get("/{territory_id}/search")
@require_viewer
def search_map(
    area_map: AreaMapDependency, query: Annotated[str, Query(max_length=MAX_QUERY_LENGTH)]
) -> list[SearchOption]:
    if not area_map.repository.has_cells:
        return []
    return [_to_option(area_map, result) for result in search_territory(area_map, query)]


def _to_option(area_map: AreaMap, result: SearchResult) -> SearchOption:
    outline_url = None
    if result.type in AREA_LEVELS:
        outline_url = build_basemap_url(
            area_map.repository, f"borders/{TILE_PATH}", level=result.type, area=result.identifier
        )
    return SearchOption(
        name=result.name,
        description=" · ".join(filter(None, [str(RESULT_LABELS[result.type]), result.parent])),
        lon=result.lon,
        lat=result.lat,
        bounds=result.bounds,
        cell_id=result.identifier if result.type == "cell" else None,
        outline_url=outline_url,
    )
