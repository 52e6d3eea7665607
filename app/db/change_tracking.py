"""Session events that count each territory's changes by topic, in the writing transaction.

A topic is a table's name. For the tables in `QUALIFIERS` it is followed by a slash and a column's
value, as in `runs/load`, unless a bulk statement made the change.
"""

from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Result, event, literal, select, true
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Mapped, ORMExecuteState, Session, mapped_column, sessionmaker

from app.db.account_tables import AuditEntry
from app.db.tables import ActiveModel, Base, Import, Run, Territory, TerritoryScopedMixin

QUALIFIERS: dict[type[Base], str] = {
    ActiveModel: "task",
    AuditEntry: "action",
    Import: "file_type",
    Run: "task",
}
UNTRACKED_TABLES = frozenset(
    {"alert_outbox", "alert_revisions", "current_parts", "jobs", "routine_models", "routine_runs"}
)
"""Bookkeeping that no page displays."""

type Change = tuple[str, int | None]
"""A topic and the id of its territory, or None if that is unknown."""


class ChangeCounter(TerritoryScopedMixin, Base):
    """The number of transactions that have changed one topic of a territory."""

    __tablename__ = "change_counters"

    territory_id: Mapped[int] = mapped_column(ForeignKey("territories.id"), primary_key=True)
    topic: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(BigInteger)


def track_changes(sessions: sessionmaker[Session]) -> None:
    event.listen(sessions, "after_flush", _collect_flushed_rows)
    event.listen(sessions, "do_orm_execute", _collect_bulk_statement)
    event.listen(sessions, "before_commit", _increment_counters)


def _get_changes(session: Session) -> set[Change]:
    changes: set[Change] = session.info.setdefault("changes", set())
    return changes


def _is_tracked(table: type[Base]) -> bool:
    has_territory = issubclass(table, (Territory, TerritoryScopedMixin))
    return has_territory and table.__tablename__ not in UNTRACKED_TABLES


def _collect_flushed_rows(session: Session, _flush_context: object) -> None:
    for row in (*session.new, *session.deleted, *filter(session.is_modified, session.dirty)):
        table = type(row)
        if _is_tracked(table):
            topic = table.__tablename__
            if table in QUALIFIERS:
                topic += f"/{getattr(row, QUALIFIERS[table])}"
            _get_changes(session).add((topic, row.id if table is Territory else row.territory_id))


def _collect_bulk_statement(execution: ORMExecuteState) -> Result[Any] | None:
    mapper = execution.bind_mapper
    if execution.is_select or mapper is None or not _is_tracked(mapper.class_):
        return None
    result = execution.invoke_statement()
    if getattr(result, "rowcount", None) != 0:  # A result with RETURNING has no row count.
        _get_changes(execution.session).add((mapper.class_.__tablename__, None))
    return result


def _increment_counters(session: Session) -> None:
    """Write the counters last and in a fixed order, so that their row locks cannot deadlock.

    A change with no territory counts for those of the transaction's other changes, such as its
    audit entry, or else for all territories.
    """
    if session.in_nested_transaction():
        return
    session.flush()
    changes = _get_changes(session)
    known_ids = {territory_id for _, territory_id in changes if territory_id is not None}
    for topic in sorted({topic for topic, _ in changes}):
        territory_ids = {territory_id for name, territory_id in changes if name == topic}
        if None in territory_ids:
            territory_ids = {*known_ids}
        rows = (
            select(Territory.id, literal(topic), literal(1))
            .where(Territory.id.in_(territory_ids) if territory_ids else true())
            .order_by(Territory.id)
        )
        # The connection bypasses these events and the territory scope.
        connection = session.connection()
        dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
        statement = dialect.insert(ChangeCounter).from_select(
            ["territory_id", "topic", "revision"], rows
        )
        connection.execute(
            statement.on_conflict_do_update(
                index_elements=["territory_id", "topic"],
                set_={"revision": ChangeCounter.revision + 1},
            )
        )
