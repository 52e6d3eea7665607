"""Land polygons from Natural Earth's 1:10m coastline. static/README.md describes the file."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from app.core.types import FloatArray

COORDINATE_RESOLUTION_DEG = 0.004
"""The unit of the file's delta-encoded coordinates."""

type BoundingBox = tuple[float, float, float, float]
"""(west, south, east, north), in degrees."""


@cache
def _load_land_polygons() -> NDArray[np.object_]:
    with (files("app.static") / "geo" / "land.parquet").open("rb") as source:
        vertices = pd.read_parquet(source)
    coordinates = vertices[["east", "north"]].cumsum().to_numpy() * COORDINATE_RESOLUTION_DEG
    rings = shapely.linearrings(coordinates, indices=vertices["ring"].to_numpy())
    polygon_indices = vertices.groupby("ring")["polygon"].first().to_numpy()
    return np.asarray(shapely.polygons(rings, indices=polygon_indices))


def clip_land(bounds: BoundingBox) -> shapely.MultiPolygon:
    """Return the land inside `bounds`."""
    polygons = shapely.get_parts(shapely.clip_by_rect(_load_land_polygons(), *bounds))
    return shapely.MultiPolygon(list(polygons))


def compute_bounds(lon: FloatArray, lat: FloatArray, margin_deg: float = 0.0) -> BoundingBox:
    """Return the bounding box of the points, expanded by `margin_deg` on every side."""
    return (
        float(lon.min() - margin_deg),
        float(lat.min() - margin_deg),
        float(lon.max() + margin_deg),
        float(lat.max() + margin_deg),
    )


def is_on_land(lon: FloatArray, lat: FloatArray) -> NDArray[np.bool_]:
    if not lon.size:
        return np.zeros(lon.shape, dtype=bool)
    land = clip_land(compute_bounds(lon, lat, margin_deg=0.1))
    shapely.prepare(land)
    return np.asarray(shapely.contains_xy(land, lon, lat))
