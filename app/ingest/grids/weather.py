"""`GridWeather`: the fields of a file, reduced to the nodes around a set of points."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from app.core.errors import AppError
from app.core.names import join_names
from app.core.types import Float32Array, FloatArray, IntArray
from app.i18n import LazyText
from app.ingest.archives import open_members
from app.ingest.grids.accumulation import Intervals, infer_start_times
from app.ingest.grids.fields import VALID_RANGES, Field, Layer, Step, Variable
from app.ingest.grids.files import has_grid_signature, iter_fields
from app.ingest.grids.geometry import GridSampler
from app.ingest.source import SourceFile, prefix_location, truncate_text

MAX_VALUE_COUNT = 150_000_000
"""The limit on fields times nodes around the points, at four bytes each."""
MAX_FIELD_COUNT = 500_000
MAX_LISTED_NAMES = 5
MAX_TIME_SECONDS = 2**33
"""A time is within this of 1970, which is 272 years."""


class Series(NamedTuple):
    times: IntArray
    values: Float32Array
    """Of shape (times, nodes)."""
    sampler: GridSampler


class Wind(NamedTuple):
    speed: Series
    u: Float32Array | None
    """The shape of `speed.values`, or None if the file has no direction."""
    v: Float32Array | None
    is_grid_relative: bool
    label: str

    def interpolate_direction(self, u: Float32Array, v: Float32Array) -> FloatArray:
        """Return the true direction from which the wind blows, from components at the nodes."""
        sampler = self.speed.sampler
        angles = np.arctan2(sampler.interpolate(u), sampler.interpolate(v))
        direction = np.degrees(angles) + 180
        if self.is_grid_relative:
            direction -= sampler.north_angle_deg
        return np.asarray(direction.round() % 360)


class Accumulation(NamedTuple):
    intervals: Intervals
    """At the nodes."""
    sampler: GridSampler
    label: str


@dataclass(frozen=True)
class LayerValues:
    """See `Field` for the attributes."""

    label: str
    sampler: GridSampler
    is_grid_relative: bool
    is_step_sum: bool
    steps: dict[Step, Float32Array] = field(default_factory=dict)

    def list_runs(self) -> list[list[Step]]:
        """Return the steps of each model run in time order, oldest run first."""
        runs = defaultdict(list)
        for step in sorted(self.steps, key=lambda step: (step.issue_time or 0, step.time)):
            runs[step.issue_time].append(step)
        return list(runs.values())


@dataclass
class GridWeather:
    """The `get_*` methods are for one member. A newer run replaces an older one over its span."""

    file_name: str
    layers: dict[Layer, LayerValues] = field(default_factory=dict)
    producer: str = ""
    unused_files: list[str] = field(default_factory=list)
    """The members of an archive from which no field was read."""

    def list_steps(self) -> list[Step]:
        return [step for values in self.layers.values() for step in values.steps]

    @property
    def issue_time(self) -> int | None:
        """That of the newest run."""
        return max(filter(None, (step.issue_time for step in self.list_steps())), default=None)

    def check_size(self, value_count: int) -> None:
        """Raise if a result that is about to be computed would be too large.

        `value_count` is its size for one member.
        """
        member_count = len({step.member for step in self.list_steps()})
        if member_count * value_count > MAX_VALUE_COUNT:
            raise create_too_many_values_error(self.file_name)

    def split(self, get_key: Callable[[Step], Hashable]) -> list[GridWeather]:
        """Group the steps, such as by member or by run."""
        groups: dict[Hashable, dict[Layer, LayerValues]] = defaultdict(dict)
        for layer, values in self.layers.items():
            for step, nodes in values.steps.items():
                layers = groups[get_key(step)]
                if layer not in layers:
                    layers[layer] = replace(values, steps={})
                layers[layer].steps[step] = nodes
        return [replace(self, layers=layers) for layers in groups.values()]

    def get_series(self, variable: Variable, height_m: int = 0) -> Series | None:
        values = self.layers.get(Layer(variable, height_m))
        if values is None:
            return None
        nodes_by_time: dict[int, Float32Array] = {}
        first_time = np.inf
        last_time = -np.inf
        for steps in reversed(values.list_runs()):
            for step in steps:
                if not first_time <= step.time <= last_time:
                    nodes_by_time.setdefault(step.time, values.steps[step])
            first_time = min(first_time, steps[0].time)
            last_time = max(last_time, steps[-1].time)
        times = sorted(nodes_by_time)
        nodes = np.array([nodes_by_time[time] for time in times])
        return Series(np.array(times), nodes, values.sampler)

    def get_wind(self, height_m: int) -> Wind | None:
        """Return the wind from its components, or else from its speed and any direction."""
        if components := self._get_pair(Variable.U_WIND, Variable.V_WIND, height_m):
            u, v = components
            # The speed is interpolated, since opposite vectors around an eye would cancel.
            speed = u._replace(values=np.hypot(u.values, v.values))
            u_layer = self.layers[Layer(Variable.U_WIND, height_m)]
            label = f"{u_layer.label}, {self.layers[Layer(Variable.V_WIND, height_m)].label}"
            return Wind(speed, u.values, v.values, u_layer.is_grid_relative, label)
        speed_series = self.get_series(Variable.WIND_SPEED, height_m)
        if speed_series is None:
            return None
        label = self.layers[Layer(Variable.WIND_SPEED, height_m)].label
        direction = self.get_series(Variable.WIND_DIRECTION, height_m)
        if direction is None or not _are_aligned(speed_series, direction):
            return Wind(speed_series, None, None, False, label)
        angles = np.radians(direction.values)
        return Wind(speed_series, -np.sin(angles), -np.cos(angles), False, label)

    def _get_pair(
        self, first: Variable, second: Variable, height_m: int
    ) -> tuple[Series, Series] | None:
        first_series = self.get_series(first, height_m)
        second_series = self.get_series(second, height_m)
        if first_series and second_series and _are_aligned(first_series, second_series):
            return first_series, second_series
        has_speed = Layer(Variable.WIND_SPEED, height_m) in self.layers
        if has_speed or not (first_series or second_series):
            return None
        text = LazyText(
            "The wind at {height} m needs both its u and v components at every step. "
            "If they are separate files, put them in one ZIP archive.",
            height=height_m,
        )
        raise AppError("no_wind", prefix_location(self.file_name, text))

    def get_accumulation(self, amount: Variable, rate: Variable) -> Accumulation | None:
        """Return intervals from the variable `amount`, or else from `rate`."""
        for variable in (amount, rate):
            if values := self.layers.get(Layer(variable)):
                runs = [
                    _build_intervals(values, steps, is_rate=variable is rate)
                    for steps in values.list_runs()
                ]
                intervals = Intervals.merge_runs(runs)
                if len(intervals.ends):
                    return Accumulation(intervals, values.sampler, values.label)
        return None


def _are_aligned(first: Series, second: Series) -> bool:
    is_same_grid = first.sampler.digest == second.sampler.digest
    return is_same_grid and np.array_equal(first.times, second.times)


def _build_intervals(values: LayerValues, steps: list[Step], *, is_rate: bool) -> Intervals:
    # A model may give a rate both at an instant and as a mean, which is exact.
    steps = [step for step in steps if step.start_time is not None] or steps
    ends = np.array([step.time for step in steps])
    nodes = np.array([values.steps[step] for step in steps], np.float64)
    if steps[0].start_time is not None:
        starts = np.array([step.start_time for step in steps])
        durations = (ends - starts)[:, None]
        return Intervals.from_amounts(starts, ends, nodes * durations if is_rate else nodes)
    if is_rate:
        return Intervals.from_instant_rates(ends, nodes)
    starts = infer_start_times(ends, nodes, steps[0].issue_time, is_step_sum=values.is_step_sum)
    return Intervals.from_amounts(starts, ends, nodes)


def read_grid_weather(
    source: SourceFile, layers: Collection[Layer], lon: FloatArray, lat: FloatArray
) -> GridWeather:
    """Read `layers` from a GRIB2 or NetCDF file, or an archive of them, around `lon` and `lat`."""
    collector = _Collector(GridWeather(source.name), lon, lat)
    with open_members(source) as members:
        if not any(map(has_grid_signature, members)):
            text = LazyText(
                "This archive holds no GRIB2 or NetCDF file. A table must be extracted first."
            )
            raise AppError("unreadable", prefix_location(source.name, text))
        for member in members:
            field_count = collector.field_count
            if has_grid_signature(member):
                collector.add_file(member, layers)
            if collector.field_count == field_count:
                collector.weather.unused_files.append(truncate_text(member.name))
    return collector.weather


@dataclass
class _Collector:
    weather: GridWeather
    lon: FloatArray
    lat: FloatArray
    samplers: dict[str, GridSampler] = field(default_factory=dict)
    field_count: int = 0
    value_count: int = 0

    def add_file(self, source: SourceFile, layers: Collection[Layer]) -> None:
        with closing(iter_fields(source)) as fields:
            for item in fields:
                if item.layer in layers:
                    self._add_field(source.name, item)

    def _add_field(self, file_name: str, item: Field) -> None:
        weather = self.weather
        if item.layer not in weather.layers:
            sampler = self._get_sampler(file_name, item)
            weather.layers[item.layer] = LayerValues(
                item.label, sampler, item.is_grid_relative, item.is_step_sum
            )
            weather.producer = weather.producer or item.producer
        values = weather.layers[item.layer]
        if item.grid.digest != values.sampler.grid.digest:
            text = LazyText(
                "“{name}” is on two different grids. Import each grid separately.", name=item.label
            )
            raise AppError("unsupported_grid", prefix_location(file_name, text))
        times = item.step.time, item.step.start_time or 0, item.step.issue_time or 0
        if max(map(abs, times)) > MAX_TIME_SECONDS:
            text = LazyText("“{name}” has an impossible date. Export it again.", name=item.label)
            raise AppError("bad_time", prefix_location(file_name, text))
        self.field_count += 1
        self.value_count += values.sampler.node_count
        if self.value_count > MAX_VALUE_COUNT or self.field_count > MAX_FIELD_COUNT:
            raise create_too_many_values_error(weather.file_name)
        if item.step not in values.steps:
            nodes = values.sampler.read_nodes(item.read_window)
            minimum, maximum = VALID_RANGES[item.layer.variable]
            nodes[~((nodes >= minimum) & (nodes <= maximum))] = np.nan
            values.steps[item.step] = nodes

    def _get_sampler(self, file_name: str, item: Field) -> GridSampler:
        grid = item.grid
        if grid.digest not in self.samplers:
            self.samplers[grid.digest] = GridSampler(grid, self.lon, self.lat)
        if not self.samplers[grid.digest].node_count:
            raise create_outside_error(file_name, self.lon, self.lat)
        return self.samplers[grid.digest]


def create_too_many_values_error(file_name: str) -> AppError:
    text = LazyText(
        "The file gives over {values:,} values in this territory, or has over {fields:,} fields. "
        "Leave out some steps or members.",
        values=MAX_VALUE_COUNT,
        fields=MAX_FIELD_COUNT,
    )
    return AppError("too_large", prefix_location(file_name, text))


def create_outside_error(file_name: str, lon: FloatArray, lat: FloatArray) -> AppError:
    text = LazyText(
        "The grid does not cover this territory, which is at longitude {west:.2f} to {east:.2f} "
        "and latitude {south:.2f} to {north:.2f}. Download that area.",
        west=lon.min(),
        east=lon.max(),
        south=lat.min(),
        north=lat.max(),
    )
    return AppError("outside_grid", prefix_location(file_name, text))


def describe_unused_files(weather: GridWeather) -> list[LazyText]:
    if not weather.unused_files:
        return []
    names = join_names(weather.unused_files, MAX_LISTED_NAMES)
    return [LazyText("Files with no variable that is used here: {names}.", names=names)]
