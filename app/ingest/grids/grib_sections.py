"""The structure of GRIB2: messages, their sections, and the grid definition in section 3.

Octets are numbered from 1 within a section, as in the WMO's templates.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from app.core.errors import AppError
from app.core.types import FloatArray
from app.i18n import LazyText
from app.ingest.grids.geometry import MAX_NODE_COUNT, Grid, Projection
from app.ingest.source import MAX_BYTES, SourceFile, create_too_large_error, prefix_location

SIGNATURE = b"GRIB"
END_MARKER = b"7777"
INDICATOR_BYTES = 16
MAX_PADDING_BYTES = 2**16
"""The limit on a bulletin header or on padding between messages."""
MAX_MESSAGE_BYTES = 200_000_000
PREVIOUS_BITMAP, NO_BITMAP = 254, 255  # Code table 6.0

# Flag table 3.4
SCANS_WESTWARD = 0x80
SCANS_NORTHWARD = 0x40
SCANS_COLUMNS = 0x20
ALTERNATES_DIRECTION = 0x10
IS_STAGGERED = 0x0F
IS_WIND_GRID_RELATIVE = 0x08  # Flag table 3.3
IS_SOUTH_POLE = 0x80  # Flag table 3.5

# Code table 3.1
LAT_LON, ROTATED, MERCATOR, POLAR_STEREOGRAPHIC, LAMBERT, GAUSSIAN = 0, 1, 10, 20, 30, 40
FLAG_OCTETS = {
    **dict.fromkeys([LAT_LON, ROTATED, GAUSSIAN], (55, 72)),
    MERCATOR: (47, 60),
    POLAR_STEREOGRAPHIC: (47, 65),
    LAMBERT: (47, 65),
}
"""By grid template, the octets of the component flags and of the scanning mode."""
EARTH_RADII_M = {0: 6_367_470, 6: 6_371_229, 8: 6_371_200}
"""The spheres of code table 3.2. Its ellipsoids are taken as WGS84."""
MICRODEGREE = 1e-6


class Section(bytes):
    """Its methods raise `ValueError` for an octet beyond its end."""

    def read_unsigned(self, octet: int, size: int = 1) -> int:
        if octet + size - 1 > len(self):
            raise ValueError(f"octet {octet} is beyond a section of {len(self)} bytes")
        return int.from_bytes(self[octet - 1 : octet - 1 + size])

    def read_signed(self, octet: int, size: int = 4) -> int:
        """GRIB stores a sign bit and a magnitude, instead of two's complement."""
        is_negative, magnitude = divmod(self.read_unsigned(octet, size), 1 << (8 * size - 1))
        return -magnitude if is_negative else magnitude

    def read_scaled(self, octet: int) -> float:
        """Read a decimal scale factor, and the value in the next four octets."""
        return self.read_unsigned(octet + 1, 4) * 10.0 ** -self.read_signed(octet, 1)

    def read_degrees(self, octet: int) -> float:
        return self.read_signed(octet) * MICRODEGREE

    def read_time(self, octet: int) -> int:
        """Return seconds since 1970."""
        month, day, hour, minute, second = map(self.read_unsigned, range(octet + 2, octet + 7))
        year = self.read_unsigned(octet, 2)
        return int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())


def iter_records(source: SourceFile) -> Iterator[Mapping[int, Section]]:
    """Yield the sections of each field by number. Raises `ValueError` if `source` is damaged."""
    for message in _iter_messages(source):
        sections = {0: Section(message[:INDICATOR_BYTES])}
        offset = INDICATOR_BYTES
        bitmap = None
        while offset < len(message) - len(END_MARKER):
            length = int.from_bytes(message[offset : offset + 4])
            section = Section(message[offset : offset + length])
            number = section.read_unsigned(5)
            offset += length
            if number == 6 and section.read_unsigned(6) == 0:
                bitmap = section
            elif number == 6 and section.read_unsigned(6) == PREVIOUS_BITMAP and bitmap:
                section = bitmap
            sections[number] = section
            if number == 7:  # A message may repeat its last sections for further fields.
                yield dict(sections)
        if message[offset:] != END_MARKER:
            raise ValueError("a message's sections do not end at its end marker")


def _iter_messages(source: SourceFile) -> Iterator[bytes]:
    with source.open() as stream:
        byte_count = 0
        while indicator := stream.read(INDICATOR_BYTES):
            padding_count = 0
            while not indicator.startswith(SIGNATURE):
                padding_count += 1
                if padding_count > MAX_PADDING_BYTES:
                    raise ValueError(f"no message starts within {MAX_PADDING_BYTES} bytes")
                if not (indicator := indicator[1:] + stream.read(1)):
                    return
            if Section(indicator).read_unsigned(8) == 1:
                text = LazyText("This is GRIB edition 1. Download it as GRIB2 or NetCDF.")
                raise AppError("unsupported_grid", prefix_location(source.name, text))
            length = Section(indicator).read_unsigned(9, 8)
            if not INDICATOR_BYTES < length <= MAX_MESSAGE_BYTES:
                raise ValueError(f"a message's length is {length} bytes")
            byte_count += padding_count + length
            if byte_count > MAX_BYTES:
                raise create_too_large_error(source.name)
            yield indicator + stream.read(length - INDICATOR_BYTES)


