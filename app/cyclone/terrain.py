"""Terrain sheltering: the reduction of wind speed by higher ground upwind."""

import math
from itertools import product

import numpy as np
import scipy
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import Float32Array, FloatArray
from app.cyclone.track import wrap_longitude
from app.geo.elevation import ElevationModel

SECTOR_COUNT = 16
PIXEL_SIZE_KM = 4
UPWIND_DISTANCES_KM = range(10, 101, 10)
MAX_FILL_DISTANCE_KM = 12
"""A pixel farther than this from any cell with an elevation is treated as sea."""
GROUND_SAMPLE_OFFSETS = (1 / 6, 1 / 2, 5 / 6)
"""The positions in a pixel, along each axis, at which an elevation model is sampled."""
ATTENUATION_PER_KM = 0.25
"""A ridge 1 km higher than a point reduces the wind there by about this fraction."""


class Terrain:
    """An elevation raster built from the cells' elevations, which are NaN where unknown.

    `ground` supplies the pixels without a cell, such as a mountain range outside the territory.
    """

    def __init__(
        self,
        lon: FloatArray,
        lat: FloatArray,
        elevation_m: FloatArray,
        ground: ElevationModel | None = None,
    ) -> None:
        self._reference_lon = lon[0]
        self._reference_lat = lat.mean()
        pixels = self._project_to_pixels(lon, lat)
        padding = max(UPWIND_DISTANCES_KM) / PIXEL_SIZE_KM + 4
        self._raster_origin = pixels.min(axis=1, keepdims=True) - padding
        has_elevation = ~np.isnan(elevation_m)
        indices = (pixels - self._raster_origin).astype(np.intp)
        shape = indices.max(axis=1) + indices.min(axis=1) + 1
        flat_indices = np.ravel_multi_index(tuple(indices[:, has_elevation]), shape)
        counts = np.bincount(flat_indices, minlength=shape.prod()).reshape(shape)
        sums = np.bincount(flat_indices, elevation_m[has_elevation], shape.prod()).reshape(shape)
        distances, nearest = scipy.ndimage.distance_transform_edt(counts == 0, return_indices=True)
        filled_m = (sums / np.maximum(counts, 1))[tuple(nearest)]
        is_land = distances * PIXEL_SIZE_KM <= MAX_FILL_DISTANCE_KM
        filled_m[~is_land] = 0
        if ground:
            rows, columns = np.argwhere(counts == 0).T
            ground_m = self._sample_ground(ground, np.array([rows, columns]))
            has_ground = ~np.isnan(ground_m)
            filled_m[rows[has_ground], columns[has_ground]] = ground_m[has_ground]
        self._elevation_km = (filled_m / 1000).astype(np.float32)

    def _sample_ground(self, ground: ElevationModel, indices: NDArray[np.intp]) -> FloatArray:
        """Return the mean elevation of the pixels at the (east, north) `indices`, or NaN."""
        parallel_scale = math.cos(math.radians(self._reference_lat))
        samples = []
        for offset in product(GROUND_SAMPLE_OFFSETS, repeat=2):
            pixels = indices + self._raster_origin + np.reshape(offset, (2, 1))
            east, north = pixels * (PIXEL_SIZE_KM / KM_PER_DEGREE)
            lon = self._reference_lon + east / parallel_scale
            samples.append(ground.sample(lon, self._reference_lat + north))
        return np.asarray(np.ma.masked_invalid(samples).mean(axis=0).filled(np.nan))

    def _project_to_pixels(self, lon: FloatArray, lat: FloatArray) -> FloatArray:
        """Return (east, north) offsets in pixels from the reference point, of shape (2, points)."""
        east = wrap_longitude(lon - self._reference_lon) * np.cos(np.radians(self._reference_lat))
        north = lat - self._reference_lat
        return np.asarray(np.array([east, north]) * KM_PER_DEGREE / PIXEL_SIZE_KM)

    def compute_exposure(self, lon: FloatArray, lat: FloatArray) -> Float32Array:
        """Return wind speed multipliers in (0, 1], of shape (points, `SECTOR_COUNT`).

        Sectors are the directions that the wind comes from, clockwise from north. The multiplier is
        `exp(-ATTENUATION_PER_KM × h)`, for the highest ground upwind at `h` km above the point.
        """
        east, north = (self._project_to_pixels(lon, lat) - self._raster_origin)[:, :, None]
        bearings = np.arange(SECTOR_COUNT) * 2 * np.pi / SECTOR_COUNT

        def sample_elevation(distance_km: float) -> Float32Array:
            distance_pixels = distance_km / PIXEL_SIZE_KM
            east_index = (east + distance_pixels * np.sin(bearings)).astype(np.intp)
            north_index = (north + distance_pixels * np.cos(bearings)).astype(np.intp)
            return np.asarray(self._elevation_km[east_index, north_index])

        ridge_km = np.max(
            [sample_elevation(distance_km) for distance_km in (0, *UPWIND_DISTANCES_KM)], axis=0
        )
        return np.asarray(np.exp(-ATTENUATION_PER_KM * (ridge_km - sample_elevation(0))))
