"""Reading of NetCDF weather by the CF conventions: its grid, times, levels and members."""

import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from math import prod

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.core.types import FloatArray
from app.i18n import LazyText
from app.ingest.grids.fields import (
    ACCUMULATED_VARIABLES,
    NO_MEMBER,
    SCREEN_HEIGHTS_M,
    SCREEN_VARIABLES,
    SURFACE_WIND_HEIGHT_M,
    WIND_VARIABLES,
    Field,
    Layer,
    Step,
    Variable,
    create_unsupported_grid_error,
)
from app.ingest.grids.geometry import MAX_NODE_COUNT, Grid
from app.ingest.grids.netcdf_files import Index, NetcdfFile, NetcdfVariable, open_netcdf
from app.ingest.grids.netcdf_names import (
    GRID_RELATIVE_NAMES,
    Conversion,
    find_conversion,
    identify_variable,
)
from app.ingest.source import SourceFile, create_too_large_error, prefix_location, truncate_text

COORDINATE_NAMES = {
    "latitude": r"x?lat(itude)?(_\d)?",
    "longitude": r"x?lon(g|gitude)?(_\d)?",
    "forecast_reference_time": r"(forecast_reference_|ref_?|init_|initial_)time\d?",
    "forecast_period": r"step|lead_?time|forecast_(period|hour)",
    "time": r"(valid_|x)?time\d?",
    "realization": r"number|member|realization|ens(emble)?(_member)?",
    "height": r"height.*",
    "air_pressure": r"isobaric.*|p?lev(el)?|pressure_level",
}
"""By CF standard name, the names of a coordinate that does not state one."""
ISSUE_TIME_ATTRIBUTES = ("forecast_reference_time", "initial_time", "SIMULATION_START_DATE")
UNIT_SECONDS = {"nan": 1e-9, "sec": 1, "s": 1, "min": 60, "hou": 3600, "h": 3600, "day": 86_400}
"""By the first three letters of a time unit."""
REAL_CALENDARS = ("", "standard", "gregorian", "proleptic_gregorian")
FIRST_DAY = re.compile(r"0*1-0?1-0?1\b")
JULIAN_OFFSET = timedelta(days=2)
"""The standard calendar is Julian before 1582, so that its first day is this much earlier."""
MAX_STEP_COUNT = 500_000
BLOCK_VALUE_COUNT = 4_000_000


def iter_netcdf_fields(source: SourceFile) -> Generator[Field]:
    """Yield the fields of the variables of `source` that are recognized and near the surface."""
    with open_netcdf(source) as file:
        for variable in file.variables.values():
            if len(variable.dimensions) >= 2 and (identity := identify_variable(variable)):
                yield from _VariableReader(file, variable, *identity).iter_fields()


def _find_coordinates(file: NetcdfFile, variable: NetcdfVariable) -> dict[str, NetcdfVariable]:
    """Return the coordinates of `variable`, by the keys of `COORDINATE_NAMES`."""
    listed_names = [*variable.dimensions, *variable.attributes.get_text("coordinates").split()]
    coordinates: dict[str, NetcdfVariable] = {}
    for name in dict.fromkeys([*listed_names, *file.variables]):
        candidate = file.variables.get(name)
        if candidate is None or not set(candidate.dimensions) <= set(variable.dimensions):
            continue
        role = candidate.attributes.get_text("standard_name")
        if role not in COORDINATE_NAMES:
            matches = (
                key for key, rule in COORDINATE_NAMES.items() if re.fullmatch(rule, name.lower())
            )
            role = next(matches, "")
        if role in ("height", "air_pressure") and name not in listed_names:
            continue  # It is the level of another variable.
        if role == "time" and name == "valid_time" and "time" in coordinates:
            coordinates.setdefault("forecast_reference_time", coordinates.pop("time"))
        if role:
            coordinates.setdefault(role, candidate)
    return coordinates


def _parse_time(text: str) -> float:
    """Return seconds since 1970. A time without a zone is in UTC, as the CF conventions say."""
    time = pd.Timestamp(text.replace("_", " "))
    return (time if time.tzinfo else time.tz_localize(UTC)).timestamp()


