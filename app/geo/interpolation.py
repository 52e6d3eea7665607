"""Spatial interpolation: from a lattice, over a neighborhood, and from weather stations."""

import numpy as np
import scipy
from numpy.typing import NDArray

from app.core.sphere import EARTH_RADIUS_KM, project_to_km, to_unit_vectors
from app.core.types import FloatArray

GRID_INDEX_OFFSET = 20_000
"""Keeps grid coordinates positive, so that `np.modf` rounds them down."""


class Lattice:
    """The grid nodes that surround a set of points, and the weights that interpolate from them.

    `self.lon` and `self.lat` are the coordinates of the nodes. They are multiples of `step_deg`,
    so the value interpolated at a point does not depend on the other points.
    """

    def __init__(self, lon: FloatArray, lat: FloatArray, step_deg: float) -> None:
        east_weight, column = np.modf(lon / step_deg + GRID_INDEX_OFFSET)
        north_weight, row = np.modf(lat / step_deg + GRID_INDEX_OFFSET)
        min_column = column.min()
        min_row = row.min()
        width = int(column.max() - min_column) + 2
        southwest_corner = ((row - min_row) * width + column - min_column).astype(np.int32)
        corners = southwest_corner[:, None] + np.array([0, 1, width, width + 1], np.int32)
        is_used = np.zeros(corners.max() + 1, dtype=bool)
        is_used[corners] = True
        node_row, node_column = np.divmod(np.flatnonzero(is_used), width)
        self.lon: FloatArray = (node_column + min_column - GRID_INDEX_OFFSET) * step_deg
        self.lat: FloatArray = (node_row + min_row - GRID_INDEX_OFFSET) * step_deg

        west_weight = 1 - east_weight
        south_weight = 1 - north_weight
        weights = np.column_stack(
            [
                west_weight * south_weight,
                east_weight * south_weight,
                west_weight * north_weight,
                east_weight * north_weight,
            ]
        )
        node_indices = (np.cumsum(is_used, dtype=np.int32) - 1)[corners]
        row_offsets = np.arange(0, node_indices.size + 1, 4, dtype=np.int32)
        self._weights = scipy.sparse.csr_array((weights.ravel(), node_indices.ravel(), row_offsets))

    def interpolate(self, node_values: NDArray[np.floating]) -> FloatArray:
        """Interpolate `node_values`, of shape (nodes,), to shape (points,)."""
        return np.asarray(self._weights @ node_values)


BINS_PER_RADIUS = 10


class Neighborhoods:
    """A Gaussian kernel with the standard deviation `radius_km` around each of a set of points."""

    def __init__(self, lon: FloatArray, lat: FloatArray, radius_km: float) -> None:
        coordinates_km = project_to_km(np.array([lon, lat]).T, lat.mean()).T
        origin_km = coordinates_km.min(axis=1, keepdims=True)
        bins = ((coordinates_km - origin_km) * BINS_PER_RADIUS / radius_km).astype(np.intp)
        self._shape = bins.max(axis=1) + 1
        self._bin_indices = np.ravel_multi_index(tuple(bins), self._shape)

    def compute_mean(self, values: FloatArray) -> FloatArray:
        """Return the weighted mean of `values` around each point, ignoring NaN.

        The result is NaN where the kernel covers no value.
        """
        is_valid = ~np.isnan(values)
        total_weight = self._smooth(is_valid)
        total_weight[total_weight <= 0] = np.nan
        means = self._smooth(np.where(is_valid, values, 0)) / total_weight
        return np.asarray(means[self._bin_indices])

    def _smooth(self, values: FloatArray | NDArray[np.bool_]) -> FloatArray:
        """Return the kernel sum of `values` at each bin."""
        grid = np.bincount(self._bin_indices, values, self._shape.prod()).reshape(self._shape)
        smoothed = scipy.ndimage.gaussian_filter(grid, BINS_PER_RADIUS, mode="constant")
        return np.asarray(smoothed, np.float64).ravel()


NEAREST_STATION_COUNT = 4
MAX_STATION_DISTANCE_KM = 150


def interpolate_stations(
    stations: tuple[FloatArray, FloatArray],
    values: NDArray[np.inexact],
    targets: tuple[FloatArray, FloatArray],
) -> NDArray[np.inexact]:
    """Interpolate real or complex `values` from `stations` to `targets`, both `(lon, lat)`.

    The nearest `NEAREST_STATION_COUNT` stations are weighted by inverse squared distance. A target
    with no station within `MAX_STATION_DISTANCE_KM` gets NaN.
    """
    tree = scipy.spatial.KDTree(EARTH_RADIUS_KM * to_unit_vectors(*stations))
    ranks = list(range(1, min(NEAREST_STATION_COUNT, len(values)) + 1))
    targets_km = EARTH_RADIUS_KM * to_unit_vectors(*targets)
    distances_km, station_indices = tree.query(targets_km, ranks, workers=-1)
    weights = np.maximum(distances_km, 0.01) ** -2
    means = (weights * values[station_indices]).sum(axis=1) / weights.sum(axis=1)
    interpolated: FloatArray = np.where(
        distances_km[:, 0] <= MAX_STATION_DISTANCE_KM, means, np.nan
    )
    return interpolated
