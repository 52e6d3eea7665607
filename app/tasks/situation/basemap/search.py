"""Finds counties, districts, offices, feeders, critical sites, buses and cells by name."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.core.parameters import AreaLevel
from app.geo.land import BoundingBox
from app.tasks.load.columns import COVERS, TERRITORY
from app.tasks.load.repository import BUSES, LoadRepository
from app.tasks.situation.basemap.area_map import BOUNDS_COLUMNS, AreaMap, summarize_positions
from app.tasks.storms.counts.sources import compute_digest
from app.tasks.storms.effect.service_areas import LOCATION_COLUMNS, ServiceAreas
from app.tasks.storms.repository import SITES, StormRepository

MAX_RESULTS = 10
AREA_LEVELS: tuple[AreaLevel, ...] = ("county", "district", "office", "feeder")
MIN_VIEW_CELLS = 12
"""The bounds of a result are at least this many cells wide."""
SEPARATOR = "\t"
"""Encloses each name in a search key. `_normalize` removes it from the names and the query."""

type ResultType = AreaLevel | Literal["site", "bus"]


@dataclass(frozen=True)
class SearchResult:
    type: ResultType
    name: str
    parent: str
    """The county or district that distinguishes results with the same name."""
    lon: float
    lat: float
    bounds: BoundingBox
    identifier: str
    """The id of a cell, or the number of an area in `AreaMap.get_areas`."""


def search_territory(area_map: AreaMap, query: str) -> list[SearchResult]:
    """Return exact matches first, then prefixes, then substrings, each from large areas to cells.

    Case, character width and whitespace are ignored.
    """
    text = _normalize(pd.Series([query], dtype="str")).iloc[0]
    if not text:
        return []
    matches = [
        (result_type, table, table["key"][table["key"].str.contains(text, regex=False)])
        for result_type, table in _iter_tables(area_map)
    ]
    results: dict[tuple[ResultType, object], SearchResult] = {}
    for pattern in (SEPARATOR + text + SEPARATOR, SEPARATOR + text, text):
        for result_type, table, keys in matches:
            for index in keys.index[keys.str.contains(pattern, regex=False)][:MAX_RESULTS]:
                row = table.loc[index]
                results[result_type, index] = _to_result(result_type, row, area_map.cell_size_deg)
                if len(results) == MAX_RESULTS:
                    return list(results.values())
    return list(results.values())


def _normalize(names: pd.Series[str]) -> pd.Series[str]:
    folded = pc.utf8_lower(pc.utf8_normalize(pa.array(names.fillna("")), "NFKC"))
    for old, new in ((" ", ""), (SEPARATOR, ""), ("臺", "台")):
        folded = pc.replace_substring(folded, old, new)
    return pd.Series(folded, names.index, "str")


def _add_key(table: pd.DataFrame, *spellings: pd.Series[str]) -> pd.DataFrame:
    """Add the column `key`, by which each row matches any of its `spellings`."""
    key = pd.Series(SEPARATOR, table.index, "str")
    for names in spellings:
        key += _normalize(names.astype("str")) + SEPARATOR
    return table.assign(key=key)


def _to_result(result_type: ResultType, row: pd.Series[Any], cell_size_deg: float) -> SearchResult:
    lon, lat = row[["lon", "lat"]]
    west, south, east, north = row[BOUNDS_COLUMNS] if "west" in row else (lon, lat, lon, lat)
    size_deg = max(east - west, north - south)
    margin = max(cell_size_deg, (MIN_VIEW_CELLS * cell_size_deg - size_deg) / 2)
    return SearchResult(
        type=result_type,
        name=row["name"] if pd.notna(row.get("name")) else row["cell_id"],
        parent=" ".join(row.filter(["parent", "county", "district"]).dropna()),
        lon=lon,
        lat=lat,
        bounds=(west - margin, south - margin, east + margin, north + margin),
        identifier=str(row.get("cell_id", row.name)),
    )


def _iter_tables(area_map: AreaMap) -> Iterator[tuple[ResultType, pd.DataFrame]]:
    """Yield the cached tables, each with a `key`, in the order of their results."""
    repository = area_map.repository

    def get_digest(partition_type: str) -> str:
        return compute_digest(
            partition.digest for partition in repository.snapshot.list_partitions(partition_type)
        )

    for level in AREA_LEVELS:
        yield level, area_map.get_cached(("search", level), partial(_index_areas, area_map, level))
    if repository.snapshot.list_partitions(SITES):
        key = ("search", SITES, get_digest(SITES))
        yield "site", area_map.get_cached(key, partial(_index_sites, repository))
    if repository.snapshot.list_partitions(BUSES):
        key = ("search", BUSES, get_digest(BUSES))
        yield "bus", area_map.get_cached(key, partial(_index_buses, repository))
    # At a million cells, this table would evict most of the other derived values.
    cell_key = ("cell search", repository.snapshot.territory.id, repository.territory_digest)
    yield "cell", area_map.context.caches.maps.get(cell_key, partial(_index_cells, repository))


def _index_areas(area_map: AreaMap, level: AreaLevel) -> pd.DataFrame:
    areas = area_map.get_areas(level).sort_values("customers", ascending=False, kind="stable")
    return _add_key(areas, areas["name"], areas["parent"] + areas["name"])


def _index_sites(repository: StormRepository) -> pd.DataFrame:
    sites = repository.read_sites()[["name", "lon", "lat"]]
    return _add_key(sites, sites["name"])


def _index_cells(repository: StormRepository) -> pd.DataFrame:
    cells = repository.locations.filter(["cell_id", "name", "county", "district", "lon", "lat"])
    return _add_key(cells, *(cells[name] for name in ("name", "cell_id") if name in cells))


def _index_buses(repository: StormRepository) -> pd.DataFrame:
    """Locate each bus by its position, or else by the area that it serves. Omit the others."""
    buses = LoadRepository(repository.snapshot).read_rows(BUSES).astype({"series_id": "str"})
    buses = buses.set_index("series_id").reindex(columns=["name", *LOCATION_COLUMNS, COVERS.name])
    has_position = buses[["lon", "lat"]].notna().all(axis=1)
    points = buses.loc[has_position, ["lon", "lat"]].astype(float).reset_index(names="area")
    tables = [summarize_positions(points)]
    locations = buses[~has_position].assign(covers_territory=buses[COVERS.name] == TERRITORY)
    if len(locations) and (areas := ServiceAreas.from_locations(repository, locations)):
        cells = repository.locations[["lon", "lat"]].iloc[repository.segments["cell_row"]]
        cells = cells.reset_index(drop=True)
        summaries = [
            summarize_positions(cells.assign(area=grouping.indices)).reindex(
                np.arange(len(grouping.names) - 1)
            )
            for grouping in areas.groupings
        ]
        served = pd.concat(summaries).take(list(areas.area_indices.values()))
        tables.append(served.set_axis(list(areas.area_indices)))
    table = pd.concat(tables)
    ids = table.index.to_series()
    table["name"] = buses["name"].astype("str").reindex(table.index).fillna(ids)
    return _add_key(table, table["name"], ids)
