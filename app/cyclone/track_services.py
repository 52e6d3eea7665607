"""Parsers for the JSON of China's typhoon track services, with the agencies' forecasts.

There are two layouts. Provincial services write objects with a list of `points`, in Beijing time.
The National Meteorological Center (NMC) writes nested arrays under `typhoon`, in UTC.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Any, cast

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, TypeAdapter

from app.cyclone.agencies import PLACEHOLDER_NAMES, Cyclone, Fix, TrackParseError
from app.cyclone.radii import KNOTS_BY_FORCE, QUADRANTS, get_radius_column

BEIJING_TIME = timezone(timedelta(hours=8))
JSON_START = re.compile(r"\s*(?:[\w$.]+\s*\(+\s*)?(?=[\[{])")
"""Matches up to the start of a JSON document, which may be the argument of a JSONP callback."""
TRACK_KEY = re.compile(r'"(points|typhoon)"\s*:\s*\[')
PIPE_QUADRANTS = ("ne", "se", "nw", "sw")
"""The order of radii such as `300|280|260|300`, which is not clockwise."""
ANALYSIS_AGENCY = "CMA"
AGENCY_ALIASES = {
    "CMA": ("中国", "中央气象台", "BABJ"),
    "JMA": ("日本", "RJTD"),
    "JTWC": ("美国", "PGTW"),
    "CWA": ("中国台湾", "台湾", "RCTP"),
    "HKO": ("中国香港", "香港", "VHHH"),
    "KMA": ("韩国", "RKSL"),
}
AVERAGING_MINUTES = {"CMA": 2, "JTWC": 1}
DEFAULT_AVERAGING_MINUTES = 10

type Number = Annotated[float | None, BeforeValidator(lambda value: _replace_blank(value))]
type Time = Annotated[
    datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or BEIJING_TIME))
]


def _replace_blank(value: object) -> object:
    return None if isinstance(value, str) and not value.strip(" -") else value


class _Point(BaseModel):
    time: Time
    lon: Number = Field(validation_alias=AliasChoices("lng", "lon", "longitude"))
    lat: Number = Field(validation_alias=AliasChoices("lat", "latitude"))
    wind_ms: Number = Field(None, validation_alias="speed")
    force: Number = Field(None, validation_alias="power")
    pressure: Number = None
    radius7: float | str | None = None
    radius10: float | str | None = None
    radius12: float | str | None = None
    radius7_quad: dict[str, Number] | None = None
    radius10_quad: dict[str, Number] | None = None
    radius12_quad: dict[str, Number] | None = None
    forecast: Annotated[
        list[_Forecast],
        BeforeValidator(lambda value: [value] if isinstance(value, dict) else value or []),
    ] = []

    def to_fix(self, agency: str) -> Fix:
        """Return the values of this point. The services write 0 for an unknown intensity."""
        fix: Fix = {
            "time": self.time,
            "lon": self.lon,
            "lat": self.lat,
            "max_wind_ms": self.wind_ms or None,
            "wind_force": None if self.wind_ms else self.force or None,
            "pressure_hpa": self.pressure or None,
            "wind_averaging_min": AVERAGING_MINUTES.get(agency, DEFAULT_AVERAGING_MINUTES),
        }
        for force, knots in KNOTS_BY_FORCE.items():
            radii = _read_radii(
                getattr(self, f"radius{force}"), getattr(self, f"radius{force}_quad")
            )
            if any(radii.values()):
                fix |= {get_radius_column(knots, side): radius for side, radius in radii.items()}
        return {name: value for name, value in fix.items() if value is not None}


class _Forecast(BaseModel):
    agency: str = Field(validation_alias=AliasChoices("sets", "tm"))
    points: list[_Point] | None = Field(validation_alias=AliasChoices("points", "forecastpoints"))


class _Storm(BaseModel, coerce_numbers_to_str=True):
    number: str = Field("", validation_alias=AliasChoices("tfbh", "tfid", "ident"))
    name: str | None = None
    english_name: str | None = Field(None, validation_alias=AliasChoices("ename", "enname"))
    is_active: bool = Field(True, validation_alias=AliasChoices("is_current", "isactive"))
    points: list[_Point]


@dataclass
class ServiceCyclone(Cyclone):
    """A cyclone whose `fixes` are CMA's operational analyses."""

    is_active: bool = False
    forecasts: dict[str, dict[datetime, list[Fix]]] = field(default_factory=dict)
    """By agency and issue time. Each forecast starts with the analysis that it was issued with."""

    def list_bulletin_fixes(self, agency: str | None) -> list[Fix]:
        """Return the observed fixes, then each forecast of `agency` with its `issue_time`."""
        observed = sorted(self.fixes.values(), key=_get_time)
        forecasts = dict(self.forecasts.get(agency or "", {}))
        # Analyses are more frequent than forecasts. As the newest bulletin, one would hide them.
        if self.is_active and forecasts:
            last_time = _get_time(observed[-1])
            remaining = [fix for fix in forecasts[max(forecasts)] if _get_time(fix) > last_time]
            if remaining:
                forecasts[last_time] = [observed[-1], *remaining]
        forecast_fixes = [
            fix | {"issue_time": issue_time}
            for issue_time, fixes in forecasts.items()
            for fix in fixes
        ]
        return forecast_fixes if forecasts and len(observed) == 1 else observed + forecast_fixes


