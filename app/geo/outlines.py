"""Point-in-polygon lookup and GeoJSON output for district boundaries."""

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from app.geo.footprints import NO_CELL


def find_enclosing_polygons(
    polygons: NDArray[np.object_], lon: ArrayLike, lat: ArrayLike
) -> NDArray[np.intp]:
    """Return the index of the smallest polygon that contains each point, or `NO_CELL`."""
    order = np.argsort(np.asarray(lon))
    sorted_lon = np.asarray(lon)[order]
    sorted_lat = np.asarray(lat)[order]
    polygon_indices = np.full(len(order), NO_CELL)
    shapely.prepare(polygons)
    # In descending order of area, so that a smaller polygon overwrites a larger one.
    for index in np.argsort(-shapely.area(polygons), kind="stable"):
        polygon = polygons[index]
        west, south, east, north = polygon.bounds
        start, stop = np.searchsorted(sorted_lon, [west, np.nextafter(east, np.inf)])
        strip = np.arange(start, stop)
        candidates = strip[(sorted_lat[strip] >= south) & (sorted_lat[strip] <= north)]
        is_inside = shapely.intersects_xy(polygon, sorted_lon[candidates], sorted_lat[candidates])
        polygon_indices[order[candidates[is_inside]]] = index
    return polygon_indices


def to_geojson(geometry: shapely.Geometry, tolerance_deg: float) -> str:
    """Return a one-feature collection, simplified by `tolerance_deg` and rounded to 0.001°."""
    simplified = shapely.simplify(geometry, tolerance_deg, preserve_topology=False)
    rounded = shapely.transform(simplified, lambda coordinates: coordinates.round(3))
    feature = f'{{"type":"Feature","properties":{{}},"geometry":{shapely.to_geojson(rounded)}}}'
    return f'{{"type":"FeatureCollection","features":[{feature}]}}'
