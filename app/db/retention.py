"""Queries on the routine runs and models that retention may delete, and on finished jobs."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import delete, func, select

from app.db.database import Database
from app.db.jobs import UNFINISHED_STATUSES
from app.db.retention_tables import RoutineModel, RoutineRun
from app.db.tables import Job, Run, StormRecord


def mark_runs_permanent(db: Database, run_ids: Collection[int]) -> None:
    """Make the runs permanent."""
    if not (routine_ids := select_routine_ids(db, run_ids)):
        return
    with db.begin_transaction() as session:
        session.execute(delete(RoutineRun).where(RoutineRun.run_id.in_(routine_ids)))


def select_routine_ids(db: Database, run_ids: Collection[int]) -> set[int]:
    """Return those of `run_ids` that are not permanent."""
    query = select(RoutineRun.run_id).where(RoutineRun.run_id.in_(run_ids))
    with db.begin_transaction() as session:
        return set(session.scalars(query))


def mark_last_runs_permanent(db: Database, territory_id: int, before: datetime) -> None:
    """Make the last routine run of each task and period permanent, if it predates `before`."""
    query = (
        select(func.max(Run.id))
        .join(RoutineRun)
        .where(RoutineRun.territory_id == territory_id)
        .group_by(Run.task, RoutineRun.period)
        .having(func.max(Run.created_at) < before)
    )
    with db.begin_transaction() as session:
        run_ids = list(session.scalars(query))
    mark_runs_permanent(db, run_ids)


def list_routine_runs(db: Database, territory_id: int, before: datetime, limit: int) -> list[Run]:
    """Return up to `limit` routine runs that predate `before`, oldest first."""
    query = (
        select(Run)
        .join(RoutineRun)
        .where(RoutineRun.territory_id == territory_id, Run.created_at < before)
        .order_by(RoutineRun.run_id)
    )
    with db.begin_transaction() as session:
        return list(session.scalars(query.limit(limit)))


def is_recorded(db: Database, run_id: int) -> bool:
    """Return whether a storm record is based on the run."""
    query = select(StormRecord.id).filter_by(run_id=run_id).limit(1)
    with db.begin_transaction() as session:
        return session.scalar(query) is not None


def delete_routine_run(db: Database, run_id: int) -> None:
    """Delete a run, unless it has become permanent in the meantime."""
    unmark = delete(RoutineRun).filter_by(run_id=run_id).returning(RoutineRun.run_id)
    with db.begin_transaction() as session:
        if session.scalar(unmark) is not None:
            # The connection bypasses change tracking: no page shows the run.
            session.connection().execute(delete(Run).filter_by(id=run_id))


def add_routine_model(db: Database, territory_id: int, task: str, version: str) -> None:
    with db.begin_transaction() as session:
        session.add(RoutineModel(territory_id=territory_id, task=task, version=version))


def clear_model_mark(db: Database, territory_id: int, task: str, version: str) -> None:
    """Exempt a model version from retention."""
    query = delete(RoutineModel).filter_by(territory_id=territory_id, task=task, version=version)
    with db.begin_transaction() as session:
        session.execute(query)


def list_routine_models(db: Database, territory_id: int, task: str, before: datetime) -> list[str]:
    """Return the routine versions that were trained before `before`."""
    query = select(RoutineModel.version).filter_by(territory_id=territory_id, task=task)
    with db.begin_transaction() as session:
        return list(session.scalars(query.where(RoutineModel.created_at < before)))


def check_model_runs(db: Database, territory_id: int, task: str, version: str) -> tuple[bool, bool]:
    """Return whether a model version made any stored run, and any permanent one."""
    query = select(Run.id).filter_by(territory_id=territory_id, task=task, model_version=version)
    permanent_query = query.where(Run.id.not_in(select(RoutineRun.run_id)))
    with db.begin_transaction() as session:
        has_runs = session.scalar(query.limit(1)) is not None
        return has_runs, session.scalar(permanent_query.limit(1)) is not None


def delete_finished_jobs(db: Database, territory_id: int, before: datetime) -> None:
    query = delete(Job).filter_by(territory_id=territory_id, can_expire=True)
    query = query.where(Job.created_at < before, Job.status.not_in(UNFINISHED_STATUSES))
    with db.begin_transaction() as session:
        session.execute(query, execution_options={"synchronize_session": False})
