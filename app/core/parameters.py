"""The parameters that the CLI takes as options and the API takes in the query string.

Each group is declared once, as a dataclass. This module imports only the standard library, so
that `galegrid --help` starts quickly.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import date
from typing import Annotated, Any, Literal, get_args

InputSource = Literal["weather", "track"]
ExportLayout = Literal["rows", "days", "districts", "curves"]
"""What one row of an exported run is: a stored row, a day of a series, a district, or an hour."""
AreaLevel = Literal["total", "county", "district", "office", "feeder", "cell"]


@dataclass(frozen=True)
class ParameterInfo:
    description: str
    name: str | None = None
    """The public name, if it differs from the field name."""
    metavar: str | None = None


Storm = Annotated[str | None, ParameterInfo("The storm's name.")]
Series = Annotated[str | None, ParameterInfo("The bus, region or farm.")]
Lead = Annotated[
    str | None,
    ParameterInfo(
        "For load and peak: 1d to 7d. For wind: 15min to 72h. For restoration: to 28d. "
        "For an outage backtest: the time before landfall, to 7d."
    ),
]
Level = Annotated[
    AreaLevel | None, ParameterInfo("For outage and restoration: the areas of the result's rows.")
]


@dataclass(frozen=True, kw_only=True)
class SubjectParameters:
    storm: Storm = None
    series: Series = None

    @property
    def subject(self) -> str | None:
        return self.storm or self.series


@dataclass(frozen=True, kw_only=True)
class ImportParameters(SubjectParameters):
    column: Annotated[
        list[str] | None,
        ParameterInfo(
            "Maps a header: HEADER=column, HEADER=column:unit, HEADER=feature or HEADER=ignore.",
            metavar="HEADER=column",
        ),
    ] = None
    weather: Annotated[
        Literal["forecast", "observed"] | None,
        ParameterInfo("Default: forecast, or observed if the file has final counts."),
    ] = None
    unlisted: Annotated[
        Literal["zero", "unknown"] | None,
        ParameterInfo("The count in the areas that an outage list or a snapshot omits."),
    ] = None
    covers: Annotated[
        Literal["territory"] | None,
        ParameterInfo("The file's load series that have no area serve all of the customers."),
    ] = None
    rates: Annotated[
        Literal["percent", "fraction"] | None,
        ParameterInfo("Whether a loss of 3.2% is written 3.2 or 0.032."),
    ] = None
    sheet: Annotated[str | None, ParameterInfo("The sheet of a workbook.")] = None
    layer: Annotated[
        str | None, ParameterInfo("The layer of a GeoPackage or a ZIP of shapefiles, or all.")
    ] = None
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, ParameterInfo("The order of day, month and year.")
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        ParameterInfo("The decimal mark, if values such as 1,204 are ambiguous."),
    ] = None
    unit: Annotated[
        str | None, ParameterInfo("The unit of the values whose header states none, such as kW.")
    ] = None
    time_label: Annotated[
        Literal["start", "end"] | None, ParameterInfo("Which end of its interval a time marks.")
    ] = None
    timezone: Annotated[
        str | None,
        ParameterInfo("The file's time zone: UTC, UTC+10 or Asia/Tokyo.", metavar="ZONE"),
    ] = None
    step: Annotated[
        str | None, ParameterInfo("The length of a numbered period, such as 15min.")
    ] = None
    duplicates: Annotated[
        Literal["last", "sum", "max"] | None,
        ParameterInfo("How rows with the same key are combined."),
    ] = None
    encoding: Annotated[
        str | None,
        ParameterInfo("A code page other than the territory's own, such as cp932.", metavar="NAME"),
    ] = None
    crs: Annotated[
        str | None,
        ParameterInfo("The coordinate system: EPSG:4547, gcj02 or bd09.", metavar="NAME"),
    ] = None
    averaging: Annotated[
        int | None,
        ParameterInfo("The averaging period of a track's wind, in minutes: 1, 2, 3 or 10."),
    ] = None
    agency: Annotated[
        str | None,
        ParameterInfo("Whose values to read, if a track file has several agencies': CMA, USA."),
    ] = None
    issue_time: Annotated[
        str | None,
        ParameterInfo("When a storm forecast was issued, in local time: 2024-09-06 08:00."),
    ] = None
    time: Annotated[
        str | None, ParameterInfo("When live counts were taken, in local time: 2024-09-06 23:00.")
    ] = None
    provisional: Annotated[bool, ParameterInfo("The counts are from during the storm.")] = False
    yes: Annotated[bool, ParameterInfo("Accept the default answer to every question.")] = False


@dataclass(frozen=True, kw_only=True)
class TrainParameters:
    method: Annotated[
        str | None, ParameterInfo("Default: the active model's method, else galegrid.")
    ] = None
    inputs: Annotated[
        InputSource | None, ParameterInfo("For outage. Default: all inputs that the storm has.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class PredictParameters(TrainParameters):
    storm: Annotated[
        str | None,
        ParameterInfo("For outage and restoration. Default: the current storm."),
    ] = None
    series: Series = None
    lead: Lead = None
    level: Level = None


@dataclass(frozen=True, kw_only=True)
class BacktestParameters(TrainParameters):
    series: Series = None
    first_day: Annotated[date | None, ParameterInfo("The first test day.", "from")] = None
    last_day: Annotated[date | None, ParameterInfo("The last test day, inclusive.", "to")] = None
    lead: Lead = None
    cutoff: Annotated[
        str | None,
        ParameterInfo("For load and peak: when the last day's readings end, such as 09:00."),
    ] = None


def get_public_names(group: type[Any]) -> dict[str, str]:
    """Map each field of the dataclass `group` to its option and query parameter name."""
    return {field.name: get_args(field.type)[1].name or field.name for field in fields(group)}


def build_keyword_parameters(
    group: type[Any], annotate: Callable[[Any, str, ParameterInfo], Any]
) -> list[inspect.Parameter]:
    """Return one keyword-only parameter per field of the dataclass `group`.

    `annotate(value_type, public_name, info)` returns the annotation that Typer or FastAPI needs.
    """
    public_names = get_public_names(group)
    parameters = []
    for field in fields(group):
        value_type, info = get_args(field.type)
        parameter = inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=annotate(value_type, public_names[field.name], info),
        )
        parameters.append(parameter)
    return parameters
