"""GRIB2 and NetCDF fields are located, dated and converted as their formats define."""

import io
from datetime import UTC
from itertools import product

import h5py
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import AppError
from app.ingest.grids.accumulation import Intervals, infer_start_times
from app.ingest.grids.fields import Layer, Variable
from app.ingest.grids.weather import read_grid_weather
from app.ingest.source import SourceFile
from tests.support.grids import (
    AVERAGE,
    RUN_TIME,
    GribWriter,
    create_coordinates,
    create_netcdf,
)

HOUR = 3600
RUN_SECONDS = int(RUN_TIME.replace(tzinfo=UTC).timestamp())
LAYERS = {Layer(variable, height_m) for variable in Variable for height_m in (0, 10)}
LON = np.arange(110, 111.3, 0.25)
LAT = np.arange(20, 21.1, 0.25)
POINTS = np.array([110.3, 110.95]), np.array([20.1, 20.8])
DIMENSIONS = ("time", "lat", "lon")
WRITER = GribWriter(LON, LAT)


def compute_plane(lon, lat):
    return 10 + 4 * (lon - 110) + 8 * (lat - 20)


def read_weather(content, points=POINTS):
    return read_grid_weather(SourceFile("grid", content), LAYERS, *map(np.array, points))


def read_gust(content, points=POINTS):
    gust = read_weather(content, points).get_series(Variable.GUST)
    return gust.sampler.interpolate(gust.values[-1])


def read_rain_amounts(content):
    intervals = read_weather(content).get_accumulation(Variable.RAIN, Variable.RAIN_RATE).intervals
    return intervals.compute_amounts(intervals.starts, intervals.ends)[:, 0]


def create_uniform_netcdf(name, values, attributes, hours=None, **variables):
    hours = range(1, len(values) + 1) if hours is None else hours
    cube = np.multiply.outer(np.array(values, float), np.ones((len(LAT), len(LON))))
    coordinates = create_coordinates(LON, LAT, hours)
    return create_netcdf({**coordinates, name: (DIMENSIONS, cube, attributes), **variables})


@pytest.mark.parametrize("mode", range(0, 0x100, 0x10))
def test_grib_is_located_in_every_scanning_mode(mode):
    lon = LON[::-1] if mode & 0x80 else LON
    lat = LAT if mode & 0x40 else LAT[::-1]
    message = GribWriter(lon, lat, scanning_flags=mode & 0x30).create_message(
        "gust", 0, compute_plane
    )
    assert read_gust(message) == pytest.approx(compute_plane(*POINTS), abs=0.01)


@pytest.mark.parametrize(
    "options",
    [
        *({"DATA_ENCODING": "SIMPLE_PACKING", "NBITS": bit_count} for bit_count in (11, 24, 31)),
        {"DATA_ENCODING": "SIMPLE_PACKING", "DECIMAL_SCALE_FACTOR": 2},
        {"DATA_ENCODING": "JPEG2000", "NBITS": 12},
        {"DATA_ENCODING": "PNG", "NBITS": 16},
    ],
)
def test_grib_is_unpacked(options):
    writer = GribWriter.from_bounds((110, 20, 111, 21), 0.03, gdal_options=options)
    message = writer.create_message("gust", 0, compute_plane)
    assert read_gust(message) == pytest.approx(compute_plane(*POINTS), abs=0.01)


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 2]), st.sampled_from([0.0, 0.1, 10.0]))
@settings(max_examples=25, derandomize=True, deadline=None)
def test_complex_packing_is_unpacked_at_any_node(seed, order, noise):
    options = {
        "DATA_ENCODING": "COMPLEX_PACKING",
        "SPATIAL_DIFFERENCING_ORDER": order,
        "DECIMAL_SCALE_FACTOR": 2,
    }
    writer = GribWriter.from_bounds((110, 20, 115, 25), 0.125, gdal_options=options)
    generator = np.random.default_rng(seed)
    values = compute_plane(*np.meshgrid(writer.lon, writer.lat)).clip(20, 50)
    values += noise * generator.random(values.shape)
    message = writer.create_message("gust", 0, values)
    for row, column in [(0, 0), (40, 40), generator.integers(41, size=2)]:
        gust = read_gust(message, ([writer.lon[column]], [writer.lat[row]]))
        assert gust == pytest.approx(values[row, column], abs=0.011)


