"""The `galegrid crews` commands."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option, Typer

from app.cli.console import print_summary, show_progress
from app.cli.options import JsonOption, TerritoryOption, get_output_format, open_context
from app.core.parameters import AreaLevel

cli = Typer(help="Plan repair crews.", no_args_is_help=True)


@cli.command("plan")
def plan_crews(
    territory_name: TerritoryOption,
    storm: Annotated[
        str | None, Option(help="Default: the storm with the newest count or bulletin.")
    ] = None,
    crews: Annotated[int | None, Option(help="Default: the crews file.")] = None,
    target: Annotated[
        str | None,
        Option(metavar="TIME", help="Find the fewest crews that restore 90% by this local time."),
    ] = None,
    level: Annotated[AreaLevel | None, Option(help="The areas to assign crews to.")] = None,
    layout: Annotated[
        Literal["areas", "shifts", "moves"], Option("--shape", help="The table that --out holds.")
    ] = "areas",
    output_path: Annotated[
        Path | None, Option("--out", help="A .csv or .xlsx file to write.", dir_okay=False)
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Assign crews to areas, forecasting the restoration first if no forecast is current."""
    from app.services.territories import find_territory
    from app.tasks.restoration.crews import service
    from app.tasks.restoration.crews.schemas import PlanRequest

    file_format = get_output_format(output_path) if output_path else "csv"
    if file_format == "geojson":
        raise BadParameter("use .csv or .xlsx", param_hint="--out")
    request = PlanRequest(level=level, crews=crews, target=target)
    service.validate_request(request)
    context = open_context()
    with show_progress() as progress:
        view = service.ensure_forecast(
            context, find_territory(context, territory_name), storm, progress
        )
    result = service.create_plan(context, view, request)
    if output_path:
        output_path.write_bytes(service.export_plan(context, result, layout, file_format))
    for warning in result.summary.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if as_json:
        print_summary(service.describe_plan(result).to_json(), as_json)
    else:
        summary = result.summary.model_dump(mode="json", exclude={"basis", "warnings"})
        if not output_path:
            areas = result.plan.areas
            summary["areas"] = [
                f"{name}: {count}"
                for name, count in zip(areas["area"], areas["crews"], strict=True)
            ]
        print_summary({**summary, "basis": result.summary.basis.notice}, as_json)
