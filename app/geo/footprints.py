"""Point-to-cell lookup from the cells' outlines or centers.

A cell with an outline is that polygon. Otherwise a point belongs to the nearest center whose
footprint contains it. On a regular grid the footprint is the cell's rectangle. An irregular cell
has a radius, estimated from its area or the distance to its neighbors, and is clipped at the
coastline.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray, GeometryArray
from app.geo.land import BoundingBox, clip_land, compute_bounds
from app.geo.outlying_points import find_outlying_points
from app.geo.polygons import PolygonIndex

NO_CELL = -1
MIN_RADIUS_KM = 0.4
"""Never clipped at the coastline, which is coarse and omits some islets and harbors."""
SINGLE_CELL_SIZE_KM = 1.0
GRID_OVERLAP_FACTOR = 1.07
"""Enlarges cells to close the gaps in a grid that is slightly rotated or has rounded centers."""
GRID_DETECTION_SAMPLE_SIZE = 4000
FALLBACK_NEIGHBOR_COUNT = 12
MAX_SAMPLES_PER_SIDE = 32
SAMPLE_BLOCK_SIZE = 250_000
MAIN_EXTENT_MARGIN = 0.02
"""As a fraction of the longer side."""


class Footprints:
    """A spatial index of cell footprints.

    `area_km2` is NaN for a cell of unknown area, and `outlines` is None for one without a polygon.
    """

    def __init__(
        self,
        lon: FloatArray,
        lat: FloatArray,
        area_km2: FloatArray | None = None,
        outlines: GeometryArray | None = None,
    ) -> None:
        self.cell_count = len(lon)
        self._outlines = None if outlines is None else PolygonIndex(outlines)
        self._km_per_lon = KM_PER_DEGREE * np.cos(np.radians((lat.min() + lat.max()) / 2))
        self._centers = self._project_to_km(lon, lat)
        self._area_km2 = area_km2
        self._tree = scipy.spatial.KDTree(self._centers, balanced_tree=False, compact_nodes=False)
        self.step_km = self._infer_grid_step()
        """The (east, north) spacing of a regular grid; None for irregular cells."""
        self._center_bounds = compute_bounds(lon, lat)

    def _project_to_km(self, lon: FloatArray, lat: FloatArray) -> FloatArray:
        """Return equirectangular (east, north) coordinates, of shape (points, 2)."""
        return np.column_stack([lon * self._km_per_lon, lat * KM_PER_DEGREE])

    def _infer_grid_step(self) -> FloatArray | None:
        cell_count = len(self._centers)
        if cell_count == 1:
            return np.full(2, SINGLE_CELL_SIZE_KM)
        sample = self._centers[:: max(1, cell_count // GRID_DETECTION_SAMPLE_SIZE)]
        _, neighbors = self._tree.query(sample, k=range(2, min(cell_count, 9) + 1))
        offsets = self._centers[neighbors] - sample[:, None]
        east, north = np.abs(offsets).transpose(2, 0, 1)
        is_same_row = north < east / 4
        column_gaps = np.where(is_same_row, east, np.inf)
        row_gaps = np.where(is_same_row, np.inf, north)
        steps = []
        for gaps in (column_gaps, row_gaps):
            min_gaps = gaps.min(axis=1)
            min_gaps = min_gaps[np.isfinite(min_gaps)]
            if not min_gaps.size:
                continue  # The grid is a single row or column.
            median_gap = np.median(min_gaps)
            is_regular = np.abs(min_gaps - median_gap) < 0.15 * median_gap
            if is_regular.mean() < 0.75:
                return None
            steps.append(np.quantile(min_gaps[is_regular], 0.95))
        return np.resize(steps, 2)

    @cached_property
    def _spacing_km(self) -> FloatArray:
        """Each center's distance to its third nearest neighbor."""
        neighbor_rank = min(len(self._centers), 4)
        return np.ravel(self._tree.query(self._centers, k=[neighbor_rank], workers=-1)[0])

    @cached_property
    def _radius_km(self) -> FloatArray:
        """The maximum distance of each irregular footprint from its center."""
        spacing = self._spacing_km
        # Without this cap, an isolated cell would cover all the land up to its neighbors.
        radius = np.minimum(spacing, 10 * np.median(spacing))
        if self._area_km2 is not None:
            side_km = np.sqrt(self._area_km2)
            min_radius = 1.2 * side_km
            max_radius = 3 * side_km
            radius_from_area = radius.clip(min_radius, max_radius)
            radius = np.where(np.isnan(side_km), radius, radius_from_area)
        return np.asarray(np.maximum(radius, MIN_RADIUS_KM))

    @cached_property
    def _max_radius_km(self) -> float:
        if self.step_km is None:
            return float(self._radius_km.max())
        return float(np.hypot(*self.step_km) / 2 * GRID_OVERLAP_FACTOR)

    @cached_property
    def _land(self) -> shapely.MultiPolygon:
        """The landmasses that are within the cells' usual spacing of a center.

        The radius of a cell on an island may reach another country's coast.
        """
        polygons = shapely.get_parts(clip_land(self.extent))
        vertices, owners = shapely.get_coordinates(polygons, return_index=True)
        distances_km, _ = self._tree.query(self._project_to_km(*vertices.T), workers=-1)
        is_near = np.zeros(len(polygons), bool)
        is_near[owners[distances_km <= np.median(self._spacing_km)]] = True
        lon, lat = (self._centers / [self._km_per_lon, KM_PER_DEGREE]).T
        is_near[shapely.STRtree(shapely.points(lon, lat)).query(polygons, "contains")[0]] = True
        land = shapely.MultiPolygon(list(polygons[is_near]))
        shapely.prepare(land)
        return land

    @cached_property
    def extent(self) -> BoundingBox:
        """A bounding box that contains every footprint."""
        if self._outlines is None:
            return self._estimate_extent()
        boxes = self._outlines.bounds[self._outlines.is_present]
        if len(boxes) < self.cell_count:
            boxes = np.vstack([boxes, self._estimate_extent()])
        return compute_bounds(boxes[:, ::2], boxes[:, 1::2])

    @cached_property
    def main_extent(self) -> BoundingBox:
        """`extent` without outlying islands."""
        is_outlying = find_outlying_points(self._centers)
        if not is_outlying.any():
            return self.extent
        points = self._centers[~is_outlying] / [self._km_per_lon, KM_PER_DEGREE]
        size_deg = float(np.ptp(points, axis=0).max())
        margin_deg = max(MAIN_EXTENT_MARGIN * size_deg, SINGLE_CELL_SIZE_KM / KM_PER_DEGREE)
        return compute_bounds(points[:, 0], points[:, 1], margin_deg)

    def _estimate_extent(self) -> BoundingBox:
        west, south, east, north = self._center_bounds
        lon_margin = self._max_radius_km / self._km_per_lon
        lat_margin = self._max_radius_km / KM_PER_DEGREE
        return west - lon_margin, south - lat_margin, east + lon_margin, north + lat_margin

    def find_nearest(self, lon: FloatArray, lat: FloatArray) -> NDArray[np.intp]:
        """Return the index of the center nearest to each point, at any distance."""
        return np.asarray(self._tree.query(self._project_to_km(lon, lat), workers=-1)[1])

    def _find_nearest_within_radius(self, points: FloatArray) -> NDArray[np.intp]:
        """Return the index of the nearest cell whose radius covers each point, or `NO_CELL`.

        A point just outside a small cell can belong to a large cell with a more distant center.
        """
        neighbor_count = min(len(self._centers), FALLBACK_NEIGHBOR_COUNT)
        distances, cells = self._tree.query(points, k=list(range(1, neighbor_count + 1)))
        is_covered = distances <= self._radius_km[cells]
        nearest_cells = cells[np.arange(len(points)), is_covered.argmax(axis=1)]
        return np.where(is_covered.any(axis=1), nearest_cells, NO_CELL)

    def locate(self, lon: FloatArray, lat: FloatArray) -> NDArray[np.int32]:
        """Return the index of the cell that covers each point, or `NO_CELL`."""
        west, south, east, north = self.extent
        candidates = np.flatnonzero((lon >= west) & (lon <= east) & (lat >= south) & (lat <= north))
        cell_indices = np.full(len(lon), NO_CELL, dtype=np.int32)
        if outlines := self._outlines:
            positions = lon[candidates], lat[candidates]
            cell_indices[candidates] = outlines.locate(*positions, self.find_nearest(*positions))
            if outlines.is_present.all():
                return cell_indices
            candidates = candidates[cell_indices[candidates] == NO_CELL]
        points = self._project_to_km(lon[candidates], lat[candidates])
        distances, cells = map(
            np.asarray, self._tree.query(points, distance_upper_bound=self._max_radius_km)
        )
        has_neighbor = np.isfinite(distances)
        candidates = candidates[has_neighbor]
        points = points[has_neighbor]
        distances = distances[has_neighbor]
        cells = cells[has_neighbor]
        if self.step_km is None:
            is_inside = distances <= MIN_RADIUS_KM
            outer = candidates[~is_inside]
            is_inside[~is_inside] = shapely.contains_xy(self._land, lon[outer], lat[outer])
            exceeds_radius = is_inside & (distances > self._radius_km[cells])
            cells[exceeds_radius] = self._find_nearest_within_radius(points[exceeds_radius])
        else:
            half_size_km = self.step_km / 2 * GRID_OVERLAP_FACTOR
            is_inside = (np.abs(points - self._centers[cells]) <= half_size_km).all(axis=1)
        if outlines:
            is_inside &= ~outlines.is_present[cells]
        cell_indices[candidates[is_inside]] = cells[is_inside]
        return cell_indices

    def iter_samples(
        self, spacing_km: float
    ) -> Iterator[tuple[NDArray[np.intp], FloatArray, FloatArray]]:
        """Yield `(cell_indices, lon, lat)` for blocks of points that cover each cell evenly.

        A cell of unknown size has only its center, and a large cell has a wider spacing.
        """
        km_per_degree = np.array([self._km_per_lon, KM_PER_DEGREE])
        centers = self._centers / km_per_degree
        middles, sizes_km = self._compute_boxes_km()
        side_counts = np.ceil(sizes_km.max(axis=1) / spacing_km).clip(1, MAX_SAMPLES_PER_SIDE)
        is_sampled = np.zeros(self.cell_count, bool)
        for side_count in np.unique(side_counts[side_counts > 1]):
            fractions = (np.arange(side_count) + 0.5) / side_count - 0.5
            offsets = np.column_stack([axis.ravel() for axis in np.meshgrid(fractions, fractions)])
            indices = np.flatnonzero(side_counts == side_count)
            block_count = math.ceil(len(indices) * len(offsets) / SAMPLE_BLOCK_SIZE)
            for block in np.array_split(indices, block_count):
                points = middles[block, None] + sizes_km[block, None] * offsets
                lon, lat = (points.reshape(-1, 2) / km_per_degree).T
                cells = np.repeat(block, len(offsets))
                is_inside = np.ones(len(cells), bool)
                if outlines := self._outlines:
                    is_inside = outlines.contains(cells, lon, lat) | ~outlines.is_present[cells]
                is_sampled[cells[is_inside]] = True
                yield cells[is_inside], lon[is_inside], lat[is_inside]
        yield np.flatnonzero(~is_sampled), centers[~is_sampled, 0], centers[~is_sampled, 1]

    def _compute_boxes_km(self) -> tuple[FloatArray, FloatArray]:
        """Return the middle and the size of a rectangle around each cell, of shape (cells, 2)."""
        middles = self._centers.copy()
        sizes_km = np.zeros(middles.shape)
        if self.step_km is not None:
            sizes_km[:] = self.step_km
        if self._area_km2 is not None:
            has_area = ~np.isnan(self._area_km2)
            sizes_km[has_area] = np.sqrt(self._area_km2[has_area, None])
        if outlines := self._outlines:
            west, south, east, north = outlines.bounds[outlines.is_present].T
            lower = self._project_to_km(west, south)
            upper = self._project_to_km(east, north)
            middles[outlines.is_present] = (lower + upper) / 2
            sizes_km[outlines.is_present] = upper - lower
        return middles, sizes_km
