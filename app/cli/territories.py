"""The `galegrid territory` commands."""

from typing import Annotated

from typer import Option, Typer

from app.cli import calendars
from app.cli.console import print_summary
from app.cli.options import JsonOption, open_context

cli = Typer(
    help="Manage territories: the service areas that data belongs to.", no_args_is_help=True
)
cli.add_typer(calendars.cli)


@cli.command("add")
def add_territory(
    name: str,
    timezone: Annotated[str, Option(help="An IANA name, such as Asia/Taipei.")],
    country: Annotated[str, Option(help="A two-letter code, such as TW.")],
    subdivision: Annotated[
        str | None, Option(help="A state or province code, such as NSW.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Create a territory."""
    from app.services import territories

    context = open_context(with_tasks=False)
    territory = territories.create_territory(context, name, timezone, country, subdivision)
    print_summary(territories.describe_territory(territory).to_json(), as_json)


@cli.command("list")
def list_territories(as_json: JsonOption = False) -> None:
    """List the territories."""
    from app.services.territories import describe_territories

    territories = describe_territories(open_context(with_tasks=False))
    print_summary({territory.name: territory.to_json() for territory in territories}, as_json)


@cli.command("thresholds")
def set_thresholds(
    name: str,
    low: Annotated[float, Option(help="Line loss under this percentage is negative loss.")],
    high: Annotated[float, Option(help="Line loss over this percentage is high loss.")],
) -> None:
    """Set the line-loss thresholds."""
    from app.services import territories
    from app.tasks.line_loss.classification import Thresholds

    context = open_context(with_tasks=False)
    Thresholds(low_pct=low, high_pct=high).save(
        context.db, territories.find_territory(context, name)
    )
    print("Saved.")


@cli.command("levels")
def set_levels(
    name: str,
    percent: Annotated[
        tuple[float, float, float, float],
        Option(
            metavar="I II III IV",
            help="The percentage of customers out at which each level begins.",
        ),
    ],
) -> None:
    """Set the thresholds of the storm response levels."""
    from app.services import territories
    from app.tasks.storms.response_levels import ResponseLevels

    context = open_context(with_tasks=False)
    ResponseLevels(from_pct=percent).save(context.db, territories.find_territory(context, name))
    print("Saved.")
