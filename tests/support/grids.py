"""Small GRIB2 and NetCDF files with simulated weather, written without the product's readers."""

import io
import struct
from dataclasses import dataclass
from datetime import datetime, timedelta

import h5py
import numpy as np
import rasterio
import scipy

RUN_TIME = datetime.fromisoformat("2024-09-05 12:00")
"""In UTC, like every time in a grid file."""
GROUND, PRESSURE_LEVEL, HEIGHT = 1, 100, 103
AVERAGE, ACCUMULATION, MAXIMUM = 0, 1, 2
PARAMETERS = {
    "u": (2, 2, HEIGHT, 10),
    "v": (2, 3, HEIGHT, 10),
    "u100": (2, 2, HEIGHT, 100),
    "v100": (2, 3, HEIGHT, 100),
    "u850": (2, 2, PRESSURE_LEVEL, 85_000),
    "v850": (2, 3, PRESSURE_LEVEL, 85_000),
    "gust": (2, 22, GROUND, 0),
    "rain": (1, 8, GROUND, 0),
    "rain_rate": (1, 7, GROUND, 0),
    "ecmwf_rain": (1, 193, GROUND, 0),
    "temperature": (0, 0, HEIGHT, 2),
    "dew_point": (0, 6, HEIGHT, 2),
    "radiation": (4, 7, GROUND, 0),
}
"""The category, the number, the type of level and its value."""


def _pack_signed(value, size=4):
    return (abs(value) | (1 << 8 * size - 1 if value < 0 else 0)).to_bytes(size)


def _pack_degrees(*values):
    return b"".join(_pack_signed(round(value * 1e6)) for value in values)


def _pack_time(time):
    return struct.pack(">H5B", *time.timetuple()[:6])


def _create_section(number, content):
    return struct.pack(">IB", len(content) + 5, number) + content


def _pack_with_gdal(lines, options):
    """Return sections 5 to 7. GDAL writes the last line first."""
    height, width = lines.shape
    transform = rasterio.Affine(0.01, 0, 10, 0, -0.01, 40)
    with rasterio.MemoryFile() as file:
        with file.open(
            "GRIB", width, height, 1, "EPSG:4326", transform, "float32", **options
        ) as output:
            output.write(lines[::-1], 1)
        message = file.read()
    offset = 16
    while message[offset + 4] != 5:
        offset += int.from_bytes(message[offset : offset + 4])
    return message[offset:-4]


@dataclass(frozen=True)
class GribWriter:
    """`lon` and `lat` are in the order in which they are scanned."""

    lon: np.ndarray
    lat: np.ndarray
    run_time: datetime = RUN_TIME
    centre: int = 7
    scanning_flags: int = 0
    """0x20 scans columns, and 0x10 alternates the direction."""
    gdal_options: dict | None = None
    """If set, GDAL packs the values with these creation options, such as `DATA_ENCODING`."""

    @classmethod
    def from_bounds(cls, bounds, step=0.25, **options):
        west, south, east, north = bounds
        lon = np.arange(west, east + step / 2, step)
        return cls(lon, np.arange(north, south - step / 2, -step), **options)

    def create_message(
        self, name, hour, values, start_hour=None, process=ACCUMULATION, member=None
    ):
        """`values` is a number, an array, or a function of `lon` and `lat`. NaN is missing."""
        if callable(values):
            values = values(*np.meshgrid(self.lon, self.lat))
        values = np.broadcast_to(values, (len(self.lat), len(self.lon))).astype(float)
        origin = struct.pack(">HHBBB", self.centre, 0, 2, 0, 1)
        body = b"".join(
            [
                _create_section(1, origin + _pack_time(self.run_time) + b"\0\1"),
                self._create_grid_section(),
                self._create_product_section(name, hour, start_hour, process, member),
                self._create_data_sections(values),
                b"7777",
            ]
        )
        return b"GRIB\0\0\0\2" + (16 + len(body)).to_bytes(8) + body

    def _create_grid_section(self):
        lon, lat = self.lon, self.lat
        mode = self.scanning_flags | (0x80 * (lon[1] < lon[0])) | (0x40 * (lat[1] > lat[0]))
        content = (
            struct.pack(">BIHHB15xII8x", 0, lon.size * lat.size, 0, 0, 6, lon.size, lat.size)
            + _pack_degrees(lat[0], lon[0] % 360)
            + b"\x30"
            + _pack_degrees(lat[-1], lon[-1] % 360, abs(lon[1] - lon[0]), abs(lat[1] - lat[0]))
        )
        return _create_section(3, content + bytes([mode]))

    def _create_product_section(self, name, hour, start_hour, process, member):
        category, number, surface, level = PARAMETERS[name]
        is_instant = start_hour is None
        template = (0 if is_instant else 8) if member is None else (1 if is_instant else 11)
        content = struct.pack(">HHBB3B3xB", 0, template, category, number, 2, 0, 96, 1)
        content += struct.pack(
            ">IBBIB5x", hour if is_instant else start_hour, surface, 0, level, 255
        )
        if member is not None:
            content += bytes([3, member, 0])
        if not is_instant:
            content += _pack_time(self.run_time + timedelta(hours=hour))
            content += struct.pack(">BIBBBIBI", 1, 0, process, 2, 1, hour - start_hour, 255, 0)
        return _create_section(4, content)

    def _create_data_sections(self, values):
        """Use simple packing with 16 bits, unless there are `gdal_options`."""
        lines = values.T.copy() if self.scanning_flags & 0x20 else values
        if self.scanning_flags & 0x10:
            lines[1::2] = lines[1::2, ::-1]
        if self.gdal_options:
            return _pack_with_gdal(lines, self.gdal_options)
        is_present = ~np.isnan(lines.ravel())
        present = lines.ravel()[is_present]
        reference = float(np.float32(present.min()))
        exponent = int(np.ceil(np.log2(max(present.max() - reference, 1e-12) / 65_535)))
        packed = ((present - reference) / 2.0**exponent).round().clip(0).astype(">u2")
        packing = struct.pack(">IHf", present.size, 0, reference) + _pack_signed(exponent, 2)
        bitmap = b"\xff" if is_present.all() else b"\0" + np.packbits(is_present).tobytes()
        contents = {5: packing + b"\0\0\x10\0", 6: bitmap, 7: packed.tobytes()}
        return b"".join(_create_section(number, content) for number, content in contents.items())


