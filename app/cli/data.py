"""The commands `import`, `undo` and `export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from app.cli.console import print_summary, show_progress
from app.cli.options import (
    FileTypeArgument,
    JsonOption,
    OutputOption,
    TerritoryOption,
    expand_parameters,
    get_output_format,
    open_context,
)
from app.core.errors import AppError
from app.core.parameters import ImportParameters, SubjectParameters
from app.i18n import JoinedText, LazyText

if TYPE_CHECKING:
    from app.ingest.prompts import InputRequiredError

MAX_LISTED_ANSWERS = 12
MAX_LISTED_ZONES = 3

cli = Typer()


def _add_answer_hint(question: InputRequiredError) -> AppError:
    """Return `question` as an error that lists the options that answer it."""
    from app.ingest.prompts import YES

    flag = "--" + question.code.replace("_", "-")
    if YES in question.choices:
        answers = ['--column "HEADER=column:unit"', "--yes"]
    else:
        answers = [f"{flag} {shlex.quote(choice)}" for choice in question.choices or ["VALUE"]]
    max_count = MAX_LISTED_ZONES if question.code == "timezone" else MAX_LISTED_ANSWERS
    if len(answers) > max_count:
        answers = [*answers[:max_count], "…"]
    text = LazyText(
        "{question} Answer with {flags}.", question=question, flags=" or ".join(answers)
    )
    return AppError(question.code, text)


@cli.command("import")
@expand_parameters
def import_file(
    kind: FileTypeArgument,
    files: Annotated[list[Path], Argument(exists=True, dir_okay=False, metavar="FILE")],
    territory_name: TerritoryOption,
    parameters: ImportParameters,
    as_json: JsonOption = False,
) -> None:
    """Import tables, tracks, GIS files or weather grids. An invalid file stores nothing.

    The KIND `auto` recognizes each file, and imports the files in the order that they need.
    """
    from app.ingest.prompts import ImportOptions, InputRequiredError
    from app.ingest.source import SourceFile
    from app.services.imports import describe_import
    from app.services.territories import find_territory
    from app.tasks.setup.service import import_files

    options = ImportOptions.from_parameters(parameters)
    context = open_context()
    territory = find_territory(context, territory_name)
    sources = list(map(SourceFile.from_path, files))
    with show_progress() as progress:
        records, errors = import_files(context, territory, kind, sources, options, progress)
    for record in records:
        print_summary(describe_import(record).to_json(), as_json)
    errors = [
        _add_answer_hint(error) if isinstance(error, InputRequiredError) else error
        for error in errors
    ]
    if errors:
        raise AppError(errors[0].code, JoinedText([error.text for error in errors], "\n"))


@cli.command("undo")
def undo_import(
    number: Annotated[int, Argument(min=1, max=2**31 - 1, help="The id that `import` printed.")],
    territory_name: TerritoryOption,
) -> None:
    """Undo an import. The forecasts that were made from it are kept."""
    from app.db import imports
    from app.services.territories import find_territory

    context = open_context(with_tasks=False)
    imports.undo_import(context.db, find_territory(context, territory_name).id, number)
    print(f"Import {number} is undone.")


@cli.command("export")
@expand_parameters
def export_data(
    kind: FileTypeArgument,
    territory_name: TerritoryOption,
    output_path: OutputOption,
    parameters: SubjectParameters,
) -> None:
    """Write the stored data, in the canonical columns."""
    from app.services import exports
    from app.services.territories import find_territory

    file_format = get_output_format(output_path)
    context = open_context()
    territory = find_territory(context, territory_name)
    file_type = context.get_file_type(kind)
    output_path.write_bytes(
        exports.export_data(context, territory, file_type, parameters.subject, file_format)
    )
