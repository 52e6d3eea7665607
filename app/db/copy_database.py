"""Copying between databases of the same revision, each SQLite or PostgreSQL."""

from collections.abc import Callable

from sqlalchemy import Connection, Integer, LargeBinary, MetaData, String, Table, and_, func, select

from app.db import chunks
from app.db.database import Database
from app.db.nul_escaping import NulSafeString
from app.db.tables import Base

TRANSIENT_TABLES = frozenset(
    {
        "alert_outbox",
        "change_counters",
        "idempotency_keys",
        "jobs",
        "staged_files",
        "uploads",
        "uploads_chunks",
        "workers",
    }
)
ROW_BATCH_SIZE = 1000
BLOB_BATCH_SIZE = 1


def _reflect_schema(connection: Connection) -> MetaData:
    """Read the actual schema, which differs from the ORM classes before an upgrade."""
    schema = MetaData()
    schema.reflect(connection, only=lambda name, _schema: name in Base.metadata.tables)
    for table in schema.tables.values():
        for column in table.columns:
            if isinstance(column.type, String):
                column.type = NulSafeString()
    return schema


def _copy_rows(
    source: Connection, source_table: Table, target: Connection, target_table: Table
) -> None:
    blob_columns = [column for column in source_table.c if isinstance(column.type, LargeBinary)]
    other_columns = [column for column in source_table.c if column not in set(blob_columns)]
    batch_size = BLOB_BATCH_SIZE if blob_columns else ROW_BATCH_SIZE
    query = select(*other_columns).execution_options(yield_per=batch_size)
    with source.execute(query) as result:
        for batch in result.mappings().partitions(batch_size):
            rows = [dict(row) for row in batch]
            for column in blob_columns:
                for row in rows:
                    is_row = and_(*(key == row[key.name] for key in source_table.primary_key))
                    row[column.name] = chunks.read_value(source, column, is_row)
            target.execute(target_table.insert(), rows)


def _restart_id_sequence(connection: Connection, table: Table) -> None:
    """Continue after the highest id. Unlike `setval`, ALTER SEQUENCE can be rolled back."""
    if "id" in table.c and isinstance(table.c.id.type, Integer):
        sequence_name = connection.scalar(select(func.pg_get_serial_sequence(table.name, "id")))
        max_id = connection.scalar(select(func.max(table.c.id))) or 0
        connection.exec_driver_sql(f"ALTER SEQUENCE {sequence_name} RESTART WITH {max_id + 1}")


def copy_database(
    source_db: Database, target_db: Database, before_commit: Callable[[], None] = lambda: None
) -> None:
    """Replace the contents of `target_db` with a snapshot of `source_db`, in one transaction.

    The tables in `TRANSIENT_TABLES` are emptied and not copied. An exception, also one from
    `before_commit`, leaves `target_db` unchanged.
    """
    with source_db.begin_snapshot() as source, target_db.begin_snapshot() as target:
        source_tables = _reflect_schema(source).tables
        target_tables = _reflect_schema(target).sorted_tables
        for table in reversed(target_tables):
            target.execute(table.delete())
        for table in target_tables:
            if table.name in TRANSIENT_TABLES:
                continue
            _copy_rows(source, source_tables[table.name], target, table)
            if not target_db.is_sqlite:
                _restart_id_sequence(target, table)
        before_commit()