def iter_storm_messages(writer, center, hours, peak_ms=40):
    """Yield the u, v, gust and 6-hour rain buckets of a vortex that crosses `center` westward."""
    lon, lat = np.meshgrid(writer.lon, writer.lat)
    bucket = 0
    for previous_hour, hour in zip([0, *hours], hours, strict=False):
        east = lon - center[0] + 0.15 * (hour - hours[-1] / 2)
        north = lat - center[1]
        radius = np.hypot(east, north) + 1e-3
        speed = peak_ms * radius / (radius**2 + 0.25)
        yield writer.create_message("u", hour, -speed * north / radius)
        yield writer.create_message("v", hour, speed * east / radius)
        yield writer.create_message("gust", hour, 1.4 * speed)
        if hour:
            bucket = (bucket if previous_hour % 6 else 0) + speed / 5 * (hour - previous_hour)
            yield writer.create_message("rain", hour, bucket, start_hour=(hour - 1) // 6 * 6)


def create_storm_grib(bounds, run_time=RUN_TIME, hours=range(0, 25, 3), peak_ms=40):
    """Return a forecast of a simulated storm that crosses `bounds`: west, south, east, north."""
    writer = GribWriter.from_bounds(bounds, run_time=run_time)
    center = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
    return b"".join(iter_storm_messages(writer, center, hours, peak_ms))


def create_netcdf(variables, attributes=None, version=4):
    """`variables` maps a name to its dimensions, values and attributes."""
    buffer = io.BytesIO()
    if version == 3:
        with scipy.io.netcdf_file(buffer, "w") as file:
            file._attributes.update(attributes or {})
            for name, (dimensions, values, variable_attributes) in variables.items():
                values = np.asarray(values)
                for dimension, size in zip(dimensions, values.shape, strict=True):
                    if dimension not in file.dimensions:
                        file.createDimension(dimension, size)
                variable = file.createVariable(name, values.dtype, dimensions)
                variable.data[...] = values
                variable._attributes.update(variable_attributes)
            file.flush()
            return buffer.getvalue()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(attributes or {})
        for name, (dimensions, values, variable_attributes) in variables.items():
            file.create_dataset(name, data=values).attrs.update(variable_attributes)
            if tuple(dimensions) == (name,):
                file[name].make_scale(name)
        for name, (dimensions, values, _) in variables.items():
            for axis, dimension in enumerate(dimensions if dimensions != (name,) else ()):
                if dimension not in file:
                    scale = file.create_dataset(dimension, np.shape(values)[axis], "f4")
                    scale.make_scale("This is a netCDF dimension but not a netCDF variable.")
                file[name].dims[axis].attach_scale(file[dimension])
    return buffer.getvalue()


def create_coordinates(lon, lat, hours, run_time=RUN_TIME):
    """Return the `time`, `lat` and `lon` variables of a forecast, for `create_netcdf`."""
    units = {"units": f"hours since {run_time}"}
    return {
        "time": (("time",), np.array(hours, float), units),
        "forecast_reference_time": ((), 0.0, units),
        "lat": (("lat",), np.array(lat, float), {"units": "degrees_north"}),
        "lon": (("lon",), np.array(lon, float), {"units": "degrees_east"}),
    }
