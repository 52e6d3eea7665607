"""Ground elevation on grids of longitude and latitude, and the terrain of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import Float32Array, FloatArray
from app.geo.footprints import Footprints
from app.geo.land import BoundingBox

MIN_STEP_DEG = 1 / 400
"""The finest resolution that is stored, about 280 m. It is also the scale of the slopes."""
FLAT_ASPECT_DEG = -1
TERRAIN_NAMES = ("elevation_m", "slope_deg", "aspect_deg")


@dataclass(frozen=True)
class ElevationTile:
    """A raster whose first pixel is in the north-west corner. NaN is a pixel without data."""

    west: float
    north: float
    lon_step: float
    lat_step: float
    elevation_m: Float32Array

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Deserialize the result of `to_frame`."""
        elevation_m = np.frombuffer(b"".join(frame["elevation_m"]), "<f4").reshape(len(frame), -1)
        west, north, lon_step, lat_step = frame.iloc[0][["west", "north", "lon_step", "lat_step"]]
        return cls(west, north, lon_step, lat_step, elevation_m)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per row of pixels. Each has the position, so that a digest covers it."""
        return pd.DataFrame(
            {
                "west": self.west,
                "north": self.north,
                "lon_step": self.lon_step,
                "lat_step": self.lat_step,
                "elevation_m": [row.astype("<f4").tobytes() for row in self.elevation_m],
            }
        )

    @property
    def bounds(self) -> BoundingBox:
        height, width = self.elevation_m.shape
        south = self.north - height * self.lat_step
        return self.west, south, self.west + width * self.lon_step, self.north

    def sample(self, lon: FloatArray, lat: FloatArray) -> FloatArray:
        """Return the elevation of the pixel at each point, or NaN outside the tile."""
        rows = (self.north - lat) / self.lat_step
        columns = (lon - self.west) / self.lon_step
        height, width = self.elevation_m.shape
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        values = np.full(len(lon), np.nan)
        values[is_inside] = self.elevation_m[
            rows[is_inside].astype(np.intp), columns[is_inside].astype(np.intp)
        ]
        return values

    def compute_gradient(self, lon: FloatArray, lat: FloatArray, center: FloatArray) -> FloatArray:
        """Return the rise per metre to the east and to the north, of shape (2, points).

        `center` is the result of `sample`. A difference is one-sided next to a missing pixel.
        """

        def compute_rise(lon_offset: float, lat_offset: float) -> FloatArray:
            forward = self.sample(lon + lon_offset, lat + lat_offset) - center
            backward = center - self.sample(lon - lon_offset, lat - lat_offset)
            np.copyto(forward, backward, where=np.isnan(forward))
            np.copyto(backward, forward, where=np.isnan(backward))
            return np.asarray((forward + backward) / 2)

        degree_m = 1000 * KM_PER_DEGREE
        lat_radians = np.radians(lat)
        width_m = self.lon_step * degree_m * np.cos(lat_radians)
        east = compute_rise(self.lon_step, 0) / width_m
        north = compute_rise(0, self.lat_step) / (self.lat_step * degree_m)
        return np.array([east, north])


@dataclass(frozen=True)
class ElevationModel:
    """A mosaic of `tiles`. Where several have data, the last applies."""

    tiles: Sequence[ElevationTile]

    def sample(self, lon: FloatArray, lat: FloatArray) -> FloatArray:
        """Return the elevation in metres at each point, or NaN without data."""
        elevation_m = np.full(len(lon), np.nan)
        for tile in self.tiles:
            values = tile.sample(lon, lat)
            np.copyto(elevation_m, values, where=~np.isnan(values))
        return elevation_m

    def _sample_with_gradient(self, lon: FloatArray, lat: FloatArray) -> FloatArray:
        """Return the elevation and both components of its gradient, of shape (3, points)."""
        samples = np.full((3, len(lon)), np.nan)
        for tile in self.tiles:
            west, south, east, north = tile.bounds
            rows = np.flatnonzero((lon >= west) & (lon <= east) & (lat >= south) & (lat <= north))
            values = tile.sample(lon[rows], lat[rows])
            has_value = ~np.isnan(values)
            rows = rows[has_value]
            samples[0, rows] = values[has_value]
            samples[1:, rows] = tile.compute_gradient(lon[rows], lat[rows], values[has_value])
        return samples

    def summarize_cells(self, footprints: Footprints) -> pd.DataFrame:
        """Return `TERRAIN_NAMES` for each cell, or NaN if no part of it has data.

        Elevation and slope are means over the cell. The aspect is the compass bearing in which
        its mean gradient descends, or `FLAT_ASPECT_DEG`.
        """
        sums = np.zeros((4, footprints.cell_count))
        counts = np.zeros(sums.shape)
        for rows, lon, lat in footprints.iter_samples(MIN_STEP_DEG * KM_PER_DEGREE):
            elevation_m, east, north = self._sample_with_gradient(lon, lat)
            steepness = np.hypot(east, north)
            for index, values in enumerate([elevation_m, np.arctan(steepness), east, north]):
                has_value: NDArray[np.bool_] = ~np.isnan(values)
                np.add.at(sums[index], rows[has_value], values[has_value])
                np.add.at(counts[index], rows[has_value], 1.0)
        counts[counts == 0] = np.nan
        elevation_m, slope, east, north = sums / counts
        ascent = np.arctan2(east, north)
        aspect_deg = (np.degrees(ascent).round() + 180) % 360
        aspect_deg[np.hypot(east, north) == 0] = FLAT_ASPECT_DEG
        columns = [elevation_m.round(1), np.degrees(slope).round(2), aspect_deg]
        return pd.DataFrame(dict(zip(TERRAIN_NAMES, columns, strict=True)))