def is_service_file(prefix: str) -> bool:
    """Return whether a file that starts with `prefix` is JSON that lists track points."""
    return bool(JSON_START.match(prefix) and TRACK_KEY.search(prefix))


def parse_service_file(text: str) -> list[ServiceCyclone]:
    """Parse one storm or a list of them, raising `TrackParseError` if the JSON is malformed."""
    start = JSON_START.match(text)
    try:
        document, _ = json.JSONDecoder().raw_decode(text, start.end() if start else 0)
        if isinstance(document, dict) and "typhoon" in document:
            document = _convert_nmc_storm(document["typhoon"])
        elif isinstance(document, dict):
            document = document.get("data", document)
        storms = TypeAdapter(list[_Storm]).validate_python(
            document if isinstance(document, list) else [document]
        )
        return [_build_cyclone(storm) for storm in storms]
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise TrackParseError(getattr(error, "lineno", None)) from error


def find_agency(name: str) -> str:
    """Return the abbreviation of the agency `name`, or `name` if it is unknown."""
    return next((agency for agency, aliases in AGENCY_ALIASES.items() if name in aliases), name)


def _get_time(fix: Fix) -> datetime:
    return cast(datetime, fix["time"])


def _read_radii(
    radius: float | str | None, quadrant_radii: dict[str, float | None] | None
) -> dict[str, float | None]:
    """Return the radii in km by side, from an object, `NE|SE|NW|SW` or one longest radius."""
    if quadrant_radii and any(quadrant_radii.values()):
        return {side: quadrant_radii.get(side) for side in QUADRANTS}
    values = [float(text) if text.strip() else None for text in str(radius or "").split("|")]
    return dict(zip(["long"] if len(values) == 1 else PIPE_QUADRANTS, values, strict=True))


def _build_cyclone(storm: _Storm) -> ServiceCyclone:
    # 202411 is publicly 2411. A depression has only a serial number, such as 20240014.
    numbers = [storm.number[2:], storm.number] if len(storm.number) == 6 else [storm.number]
    names = [
        name.strip().title()
        for name in (storm.name, storm.english_name)
        if name and name.strip().upper() not in PLACEHOLDER_NAMES
    ]
    name = names[0] if names else numbers[0]
    other_name = names[1] if len(names) > 1 else None
    cyclone = ServiceCyclone(name, numbers, other_name=other_name, is_active=storm.is_active)
    for index, point in enumerate(_iter_located(storm.points), 1):
        analysis = cyclone.fixes[index] = point.to_fix(ANALYSIS_AGENCY)
        for forecast in point.forecast:
            agency = find_agency(forecast.agency)
            fixes = [
                forecast_point.to_fix(agency)
                for forecast_point in _iter_located(forecast.points or [])
                if forecast_point.time > point.time
            ]
            if fixes:
                cyclone.forecasts.setdefault(agency, {})[point.time] = [analysis, *fixes]
    return cyclone


def _iter_located(points: list[_Point]) -> Iterator[_Point]:
    return (point for point in points if point.lon and point.lat)


def _convert_nmc_storm(record: list[Any]) -> object:
    """Convert NMC's arrays to the layout of the provincial services."""
    return {
        "ename": record[1],
        "name": record[2],
        "tfbh": str(record[3] or record[0]),
        "is_current": record[7] != "stop",
        "points": [_convert_nmc_point(point) for point in record[8]],
    }


def _convert_nmc_point(record: list[Any]) -> object:
    def convert_values(timestamp: str, lead_h: float, values: list[Any]) -> dict[str, object]:
        time = datetime.strptime(timestamp, "%Y%m%d%H%M").replace(tzinfo=UTC)
        named_values = zip(("lng", "lat", "pressure", "speed"), values, strict=True)
        return {"time": time + timedelta(hours=lead_h), **dict(named_values)}

    radii_by_label = {label: radii for label, *radii in record[10] or []}
    quadrant_radii = {
        f"radius{force}_quad": dict(
            zip(QUADRANTS, radii_by_label.get(f"{knots}KTS", ()), strict=False)
        )
        for force, knots in KNOTS_BY_FORCE.items()
    }
    forecasts = [
        {"sets": agency, "points": [convert_values(row[1], row[0], row[2:6]) for row in rows]}
        for agency, rows in (record[11] or {}).items()
    ]
    return convert_values(record[1], 0, record[4:8]) | quadrant_radii | {"forecast": forecasts}
