"""Queries on line loss inspections."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session
from sqlalchemy.orm.exc import StaleDataError

from app.core.errors import AppError, NotFoundError
from app.db import audit
from app.db.account_tables import AuditEntry
from app.db.database import Database
from app.db.inspection_tables import Inspection, InspectionState
from app.i18n import LazyText


def create_conflict_error() -> AppError:
    text = LazyText("Another user has just changed this inspection. Reload it, and try again.")
    return AppError("inspection_changed", text)


def _create_audit_entry(action: str, inspection: Inspection) -> AuditEntry:
    details: list[object] = [inspection.due_date, inspection.assignee]
    if inspection.state == InspectionState.CLOSED:
        energy_kwh = inspection.recovered_kwh
        energy = None if energy_kwh is None else f"{energy_kwh:.10g} kWh"
        details = [energy, inspection.note]
    # The outcome precedes all free text, so that a page can replace it with its label.
    prefix = (f"#{inspection.id}", inspection.outcome, inspection.transformer_id)
    return audit.create_entry(action, inspection.territory_id, *prefix, *details)


@contextmanager
def _begin_change(db: Database) -> Iterator[Session]:
    """Yield a transaction that raises AppError if it conflicts with a concurrent one."""
    try:
        with db.begin_transaction() as session:
            yield session
    except (IntegrityError, StaleDataError) as error:
        raise create_conflict_error() from error


def add_inspections(db: Database, inspections: Sequence[Inspection]) -> None:
    with _begin_change(db) as session:
        session.add_all(inspections)
        session.flush()
        session.add_all(_create_audit_entry("assign_inspection", item) for item in inspections)


def get_inspection(db: Database, inspection_id: int) -> Inspection:
    inspection = db.find_row(Inspection, inspection_id)
    if inspection is None:
        text = LazyText("There is no inspection {id}.", id=inspection_id)
        raise NotFoundError("unknown_inspection", text)
    return inspection


def save_inspection(db: Database, inspection: Inspection, action: str) -> Inspection:
    """Store the changes to a result of `get_inspection`, if any, with an entry for `action`."""
    with _begin_change(db) as session:
        session.add(inspection)
        if session.is_modified(inspection):
            session.add(_create_audit_entry(action, inspection))
    return inspection


def list_inspections(db: Database, territory_id: int) -> list[Inspection]:
    """Return the territory's inspections, newest first."""
    query = select(Inspection).filter_by(territory_id=territory_id).order_by(Inspection.id.desc())
    with db.begin_transaction() as session:
        return list(session.scalars(query))


def get_version(db: Database, territory_id: int) -> Hashable:
    """Return a value that changes with any of the territory's inspections."""
    query = select(func.sum(Inspection.revision), func.max(Inspection.created_at))
    with db.begin_transaction() as session:
        return tuple(session.execute(query.where(Inspection.territory_id == territory_id)).one())
