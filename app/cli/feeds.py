"""The `galegrid feed` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from app.cli.console import print_summary
from app.cli.options import (
    JsonOption,
    OptionalTerritoryOption,
    TerritoryOption,
    expand_parameters,
    open_context,
)
from app.core.parameters import ImportParameters

cli = Typer(help="Import new files or database rows automatically.", no_args_is_help=True)

FileNumberArgument = Annotated[
    int, Argument(min=1, max=2**31 - 1, help="The number that `feed files` printed.")
]
AllOption = Annotated[
    bool, Option("--all", help="Apply to every file that the feed holds for the same reason.")
]


@cli.command("add")
@expand_parameters
def add_feed(
    name: str,
    territory_name: TerritoryOption,
    kind: Annotated[str, Option(metavar="KIND", help="The kind of file, as in `import`.")],
    parameters: ImportParameters,
    directory: Annotated[Path | None, Option(help="The directory to watch.")] = None,
    pattern: Annotated[str | None, Option(help="Its files to read, such as load_*.csv.")] = None,
    database_url_env: Annotated[
        str | None,
        Option(metavar="VARIABLE", help="The environment variable with the source's URL."),
    ] = None,
    query: Annotated[str | None, Option(metavar="SQL", help="A SELECT statement.")] = None,
    every: Annotated[
        str | None, Option(help="How often to query, or to expect a file, such as 15min.")
    ] = None,
    mark: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The high-water mark. Default: the query's time column."),
    ] = None,
    silent_after: Annotated[
        str | None, Option(help="The time without data that raises an alert, such as 2h.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Watch a directory, or run a query on a schedule. A worker imports what is new."""
    from app.automation.feeds import health, service
    from app.automation.feeds.schemas import FeedCreate
    from app.services.territories import find_territory

    request = FeedCreate(
        name=name,
        file_type=kind,
        directory=str(directory.absolute()) if directory else None,
        pattern=pattern,
        url_variable=database_url_env,
        query=query,
        interval=every,
        mark_column=mark,
        silence=silent_after,
        options=parameters,
    )
    context = open_context()
    feed = service.add_feed(context, find_territory(context, territory_name), request)
    print_summary(health.describe_feed(context, feed, with_source=True).to_json(), as_json)


@cli.command("list")
def list_feeds(
    territory_name: OptionalTerritoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the feeds, with their last data, lag and errors."""
    from app.automation.feeds import health
    from app.automation.feeds.schemas import FeedList

    context = open_context(with_tasks=False)
    feeds = health.describe_feeds(context, territory_name, with_source=True)
    print_summary(FeedList(feeds=feeds).to_json(), as_json)


@cli.command("remove")
def remove_feed(name: str) -> None:
    """Remove a feed. Its imports and the source's files are kept."""
    from app.automation.feeds import service

    service.remove_feed(open_context(with_tasks=False), name)
    print(f"The feed {name} is removed.")


@cli.command("files")
def list_files(
    name: str,
    held: Annotated[bool, Option("--held", help="List only the held files.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the newest 100 files of a feed, with the reason for each that is held."""
    from app.automation.feeds import files, service
    from app.automation.feeds.schemas import FeedFileList

    context = open_context(with_tasks=False)
    records = files.list_files(context, service.find_feed(context, name), held_only=held)
    print_summary(FeedFileList(files=records).to_json(), as_json)


@cli.command("retry")
@expand_parameters
def retry_file(
    number: FileNumberArgument,
    parameters: ImportParameters,
    answer: Annotated[str | None, Option(help="One of the choices of its question.")] = None,
    applies_to_all: AllOption = False,
) -> None:
    """Have a worker import a held file again, with an answer or other import options."""
    from app.automation.feeds import files
    from app.automation.feeds.schemas import FileRetry

    request = FileRetry(answer=answer, options=parameters, applies_to_all=applies_to_all)
    files.retry_file(open_context(with_tasks=False), number, request)
    print(f"File {number} is queued.")


@cli.command("dismiss")
def dismiss_file(number: FileNumberArgument, applies_to_all: AllOption = False) -> None:
    """Stop holding a file, without importing or deleting it."""
    from app.automation.feeds import files

    files.dismiss_file(open_context(with_tasks=False), number, applies_to_all=applies_to_all)
    print(f"File {number} is dismissed.")
