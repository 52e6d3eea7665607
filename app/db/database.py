"""Database connections, transactions, territory scoping and migrations."""

import sqlite3
import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any
from weakref import WeakValueDictionary

import orjson
from sqlalchemy import Connection, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import (
    LoaderCriteriaOption,
    ORMExecuteState,
    Session,
    sessionmaker,
    with_loader_criteria,
)

from app.core import scope
from app.core.cache import Cache
from app.core.errors import AppError
from app.db import (
    account_tables,  # noqa: F401  The import registers the tables in `Base.metadata`.
    alert_tables,  # noqa: F401
    backup_tables,  # noqa: F401
    feed_tables,  # noqa: F401
    inspection_tables,  # noqa: F401
    retention_tables,  # noqa: F401
    staged_tables,  # noqa: F401
)
from app.db.change_tracking import track_changes
from app.db.nul_escaping import escape_json, unescape_json
from app.db.tables import MAX_ID, Territory, TerritoryScopedMixin
from app.i18n import LazyText

REVISION = "0012"
"""The id of the latest migration. Ids sort in migration order."""
MIGRATION_LOCK_ID = 0x6761_6C65
DERIVED_CACHE_BYTES = 100_000_000
MIN_DERIVED_VALUE_BYTES = 10_000
WINDOW_CACHE_BYTES = 250_000_000
"""Holds the forecast window of 1,000 series of quarter-hourly readings."""
POOL_SIZE = 10
SQLITE_PRAGMAS = (
    "busy_timeout = 60000",
    "page_size = 16384",  # In a new database. A large blob takes a quarter of the system calls.
    "journal_mode = WAL",  # Readers are not blocked while a worker writes.
    "foreign_keys = ON",
)
TEMPORARY_SQLITE_PRAGMAS = ("journal_mode = OFF", "synchronous = OFF", "foreign_keys = ON")
"""A write-ahead log would double the disk space, and does not work on a network share."""


class DatabaseUnavailableError(AppError):
    """The database is down, or its disk is full."""

    def __init__(self, error: DBAPIError) -> None:
        reason = str(error.orig).strip().partition("\n")[0]
        text = LazyText("The database cannot be reached or written: {reason}", reason=reason)
        super().__init__("no_database", text)


class Database:
    def __init__(self, url: str, *, is_temporary: bool = False) -> None:
        """`is_temporary` marks a SQLite file that is discarded if a write fails."""
        try:
            backend = make_url(url).get_backend_name()
        except ArgumentError, ValueError:
            backend = None
        if backend not in ("sqlite", "postgresql"):
            text = LazyText("The database's URL must start with sqlite:/// or postgresql://.")
            raise AppError("bad_database", text)
        self.derived_values = Cache(
            DERIVED_CACHE_BYTES, lambda value: max(sys.getsizeof(value), MIN_DERIVED_VALUE_BYTES)
        )
        """Values that are computed from partitions, keyed by the digests of those partitions."""
        self.series_windows = Cache(WINDOW_CACHE_BYTES, sys.getsizeof)
        """The decoded partitions of the last read of each type of time series."""
        self.shared_values: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        """Large values with such keys, which are shared while in use, but not kept afterwards."""
        self.is_sqlite = backend == "sqlite"
        self.engine = create_engine(
            url,
            pool_pre_ping=not self.is_sqlite,
            pool_size=POOL_SIZE,
            connect_args={} if self.is_sqlite else {"connect_timeout": 5},
            hide_parameters=True,  # Otherwise an error could log a password hash.
            json_serializer=_to_json if self.is_sqlite else _to_postgresql_json,
            json_deserializer=orjson.loads if self.is_sqlite else _from_postgresql_json,
        )
        if self.is_sqlite:
            pragmas = TEMPORARY_SQLITE_PRAGMAS if is_temporary else SQLITE_PRAGMAS
            event.listen(self.engine, "connect", partial(_configure_sqlite, pragmas))
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        event.listen(self._sessions, "do_orm_execute", _restrict_to_scope)
        track_changes(self._sessions)

    @contextmanager
    def begin_transaction(self) -> Iterator[Session]:
        """Yield a session that commits when the block ends, and rolls back on an exception."""
        try:
            with self._sessions.begin() as session:
                yield session
        except OperationalError as error:
            raise DatabaseUnavailableError(error) from error

    def find_row[Row](self, table: type[Row], row_id: int) -> Row | None:
        """Return the row with the primary key `row_id`, which may overflow its column."""
        if not 0 < row_id <= MAX_ID:
            return None
        with self.begin_transaction() as session:
            return session.get(table, row_id)

    @contextmanager
    def begin_snapshot(self) -> Iterator[Connection]:
        """Yield a connection in a snapshot-isolated transaction, which may change the schema."""
        try:
            with self.engine.connect() as connection:
                if self.is_sqlite:  # sqlite3 would otherwise begin at the first write.
                    connection.exec_driver_sql("BEGIN")
                else:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except DBAPIError as error:
            raise DatabaseUnavailableError(error) from error

    def get_revision(self) -> str | None:
        """Return the schema revision, or None for an empty database."""
        with self.begin_snapshot() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision = str(connection.exec_driver_sql("SELECT * FROM alembic_version").scalar())
        if revision > REVISION:
            text = LazyText("This database was written by a newer Galegrid. Upgrade the program.")
            raise AppError("newer_database", text)
        return revision

    def migrate(self, revision: str = REVISION) -> None:
        from alembic import command  # Late import: slow, and rarely needed.
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(files("app.migrations")).replace("%", "%%"))
        with self.begin_snapshot() as lock_connection, self.begin_snapshot() as connection:
            if not self.is_sqlite:  # Other hosts may be migrating concurrently.
                lock_connection.exec_driver_sql(
                    f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK_ID})"
                )
            config.attributes["connection"] = connection
            command.upgrade(config, revision)


def _to_json(value: object) -> str:
    """Serialize `value`. NaN becomes null, since PostgreSQL rejects it."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).decode()


def _to_postgresql_json(value: object) -> str:
    return escape_json(_to_json(value))


def _from_postgresql_json(document: bytes) -> object:
    return orjson.loads(unescape_json(document))


@lru_cache(100)
def _build_scope_criteria(territory_ids: frozenset[int]) -> list[LoaderCriteriaOption]:
    ids = list(territory_ids)
    criteria = [with_loader_criteria(Territory, Territory.id.in_(ids))]
    for table in TerritoryScopedMixin.__subclasses__():
        criteria.append(with_loader_criteria(table, table.territory_id.in_(ids)))
    return criteria


def _restrict_to_scope(execution: ORMExecuteState) -> None:
    if (territory_ids := scope.get_scope().territories) is not None and not execution.is_insert:
        execution.statement = execution.statement.options(*_build_scope_criteria(territory_ids))


def _configure_sqlite(
    pragmas: Sequence[str], connection: sqlite3.Connection, _record: object
) -> None:
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")
