"""The names, CF standard names and units by which a NetCDF variable is recognized."""

import re
from typing import NamedTuple

from app.ingest.grids.fields import ZERO_CELSIUS_K, Variable
from app.ingest.grids.netcdf_files import NetcdfVariable
from app.ingest.time_text import HOUR_SECONDS

NAMES = {
    Variable.U_WIND: "u ugrd uwnd uas u_wind uwind wind_u wind_u_component u_component_of_wind "
    "eastward_wind x_wind grid_eastward_wind uwin",
    Variable.V_WIND: "v vgrd vwnd vas v_wind vwind wind_v wind_v_component v_component_of_wind "
    "northward_wind y_wind grid_northward_wind vwin",
    Variable.WIND_SPEED: "si ws wind wspd windspeed wind_speed sfcwind win",
    Variable.WIND_DIRECTION: "wd wdir wind_direction wind_from_direction",
    Variable.GUST: "gust gusts fg ifg wind_gust wind_gusts wind_speed_gust wind_speed_of_gust",
    Variable.RAIN: "tp apcp pr pre prate precip prcp rain rainfall precipitation mtpr avg_tprate "
    "total_precipitation precipitation_rate precipitation_amount precipitation_flux "
    "rainfall_amount rainfall_rate lwe_thickness_of_precipitation_amount lwe_precipitation_rate",
    Variable.TEMPERATURE: "t tmp tas tair tem temp temperature air_temperature",
    Variable.DEW_POINT: "d dpt dew_point dewpoint_temperature dew_point_temperature",
    Variable.HUMIDITY: "r rh rhu hurs relative_humidity",
    Variable.PRESSURE: "sp ps psfc prs surface_pressure surface_air_pressure pres_surface",
    Variable.IRRADIATION: "ssrd dswrf sdswrf rsds swdown shortwave_radiation "
    "surface_downwelling_shortwave_flux_in_air downward_short_wave_radiation_flux",
}
"""Names without their level, as ECMWF, NCEP, CMA, WRF, THREDDS and the CF conventions have them."""
VARIABLES_BY_NAME = {name: variable for variable, names in NAMES.items() for name in names.split()}
LEVEL_SUFFIX = re.compile(
    r"_?(surface(_.*accumulation)?|sfc|height_above_ground|aboveground|_acc)$"
)
HEIGHT_IN_NAME = re.compile(r"(\d+)m?")
GRID_RELATIVE_NAMES = ("x_wind", "y_wind", "grid_eastward_wind", "grid_northward_wind")


class Conversion(NamedTuple):
    variable: Variable
    scale: float = 1
    offset: float = 0


def _build_units(variable: Variable, scales: dict[str, float]) -> dict[str, Conversion]:
    return {
        unit: Conversion(variable, scale)
        for units, scale in scales.items()
        for unit in units.split(" ")
    }


SPEED_SCALES = {
    "m/s m/sec meter/second meters/second metres/second": 1,
    "": 1,
    "km/h km/hr kmh": 1 / 3.6,
    "kt kts kn knot knots": 1852 / 3600,
    "mph": 0.44704,
}
TEMPERATURE_OFFSETS = {
    **dict.fromkeys(["k", "kelvin", "degk"], -ZERO_CELSIUS_K),
    **dict.fromkeys(["c", "°c", "℃", "degc", "celsius", "degreecelsius", "degreesc"], 0),
}
RAIN_RATE_SCALES = {
    "mm/s kg/m2/s": 1,
    "m/s": 1000,
    "mm/h mm/hr mm/hour kg/m2/h": 1 / HOUR_SECONDS,
    "mm/d mm/day": 1 / (24 * HOUR_SECONDS),
}
UNITS = {
    **{
        variable: _build_units(variable, SPEED_SCALES)
        for variable in (Variable.U_WIND, Variable.V_WIND, Variable.WIND_SPEED, Variable.GUST)
    },
    **{
        variable: {
            unit: Conversion(variable, 1, offset) for unit, offset in TEMPERATURE_OFFSETS.items()
        }
        for variable in (Variable.TEMPERATURE, Variable.DEW_POINT)
    },
    Variable.WIND_DIRECTION: _build_units(
        Variable.WIND_DIRECTION, {"degree degrees deg degreetrue °": 1, "": 1}
    ),
    Variable.RAIN: _build_units(Variable.RAIN, {"mm kg/m2": 1, "cm": 10, "m": 1000, "in": 25.4})
    | _build_units(Variable.RAIN_RATE, RAIN_RATE_SCALES),
    Variable.HUMIDITY: _build_units(Variable.HUMIDITY, {"% percent": 1, "1": 100}),
    Variable.PRESSURE: _build_units(Variable.PRESSURE, {"pa": 0.01, "hpa mb mbar": 1, "kpa": 10}),
    Variable.IRRADIATION: _build_units(Variable.IRRADIATION, {"j/m2": 1, "mj/m2": 1e6})
    | _build_units(Variable.IRRADIANCE, {"w/m2": 1}),
}
"""A unit also decides whether rain or sunshine is an amount or a rate."""


def identify_variable(variable: NetcdfVariable) -> tuple[Variable, int | None] | None:
    """Return what `variable` holds, and the height in metres if its name has one."""
    full_name = variable.name.lower().replace("-", "_")
    name = LEVEL_SUFFIX.sub("", full_name)
    height = HEIGHT_IN_NAME.search(name)
    candidates = (full_name, HEIGHT_IN_NAME.sub("", name).strip("_"))
    identity = next(filter(None, map(VARIABLES_BY_NAME.get, candidates)), None)
    if identity is None and not re.search("max|min|spread|std", full_name):
        identity = VARIABLES_BY_NAME.get(variable.attributes.get_text("standard_name"))
    return (identity, int(height[1]) if height else None) if identity else None


def find_conversion(variable: Variable, units: str) -> Conversion | None:
    """Return the conversion from `units`, in which `kg m**-2` and `kg/m^2` are the same."""
    text = re.sub(r"\*\*|\^|_", "", units.lower().replace("²", "2"))
    text = re.sub(r"[ .]?(m|s|hr?|d|day)-(\d)", r"/\1\2", text)
    text = re.sub(r"(?<=[a-z])1| ", "", text)
    return UNITS[variable].get(text)
