"""Queries on what dispatchers save for a storm: scenarios, published estimates and reports."""

from sqlalchemy import func, select, update

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.db import audit
from app.db.account_tables import AuditEntry
from app.db.database import Database
from app.db.locks import lock_territory
from app.db.tables import StormRecord
from app.i18n import LazyText


def _create_audit_entry(action: str, record: StormRecord) -> AuditEntry:
    return audit.create_entry(
        action, record.territory_id, record.record_type, record.storm, f"#{record.serial_number}"
    )


def add_record(db: Database, record: StormRecord) -> StormRecord:
    """Store `record` with the next serial number of its storm and type."""
    query = select(func.max(StormRecord.serial_number)).filter_by(
        territory_id=record.territory_id, record_type=record.record_type, storm=record.storm
    )
    with lock_territory(db, record.territory_id) as session:
        record.serial_number = (session.scalar(query) or 0) + 1
        session.add_all([record, _create_audit_entry("issue", record)])
    return record


def list_records(
    db: Database, territory_id: int, record_type: str, storm: str
) -> list[StormRecord]:
    """Return the records that have not been withdrawn, oldest first."""
    query = select(StormRecord).filter_by(
        territory_id=territory_id, record_type=record_type, storm=storm, withdrawn_at=None
    )
    with db.begin_transaction() as session:
        return list(session.scalars(query.order_by(StormRecord.id)))


def get_record(db: Database, record_type: str, record_id: int) -> StormRecord:
    """Return a record of `record_type` that has not been withdrawn, or raise NotFoundError."""
    record = db.find_row(StormRecord, record_id)
    if record is None or record.record_type != record_type or record.withdrawn_at:
        raise NotFoundError("unknown_record", LazyText("There is no record {id}.", id=record_id))
    return record


def withdraw_record(db: Database, record: StormRecord) -> None:
    statement = update(StormRecord).filter_by(id=record.id)
    with db.begin_transaction() as session:
        session.execute(statement.values(withdrawn_at=get_current_time()))
        session.add(_create_audit_entry("withdraw_record", record))


def list_storm_names(db: Database, territory_id: int, record_type: str) -> list[str]:
    """Return the storms that have a record, including those whose imports have been undone."""
    query = select(StormRecord.storm).filter_by(territory_id=territory_id, record_type=record_type)
    with db.begin_transaction() as session:
        return list(session.scalars(query.distinct().order_by(StormRecord.storm)))


def find_latest_record(
    db: Database, territory_id: int, record_type: str, storm: str | None
) -> StormRecord | None:
    """Return the newest record that has not been withdrawn, of `storm` or else of any storm."""
    query = select(StormRecord).filter_by(
        territory_id=territory_id, record_type=record_type, withdrawn_at=None
    )
    if storm is not None:
        query = query.filter_by(storm=storm)
    with db.begin_transaction() as session:
        return session.scalar(query.order_by(StormRecord.id.desc()).limit(1))