@dataclass(frozen=True)
class GridDefinition:
    grid: Grid
    """Its rows and columns are in the order in which they are scanned."""
    scanning_mode: int
    is_wind_grid_relative: bool

    @property
    def storage_shape(self) -> tuple[int, int]:
        """The number of scan lines, and the number of values in each."""
        shape = len(self.grid.y), len(self.grid.x)
        return shape[::-1] if self.scanning_mode & SCANS_COLUMNS else shape


@lru_cache(maxsize=8)
def parse_grid(section: Section) -> GridDefinition | None:
    """Return None for an unsupported grid, such as a reduced Gaussian or an unstructured one."""
    template = section.read_unsigned(13, 2)
    if template not in FLAG_OCTETS or section.read_unsigned(11):
        return None
    flags, scanning_mode = map(section.read_unsigned, FLAG_OCTETS[template])
    width = section.read_unsigned(31, 4)
    height = section.read_unsigned(35, 4)
    if width * height != section.read_unsigned(7, 4):
        raise ValueError(f"a grid of {width} by {height} points has another number of values")
    if min(width, height) < 2 or width * height > MAX_NODE_COUNT or scanning_mode & IS_STAGGERED:
        return None
    x_sign = -1 if scanning_mode & SCANS_WESTWARD else 1
    y_sign = 1 if scanning_mode & SCANS_NORTHWARD else -1
    if template in (LAT_LON, ROTATED, GAUSSIAN):
        basic_angle = section.read_signed(39)
        unit = basic_angle / section.read_signed(43) if basic_angle > 0 else MICRODEGREE
        first_lat, first_lon, last_lat, last_lon = (
            section.read_signed(octet) * unit for octet in (47, 51, 56, 60)
        )
        span = round(x_sign * (last_lon - first_lon), 6) % 360 or 360
        x: FloatArray = np.linspace(first_lon, first_lon + x_sign * span, width)
        # Gaussian latitudes differ from equally spaced ones by under 2% of a step.
        y: FloatArray = np.linspace(first_lat, last_lat, height)
        projection = _create_rotation(section, x) if template == ROTATED else None
    else:
        projection = _create_projection(section, template)
        first_lat, first_lon = map(section.read_degrees, (39, 43))
        first_x, first_y = projection(np.array([first_lon]), np.array([first_lat]))
        step_octet = 65 if template == MERCATOR else 56
        x = first_x + x_sign * np.arange(width) * section.read_unsigned(step_octet, 4) / 1000
        y = first_y + y_sign * np.arange(height) * section.read_unsigned(step_octet + 4, 4) / 1000
    if not np.isfinite([x[-1], y[-1]]).all() or not (abs(x[1] - x[0]) > 0 and abs(y[1] - y[0]) > 0):
        raise ValueError("a grid's step is zero or undefined")
    grid = Grid(x, y, projection, section if projection else b"")
    return GridDefinition(grid, scanning_mode, bool(flags & IS_WIND_GRID_RELATIVE))


def _create_rotation(section: Section, x: FloatArray) -> Projection:
    from pyproj import Proj

    pole_lat, pole_lon = map(section.read_degrees, (73, 77))
    rotation = Proj(proj="ob_tran", o_proj="longlat", o_lat_p=-pole_lat, lon_0=pole_lon, R=1)
    west = x.mean() - 180

    def project(lon: FloatArray, lat: FloatArray) -> tuple[FloatArray, FloatArray]:
        rotated_lon, rotated_lat = np.degrees(rotation(lon, lat))
        return (rotated_lon - west) % 360 + west, rotated_lat

    return project


def _create_projection(section: Section, template: int) -> Projection:
    from pyproj import Proj

    shape = section.read_unsigned(15)
    radius_m = section.read_scaled(16) if shape == 1 else EARTH_RADII_M.get(shape)
    earth = f"+R={radius_m}" if radius_m else "+ellps=WGS84"
    true_lat = section.read_degrees(48)
    if template == MERCATOR:
        parameters = f"+proj=merc +lat_ts={true_lat} +lon_0={section.read_degrees(43)}"
    elif template == POLAR_STEREOGRAPHIC:
        pole_lat = -90 if section.read_unsigned(64) & IS_SOUTH_POLE else 90
        parameters = f"+proj=stere +lat_0={pole_lat} +lat_ts={true_lat}"
    else:
        first_lat, second_lat = map(section.read_degrees, (66, 70))
        parameters = f"+proj=lcc +lat_0={true_lat} +lat_1={first_lat} +lat_2={second_lat}"
    if template != MERCATOR:
        parameters += f" +lon_0={section.read_degrees(52)}"
    projection: Projection = Proj(f"{parameters} {earth}")
    return projection
