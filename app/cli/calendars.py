"""The `galegrid territory calendar` command."""

from typing import Annotated

from typer import Option, Typer

from app.cli.console import print_summary
from app.cli.options import JsonOption, open_context

cli = Typer()


@cli.command("calendar")
def update_calendar(
    name: str,
    holiday: Annotated[
        list[str] | None, Option(metavar="DATE", help="Add a day off, such as 2028-01-25.")
    ] = None,
    workday: Annotated[
        list[str] | None, Option(metavar="DATE", help="Add a workday, such as a make-up workday.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="DATE", help="Restore the built-in type of a date.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show or edit the dates that override the built-in holiday calendar."""
    from app.services import calendars
    from app.services.territories import find_territory

    context = open_context(with_tasks=False)
    territory = find_territory(context, name)
    if holiday or workday or remove:
        additions = calendars.CalendarOverrides(
            holidays=calendars.parse_dates(holiday or []),
            workdays=calendars.parse_dates(workday or []),
        )
        removals = calendars.parse_dates(remove or [])
        calendars.update_calendar(context.db, territory, additions, removals)
    print_summary(calendars.describe_calendar(context.db, territory.id).to_json(), as_json)
