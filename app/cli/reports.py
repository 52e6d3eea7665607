"""The command `report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option, Typer

from app.cli.options import TerritoryOption, open_context
from app.i18n import Language

cli = Typer()


@cli.command("report")
def write_report(
    territory_name: TerritoryOption,
    storm: Annotated[str, Option(help="The storm's name.")],
    output_path: Annotated[
        Path, Option("--out", help="An .html or .docx file to write.", dir_okay=False)
    ],
    serial_number: Annotated[
        int | None, Option("--number", min=1, help="An issued report's serial number.")
    ] = None,
    level: Annotated[
        Literal["county", "district", "office", "feeder", "total"] | None,
        Option(help="The areas of a draft's tables."),
    ] = None,
    language: Annotated[Language, Option(help="The report's language.")] = "en",
) -> None:
    """Write a storm's situation report: a draft from the current data, or an issued one."""
    suffix = output_path.suffix.lower()
    if suffix not in (".html", ".docx"):
        raise BadParameter("use .html or .docx", param_hint="--out")
    if not output_path.parent.is_dir():
        raise BadParameter(f"there is no directory {output_path.parent}", param_hint="--out")
    if serial_number and level:
        raise BadParameter("an issued report keeps its own level", param_hint="--level")

    from app.db import audit
    from app.i18n import use_language
    from app.services.snapshot import Snapshot
    from app.services.territories import find_territory
    from app.tasks.situation.reports import service
    from app.tasks.situation.reports.rendering import render_file
    from app.tasks.situation.reports.schemas import ReportForm
    from app.tasks.storms.repository import StormRepository

    context = open_context()
    territory = find_territory(context, territory_name)
    repository = StormRepository(Snapshot.load_current(context.db, territory))
    with use_language(language):
        if serial_number:
            record = service.find_record(repository, storm, serial_number)
            report = service.read_issued_report(record)
        else:
            report = service.draft_report(context, repository, storm, ReportForm(level=level))
        output_path.write_bytes(render_file(report, "html" if suffix == ".html" else "docx"))
    audit.record_event(context.db, "export", territory.id, "report", storm)
    print(f"Wrote {output_path}")
