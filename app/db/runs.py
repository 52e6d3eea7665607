"""Queries on runs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Select, delete, func, select

from app.core.errors import NotFoundError
from app.db import blobs, chunks, partial_reads
from app.db.database import Database
from app.db.retention_tables import RoutineRun
from app.db.tables import Operation, Run
from app.i18n import LazyText

MAX_FORECAST_SPAN = timedelta(days=10)
"""Exceeds the time from a series forecast's creation to its end, in any time zone."""


def add_run(db: Database, run: Run, table: pd.DataFrame, routine_period: str | None = None) -> Run:
    """Store `run`. It is permanent, unless it has a `routine_period`: see `RoutineRun`."""
    parquet = blobs.to_result_parquet(table)
    with db.begin_transaction() as session:
        chunks.add_row(session, Run.parquet, run, [parquet])
        if routine_period is not None:
            mark = RoutineRun(territory_id=run.territory_id, run_id=run.id, period=routine_period)
            session.add(mark)
        if run.operation == Operation.EXPLAIN:
            session.execute(delete(RoutineRun).filter_by(run_id=int(run.subject)))
    return run


def get_run(db: Database, run_id: int) -> Run:
    run = db.find_row(Run, run_id)
    if run is None:
        raise NotFoundError("unknown_run", LazyText("There is no result {id}.", id=run_id))
    return run


def find_run_by_job(db: Database, job_id: str) -> Run | None:
    with db.begin_transaction() as session:
        return session.scalar(select(Run).filter_by(job_id=job_id))


def _select_runs(territory_id: int, task: str, operation: str, subject: str | None) -> Select[Run]:
    query = select(Run).filter_by(territory_id=territory_id, task=task, operation=operation)
    if subject is not None:
        query = query.filter_by(subject=subject)
    return query.order_by(Run.id.desc())


def list_runs(
    db: Database, territory_id: int, task: str, operation: str, subject: str | None = None
) -> list[Run]:
    """Return the runs of `subject`, or of all subjects if it is None, newest first."""
    with db.begin_transaction() as session:
        return list(session.scalars(_select_runs(territory_id, task, operation, subject)))


def find_latest_run(
    db: Database, territory_id: int, task: str, operation: str, subject: str | None = None
) -> Run | None:
    """Return the first run of `list_runs`."""
    with db.begin_transaction() as session:
        return session.scalar(_select_runs(territory_id, task, operation, subject).limit(1))


def _select_issued_forecasts(territory_id: int, task: str, subject: str) -> Select[Run]:
    query = _select_runs(territory_id, task, Operation.PREDICT, subject)
    return query.where(func.coalesce(Run.options["method"].as_string(), "") == "")


def list_issued_forecasts(
    db: Database,
    territory_id: int,
    task: str,
    subject: str,
    summary_values: Mapping[str, object] | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Return the forecasts of `subject` that were made with the active method, newest first.

    A forecast with an explicit `method` option is an experiment, and is excluded.
    `summary_values` selects the forecasts whose summary has these values, by JSON key.
    """
    query = _select_issued_forecasts(territory_id, task, subject)
    for key, value in (summary_values or {}).items():
        element = Run.summary[key]
        typed_element = element.as_integer() if isinstance(value, int) else element.as_string()
        query = query.where(typed_element == value)
    with db.begin_transaction() as session:
        return list(session.scalars(query.limit(limit)))


def list_daily_forecasts(
    db: Database, territory_id: int, task: str, first_day: date, last_day: date
) -> list[Run]:
    """Return the last issued forecast of all series for each origin day and lead, newest first.

    The summaries of `task` must have `last` and `lead_days`, which together identify the origin
    day. Only the forecasts that end from `first_day` to `last_day`, inclusive, are selected.
    """
    end_day = func.substr(Run.summary["last"].as_string(), 1, len(first_day.isoformat()))
    min_created_at = datetime.combine(first_day, time(), UTC) - MAX_FORECAST_SPAN
    issued = _select_issued_forecasts(territory_id, task, "")
    newest_ids = (
        issued.with_only_columns(func.max(Run.id))
        .where(end_day.between(first_day.isoformat(), last_day.isoformat()))
        .where(Run.created_at >= min_created_at)
        .group_by(end_day, Run.summary["lead_days"].as_integer())
        .order_by(None)
        .correlate(None)
    )
    query = select(Run).where(Run.id.in_(newest_ids)).order_by(Run.id.desc())
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def read_result(db: Database, run: Run, row_filter: blobs.RowFilter | None = None) -> pd.DataFrame:
    """Read the stored table of `run`."""
    if row_filter:
        (table,) = partial_reads.read_tables(db, Run.parquet, [(run.id, row_filter)])
        return blobs.to_frame(table)
    with db.begin_transaction() as session:
        parquet = chunks.read_blob(session, Run.parquet, run.id)
    return blobs.from_parquet(parquet)


def read_results(db: Database, runs: Sequence[Run], row_filter: blobs.RowFilter) -> pd.DataFrame:
    """Concatenate the matching rows of `runs`, with each row's index in `runs` as `run_index`."""
    tables = partial_reads.read_tables(db, Run.parquet, [(run.id, row_filter) for run in runs])
    run_indices = np.repeat(np.arange(len(runs)), list(map(len, tables)))
    frame = blobs.to_frame(pa.concat_tables(tables, promote_options="permissive"))
    return frame.assign(run_index=run_indices)
