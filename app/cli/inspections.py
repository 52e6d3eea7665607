"""The `galegrid inspection` commands."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from app.cli.console import print_summary
from app.cli.options import (
    DATE_FORMATS,
    JsonOption,
    TerritoryOption,
    get_output_format,
    open_context,
)

if TYPE_CHECKING:
    from app.tasks.line_loss.inspections.schemas import InspectionRead

cli = Typer(help="Assign and close line loss inspections.", no_args_is_help=True)

NumberArgument = Annotated[int, Argument(help="The first column of `inspection list`.")]
OutcomeOption = Annotated[
    Literal["theft", "meter_fault", "wrong_mapping", "technical_loss", "no_fault", "other"],
    Option("--outcome", help="What the inspection found."),
]
NoteOption = Annotated[str, Option("--note", help="Required for the outcome `other`.")]
EnergyOption = Annotated[float | None, Option("--recovered-kwh", help="The recovered energy.")]
ASSIGNEE_OPTION = Option("--to", help="A person or a team.")
DUE_OPTION = Option("--due", formats=DATE_FORMATS, help="The due date.")


@cli.command("assign")
def assign_inspections(
    areas: Annotated[list[str], Argument(help="Transformer ids.")],
    territory_name: TerritoryOption,
    assignee: Annotated[str, ASSIGNEE_OPTION],
    due: Annotated[datetime, DUE_OPTION],
    as_json: JsonOption = False,
) -> None:
    """Assign an inspection of each area of the current inspection list."""
    from app.services.territories import find_territory
    from app.tasks.line_loss.inspections import schemas, service

    context = open_context()
    request = schemas.InspectionCreate(areas=areas, assignee=assignee, due_date=due.date())
    items = service.assign_inspections(context, find_territory(context, territory_name), request)
    _print_inspections(items, as_json)


@cli.command("reassign")
def reassign_inspection(
    number: NumberArgument,
    assignee: Annotated[str | None, ASSIGNEE_OPTION] = None,
    due: Annotated[datetime | None, DUE_OPTION] = None,
    as_json: JsonOption = False,
) -> None:
    """Change an open inspection's assignee or due date."""
    from app.tasks.line_loss.inspections import schemas, service

    request = schemas.AssignmentUpdate(assignee=assignee, due_date=due.date() if due else None)
    item = service.reassign_inspection(open_context(with_tasks=False), number, request)
    print_summary(item.to_json(), as_json)


@cli.command("cancel")
def cancel_inspection(number: NumberArgument, as_json: JsonOption = False) -> None:
    """Cancel an open inspection."""
    from app.tasks.line_loss.inspections import service

    item = service.cancel_inspection(open_context(with_tasks=False), number)
    print_summary(item.to_json(), as_json)


@cli.command("close")
def close_inspection(
    number: NumberArgument,
    outcome: OutcomeOption,
    note: NoteOption = "",
    recovered_kwh: EnergyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Close an open inspection with its outcome."""
    from app.tasks.line_loss.inspections import service
    from app.tasks.line_loss.inspections.schemas import InspectionResult, Outcome

    result = InspectionResult(outcome=Outcome(outcome), note=note, recovered_kwh=recovered_kwh)
    item = service.close_inspection(open_context(with_tasks=False), number, result)
    print_summary(item.to_json(), as_json)


@cli.command("correct")
def correct_inspection(
    number: NumberArgument,
    outcome: OutcomeOption,
    note: NoteOption = "",
    recovered_kwh: EnergyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replace a closed inspection's outcome, note and recovered energy."""
    from app.tasks.line_loss.inspections import service
    from app.tasks.line_loss.inspections.schemas import InspectionResult, Outcome

    result = InspectionResult(outcome=Outcome(outcome), note=note, recovered_kwh=recovered_kwh)
    item = service.correct_inspection(open_context(with_tasks=False), number, result)
    print_summary(item.to_json(), as_json)


@cli.command("reopen")
def reopen_inspection(number: NumberArgument, as_json: JsonOption = False) -> None:
    """Undo an inspection's closing or cancellation."""
    from app.tasks.line_loss.inspections import service

    item = service.reopen_inspection(open_context(with_tasks=False), number)
    print_summary(item.to_json(), as_json)


@cli.command("list")
def list_inspections(
    territory_name: TerritoryOption,
    area: Annotated[str | None, Option(help="A transformer id.")] = None,
    office: str | None = None,
    assignee: str | None = None,
    state: Literal["open", "overdue", "closed", "cancelled"] | None = None,
    output_path: Annotated[
        Path | None, Option("--out", help="A .csv or .xlsx file to write.", dir_okay=False)
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List or export the inspections, newest first."""
    from app.services.territories import find_territory
    from app.tasks.line_loss.inspections import schemas, service
    from app.tasks.line_loss.inspections.log import InspectionLog

    context = open_context(with_tasks=False)
    log = InspectionLog.load(context, find_territory(context, territory_name))
    filters = schemas.InspectionFilters(area=area, office=office, assignee=assignee, state=state)
    if output_path:
        file_format = get_output_format(output_path)
        output_path.write_bytes(service.export_inspections(context, log, filters, file_format))
    _print_inspections(log.filter_items(filters), as_json)


@cli.command("hit-rate")
def print_hit_rates(territory_name: TerritoryOption, as_json: JsonOption = False) -> None:
    """Print the share of closed inspections that confirmed the list, overall and by its finding."""
    from app.services.territories import find_territory
    from app.tasks.line_loss.inspections.log import InspectionLog

    context = open_context(with_tasks=False)
    log = InspectionLog.load(context, find_territory(context, territory_name))
    print_summary(log.hit_rates.to_json(), as_json)


def _print_inspections(items: Sequence[InspectionRead], as_json: bool) -> None:
    if as_json:
        print_summary({"inspections": [item.to_json() for item in items]}, as_json)
        return
    for item in items:
        fields = [item.id, item.transformer_id, item.display_state, item.due_date, item.assignee]
        print(*fields, *([item.outcome] if item.outcome else []), sep="  ")
    if not items:
        print("No inspections.")
