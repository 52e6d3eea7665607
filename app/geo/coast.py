"""The distance from a point to the shipped coastline."""

import numpy as np
import scipy
import shapely

from app.core.sphere import EARTH_RADIUS_KM, KM_PER_DEGREE, to_unit_vectors
from app.core.types import FloatArray
from app.geo.land import clip_land, compute_bounds, is_on_land

SEARCH_MARGINS_DEG = (0.5, 4, 30, 360)
"""Each search applies to the points that the previous one has left, with a coarser coast."""
VERTICES_PER_MARGIN = 250
RELATIVE_TOLERANCE = 0.01


def compute_coast_distance_km(lon: FloatArray, lat: FloatArray) -> FloatArray:
    """Return each point's great-circle distance to the sea, or 0 for a point that is not on land.

    The coastline omits islets and reclaimed land, whose cells are on the coast.
    """
    distance_km = np.zeros(len(lon))
    rows = np.flatnonzero(is_on_land(lon, lat))
    for margin_deg in SEARCH_MARGINS_DEG:
        if not len(rows):
            break
        coast = _sample_coastline(lon[rows], lat[rows], margin_deg)
        tree = scipy.spatial.KDTree(to_unit_vectors(*coast.T), balanced_tree=False)
        # A nearer coast can be outside the searched box only if it is beyond this chord.
        parallel_scale = np.cos(np.radians(np.abs(lat[rows]).max()))
        max_chord = margin_deg * KM_PER_DEGREE * parallel_scale / EARTH_RADIUS_KM
        chords, _ = tree.query(
            to_unit_vectors(lon[rows], lat[rows]),
            eps=RELATIVE_TOLERANCE,
            distance_upper_bound=max_chord,
        )
        is_found = np.isfinite(chords)
        half_chords = np.asarray(chords)[is_found] / 2
        distance_km[rows[is_found]] = 2 * EARTH_RADIUS_KM * np.arcsin(half_chords)
        rows = rows[~is_found]
    distance_km[rows] = np.nan
    return distance_km


def _sample_coastline(lon: FloatArray, lat: FloatArray, margin_deg: float) -> FloatArray:
    """Return `(lon, lat)` rows along the coast within `margin_deg` of the points' bounding box."""
    west, south, east, north = compute_bounds(lon, lat, margin_deg)
    rings = shapely.boundary(clip_land((west - 1, south - 1, east + 1, north + 1)))
    # Clipping the rings again removes the edges of the box, and the cut along the antimeridian.
    lines = shapely.clip_by_rect(rings, max(west, -179.99), south, min(east, 179.99), north)
    return shapely.get_coordinates(shapely.segmentize(lines, margin_deg / VERTICES_PER_MARGIN))
