"""Conversion of coordinates to WGS84 degrees: from China's offset datums, and from projections."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from app.core.crs_names import BD09, GCJ02, WGS84, find_crs_names
from app.core.types import FloatArray

if TYPE_CHECKING:
    from pyproj import Transformer

AUTHORITY_CODE = re.compile(r"(EPSG|ESRI):\d{4,6}")
KRASOVSKY_RADIUS_M = 6_378_245
KRASOVSKY_ECCENTRICITY_SQUARED = 0.00669342162296594323
GCJ02_BOUNDS = (72.004, 0.8293, 137.8347, 55.8271)
"""West, south, east and north. Outside them, GCJ-02 has no offset."""
BD09_FREQUENCY = np.pi * 3000 / 180
INVERSION_STEPS = 4
"""Each step reduces the error at least fifty-fold, from about 1 km."""
WKT_START = re.compile(r"\s*[A-Z_]+(CS|CRS)\s*\[", re.IGNORECASE)
PROJ_EXTENSION = re.compile(r',\s*EXTENSION\s*\[\s*"PROJ4"\s*,\s*"[^"]*"\s*\]', re.IGNORECASE)
FILE_REFERENCE = re.compile(
    r"EXTENSION|PARAMETERFILE|PROJ[4 -]|GEOIDMODEL|\+\w+\s*=", re.IGNORECASE
)
"""The parts of WKT in which PROJ accepts the name of a file."""
AREA_MARGIN_DEG = 3
"""A projection is often used for a whole district that extends beyond its zone."""

type Coordinates = tuple[FloatArray, FloatArray]


def convert_wgs84_to_gcj02(lon: FloatArray, lat: FloatArray) -> Coordinates:
    """Apply the offset of Chinese web maps, by its published series approximation."""

    def sum_sines(degrees: FloatArray, *terms: tuple[float, float]) -> FloatArray:
        waves = [amplitude * np.sin(np.pi * degrees / scale) for amplitude, scale in terms]
        return np.asarray(np.sum(waves, axis=0) * 2 / 3)

    x = lon - 105
    y = lat - 35
    ripple_m = sum_sines(x, (20, 1 / 6), (20, 1 / 2))
    east_m = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * np.sqrt(np.abs(x)) + ripple_m
    east_m += sum_sines(x, (20, 1), (40, 3), (150, 12), (300, 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple_m
    north_m += sum_sines(y, (20, 1), (40, 3), (160, 12), (320, 30))

    curvature_term = 1 - KRASOVSKY_ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_radius_m = KRASOVSKY_RADIUS_M / np.sqrt(curvature_term) * np.cos(np.radians(lat))
    meridian_radius_m = (
        KRASOVSKY_RADIUS_M * (1 - KRASOVSKY_ECCENTRICITY_SQUARED) / curvature_term**1.5
    )
    is_inside = _is_within(lon, lat, GCJ02_BOUNDS)
    return (
        np.where(is_inside, lon + np.degrees(east_m / parallel_radius_m), lon),
        np.where(is_inside, lat + np.degrees(north_m / meridian_radius_m), lat),
    )


def convert_wgs84_to_bd09(lon: FloatArray, lat: FloatArray) -> Coordinates:
    """Apply GCJ-02's offset, and then Baidu's own."""
    lon, lat = convert_wgs84_to_gcj02(lon, lat)
    radius = np.hypot(lon, lat) + 0.00002 * np.sin(lat * BD09_FREQUENCY)
    angle = np.arctan2(lat, lon) + 0.000003 * np.cos(lon * BD09_FREQUENCY)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006


def is_known_crs(crs: str) -> bool:
    """Return whether `convert_to_wgs84` accepts `crs`."""
    return crs in (WGS84, GCJ02, BD09) or _create_transformer(crs) is not None


def is_wkt(text: str) -> bool:
    return bool(WKT_START.match(text))


def remove_proj_extension(wkt: str) -> str:
    """Remove the PROJ string that GDAL adds to some definitions, such as that of Web Mercator."""
    return PROJ_EXTENSION.sub("", wkt)


@lru_cache(maxsize=16)
def describe_crs(crs: str) -> str:
    """Return the code or else the name of a known WKT definition, and any other `crs` as it is."""
    if not is_wkt(crs) or not is_known_crs(crs):
        return crs
    from pyproj import CRS

    definition = CRS(remove_proj_extension(crs)).to_2d()
    authority = definition.to_authority()
    code = ":".join(authority) if authority else ""
    return next(iter(find_crs_names(code)), definition.name)


def convert_to_wgs84(x: FloatArray, y: FloatArray, crs: str) -> Coordinates:
    """Return `(lon, lat)`. A point far outside a projection's area of use becomes infinite.

    `crs` is `WGS84`, `GCJ02`, `BD09`, WKT or a code such as `EPSG:4547`. In a projection, `x` and
    `y` are exchanged if that puts more points in its area, because surveyors call the northing X.
    """
    if crs == WGS84:
        return x, y
    if crs in (GCJ02, BD09):
        apply_offset = convert_wgs84_to_gcj02 if crs == GCJ02 else convert_wgs84_to_bd09
        lon, lat = x, y
        for _ in range(INVERSION_STEPS):
            shifted_lon, shifted_lat = apply_offset(lon, lat)
            lon = lon + x - shifted_lon
            lat = lat + y - shifted_lat
        return lon, lat
    transformer = _create_transformer(crs)
    assert transformer, f"is_known_crs({crs!r}) is false"
    if transformer.source_crs and transformer.source_crs.is_geographic:
        return transformer.transform(x, y)
    candidates = [_unproject(transformer, crs, x, y)]
    if np.isinf(candidates[0][0]).any() and not is_wkt(crs):
        candidates.append(_unproject(transformer, crs, y, x))
    return min(candidates, key=lambda candidate: np.isinf(candidate[0]).sum())


def _unproject(transformer: Transformer, crs: str, x: FloatArray, y: FloatArray) -> Coordinates:
    from pyproj import CRS

    lon, lat = transformer.transform(x, y)
    area = None if is_wkt(crs) else CRS(crs).area_of_use
    bounds = np.array(area.bounds if area else (-180, -90, 180, 90))
    west, south, east, north = bounds + AREA_MARGIN_DEG * np.array([-1, -1, 1, 1])
    # Values in the range of degrees are degrees, although some projections would accept them.
    are_degrees = np.all(np.isnan(x + y) | (np.hypot(x, y) < 360))
    is_valid = _is_within(lon, lat, (west, south, east, north)) & ~are_degrees
    fill_values = np.where(np.isnan(x + y), np.nan, np.inf)
    return np.where(is_valid, lon, fill_values), np.where(is_valid, lat, fill_values)


def _is_within(lon: FloatArray, lat: FloatArray, bounds: tuple[float, ...]) -> NDArray[np.bool_]:
    west, south, east, north = bounds
    is_after_west = lon >= west
    is_before_east = lon <= east
    # An area that crosses the antimeridian has `east` below `west`.
    has_lon = is_after_west & is_before_east if west < east else is_after_west | is_before_east
    return has_lon & (lat >= south) & (lat <= north)


@lru_cache(maxsize=16)
def _create_transformer(crs: str) -> Transformer | None:
    """Accept only an authority's code or plain WKT, because a PROJ string can name files."""
    crs = remove_proj_extension(crs)
    if not AUTHORITY_CODE.fullmatch(crs) and (not is_wkt(crs) or FILE_REFERENCE.search(crs)):
        return None
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        source = (CRS.from_wkt(crs) if is_wkt(crs) else CRS(crs)).to_2d()
        is_horizontal = source.is_projected or source.is_geographic
        return Transformer.from_crs(source, "EPSG:4326", always_xy=True) if is_horizontal else None
    except ProjError:
        return None
