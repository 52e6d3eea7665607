"""Lines as arrays of straight segments, and their length in each cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from app.core.types import FloatArray, GeometryArray
from app.geo.footprints import NO_CELL, Footprints

EQUATORIAL_RADIUS_KM = 6378.137
ECCENTRICITY_SQUARED = 0.00669438
MAX_SEGMENT_KM = 0.25
"""A segment whose ends are in one cell is taken to lie wholly in that cell."""
BISECTION_COUNT = 5
"""Locates the border between two cells to within 4 m."""
BLOCK_SIZE = 200_000


@dataclass(frozen=True)
class Segments:
    """`starts` and `ends` have one `(lon, lat)` row per segment."""

    starts: FloatArray
    ends: FloatArray
    line_indices: NDArray[np.intp]

    @classmethod
    def from_lines(cls, lines: GeometryArray) -> Self:
        is_multipart = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
        parts, part_lines = shapely.get_parts(lines[is_multipart], return_index=True)
        parts = np.concatenate([lines[~is_multipart], parts])
        part_lines = np.append(
            np.flatnonzero(~is_multipart), np.flatnonzero(is_multipart)[part_lines]
        )
        points, part_indices = shapely.get_coordinates(parts, return_index=True)
        first = np.flatnonzero(part_indices[1:] == part_indices[:-1])
        return cls(points[first], points[first + 1], part_lines[part_indices[first]])

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Segments:
        return Segments(self.starts[rows], self.ends[rows], self.line_indices[rows])

    def compute_length_km(self) -> FloatArray:
        """Return the lengths on the WGS84 ellipsoid, from its radii at each segment's middle."""
        east, north = np.radians(self.ends - self.starts).T
        lat = np.radians(self.starts[:, 1]) + north / 2
        sine = np.sin(lat)
        cosine = np.cos(lat)
        factor = 1 - ECCENTRICITY_SQUARED * sine**2
        east = east * cosine
        north = north * (1 - ECCENTRICITY_SQUARED) / factor
        angle = np.hypot(east, north)
        return np.asarray(EQUATORIAL_RADIUS_KM * angle / factor**0.5)

    def split_evenly(self, max_length_km: float) -> Segments:
        """Split each segment into equal parts of at most `max_length_km`."""
        counts = np.ceil(self.compute_length_km() / max_length_km).astype(np.intp)
        rows, fractions = expand_counts(counts)
        deltas = (self.ends - self.starts)[rows]
        starts = self.starts[rows] + deltas * fractions[:, None]
        steps = deltas / counts[rows, None]
        return Segments(starts, starts + steps, self.line_indices[rows])


def expand_counts(counts: NDArray[np.intp]) -> tuple[NDArray[np.intp], FloatArray]:
    """Repeat each index of `counts` that many times, with fractions from 0 to below 1."""
    rows = np.repeat(np.arange(len(counts)), counts)
    first_rows = np.cumsum(counts) - counts
    offsets = np.arange(len(rows)) - first_rows[rows]
    return rows, offsets / counts[rows]


def compute_cell_lengths_km(segments: Segments, footprints: Footprints) -> FloatArray:
    """Return the length of `segments` inside each cell."""
    lengths_km = np.zeros(footprints.cell_count + 1)  # `NO_CELL` indexes the last element.
    for start in range(0, len(segments.starts), BLOCK_SIZE):
        block = segments[start : start + BLOCK_SIZE].split_evenly(MAX_SEGMENT_KM)
        _add_lengths(lengths_km, block, footprints)
    return lengths_km[:NO_CELL]


def _add_lengths(lengths_km: FloatArray, segments: Segments, footprints: Footprints) -> None:
    """Add `segments` to `lengths_km`, repeatedly halving those that end in another cell."""
    starts = segments.starts
    ends = segments.ends
    length_km = segments.compute_length_km()
    start_cells = footprints.locate(*starts.T)
    # Most segments end where the next one starts, which halves the number of lookups.
    end_cells = np.roll(start_cells, -1)
    is_last = ~np.isclose(ends, np.roll(starts, -1, axis=0), rtol=0, atol=1e-9).all(axis=1)
    end_cells[is_last] = footprints.locate(*ends[is_last].T)
    for _ in range(BISECTION_COUNT):
        is_split = start_cells != end_cells
        np.add.at(lengths_km, start_cells[~is_split], length_km[~is_split])
        middles = (starts[is_split] + ends[is_split]) / 2
        middle_cells = footprints.locate(*middles.T)
        starts = np.concatenate([starts[is_split], middles])
        ends = np.concatenate([middles, ends[is_split]])
        start_cells = np.concatenate([start_cells[is_split], middle_cells])
        end_cells = np.concatenate([middle_cells, end_cells[is_split]])
        length_km = np.tile(length_km[is_split] / 2, 2)
    for cells in (start_cells, end_cells):
        np.add.at(lengths_km, cells, length_km / 2)
