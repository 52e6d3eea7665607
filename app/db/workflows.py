"""Queries on the workflow table, which DBOS creates and writes."""

from app.db.database import Database


def list_nonempty_queues(db: Database) -> list[str]:
    """Return the names of the queues that hold a workflow which no worker has claimed."""
    table_name = "workflow_status" if db.is_sqlite else "dbos.workflow_status"
    # SQLite uses a partial index only if the query repeats its condition, which is the IN clause.
    query = (
        f"SELECT DISTINCT queue_name FROM {table_name} "
        "WHERE status IN ('ENQUEUED', 'PENDING') AND status = 'ENQUEUED'"
    )
    with db.begin_snapshot() as connection:
        return list(connection.exec_driver_sql(query).scalars())
