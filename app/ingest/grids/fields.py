"""A field: one variable on a grid at one time, described alike for every file format."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.grids.geometry import MAX_NODE_COUNT, Grid, WindowReader
from app.ingest.source import prefix_location

SURFACE_WIND_HEIGHT_M = 10
SCREEN_HEIGHTS_M = (1.5, 2)
ZERO_CELSIUS_K = 273.15
NO_MEMBER = -1


class Variable(StrEnum):
    """The values are stored in partitions. `VALID_RANGES` gives the units."""

    U_WIND = auto()
    V_WIND = auto()
    WIND_SPEED = auto()
    WIND_DIRECTION = auto()
    GUST = auto()
    RAIN = auto()
    RAIN_RATE = auto()
    TEMPERATURE = auto()
    DEW_POINT = auto()
    HUMIDITY = auto()
    PRESSURE = auto()
    IRRADIATION = auto()
    IRRADIANCE = auto()


WIND_VARIABLES = (Variable.U_WIND, Variable.V_WIND, Variable.WIND_SPEED, Variable.WIND_DIRECTION)
SCREEN_VARIABLES = (Variable.TEMPERATURE, Variable.DEW_POINT, Variable.HUMIDITY)
RAIN_VARIABLES = (Variable.RAIN, Variable.RAIN_RATE)
ACCUMULATED_VARIABLES = (Variable.RAIN, Variable.IRRADIATION)
VALID_RANGES = {
    Variable.U_WIND: (-150, 150),  # m/s
    Variable.V_WIND: (-150, 150),
    Variable.WIND_SPEED: (-1, 150),
    Variable.WIND_DIRECTION: (-360, 361),  # degrees, from which the wind blows
    Variable.GUST: (-1, 200),
    Variable.RAIN: (-1, 7000),  # mm
    Variable.RAIN_RATE: (-1e-3, 1),  # mm/s
    Variable.TEMPERATURE: (-90, 65),  # °C
    Variable.DEW_POINT: (-110, 65),
    Variable.HUMIDITY: (-1, 120),  # %
    Variable.PRESSURE: (300, 1100),  # hPa, at the surface
    Variable.IRRADIATION: (-1e4, 1e10),  # J/m²
    Variable.IRRADIANCE: (-20, 1600),  # W/m²
}
"""A value outside its range is an undeclared missing-value code. Packing can undershoot zero."""


class Layer(NamedTuple):
    variable: Variable
    height_m: int = 0
    """The height above ground of one of `WIND_VARIABLES`, and 0 for any other."""


class Step(NamedTuple):
    """Times are seconds since 1970 in UTC."""

    time: int
    start_time: int | None = None
    """The start of the interval that ends at `time`, if the file states one."""
    issue_time: int | None = None
    member: int = NO_MEMBER


@dataclass(frozen=True)
class Field:
    layer: Layer
    step: Step
    label: str
    """What the file calls the variable."""
    grid: Grid
    read_window: WindowReader
    """Valid until the next field is requested. It returns the units of `VALID_RANGES`."""
    producer: str = ""
    """The centre or model that made the field."""
    is_grid_relative: bool = False
    """Whether wind components follow the grid's axes instead of east and north."""
    is_step_sum: bool = False
    """Whether the file calls an accumulation with no `start_time` a sum over its step."""


def create_unsupported_grid_error(file_name: str) -> AppError:
    text = LazyText(
        "This kind of grid cannot be read. Export the file on a regular latitude-longitude grid "
        "of at least 2 by 2 and at most {limit:,} points.",
        limit=MAX_NODE_COUNT,
    )
    return AppError("unsupported_grid", prefix_location(file_name, text))
