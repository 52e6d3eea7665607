"""The Alembic environment, used at start-up and by the `alembic` command."""

from alembic import context
from sqlalchemy import Connection

from app.core.settings import Settings
from app.db.database import Database
from app.db.tables import Base


def is_application_table(name: str | None, kind: str, _parents: object) -> bool:
    # On SQLite, DBOS stores its tables in the same file.
    return kind != "table" or name in Base.metadata.tables


def migrate(connection: Connection) -> None:
    context.configure(connection, target_metadata=Base.metadata, include_name=is_application_table)
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    migrate(context.config.attributes["connection"])
else:
    with Database(Settings().database_url).engine.begin() as connection:
        migrate(connection)
