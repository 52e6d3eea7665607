"""`AreaMap`: the positions and outlines of a territory's counties, districts and feeders."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from app.core.parameters import AreaLevel
from app.core.types import FloatArray
from app.geo.footprints import NO_CELL
from app.geo.land import BoundingBox, compute_bounds
from app.services.context import AppContext
from app.tasks.outage.presentation.layers import get_territory_cell_map
from app.tasks.storms.areas import group_segments, list_levels
from app.tasks.storms.repository import StormRepository
from app.ui.border_tiles import BorderStyle, draw_borders, find_borders, rasterize_rings
from app.ui.tiles import TILE_SIZE, CellMap, Tile, project_mercator

BORDER_STYLES: dict[AreaLevel, BorderStyle] = {
    "county": BorderStyle(opacity=0.75, softness_px=0.6),
    "district": BorderStyle(opacity=0.4, softness_px=0.45),
}
BORDER_COLOR = (30, 34, 40)
OUTLINE_STYLE = BorderStyle(opacity=1, softness_px=1.2)
OUTLINE_COLOR = (0, 135, 105)
MIN_OUTLINED_AREA_PX = 22
"""A level has borders from the zoom at which its median area is this wide."""
BOUNDS_COLUMNS = ["west", "south", "east", "north"]


def compute_zoom(size_deg: float, size_px: float) -> float:
    """Return the zoom at which `size_deg` of longitude spans `size_px`."""
    return math.log2(size_px * 360 / TILE_SIZE / size_deg)


def summarize_positions(points: pd.DataFrame) -> pd.DataFrame:
    """Return, by `area`, the `BOUNDS_COLUMNS` and the `lon` and `lat` nearest to the median."""
    positions = points[["lon", "lat"]]
    groups = positions.groupby(points["area"], observed=True)
    distances = ((positions - groups.transform("median")) ** 2).sum(axis=1)
    central_rows = distances.groupby(points["area"], observed=True).idxmin()
    bounds = pd.concat([groups.min(), groups.max()], axis=1).set_axis(BOUNDS_COLUMNS, axis=1)
    return bounds.join(positions.loc[central_rows].set_axis(central_rows.index))


def _project_exterior(polygon: shapely.Polygon) -> FloatArray:
    lon, lat = shapely.get_coordinates(polygon.exterior).T
    return np.column_stack(project_mercator(lon, lat))


@dataclass(frozen=True)
class AreaMap:
    """Results are cached by the territory's digest. The territory must have cells."""

    context: AppContext
    repository: StormRepository

    @property
    def cell_map(self) -> CellMap:
        return get_territory_cell_map(self.context, self.repository)

    @property
    def cell_size_deg(self) -> float:
        """The width of a cell, if the cells covered their extent evenly."""
        footprints = self.cell_map.footprints
        west, south, east, north = footprints.extent
        return math.sqrt((east - west) * (north - south) / footprints.cell_count)

    def get_cached[Value](self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the result of `build`, which may depend on `key` and the territory's cells."""
        return self.repository.get_derived(
            ("area map", self.repository.territory_digest, key), build
        )

    def _get_members(self, level: AreaLevel) -> pd.DataFrame:
        """Return the `cell_row`, `customers` and categorical `area` of the level's segments."""

        def list_members() -> pd.DataFrame:
            segments = self.repository.segments
            members = segments[["cell_row", "customers"]].astype(
                {"cell_row": np.int32, "customers": np.float32}
            )
            if level not in list_levels(segments):
                return members[:0].assign(area=pd.Categorical([])).copy()
            areas = group_segments(segments, level)
            members["area"] = pd.Categorical.from_codes(areas.indices, areas.names)
            return members[segments[level].notna()]

        return self.get_cached(("members", level), list_members)

    def get_areas(self, level: AreaLevel) -> pd.DataFrame:
        """Return `summarize_positions` with `customers`, `size_deg`, `name` and `parent`.

        The index is the area's number. A district's `name` omits its county, which is `parent`.
        """

        def summarize_areas() -> pd.DataFrame:
            members = self._get_members(level)
            cells = self.repository.locations
            points = cells.filter(["lon", "lat", "county"]).iloc[members["cell_row"]]
            points = points.reset_index(drop=True).assign(
                area=members["area"].cat.codes.to_numpy(), customers=members["customers"].to_numpy()
            )
            areas = summarize_positions(points)
            groups = points.groupby("area")
            areas["customers"] = groups["customers"].sum()
            # A uniform distribution is the square root of 12 times as wide as its deviation.
            widths = groups[["lon", "lat"]].std(ddof=0) * math.sqrt(12) + self.cell_size_deg
            areas["size_deg"] = np.sqrt(widths.prod(axis=1))
            names = members["area"].cat.categories.take(areas.index.to_numpy())
            has_parent = level != "county" and "county" in points
            areas["parent"] = groups["county"].first().fillna("") if has_parent else ""
            areas["name"] = [
                name.removeprefix(f"{parent} ")
                for name, parent in zip(names, areas["parent"], strict=True)
            ]
            return areas.astype({"name": "str", "parent": "str"})

        return self.get_cached(("areas", level), summarize_areas)

    def _get_cell_areas(self, level: AreaLevel) -> NDArray[np.int32]:
        """Return each cell's county or district, and then `NO_CELL` for the index `NO_CELL`."""

        def assign_cells() -> NDArray[np.int32]:
            members = self._get_members(level)
            areas = np.full(self.cell_map.footprints.cell_count + 1, NO_CELL, np.int32)
            areas[members["cell_row"]] = members["area"].cat.codes
            return areas

        return self.get_cached(("cell areas", level), assign_cells)

    def _get_rings(self) -> pd.DataFrame:
        """Return the exterior rings of the imported boundaries, the largest first.

        `points` are in `project_mercator` units. `district` and `county` are area numbers.
        """

        def project_rings() -> pd.DataFrame:
            boundaries = self.repository.boundaries.reindex(columns=["geometry"])
            geometries = boundaries["geometry"].to_numpy(object)
            polygons, districts = shapely.get_parts(geometries, return_index=True)
            lon, lat = shapely.get_coordinates(shapely.point_on_surface(geometries)).T
            footprints = self.cell_map.footprints
            nearest_rows = footprints.find_nearest(lon, lat)
            rings = pd.DataFrame(shapely.bounds(polygons), columns=BOUNDS_COLUMNS).assign(
                district=districts,
                county=self._get_cell_areas("county")[nearest_rows][districts],
                size_deg=np.sqrt(shapely.area(geometries))[districts],
                points=pd.Series(list(map(_project_exterior, polygons)), dtype=object),
            )
            return rings.iloc[np.argsort(-shapely.area(polygons))]

        return self.get_cached("rings", project_rings)

    @property
    def border_bounds(self) -> BoundingBox | None:
        """The box that contains every border, or None if the territory has none."""
        rings = self._get_rings()
        if rings.empty and all(len(self.get_areas(level)) < 2 for level in BORDER_STYLES):
            return None
        boxes = np.vstack([rings[BOUNDS_COLUMNS], self.cell_map.footprints.extent])
        return compute_bounds(boxes[:, ::2], boxes[:, 1::2])

    def _find_borders(self, tile: Tile, level: AreaLevel) -> NDArray[np.bool_]:
        """Trace the imported boundaries, and the cells' areas where there are none."""
        zoom, x, y = tile
        rings = self._get_rings()
        sizes_deg = self.get_areas(level)["size_deg"]
        if level == "district" and len(rings):
            sizes_deg = rings.drop_duplicates("district")["size_deg"]
        if sizes_deg.empty or zoom < compute_zoom(sizes_deg.median(), MIN_OUTLINED_AREA_PX):
            return np.zeros((TILE_SIZE, TILE_SIZE), bool)
        left, top = project_mercator(rings["west"], rings["north"])
        right, bottom = project_mercator(rings["east"], rings["south"])
        is_near = (right * 2**zoom >= x) & (left * 2**zoom <= x + 1)
        is_near &= (bottom * 2**zoom >= y) & (top * 2**zoom <= y + 1)
        near_rings = list(zip(rings[level][is_near], rings["points"][is_near], strict=True))
        imported = rasterize_rings(tile, near_rings)
        derived = self._get_cell_areas(level)[self.cell_map.get_raster(tile)]
        derived[imported != NO_CELL] = NO_CELL
        is_border = find_borders(imported, includes_outer_edge=True)
        return is_border | find_borders(derived, includes_outer_edge=False)

    def draw_border_tile(self, tile: Tile) -> bytes:
        """Return a PNG of the borders of the counties and districts."""

        def draw_tile() -> bytes:
            borders = [
                (self._find_borders(tile, level), style) for level, style in BORDER_STYLES.items()
            ]
            return draw_borders(borders, BORDER_COLOR)

        return self.get_cached(("borders", tile), draw_tile)

    def draw_outline_tile(self, tile: Tile, level: AreaLevel, area_number: int) -> bytes:
        """Return a PNG of the outline of the cells that have a part in one area."""
        members = self._get_members(level)
        is_member = np.zeros(self.cell_map.footprints.cell_count + 1, np.int32)
        is_member[members["cell_row"][members["area"].cat.codes == area_number]] = 1
        raster = is_member[self.cell_map.get_raster(tile)]
        is_border = find_borders(raster, includes_outer_edge=True)
        return draw_borders([(is_border, OUTLINE_STYLE)], OUTLINE_COLOR)
