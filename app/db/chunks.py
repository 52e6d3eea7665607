"""Writing and reading blobs in chunks.

Neither database stores a value over 1 GB, and PostgreSQL cannot return one over 512 MiB as text.
A blob's first chunk is in its row's blob column, and any others are in the row's chunk table.
"""

from collections.abc import Iterable, Iterator
from itertools import count

from sqlalchemy import ColumnElement, Connection, LargeBinary, SQLColumnExpression, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.db.database import Database
from app.db.tables import CHUNK_TABLES, DataPartition, Import, Run, Upload

CHUNK_SIZE = 32 * 2**20
"""In bytes. Blobs that were written with another size remain readable."""

type BlobRow = Upload | Import | DataPartition | Run


def add_row(
    session: Session, column: InstrumentedAttribute[bytes], row: BlobRow, blocks: Iterable[bytes]
) -> None:
    """Insert `row` with the concatenation of `blocks` in `column`, holding one chunk at a time."""
    contents = _split_into_chunks(blocks)
    setattr(row, column.key, next(contents))
    session.add(row)
    session.flush()
    session.expire(row, [column.key])
    statement = CHUNK_TABLES[column.class_].insert()
    for chunk_index, content in enumerate(contents, start=1):
        values = {"owner_id": row.id, "chunk_index": chunk_index, "content": content}
        session.execute(statement, values)


def _split_into_chunks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield at least one chunk. All but the last have `CHUNK_SIZE` bytes."""
    parts: list[memoryview] = []
    free_bytes = CHUNK_SIZE
    for block in blocks:
        rest = memoryview(block)
        while len(rest) > free_bytes:
            yield b"".join([*parts, rest[:free_bytes]])
            rest = rest[free_bytes:]
            parts = []
            free_bytes = CHUNK_SIZE
        parts.append(rest)
        free_bytes -= len(rest)
    yield b"".join(parts)


def iter_blob(
    db: Database, column: InstrumentedAttribute[bytes], row_id: int | str
) -> Iterator[bytes]:
    """Yield the chunks of a blob, each from a transaction of its own.

    Raise NoResultFound if row `row_id` does not exist, or is deleted before the last chunk.
    """
    is_row = column.class_.id == row_id
    for slice_index in count():
        with db.begin_transaction() as session:
            first_chunk_slice = _read_slice(session, column, is_row, slice_index)
        yield first_chunk_slice
        if len(first_chunk_slice) < CHUNK_SIZE:
            break
    for chunk_index in count(1):
        with db.begin_transaction() as session:
            content = _find_chunk(session, column, row_id, chunk_index)
            if content is None:
                session.scalars(select(column.class_.id).where(is_row)).one()
                return
        yield content


def _find_chunk(
    session: Session, column: InstrumentedAttribute[bytes], row_id: int | str, chunk_index: int
) -> bytes | None:
    query = select(CHUNK_TABLES[column.class_].c.content)
    content: bytes | None = session.scalar(
        query.filter_by(owner_id=row_id, chunk_index=chunk_index)
    )
    return content


def read_blob(session: Session, column: InstrumentedAttribute[bytes], row_id: int | str) -> bytes:
    """Return the whole blob in `column` of row `row_id`. Raise NoResultFound without that row."""
    later_chunks: list[bytes] = []
    for chunk_index in count(1):
        content = _find_chunk(session, column, row_id, chunk_index)
        if content is None:
            break
        later_chunks.append(content)
    # The row is read last, so that a concurrent deletion raises instead of truncating the blob.
    first_chunk = read_value(session, column, column.class_.id == row_id)
    return b"".join([first_chunk, *later_chunks])


def read_value(
    connection: Session | Connection,
    column: SQLColumnExpression[bytes],
    condition: ColumnElement[bool],
) -> bytes:
    """Return `column` of the one row that meets `condition`, fetching `CHUNK_SIZE` bytes at a time.

    Release 0.1.0 stored each blob as a single value, which may be too large to fetch at once.
    """
    slices: list[bytes] = []
    while not slices or len(slices[-1]) == CHUNK_SIZE:
        slices.append(_read_slice(connection, column, condition, len(slices)))
    return b"".join(slices)


def _read_slice(
    connection: Session | Connection,
    column: SQLColumnExpression[bytes],
    condition: ColumnElement[bool],
    slice_index: int,
) -> bytes:
    start = slice_index * CHUNK_SIZE + 1
    query = select(func.substr(column, start, CHUNK_SIZE, type_=LargeBinary)).where(condition)
    return connection.execute(query).scalar_one() or b""