@pytest.mark.slow
def test_repacked_gfs_fields_are_unpacked_as_gdal_does(public_data):
    with rasterio.open(public_data / "as-published" / "gfs.2026081406.f000.crop.grib2") as dataset:
        fields = dataset.read([3, 4, 23])  # u, v and gust
    for values, encoding in product(fields, ["SIMPLE_PACKING", "COMPLEX_PACKING"]):
        options = {"DATA_ENCODING": encoding, "DECIMAL_SCALE_FACTOR": 3}
        if encoding == "COMPLEX_PACKING":
            options["SPATIAL_DIFFERENCING_ORDER"] = 2
        writer = GribWriter.from_bounds((118, 18.25, 137.75, 38), gdal_options=options)
        message = writer.create_message("u", 0, values)
        points = [axis.ravel() for axis in np.meshgrid(writer.lon, writer.lat)]
        unpacked = read_weather(message, points).get_series(Variable.U_WIND, 10).values[0]
        with rasterio.MemoryFile(message) as file, file.open() as dataset:
            np.testing.assert_allclose(unpacked, dataset.read(1).ravel(), atol=1e-5)


@pytest.mark.parametrize("first_lon", [0, -180])
def test_global_grid_wraps_and_keeps_only_nodes_around_points(first_lon):
    writer = GribWriter(np.arange(360.0) + first_lon, np.arange(90.0, -91, -1))
    message = writer.create_message("gust", 0, lambda lon, _lat: 30 + 20 * np.sin(np.radians(lon)))
    lon = np.array([-80.5, -0.5, 179.5])
    points = lon, np.full(3, 25.5)
    assert read_gust(message, points) == pytest.approx(30 + 20 * np.sin(np.radians(lon)), abs=0.01)
    assert read_weather(message, points).get_series(Variable.GUST).values.shape == (1, 12)


def test_grib_bitmap_gives_missing_node_no_weight():
    message = WRITER.create_message("gust", 0, lambda lon, _lat: np.where(lon < 110.3, np.nan, 20))
    values = read_gust(message, ([110.1, 110.3, 120], [20.1] * 3))
    assert values == pytest.approx([np.nan, 20, np.nan], nan_ok=True)


def test_grib_reads_fields_that_share_a_message_after_bulletin_header():
    u, v = WRITER.create_message("u", 0, 3), WRITER.create_message("v", 0, 4)
    body = u[16:-4] + v[16 + 21 + 72 :]
    content = b"YUXA10 KWBC\r\r\n" + u[:8] + (16 + len(body)).to_bytes(8) + body + bytes(40)
    assert read_weather(content).get_wind(10).speed.values == pytest.approx(5)


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("rain", {}, [(0, 3, 1), (0, 6, 3), (0, 9, 7), (0, 12, 15)]),
        ("rain", {}, [(0, 3, 1), (0, 6, 3), (6, 9, 4), (6, 12, 12)]),
        ("rain", {}, [(0, 3, 1), (0, 6, 3), (6, 9, 4), (0, 9, 7), (0, 12, 15), (6, 12, 12)]),
        ("rain", {}, [(9, 12, 8), (0, 0, 0), (0, 3, 1), (3, 6, 2), (6, 9, 4)]),
        ("ecmwf_rain", {}, [(0, 3, 0.001), (0, 6, 0.003), (0, 9, 0.007), (0, 12, 0.015)]),
        ("rain_rate", {}, [(0, 3, 1), (0, 6, 3), (0, 9, 7), (0, 12, 15)]),
        (
            "rain_rate",
            {"process": AVERAGE},
            [(0, 3, 1 / 10_800), (0, 6, 3 / 21_600), (6, 9, 4 / 10_800), (6, 12, 12 / 21_600)],
        ),
    ],
    ids=["running", "buckets", "both", "steps", "metres", "integrated rate", "mean rate"],
)
def test_grib_rain_is_counted_once(name, options, steps):
    writer = GribWriter(LON, LAT, centre=98)
    content = b"".join(
        writer.create_message(name, end, value, start, **options) for start, end, value in steps
    )
    assert read_rain_amounts(content) == pytest.approx([1, 2, 4, 8], abs=1e-3)


