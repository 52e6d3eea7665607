"""Queries on dispatchers' adjustments."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select, update

from app.core.clock import get_current_time
from app.db import audit
from app.db.account_tables import AuditEntry
from app.db.database import Database
from app.db.tables import Adjustment


def _create_audit_entry(action: str, adjustment: Adjustment, start: datetime) -> AuditEntry:
    period = f"{start:%Y-%m-%d %H:%M}/{adjustment.end:%Y-%m-%d %H:%M}"
    change = f"{adjustment.change:+g}{'%' if adjustment.is_percentage else ''} {period}"
    return audit.create_entry(
        action, adjustment.territory_id, adjustment.subject, change, adjustment.reason
    )


def add_adjustments(db: Database, adjustments: Sequence[Adjustment]) -> None:
    with db.begin_transaction() as session:
        session.add_all(adjustments)
        session.add_all(_create_audit_entry("adjust", item, item.start) for item in adjustments)


def list_active_adjustments(
    db: Database, territory_id: int, partition_type: str
) -> list[Adjustment]:
    """Return the adjustments that have not been withdrawn, oldest first."""
    query = select(Adjustment).filter_by(
        territory_id=territory_id, partition_type=partition_type, withdrawn_at=None
    )
    with db.begin_transaction() as session:
        return list(session.scalars(query.order_by(Adjustment.id)))


def end_adjustments(db: Database, ends: Sequence[tuple[Adjustment, datetime]]) -> None:
    """Shorten each adjustment to its local time, or withdraw it if it has not begun by then.

    An audit entry has the withdrawn period.
    """
    with db.begin_transaction() as session:
        for adjustment, end in ends:
            values = (
                {"end": end} if end > adjustment.start else {"withdrawn_at": get_current_time()}
            )
            session.add(_create_audit_entry("withdraw", adjustment, max(end, adjustment.start)))
            session.execute(update(Adjustment).filter_by(id=adjustment.id).values(values))
