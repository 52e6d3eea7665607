"""Exporting stored data, runs and templates as files."""

from datetime import date

import pandas as pd

from app.core.errors import NotFoundError
from app.core.parameters import AreaLevel, ExportLayout
from app.db import audit, retention, runs
from app.db.tables import Operation, Run, Territory
from app.i18n import LazyText
from app.ingest.writers import OUTPUT_FORMATS
from app.services.context import AppContext
from app.services.file_type import FileType
from app.services.snapshot import SIMULATED, Snapshot
from app.services.task import ExportOptions


def export_data(
    context: AppContext,
    territory: Territory,
    file_type: FileType,
    subject: str | None,
    file_format: str,
) -> bytes:
    """Export the stored rows of `file_type`: those of `subject`, or all if it is None."""
    snapshot = Snapshot.load_current(context.db, territory)
    table = file_type.export(snapshot, subject)
    content = serialize_table(table, file_format, simulated=snapshot.simulated)
    audit.record_event(context.db, "export", territory.id, file_type.name, subject)
    return content


def export_run(
    context: AppContext,
    run: Run,
    file_format: str,
    layout: ExportLayout = "rows",
    day: date | None = None,
    level: AreaLevel | None = None,
) -> bytes:
    """Export the table of `run`. `day` restricts it to one local date."""
    task = context.get_task(run.task)
    task.check_export_layout(layout, level)
    table = runs.read_result(context.db, run)
    if day:
        table = _select_day(table, day)
    is_geojson = file_format == "geojson"
    if run.operation != Operation.EXPLAIN or is_geojson:
        snapshot = Snapshot.load_for_run(context.db, run)
        options = ExportOptions("locations" if is_geojson else layout, level)
        table = task.prepare_export(snapshot, run, table, options)
    return export_table(context, run, table, file_format)


def _select_day(table: pd.DataFrame, day: date) -> pd.DataFrame:
    if "time" in table:
        rows: pd.DataFrame = table[table["time"].dt.date == day]
        if len(rows):
            return rows.reset_index(drop=True)
    raise NotFoundError("unknown_day", LazyText("This result has nothing for {day}.", day=day))


def export_table(context: AppContext, run: Run, table: pd.DataFrame, file_format: str) -> bytes:
    """Export a table that is derived from `run`, and record that in the audit log.

    An exported forecast may have been filed, so it becomes permanent.
    """
    content = serialize_table(table, file_format, simulated=run.is_simulated)
    retention.mark_runs_permanent(context.db, [run.id])
    audit.record_event(context.db, "export", run.territory_id, run.task, f"#{run.id}", run.subject)
    return content


def export_template(file_type: FileType, *, use_labels: bool) -> bytes:
    """Export example rows as CSV, with translated labels or canonical names as the header."""
    if not file_type.example:
        text = LazyText("{kind} is not a table, and so has no template.", kind=file_type.name)
        raise NotFoundError("no_template", text)
    table = pd.DataFrame(file_type.example)
    if use_labels:
        table = table.rename(columns={column.name: column.heading for column in file_type.columns})
    return serialize_table(table, "csv", simulated=False)


def serialize_table(table: pd.DataFrame, file_format: str, *, simulated: bool) -> bytes:
    """Write `table` as `csv`, `xlsx` or `geojson`. Simulated data gets a marker column."""
    if simulated:
        table = table.assign(**{SIMULATED: "yes"})
    return OUTPUT_FORMATS[file_format].write(table)