def test_grib_local_parameter_depends_on_centre():
    assert not read_weather(WRITER.create_message("ecmwf_rain", 3, 1, 0)).layers


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        ([1, 2, 4], {"units": "mm", "cell_methods": "time: sum"}, [1, 2, 4]),
        ([2, 1, 4], {"units": "kg m-2"}, [2, 1, 4]),
        ([2, 2, 2], {"units": "mm"}, [2, 2, 2]),
        ([0.001, 0.003, 0.007], {"units": "m"}, [1, 2, 4]),
        ([1, 2, 3, 4, 5, 6, 1, 2], {"units": "kg/m^2"}, [1] * 8),
        ([1e-3, 3e-3, 1e-3], {"units": "kg m**-2 s**-1"}, [7.2, 7.2]),
    ],
    ids=["stated steps", "steps", "steady", "running metres", "buckets", "instant rate"],
)
def test_netcdf_rain_is_counted_once(values, attributes, expected):
    content = create_uniform_netcdf("tp", values, attributes)
    assert read_rain_amounts(content) == pytest.approx(expected, abs=1e-3)


def test_netcdf_time_bounds_override_inference():
    time = ("time",), [0.5, 1.5], {"units": f"hours since {RUN_TIME}", "bounds": "bounds"}
    bounds = ("time", "side"), [[0, 1], [1, 2]], {}
    content = create_uniform_netcdf("tp", [1, 3], {"units": "mm"}, time=time, bounds=bounds)
    assert read_rain_amounts(content) == pytest.approx([1, 3])


