"""The counts of customers out in a `storm` file."""

import numpy as np
import pandas as pd

from app.core.names import join_names, normalize_name
from app.db.imports import PartitionCreate
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.source import truncate_text
from app.services.file_type import ImportPlan
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.columns import CUSTOMERS_OUT, PROVISIONAL
from app.tasks.storms.counts.schemas import COUNT_LEVELS
from app.tasks.storms.importers import plausibility
from app.tasks.storms.importers.count_times import get_now, request_time
from app.tasks.storms.importers.outages import create_partitions
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import OUTCOME, Storm

COUNT_COLUMNS = (CUSTOMERS_OUT.name, PROVISIONAL.name)
MAX_LISTED_HEADERS = 8


def confirm_wide_counts(table: ParsedTable, repository: StormRepository) -> None:
    """Prompt before a wide file's headers become storms, unless all are stored storms already."""
    stored_names = {normalize_name(storm.name) for storm in repository.storms}
    new_headers = [
        truncate_text(mapping.header)
        for mapping in table.mappings
        if isinstance(mapping.wide_key, str)
        and normalize_name(mapping.wide_key) not in stored_names
    ]
    if new_headers:
        text = LazyText(
            "These headers would become new storms, and their values the customers out: "
            "{headers}. If they hold weather, say which header holds which quantity.",
            headers=join_names(new_headers, MAX_LISTED_HEADERS),
        )
        table.prompts.confirm("wide_counts", table.prefix_location(text, table.header_row))


def add_final_counts(
    plan: ImportPlan,
    table: ParsedTable,
    storm: Storm,
    rows: pd.DataFrame,
    cells: pd.DataFrame,
    repository: StormRepository,
    prompts: ImportPrompts,
) -> None:
    """Check the final counts in `rows`, if there are any, and add them to `plan`."""
    if CUSTOMERS_OUT.name not in rows:
        return
    cell_ids = cells["cell_id"]
    counts = rows[["cell_id", CUSTOMERS_OUT.name]].dropna()
    stored = storm.final_counts
    stored_ids = repository.read_latest_rows(stored)["cell_id"] if stored else cell_ids.iloc[:0]
    plan.superseded_count += int((find_indices(counts["cell_id"], stored_ids) >= 0).sum())
    if not stored:  # A correction is not checked, because it may be only a few zeros.
        plausibility.check_counts(
            table, storm.name, counts["customers_out"], cells["customers"].sum(), prompts
        )
    content = LazyText("{total:,.0f} customers out", total=counts["customers_out"].sum())
    plan.notes.append(format_note(storm, content, len(counts)))
    plan.affects_training = True
    listed_ids = pd.concat([counts["cell_id"], stored_ids])
    unlisted_ids = cell_ids[find_indices(cell_ids, listed_ids) < 0]
    counts = _resolve_unlisted_cells(plan, table, storm, counts, unlisted_ids, prompts)
    plan.partitions.append(PartitionCreate(OUTCOME, storm.name, counts))


def add_provisional_counts(
    plan: ImportPlan, table: ParsedTable, storm: Storm, rows: pd.DataFrame, timezone: str
) -> None:
    """Add the provisional counts in `rows` as a snapshot, at the `time` answer or else now."""
    if PROVISIONAL.name not in rows:
        return
    counts = pd.DataFrame(
        {
            "time": request_time(table, timezone) or get_now(timezone),
            "level": np.int8(COUNT_LEVELS.index("cell")),
            "area": rows["cell_id"],
            "out_now": rows[PROVISIONAL.name],
        }
    ).dropna()
    is_unlisted_zero = table.prompts.options.answers.get("unlisted") == "zero"
    plan.partitions += create_partitions(
        storm.name, counts, is_unlisted_zero, is_zero_stated=is_unlisted_zero
    )
    content = LazyText("{total:,.0f} customers out now", total=counts["out_now"].sum())
    plan.notes.append(format_note(storm, content, len(counts)))


def _resolve_unlisted_cells(
    plan: ImportPlan,
    table: ParsedTable,
    storm: Storm,
    counts: pd.DataFrame,
    unlisted_ids: pd.Series[str],
    prompts: ImportPrompts,
) -> pd.DataFrame:
    """Return `counts`, with zeros for `unlisted_ids` if the user says that they had no outage."""
    if unlisted_ids.empty:
        return counts
    text = LazyText(
        "{storm} has a count for {listed:,} cells and none for {unlisted:,}. "
        "Did those keep their power, or is it unknown?",
        storm=storm.name,
        listed=len(counts),
        unlisted=len(unlisted_ids),
    )
    choices = {"zero": LazyText("They kept their power"), "unknown": LazyText("It is unknown")}
    # A file without any zero count probably lists only the cells that lost power.
    default_answer = "unknown" if (counts["customers_out"] == 0).any() else "zero"
    question = InputRequiredError(
        "unlisted", table.prefix_location(text, name=CUSTOMERS_OUT.name), choices, default_answer
    )
    if prompts.resolve_question(question) == "unknown":
        plan.notes.append(format_note(storm, LazyText("outcome unknown"), len(unlisted_ids)))
        return counts
    plan.notes.append(format_note(storm, LazyText("nobody out"), len(unlisted_ids)))
    return pd.concat([counts, pd.DataFrame({"cell_id": unlisted_ids, "customers_out": 0.0})])


def format_note(storm: Storm, content: LazyText, cell_count: int) -> LazyText:
    return LazyText(
        "{storm}: {content} (cells: {cells:,}).",
        storm=storm.name,
        content=content,
        cells=cell_count,
    )
