"""The arguments and options that the commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from datetime import date, datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from app.core.parameters import ExportLayout, ParameterInfo, build_keyword_parameters

if TYPE_CHECKING:
    from app.services.context import AppContext

DATE_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"]

FileTypeArgument = Annotated[
    str,
    Argument(
        metavar="KIND",
        help="cells, meters, boundaries, storm, stations, track, sites, outages, tickets, crews, "
        "load, peaks, weather, buses, wind, farms or losses",
    ),
]
TaskArgument = Annotated[
    str, Argument(metavar="TASK", help="outage, restoration, load, peak, wind or loss")
]
TerritoryOption = Annotated[str, Option("--territory", "-t", help="The territory's name.")]
LayoutOption = Annotated[
    ExportLayout,
    Option(
        "--shape",
        help="days is for load and peak, districts for outage, and curves for restoration.",
    ),
]
OutputOption = Annotated[
    Path, Option("--out", help="A .csv, .xlsx or .geojson file to write.", dir_okay=False)
]
OptionalTerritoryOption = Annotated[
    str | None, Option("--territory", "-t", help="Default: all territories.")
]
JsonOption = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]
PortOption = Annotated[int, Option(min=0, max=65535, help="0 selects any free port.")]


def _annotate_option(value_type: Any, name: str, info: ParameterInfo) -> Any:
    flag = "--" + name.replace("_", "-")
    if value_type == date | None:  # Typer parses only datetimes.
        option = Option(flag, help=info.description, formats=DATE_FORMATS)
        return Annotated[datetime | None, option]
    return Annotated[value_type, Option(flag, help=info.description, metavar=info.metavar)]


def expand_parameters(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `parameters` argument with one option per field of its dataclass."""
    signature = inspect.signature(command)
    group = signature.parameters["parameters"].annotation

    @wraps(command)
    def wrapper(**values: object) -> None:
        parameters = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(parameters=parameters, **values)

    expanded_parameters = []
    for parameter in signature.parameters.values():
        if parameter.name == "parameters":
            expanded_parameters += build_keyword_parameters(group, _annotate_option)
        else:
            expanded_parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    wrapper.__signature__ = inspect.Signature(expanded_parameters)  # type: ignore[attr-defined]
    return wrapper


def get_output_format(output_path: Path) -> str:
    """Return the file format for `--out`. Call this before long work, as it validates the path."""
    from app.ingest.writers import OUTPUT_FORMATS

    file_format = output_path.suffix.lower().lstrip(".") or "csv"
    if file_format not in OUTPUT_FORMATS:
        raise BadParameter("use .csv, .xlsx or .geojson", param_hint="--out")
    if not output_path.parent.is_dir():
        raise BadParameter(f"there is no directory {output_path.parent}", param_hint="--out")
    return file_format


def open_context(*, with_tasks: bool = True) -> AppContext:
    """Open the context that the environment configures. Importing the tasks takes a second."""
    from app.core.settings import Settings
    from app.services.context import AppContext

    if not with_tasks:
        return AppContext.open(Settings(), ())
    from app.tasks.registry import TASKS

    return AppContext.open(Settings(), TASKS)
