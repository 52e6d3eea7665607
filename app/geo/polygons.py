"""`PolygonIndex`: point lookup in the outlines of cells."""

from threading import Lock

import numpy as np
import shapely
from numpy.typing import NDArray

from app.core.types import FloatArray, GeometryArray

QUERY_BLOCK_SIZE = 65_536


class PolygonIndex:
    """A spatial index of `polygons`, which has None for a cell without an outline."""

    def __init__(self, polygons: GeometryArray) -> None:
        self.is_present = ~shapely.is_missing(polygons)
        self.bounds: FloatArray = shapely.bounds(polygons)
        self._polygons = polygons
        self._tree = shapely.STRtree(polygons)
        self._areas: FloatArray = shapely.area(polygons)
        self._lock = Lock()  # A prepared geometry builds its own index during its first query.
        shapely.prepare(polygons)

    def contains(
        self, indices: NDArray[np.intp], lon: FloatArray, lat: FloatArray
    ) -> NDArray[np.bool_]:
        """Return whether each point is in the polygon at the corresponding one of `indices`."""
        with self._lock:
            return np.asarray(shapely.intersects_xy(self._polygons[indices], lon, lat))

    def locate(
        self, lon: FloatArray, lat: FloatArray, likely_indices: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Return the index of a polygon that contains each point, or -1.

        That is the point's entry in `likely_indices` if possible, and otherwise the smallest.
        """
        is_found = self.contains(likely_indices, lon, lat)
        indices = np.where(is_found, likely_indices, -1)
        pending_rows = np.flatnonzero(~is_found)
        for start in range(0, len(pending_rows), QUERY_BLOCK_SIZE):
            rows = pending_rows[start : start + QUERY_BLOCK_SIZE]
            point_indices, candidates = self._tree.query(shapely.points(lon[rows], lat[rows]))
            order = np.argsort(-self._areas[candidates], kind="stable")
            rows = rows[point_indices[order]]
            candidates = candidates[order]
            is_inside = self.contains(candidates, lon[rows], lat[rows])
            indices[rows[is_inside]] = candidates[is_inside]
        return indices
