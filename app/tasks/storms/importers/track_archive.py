"""Restricts the import of a track archive to the storms that have outage records."""

from app.core.errors import AppError
from app.i18n import JoinedText, LazyText
from app.ingest.parsed_table import ParsedTable
from app.services.file_type import ImportPlan
from app.tasks.storms.importers.count_summaries import apply_plan
from app.tasks.storms.repository import StormRepository


def keep_storms_with_outages(
    plan: ImportPlan, table: ParsedTable, repository: StormRepository
) -> None:
    """Remove the new storms that would not become past storms, and list the others in a note.

    Such a storm has only a stray ticket, or loses its tickets to a nearer storm.
    """
    past_names = [storm.name for storm in apply_plan(repository, plan).past_storms]
    kept_names = {*past_names, *repository.storm_names}
    plan.notes = _describe_namesakes(repository, set(plan.subjects) - kept_names)
    plan.partitions = [item for item in plan.partitions if item.subject in kept_names]
    if not plan.partitions:
        text = LazyText(
            "No storm here has a complete outage record in this territory. "
            "To import one all the same, name it (--storm)."
        )
        raise AppError("unknown_storm", table.prefix_location(JoinedText([*plan.notes, text])))
    plan.affects_training = any(name in past_names for name in plan.subjects)
    plan.forecast_subject = None
    years = table.frame.groupby("storm")["time"].min().dt.year.astype(str)
    labels = [name if years[name] in name else f"{name} ({years[name]})" for name in plan.subjects]
    text = LazyText(
        "Storms that match the outage records ({count:,}): {names}.",
        count=len(plan.subjects),
        names=", ".join(labels),
    )
    plan.notes.append(text)


def _describe_namesakes(repository: StormRepository, skipped_names: set[str]) -> list[LazyText]:
    """Describe each skipped storm that is named as a stored storm with undated counts."""
    return [
        LazyText(
            "{namesake} was skipped, because {storm} has a track from {year}. If the outages are "
            "those of {namesake}, undo the import of that track, and import this file first.",
            namesake=name,
            storm=storm.name,
            year=period[0].year,
        )
        for storm in repository.storms
        if not storm.count_summary and (period := storm.period)
        for name in sorted(skipped_names)
        if name.rpartition(" ")[0] == storm.name
    ]
