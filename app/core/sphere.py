"""Cartesian coordinates of positions on a spherical Earth, for distances and KD-trees."""

import numpy as np

from app.core.types import FloatArray

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = 111.2


def to_unit_vectors(lon: FloatArray, lat: FloatArray) -> FloatArray:
    """Convert degrees to Cartesian coordinates, which form a new last axis."""
    lon_rad = np.radians(lon)
    lat_rad = np.radians(lat)
    vectors: FloatArray = np.stack([np.cos(lon_rad), np.sin(lon_rad), np.sin(lat_rad)], axis=-1)
    vectors[..., :2] *= np.cos(lat_rad)[..., None]
    return vectors


def project_to_km(points: FloatArray, reference_lat: float) -> FloatArray:
    """Return the equirectangular `(east, north)` of `(lon, lat)` rows, true at `reference_lat`."""
    scale: FloatArray = np.array([np.cos(np.radians(reference_lat)), 1])
    return np.asarray(points * scale * KM_PER_DEGREE)
