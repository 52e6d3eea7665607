"""The geometry of a grid, and bilinear interpolation from its nodes to a set of points."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.sphere import to_unit_vectors
from app.core.types import Float32Array, FloatArray, IntArray

MAX_NODE_COUNT = 30_000_000
MIN_WEIGHT = 1e-6
NORTH_STEP_DEG = 1e-3

type Projection = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]
"""Converts longitudes and latitudes to a grid's `x` and `y`."""
type WindowReader = Callable[[slice, slice], NDArray[np.floating]]
"""Returns the values in a range of rows and a range of columns, with NaN where one is missing."""


@dataclass(frozen=True, eq=False)
class Grid:
    x: FloatArray
    """The coordinate of each column, ascending or descending."""
    y: FloatArray
    projection: Projection | None = None
    """None if `x` and `y` are longitudes and latitudes."""
    definition: bytes = b""
    """What distinguishes `projection` from others."""

    @cached_property
    def digest(self) -> str:
        return sha256(self.x.tobytes() + self.y.tobytes() + self.definition).hexdigest()[:16]

    @classmethod
    def from_node_positions(cls, lon: FloatArray, lat: FloatArray) -> Self:
        """Create a curvilinear grid from two arrays of shape (rows, columns)."""

        def project(point_lon: FloatArray, point_lat: FloatArray) -> tuple[FloatArray, FloatArray]:
            nodes = to_unit_vectors(lon, lat)
            points = to_unit_vectors(point_lon, point_lat)
            _, nearest = scipy.spatial.KDTree(nodes.reshape(-1, 3)).query(points)
            row, column = np.unravel_index(nearest, lon.shape)
            # Solve for the offset from the nearest node, in the basis of the adjacent grid lines.
            top: IntArray = row.clip(max=lon.shape[0] - 2)
            left: IntArray = column.clip(max=lon.shape[1] - 2)
            along_x: FloatArray = nodes[row, left + 1] - nodes[row, left]
            along_y: FloatArray = nodes[top + 1, column] - nodes[top, column]
            differences: FloatArray = points - nodes[row, column]
            inverse: FloatArray = np.linalg.pinv(np.stack([along_x, along_y], axis=-1))
            offsets: FloatArray = np.einsum("pij,pj->ip", inverse, differences)
            return column + offsets[0], row + offsets[1]

        y, x = (np.arange(size, dtype=float) for size in lon.shape)
        return cls(x, y, project, sha256(lon.tobytes() + lat.tobytes()).digest())

    def locate(self, lon: FloatArray, lat: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return fractional rows and columns, which are NaN over half a step outside the grid.

        Between the last and the first column of a global grid, the index is outside the axis.
        """
        if self.projection:
            x, y = self.projection(lon, lat)
            return _find_indices(self.y, y), _find_indices(self.x, x)
        axis = self.x
        step = (axis[-1] - axis[0]) / (len(axis) - 1)
        if abs(step) * (len(axis) + 0.5) > 360 > abs(step) * (len(axis) - 0.5):
            axis = np.append(axis, axis[0] + np.copysign(360, step))
        west = (axis[0] + axis[-1]) / 2 - 180
        return _find_indices(self.y, lat), _find_indices(axis, (lon - west) % 360 + west)


def _find_indices(axis: FloatArray, values: FloatArray) -> FloatArray:
    """Interpolate the index of `values` on `axis`, whose ends extend by half a step."""
    knots: FloatArray = np.r_[1.5 * axis[0] - axis[1] / 2, axis, 1.5 * axis[-1] - axis[-2] / 2]
    indices: FloatArray = np.r_[0.0, np.arange(len(axis)), len(axis) - 1]
    if axis[-1] < axis[0]:
        knots = knots[::-1]
        indices = indices[::-1]
    positions: FloatArray = np.interp(values, knots, indices, np.nan, np.nan)
    return positions


class GridSampler:
    """The nodes of `grid` that surround a set of points, and the weights that interpolate them."""

    def __init__(self, grid: Grid, lon: FloatArray, lat: FloatArray) -> None:
        self.grid = grid
        self._lon = lon
        self._lat = lat
        row, column = grid.locate(lon, lat)
        self.is_covered: NDArray[np.bool_] = np.isfinite(row) & np.isfinite(column)
        south, top = np.modf(row[self.is_covered])
        east, left = np.modf(column[self.is_covered])
        height = len(grid.y)
        width = len(grid.x)
        rows: IntArray = top.astype(np.int64)[:, None] + [0, 0, 1, 1]
        rows = rows.clip(max=height - 1)
        columns: IntArray = left.astype(np.int64)[:, None] + [0, 1, 0, 1]
        # A column with no weight must not wrap around, which would widen the window.
        columns = np.where(east[:, None] > 0, columns, columns[:, :1]) % width
        weights: FloatArray = np.column_stack(
            [(1 - south) * (1 - east), (1 - south) * east, south * (1 - east), south * east]
        )
        nodes, node_indices = np.unique((rows * width + columns).ravel(), return_inverse=True)
        self._rows, self._columns = np.divmod(nodes, width)
        self.node_count = len(nodes)
        self.digest = sha256(grid.digest.encode() + nodes.tobytes()).hexdigest()[:16]
        row_offsets: IntArray = np.append(0, 4 * np.cumsum(self.is_covered))
        self._weights = scipy.sparse.csr_array(
            (weights.ravel(), node_indices, row_offsets), (len(lon), len(nodes))
        )

    def select_points(self, indices: NDArray[np.intp]) -> Self:
        """Return a sampler that interpolates the same nodes to only the points at `indices`."""
        sampler = copy(self)
        vars(sampler).pop("north_angle_deg", None)
        sampler._lon = self._lon[indices]
        sampler._lat = self._lat[indices]
        sampler._weights = self._weights[indices]
        sampler.is_covered = self.is_covered[indices]
        return sampler

    def find_nodes(self, rows: IntArray, columns: IntArray) -> IntArray:
        """Return the index of each position among the nodes, or -1 if it is not one of them."""
        width = len(self.grid.x)
        nodes = pd.Index(self._rows * width + self._columns)
        return np.asarray(nodes.get_indexer(pd.Index(rows * width + columns)))

    def read_nodes(self, read_window: WindowReader) -> Float32Array:
        """Read the smallest window that contains the nodes, and return their values."""
        top = int(self._rows[0])
        left = int(self._columns.min())
        window = read_window(
            slice(top, int(self._rows[-1]) + 1), slice(left, int(self._columns.max()) + 1)
        )
        with np.errstate(over="ignore"):
            return np.asarray(window[self._rows - top, self._columns - left], np.float32)

    def interpolate(self, node_values: NDArray[np.floating]) -> FloatArray:
        """Interpolate `node_values` to the points. A missing node's weight goes to the others."""
        is_valid: NDArray[np.bool_] = ~np.isnan(node_values)
        valid_values = np.where(is_valid, node_values, 0.0)
        sums = np.asarray(self._weights @ valid_values, np.float64)
        if is_valid.all():
            return np.where(self.is_covered, sums, np.nan)
        total_weights = np.asarray(self._weights @ is_valid, np.float64)
        return sums / np.where(total_weights > MIN_WEIGHT, total_weights, np.nan)

    @cached_property
    def north_angle_deg(self) -> FloatArray:
        """The angle of true north at each point, clockwise from the grid's y axis."""
        if self.grid.projection is None:
            return np.zeros(len(self._lon))
        x, y = self.grid.projection(self._lon, self._lat)
        north_x, north_y = self.grid.projection(self._lon, self._lat + NORTH_STEP_DEG)
        north_x -= x
        north_y -= y
        angles = np.arctan2(north_x, north_y)
        return np.asarray(np.degrees(angles))