@dataclass
class _VariableReader:
    file: NetcdfFile
    variable: NetcdfVariable
    identity: Variable
    named_height_m: int | None
    coordinates: Mapping[str, NetcdfVariable] = field(init=False)
    _grid_dimensions: tuple[str, ...] = ()
    _sizes: dict[str, int] = field(default_factory=dict)
    """The sizes of the other dimensions, in each position of which there is one field."""
    _block_index: Index | None = None
    _block: FloatArray = field(init=False)

    def __post_init__(self) -> None:
        self.coordinates = _find_coordinates(self.file, self.variable)

    def iter_fields(self) -> Iterator[Field]:
        is_gridded = self.coordinates.keys() >= {"latitude", "longitude"}
        if not is_gridded or "air_pressure" in self.coordinates:
            return
        grid, self._grid_dimensions = self._read_grid()
        sizes = dict(zip(self.variable.dimensions, self.variable.shape, strict=True))
        self._sizes = {name: sizes[name] for name in sizes if name not in self._grid_dimensions}
        known_names = {name for item in self.coordinates.values() for name in item.dimensions}
        steps = self._list_steps()
        if any(size > 1 and name not in known_names for name, size in self._sizes.items()):
            return  # Such as the levels of a model.
        attributes = self.variable.attributes
        conversion = find_conversion(self.identity, attributes.get_text("units"))
        heights = self._read_coordinate("height")
        for position, index in enumerate(np.ndindex(*self._sizes.values())):
            layer = self._find_layer(conversion, self.named_height_m or heights[position])
            if layer:
                yield Field(
                    layer,
                    steps[position],
                    truncate_text(self.variable.name),
                    grid,
                    partial(self._read_window, conversion, index),
                    producer=self.file.attributes.get_text("model")
                    or self.file.attributes.get_text("institution"),
                    is_grid_relative=attributes.get_text("standard_name") in GRID_RELATIVE_NAMES
                    or bool(attributes.get_numbers("FieldType").size),  # WRF sets this attribute.
                    is_step_sum="time: sum" in attributes.get_text("cell_methods"),
                )

    def _find_layer(self, conversion: Conversion | None, height_m: float) -> Layer | None:
        """Return None for a level that is not used. A `height_m` of NaN means the surface."""
        variable = conversion.variable if conversion else self.identity
        if variable in WIND_VARIABLES:
            return Layer(variable, round(height_m) if height_m > 0 else SURFACE_WIND_HEIGHT_M)
        if variable in SCREEN_VARIABLES and height_m > max(SCREEN_HEIGHTS_M):
            return None
        if variable is Variable.GUST and height_m > SURFACE_WIND_HEIGHT_M:
            return None
        return Layer(variable)

    def _read_grid(self) -> tuple[Grid, tuple[str, ...]]:
        """Return the grid, and the dimensions of its rows and columns."""
        lon = self.coordinates["longitude"]
        lat = self.coordinates["latitude"]
        is_curvilinear = len(lon.shape) >= 2 and lon.dimensions == lat.dimensions
        dimensions = lon.dimensions[-2:] if is_curvilinear else (*lat.dimensions, *lon.dimensions)
        shape = lon.shape[-2:] if is_curvilinear else (*lat.shape, *lon.shape)
        if len(set(dimensions)) == len(shape) == 2 <= min(shape) and prod(shape) <= MAX_NODE_COUNT:
            x, y = (axis.read((0,) * (len(axis.shape) - 2)) for axis in (lon, lat))
            if np.isfinite(x).all() and (np.abs(y) <= 90.001).all():
                if is_curvilinear:
                    return Grid.from_node_positions(x, y), dimensions
                x = np.unwrap(x, period=360)
                if all(abs(np.sign(np.diff(axis)).sum()) == len(axis) - 1 for axis in (x, y)):
                    return Grid(x, y), dimensions
        raise create_unsupported_grid_error(self.file.name)

    def _read_coordinate(
        self, role: str, read: Callable[[NetcdfVariable], FloatArray] = NetcdfVariable.read
    ) -> FloatArray:
        """Return the value of a coordinate for each field, which is NaN if there is none."""
        coordinate = self.coordinates.get(role)
        indices = dict(zip(self._sizes, np.indices(tuple(self._sizes.values())), strict=True))
        values = np.full(tuple(self._sizes.values()), np.nan)
        if coordinate and indices.keys() >= set(coordinate.dimensions):
            values[...] = read(coordinate)[tuple(map(indices.get, coordinate.dimensions))]
        return values.ravel()

    def _list_steps(self) -> list[Step]:
        if prod(self._sizes.values()) > MAX_STEP_COUNT:
            raise create_too_large_error(self.file.name)
        times, issue_times, leads = (
            self._read_coordinate(role, self._read_seconds)
            for role in ("time", "forecast_reference_time", "forecast_period")
        )
        lead = self.coordinates.get("forecast_period")
        time = self.coordinates.get("time")
        if lead and time and not set(lead.dimensions) <= set(time.dimensions):
            issue_times = times
            time = None
        issue_times = np.nan_to_num(issue_times, nan=self._find_stated_issue_time())
        if time is None:
            times = issue_times + (leads if lead else 0)
        elif lead and np.isnan(issue_times).all():
            issue_times = times - leads
        start_times = np.full(len(times), np.nan)
        bounds = self.file.variables.get(time.attributes.get_text("bounds")) if time else None
        is_accumulated = self.identity in ACCUMULATED_VARIABLES
        if is_accumulated and time and bounds and bounds.shape == (*time.shape, 2):
            start_times, times = (
                self._read_coordinate("time", partial(self._read_bound, bounds, side))
                for side in (0, 1)
            )
        if not np.isfinite(times).all():
            raise self._create_time_error()
        members = np.nan_to_num(self._read_coordinate("realization"), nan=NO_MEMBER).clip(-1, 2**31)
        return [
            Step(round(end), _round_time(start), _round_time(issue_time), int(member))
            for end, start, issue_time, member in zip(
                times, start_times, issue_times, members, strict=True
            )
        ]

    def _find_stated_issue_time(self) -> float:
        """Return the model run from the file's attributes, or from those that wgrib2 writes."""
        for name in ISSUE_TIME_ATTRIBUTES:
            with suppress(ValueError):
                return _parse_time(self.file.attributes.get_text(name))
        time = self.coordinates.get("time")
        return float(
            next(iter(time.attributes.get_numbers("reference_time") if time else []), np.nan)
        )

    def _read_bound(self, bounds: NetcdfVariable, side: int, time: NetcdfVariable) -> FloatArray:
        return self._convert_to_seconds(time, bounds.read()[..., side])

    def _read_seconds(self, coordinate: NetcdfVariable) -> FloatArray:
        return self._convert_to_seconds(coordinate, coordinate.read())

    def _convert_to_seconds(self, coordinate: NetcdfVariable, values: FloatArray) -> FloatArray:
        """Apply the units of `coordinate`: a duration, or one since a stated time."""
        unit, _, origin = coordinate.attributes.get_text("units").partition(" since ")
        calendar = coordinate.attributes.get_text("calendar").lower()
        is_duration = coordinate is self.coordinates.get("forecast_period")
        if calendar not in REAL_CALENDARS or unit.lower()[:3] not in UNIT_SECONDS:
            raise self._create_time_error()
        seconds: FloatArray = np.asarray(values * UNIT_SECONDS[unit.lower()[:3]])
        if is_duration:
            return seconds
        if FIRST_DAY.match(origin):
            offset = timedelta() if calendar == "proleptic_gregorian" else JULIAN_OFFSET
            seconds = seconds + datetime(1, 1, 1, tzinfo=UTC).timestamp() - offset.total_seconds()
            return np.asarray(np.round(seconds / 60) * 60)  # Such day counts have few decimals.
        try:
            return np.asarray(seconds + _parse_time(origin))
        except ValueError as error:
            raise self._create_time_error() from error

    def _create_time_error(self) -> AppError:
        text = LazyText(
            "The times of “{name}” cannot be read. They need the standard calendar, and units "
            "such as “hours since 2024-09-06 00:00”.",
            name=truncate_text(self.variable.name),
        )
        return AppError("bad_time", prefix_location(self.file.name, text))

    def _read_window(
        self, conversion: Conversion | None, index: tuple[int, ...], rows: slice, columns: slice
    ) -> FloatArray:
        """Read a block of consecutive fields at once, because they often share one chunk."""
        if conversion is None:
            text = LazyText(
                "The unit of “{name}” is missing or unknown: “{unit}”. Export it in SI units.",
                name=truncate_text(self.variable.name),
                unit=truncate_text(self.variable.attributes.get_text("units")),
            )
            raise AppError("unknown_unit", prefix_location(self.file.name, text))
        window_size = (rows.stop - rows.start) * (columns.stop - columns.start)
        length = max(1, BLOCK_VALUE_COUNT // window_size)
        slices = dict(zip(self._grid_dimensions, (rows, columns), strict=True))
        offsets: list[int] = []
        for name, position in reversed(list(zip(self._sizes, index, strict=True))):
            offsets.insert(0, position % length)
            slices[name] = slice(position - offsets[0], position - offsets[0] + length)
            length = max(1, length // self._sizes[name])
        block_index = tuple(slices[name] for name in self.variable.dimensions)
        if block_index != self._block_index:
            axes = map(self.variable.dimensions.index, (*self._sizes, *self._grid_dimensions))
            self._block = self.variable.read(block_index).transpose(*axes)
            self._block_index = block_index
        return np.asarray(self._block[tuple(offsets)] * conversion.scale + conversion.offset)


def _round_time(seconds: float) -> int | None:
    return round(seconds) if np.isfinite(seconds) else None
