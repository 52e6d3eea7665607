"""Resampling of an elevation raster in any projection to an `ElevationTile`, a strip at a time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from app.core.types import Float32Array
from app.geo.elevation import MIN_STEP_DEG, ElevationTile
from app.geo.land import BoundingBox, is_on_land

if TYPE_CHECKING:
    from rasterio import Affine
    from rasterio.io import DatasetReader

DEGREES = "EPSG:4326"
MAX_PIXEL_COUNT = 16_000_000
STRIP_PIXEL_COUNT = 250_000
OVERSAMPLING = 2
"""A finer raster is decimated to between this many and twice this many samples per output step."""
ELEVATION_RANGE_M = (-9000, 9000)
"""Other values, such as -9999, are taken as nodata even if the file does not declare them."""
UNIT_FACTORS = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937}


@dataclass(frozen=True)
class ElevationRaster:
    """The first band of an open `dataset`, whose coordinates are in `crs`."""

    dataset: DatasetReader
    crs: str

    @cached_property
    def bounds(self) -> BoundingBox:
        """In degrees. `east` is above 180 if the raster crosses the antimeridian."""
        from rasterio.warp import transform_bounds

        height, width = self.dataset.shape
        corners = np.array([[0, 0, width, width], [0, height, 0, height]])
        x, y = self.dataset.transform @ tuple(corners)
        west, south, east, north = transform_bounds(
            self.crs, DEGREES, x.min(), y.min(), x.max(), y.max()
        )
        return west, south, east + 360 if east < west else east, north

    @property
    def has_valid_bounds(self) -> bool:
        """False if `crs` does not fit the raster's coordinates."""
        from rasterio._err import CPLE_BaseError  # rasterio raises PROJ's errors unwrapped.

        try:
            west, south, east, north = self.bounds
        except CPLE_BaseError:
            return False
        return -361 <= west < east <= 361 and -91 <= south < north <= 91

    @property
    def native_steps_deg(self) -> tuple[float, float]:
        """The approximate width and height of a pixel."""
        west, south, east, north = self.bounds
        return (east - west) / self.dataset.width, (north - south) / self.dataset.height

    def plan_tile(self, region: BoundingBox | None) -> ElevationTile | None:
        """Return an empty tile for the part of the raster in `region`, or None if there is none.

        Its pixels coincide with those of a raster in degrees that needs no decimation.
        """
        west, south, east, north = self.bounds
        left, bottom, right, top = region or self.bounds
        # Longitudes may run from 0 to 360.
        shift = 360 if region and right < west else 0
        left, right = max(left + shift, west), min(right + shift, east)
        bottom, top = max(bottom, south), min(top, north)
        if not (left < right and bottom < top):
            return None
        min_step = max(MIN_STEP_DEG, math.sqrt((right - left) * (top - bottom) / MAX_PIXEL_COUNT))
        lon_step, lat_step = (max(step, min_step) for step in self.native_steps_deg)
        left = west + (left - west) // lon_step * lon_step
        top = north - (north - top) // lat_step * lat_step
        width = math.ceil((right - left) / lon_step - 1e-6)
        height = math.ceil((top - bottom) / lat_step - 1e-6)
        elevation_m = np.full((max(height, 1), max(width, 1)), np.nan, np.float32)
        return ElevationTile(left - shift, top, lon_step, lat_step, elevation_m)

    def count_source_pixels(self, tile: ElevationTile) -> float:
        """Return the approximate number of the raster's pixels in `tile`."""
        return (
            tile.elevation_m.size * tile.lon_step * tile.lat_step / math.prod(self.native_steps_deg)
        )

    def fill_tile(self, tile: ElevationTile) -> None:
        """Resample the raster into `tile`, the result of `plan_tile`."""
        from rasterio import Affine
        from rasterio.warp import Resampling, reproject

        height, width = tile.elevation_m.shape
        strip_height = math.ceil(STRIP_PIXEL_COUNT / width)
        west = tile.west + 360 if tile.bounds[2] <= self.bounds[0] else tile.west
        decimation = max(1, int(tile.lat_step / self.native_steps_deg[1] / OVERSAMPLING))
        for first_row in range(0, height, strip_height):
            strip = tile.elevation_m[first_row : first_row + strip_height]
            north = tile.north - first_row * tile.lat_step
            south = north - len(strip) * tile.lat_step
            bounds = (west, south, west + width * tile.lon_step, north)
            if not (window := self._read_window(bounds, decimation)):
                continue
            reproject(
                window[0],
                strip,
                src_transform=window[1],
                src_crs=self.crs,
                src_nodata=np.nan,
                dst_transform=Affine(tile.lon_step, 0, west, 0, -tile.lat_step, north),
                dst_crs=DEGREES,
                dst_nodata=np.nan,
                resampling=Resampling.bilinear,
            )
            rows, columns = np.nonzero(strip < 0)
            lon = tile.west + (columns + 0.5) * tile.lon_step
            is_sea = ~is_on_land(lon, north - (rows + 0.5) * tile.lat_step)
            strip[rows[is_sea], columns[is_sea]] = 0  # The wind blows over the water, not its bed.
            strip.round(1, out=strip)

    def _read_window(
        self, bounds: BoundingBox, decimation: int
    ) -> tuple[Float32Array, Affine] | None:
        """Return every `decimation`-th pixel around `bounds` in metres, and their transform."""
        from rasterio import Affine
        from rasterio.warp import transform_bounds
        from rasterio.windows import Window

        dataset = self.dataset
        left, bottom, right, top = transform_bounds(DEGREES, self.crs, *bounds)
        corners = np.array([[left, left, right, right], [bottom, top, bottom, top]])
        pixels = np.nan_to_num(~dataset.transform @ tuple(corners)) / decimation
        padding = 2 * OVERSAMPLING
        limits = np.array([dataset.width, dataset.height]) // decimation
        column, row = (pixels.min(axis=1) - padding).clip(0, limits).astype(int).tolist()
        end_column, end_row = (pixels.max(axis=1) + padding).clip(0, limits).astype(int).tolist()
        width = end_column - column
        height = end_row - row
        if not (width and height):
            return None
        window = Window(*(decimation * value for value in (column, row, width, height)))
        values = dataset.read(1, window=window, out_shape=(height, width), masked=True)
        factor = UNIT_FACTORS.get((dataset.units[0] or "").casefold(), 1)
        with np.errstate(over="ignore"):
            elevation_m = values.astype(np.float32).filled(np.nan)
        minimum, maximum = ELEVATION_RANGE_M
        elevation_m[elevation_m < minimum] = np.nan
        elevation_m = (elevation_m * dataset.scales[0] + dataset.offsets[0]) * factor
        elevation_m[elevation_m > maximum] = np.nan
        transform = dataset.transform @ Affine.scale(decimation) @ Affine.translation(column, row)
        return elevation_m, transform
