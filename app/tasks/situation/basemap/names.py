"""The names on the map: the territory's counties and districts, then the places of GeoNames."""

import math
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from app.core.names import normalize_name
from app.geo.places import list_places
from app.i18n import get_language
from app.tasks.situation.basemap.area_map import BOUNDS_COLUMNS, AreaMap, compute_zoom

MIN_NAMED_AREA_PX: dict[Literal["county", "district"], int] = {"county": 12, "district": 45}
"""An area has a name from the zoom at which it is this wide."""
MAX_NAMES_PER_LEVEL = 5000
MAX_NEARBY_PLACES = 1000
MAX_DISTANT_PLACES = 400
MILLION_CITY_ZOOM = 5.5
ZOOM_PER_POPULATION_HALVING = 0.6
DUPLICATE_MARGIN_DEG = 0.1
AREA_SUFFIXES = "市县縣区區镇鎮乡鄉"


class MapName(BaseModel):
    type: Literal["county", "district", "place"]
    text: str
    lon: float
    lat: float
    min_zoom: float


def list_names(area_map: AreaMap) -> list[MapName]:
    """Return the names in the current language, in descending order of importance."""
    names = [
        MapName(
            type=level,
            text=area["name"],
            lon=round(area["lon"], 4),
            lat=round(area["lat"], 4),
            min_zoom=round(compute_zoom(area["size_deg"], size_px), 1),
        )
        for level, size_px in MIN_NAMED_AREA_PX.items()
        for area in _list_largest_areas(area_map, level).to_dict("records")
    ]
    for place in _select_places(area_map).to_dict("records"):
        has_chinese_name = get_language() == "zh" and pd.notna(place["chinese_name"])
        halving_count = math.log2(1e6 / place["population"])
        name = MapName(
            type="place",
            text=place["chinese_name" if has_chinese_name else "name"],
            lon=round(place["lon"], 3),
            lat=round(place["lat"], 3),
            min_zoom=round(MILLION_CITY_ZOOM + ZOOM_PER_POPULATION_HALVING * halving_count, 1),
        )
        names.append(name)
    return names


def _list_largest_areas(area_map: AreaMap, level: Literal["county", "district"]) -> pd.DataFrame:
    return area_map.get_areas(level).nlargest(MAX_NAMES_PER_LEVEL, "customers")


def _to_stem(name: str) -> str:
    """Return a key that is the same for “徐闻” and “徐闻县”, and for “臺北” and “台北市”."""
    stem = normalize_name(name).replace("臺", "台")
    return stem[:-1] if len(stem) > 2 and stem[-1] in AREA_SUFFIXES else stem


def _select_places(area_map: AreaMap) -> pd.DataFrame:
    """Return the largest places, except those that repeat the name of the area that they are in."""
    cell_map = area_map.cell_map
    places = pd.concat(
        [
            list_places(cell_map.get_pan_bounds(wide=True))[:MAX_DISTANT_PLACES],
            list_places(cell_map.get_pan_bounds())[:MAX_NEARBY_PLACES],
            list_places(cell_map.footprints.extent)[:MAX_NEARBY_PLACES],
        ]
    )
    places = places.drop_duplicates().sort_values("population", ascending=False, kind="stable")
    areas = pd.concat([_list_largest_areas(area_map, level) for level in MIN_NAMED_AREA_PX])
    boxes = areas[BOUNDS_COLUMNS].assign(stem=list(map(_to_stem, areas["name"])))
    spellings = pd.concat([places["name"], places["chinese_name"].dropna()])
    stems = spellings.map(_to_stem).rename("stem")
    pairs = places.join(stems).reset_index().merge(boxes.astype({"stem": "str"}), on="stem")
    margin = DUPLICATE_MARGIN_DEG
    is_inside = pairs["lon"].between(pairs["west"] - margin, pairs["east"] + margin)
    is_inside &= pairs["lat"].between(pairs["south"] - margin, pairs["north"] + margin)
    return places.drop(pairs["index"][is_inside].unique())