@given(st.integers(0, 2**32), st.sampled_from([1, 3]), st.sampled_from([0, 6, 24, 240]))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_inferred_intervals_recover_rain_of_each_step(seed, step_hours, bucket_hours):
    amounts = np.random.default_rng(seed).gamma(1, 3, (24, 12))
    ends = np.arange(1, 25) * step_hours * HOUR
    bucket_length = max(1, bucket_hours // step_hours)
    buckets = np.split(amounts, range(bucket_length, 24, bucket_length))
    reported = np.concatenate([bucket.cumsum(axis=0) for bucket in buckets])
    starts = infer_start_times(ends, reported, 0, is_step_sum=False)
    intervals = Intervals.from_amounts(starts, ends, reported)
    assert intervals.compute_amounts(ends - step_hours * HOUR, ends) == pytest.approx(amounts)


@pytest.mark.parametrize("version", [3, 4])
def test_netcdf_applies_packing_units_and_dimension_order(version):
    knots = compute_plane(*np.meshgrid(LON, LAT[::-1])).T[:, None, :] * 3600 / 1852
    packed = ((knots - 30) / 0.01).round().astype("i2")
    packed[0, 0, -1] = -9
    attributes = {"units": "knots", "scale_factor": 0.01, "add_offset": 30.0, "_FillValue": -9}
    variables = create_coordinates(LON, LAT[::-1], [6])
    variables["i10fg"] = ("lon", "time", "lat"), packed, attributes
    content = create_netcdf(variables, version=version)
    assert read_gust(content) == pytest.approx(compute_plane(*POINTS), abs=0.01)
    assert np.isnan(read_gust(content, ([110.0], [20.0])))
    (step,) = read_weather(content).list_steps()
    assert (step.time, step.issue_time) == (RUN_SECONDS + 6 * HOUR, RUN_SECONDS)


def test_netcdf_reads_members_leads_and_heights():
    variables = create_coordinates(LON + 170, LAT, [0])
    variables["time"] = variables.pop("forecast_reference_time")
    variables["step"] = ("step",), [0, 3], {"units": "hours"}
    variables["number"] = ("number",), [1, 2], {}
    variables["height"] = ("height",), [10, 80], {"units": "m"}
    speeds = np.multiply.outer(np.arange(8.0).reshape(2, 2, 2), np.ones((len(LAT), len(LON))))
    dimensions = ("number", "step", "height", "lat", "lon")
    variables["speed"] = dimensions, speeds, {"standard_name": "wind_speed", "units": "m s-1"}
    weather = read_weather(create_netcdf(variables), ([-79.5], [20.5]))
    winds = [member.get_wind(10).speed for member in weather.split(lambda step: step.member)]
    assert [wind.values[:, 0].tolist() for wind in winds] == [[0, 2], [4, 6]]
    assert winds[0].times.tolist() == [RUN_SECONDS, RUN_SECONDS + 3 * HOUR]
    assert weather.issue_time == RUN_SECONDS


def test_netcdf_reanalysis_has_no_issue_time():
    variables = create_coordinates(LON, LAT, [1, 2])
    del variables["forecast_reference_time"]
    variables["valid_time"] = ("valid_time",), *variables.pop("time")[1:]
    variables["fg10"] = ("valid_time", "lat", "lon"), np.ones((2, len(LAT), len(LON))), {}
    weather = read_weather(create_netcdf(variables))
    assert len(weather.list_steps()) == 2
    assert weather.issue_time is None


def test_curvilinear_grid_is_located_and_its_wind_is_rotated():
    x, y = np.meshgrid(np.arange(-15, 16) / 10, np.arange(-12, 13) / 10)
    position = (x + 1j * y) * np.exp(1j * np.radians(30))  # The y axis points to 330°.
    lon, lat = 110 + position.real, position.imag
    variables = {"time": create_coordinates([], [], [0])["time"]}
    variables |= {"XLONG": (("y", "x"), lon, {}), "XLAT": (("y", "x"), lat, {})}
    for name, values in (("x_wind", 0 * x), ("y_wind", 10 + lon - 110 + 2 * lat)):
        variables[name] = ("time", "y", "x"), values[None], {"standard_name": name}
    wind = read_weather(create_netcdf(variables), ([110.33], [0.21])).get_wind(10)
    assert wind.speed.sampler.interpolate(wind.speed.values[0]) == pytest.approx(10.75, abs=0.01)
    assert wind.interpolate_direction(wind.u[0], wind.v[0]) == 150


def test_netcdf_ignores_wind_at_pressure_level():
    level = (), 850.0, {"standard_name": "air_pressure"}
    content = create_uniform_netcdf("u", [5], {"coordinates": "isobaric"}, isobaric=level)
    assert not read_weather(content).layers


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b"GRIB\0\0\x20\x01" + bytes(30), "GRIB edition 1"),
        (WRITER.create_message("gust", 0, 5)[:-30], "GRIB2 file is damaged"),
        (create_uniform_netcdf("gust", [5], {})[:900], "NetCDF file is damaged"),
        (b"CDF\x01" + bytes([9] * 50), "NetCDF file is damaged"),
        (create_uniform_netcdf("tp", [5], {}), "The unit of “tp” is missing"),
        (create_uniform_netcdf("gust", [5], {}, time=(("time",), [1], {})), "The times of “gust”"),
        (create_uniform_netcdf("gust", [5], {}, hours=[1e12]), "impossible date"),
        (GribWriter(LON + 9, LAT).create_message("gust", 0, 5), "does not cover this territory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_gets_one_message(content, expected_text):
    with pytest.raises(AppError, match=expected_text):
        read_weather(content)


def test_damaged_byte_raises_only_app_error():
    variables = create_coordinates(LON, LAT, [0]) | {"gust": (DIMENSIONS, np.ones((1, 5, 6)), {})}
    codes = set()
    for content in (WRITER.create_message("gust", 3, 5, 0, 2), create_netcdf(variables, version=3)):
        for index in range(8, min(len(content), 520), 5):
            try:
                read_weather(content[:index] + b"\xf3" + content[index + 1 :])
            except AppError as error:
                codes.add(error.code)
    assert "unreadable" in codes


@pytest.mark.parametrize("reference", ["link", "storage", "virtual"])
def test_hdf5_reference_to_another_file_is_rejected(reference, tmp_path):
    other_path = tmp_path / "other.nc"
    other_path.write_bytes(create_uniform_netcdf("gust", [5], {}))
    shape = (1, len(LAT), len(LON))
    buffer = io.BytesIO(create_netcdf(create_coordinates(LON, LAT, [0])))
    with h5py.File(buffer, "r+") as file:
        if reference == "link":
            file["gust"] = h5py.ExternalLink(str(other_path), "gust")
        elif reference == "storage":
            file.create_dataset("gust", shape, "u1", external=[(str(other_path), 0, 30)])
        else:
            layout = h5py.VirtualLayout(shape, float)
            layout[:] = h5py.VirtualSource(str(other_path), "gust", shape)
            file.create_virtual_dataset("gust", layout)
    with pytest.raises(AppError, match="refers to data in another file"):
        read_weather(buffer.getvalue())
