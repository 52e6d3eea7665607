"""Read-only queries on another system's PostgreSQL or SQLite database.

The URL is a secret. No error that leaves this module contains it, or the text of a connection
error, which can quote parts of it.
"""

import sqlite3
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from app.core.errors import AppError
from app.db.database import Database
from app.i18n import LazyText

type Mark = int | float | str
type Rows = Generator[Sequence[object]]
"""Yields the column names and then each row, or nothing if there are no rows."""

CONNECT_TIMEOUT_SECONDS = 10
QUERY_TIMEOUT_SECONDS = 120
SQLITE_PROGRESS_STEPS = 10_000
MAX_REASON_LENGTH = 300
CONNECTION_REASONS = {
    "authentication": LazyText("authentication failed"),
    "password": LazyText("authentication failed"),
    "pg_hba": LazyText("authentication failed"),
    "does not exist": LazyText("the database or the role does not exist"),
    "timeout": LazyText("the connection timed out"),
    "resolve host": LazyText("the host name is unknown"),
    "invalid": LazyText("the URL is not valid"),
}
"""By a phrase of the driver's error."""


class SourceUnavailableError(AppError):
    """The source could not be queried, for a reason that does not lie in the query."""

    def __init__(self, reason: LazyText) -> None:
        text = LazyText("The source database cannot be read: {reason}.", reason=reason)
        super().__init__("source_unavailable", text)


@dataclass(frozen=True)
class Selection:
    """The rows of `query`, in the order of `mark_column` if there is one, with null marks first."""

    query: str
    row_limit: int
    mark_column: str | None = None
    first_mark: Mark | None = None
    last_mark: Mark | None = None
    """The bounds are inclusive, and do not exclude the rows with a null mark."""

    def build_statement(self, parameter_prefix: str) -> tuple[str, list[Mark]]:
        """Return the SQL and its parameters. As a subquery, `query` can only be a SELECT."""
        statement = f"SELECT * FROM (\n{self.query.rstrip().rstrip(';')}\n) AS feed_rows"
        parameters: list[Mark] = [self.row_limit]
        if self.mark_column is not None:
            column = 'feed_rows."{}"'.format(self.mark_column.replace('"', '""'))
            conditions = []
            for operator, mark in ((">=", self.first_mark), ("<=", self.last_mark)):
                if mark is not None:
                    parameters.append(mark)
                    conditions.append(f"{column} {operator} {parameter_prefix}{len(parameters)}")
            if conditions:
                statement += f" WHERE {column} IS NULL OR {' AND '.join(conditions)}"
            statement += f" ORDER BY {column} NULLS FIRST"
        return f"{statement} LIMIT {parameter_prefix}1", parameters


def iter_rows(url_text: str, selection: Selection, own_database: Database) -> Rows:
    """Run `selection` in a read-only transaction. Close the generator to disconnect."""
    try:
        url = make_url(url_text.replace("postgres://", "postgresql://", 1))
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
        text = LazyText("The database's URL must start with sqlite:/// or postgresql://.")
        raise AppError("bad_database", text)
    if _identify_database(url) == _identify_database(own_database.engine.url):
        raise AppError("bad_database", LazyText("A feed cannot read Galegrid's own database."))
    if url.get_backend_name() == "sqlite":
        return _iter_sqlite_rows(url, selection)
    return _iter_postgresql_rows(url, selection)


def _identify_database(url: URL) -> tuple[object, ...]:
    if url.get_backend_name() == "sqlite":
        return (Path(url.database or "").resolve(),)
    return (url.host or url.query.get("host"), url.port or 5432, url.database)


def _create_timeout_error() -> AppError:
    reason = LazyText("the query took over {seconds} seconds", seconds=QUERY_TIMEOUT_SECONDS)
    return SourceUnavailableError(reason)


def _create_query_error(reason: str, url: URL) -> AppError:
    for secret in (url.password, url.query.get("password")):
        if secret:
            reason = reason.replace(str(secret), "***")
    text = LazyText(
        "The query failed: {reason}. It must be one SELECT statement that writes nothing.",
        reason=reason[:MAX_REASON_LENGTH].rstrip("."),
    )
    return AppError("bad_query", text)


def _iter_sqlite_rows(url: URL, selection: Selection) -> Rows:
    uri = f"{Path(url.database or '').absolute().as_uri()}?mode=ro"
    deadline = time.monotonic() + QUERY_TIMEOUT_SECONDS
    try:
        with closing(sqlite3.connect(uri, timeout=CONNECT_TIMEOUT_SECONDS, uri=True)) as connection:
            connection.execute("PRAGMA query_only = ON")
            connection.set_progress_handler(
                lambda: time.monotonic() > deadline, SQLITE_PROGRESS_STEPS
            )
            cursor = connection.execute(*selection.build_statement("?"))
            if first_row := cursor.fetchone():
                yield [column[0] for column in cursor.description]
                yield first_row
                yield from cursor
    except sqlite3.Error as error:
        error_name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if error_name == "SQLITE_INTERRUPT":
            raise _create_timeout_error() from None
        if error_name == "SQLITE_ERROR":
            raise _create_query_error(str(error), url) from None
        reason = LazyText("the file is missing, locked or damaged ({code})", code=error_name)
        raise SourceUnavailableError(reason) from None


def _iter_postgresql_rows(url: URL, selection: Selection) -> Rows:
    import psycopg

    parameters = url.translate_connect_args(username="user", database="dbname")
    parameters.update({name: ",".join(values) for name, values in url.normalized_query.items()})
    statement, values = selection.build_statement("$")
    try:
        connection = psycopg.connect(
            psycopg.conninfo.make_conninfo(**parameters),
            connect_timeout=CONNECT_TIMEOUT_SECONDS,
            client_encoding="utf8",
            # Keepalives detect a host that vanishes in the middle of a query.
            keepalives_idle=CONNECT_TIMEOUT_SECONDS,
            keepalives_interval=CONNECT_TIMEOUT_SECONDS,
            keepalives_count=3,
            tcp_user_timeout=1000 * QUERY_TIMEOUT_SECONDS,
        )
    except (psycopg.Error, UnicodeError) as error:
        reasons = (text for phrase, text in CONNECTION_REASONS.items() if phrase in str(error))
        raise SourceUnavailableError(next(reasons, LazyText("it accepts no connection"))) from None
    try:
        with closing(connection):  # Closing rolls back.
            connection.read_only = True
            connection.execute(f"SET LOCAL statement_timeout = {1000 * QUERY_TIMEOUT_SECONDS}")
            connection.execute("SET LOCAL DateStyle = ISO")
            # `stream` uses the extended protocol, which accepts only one statement.
            cursor = psycopg.RawCursor(connection)
            with closing(cursor.stream(statement, values)) as rows:  # type: ignore[type-var]
                if first_row := next(rows, None):
                    yield [column.name for column in cursor.description or ()]
                    yield first_row
                    yield from rows
    except psycopg.errors.QueryCanceled:
        raise _create_timeout_error() from None
    except psycopg.OperationalError:
        raise SourceUnavailableError(LazyText("it ended the connection or the query")) from None
    except psycopg.Error as error:
        raise _create_query_error(error.diag.message_primary or str(error), url) from None
