"""Queries on uploads, imports and data partitions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from itertools import batched

import orjson
import pandas as pd
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from app.core.clock import get_current_time
from app.core.errors import NotFoundError
from app.core.schema import Schema
from app.core.types import JsonObject
from app.db import audit, blobs, chunks, uploads
from app.db.database import Database
from app.db.locks import lock_territory
from app.db.partitions import (
    mark_current,
    remove_import,
    select_current_partitions,
    select_partitions,
)
from app.db.spool import decompress_blocks
from app.db.tables import MAX_ID, DataPartition, Import
from app.i18n import LazyText

type Transaction = Session
"""An open transaction, which services only pass on to the functions of `app.db`."""


@dataclass(frozen=True)
class PartitionCreate:
    partition_type: str
    subject: str
    frame: pd.DataFrame
    metadata: Schema | None = None
    """What can be known without reading the rows. See `DataPartition.get_metadata`."""


class PartitionHeader(Schema):
    """The fields of a new `DataPartition`, apart from its Parquet data."""

    partition_type: str
    subject: str
    row_count: int
    digest: str
    metadata_json: JsonObject


def encode_partition(partition: PartitionCreate, *, simulated: bool = False) -> list[bytes]:
    """Return the two records of `partition` that `add_import` takes: its header and its rows."""
    parquet = blobs.to_parquet(partition.frame)
    metadata = partition.metadata.to_json() if partition.metadata else {}
    header = PartitionHeader(
        partition_type=partition.partition_type,
        subject=partition.subject,
        row_count=len(partition.frame),
        digest=sha256(parquet).hexdigest(),
        metadata_json={
            "columns": list(partition.frame.columns),
            **metadata,
            "simulated": simulated,
        },
    )
    return [orjson.dumps(header.to_json()), parquet]


def add_import(
    session: Session,
    record: Import,
    compressed_original: Iterable[bytes],
    partition_records: Iterable[bytes],
) -> Import:
    """Store an import with its file and the records of `encode_partition`, and delete its upload.

    `session` is the transaction of the `lock_territory` block in which the import was planned.
    """
    chunks.add_row(session, Import.original, record, compressed_original)
    partition_ids = []
    for header, parquet in batched(partition_records, 2, strict=True):
        fields = dict(PartitionHeader.model_validate_json(header))
        partition = DataPartition(import_id=record.id, **fields)
        chunks.add_row(session, DataPartition.parquet, partition, [parquet])
        partition_ids.append(partition.id)
    mark_current(session, record.territory_id, partition_ids)
    if record.upload_id:
        uploads.delete_upload(session, record.upload_id)
    details = (f"#{record.id}", record.file_type, record.file_name)
    session.add(audit.create_entry("import", record.territory_id, *details))
    return record


def get_data_version(db: Database, territory_id: int) -> tuple[int, int]:
    """Return a value that changes with each import into the territory, and with each undo."""
    query = select(Import.id).filter_by(territory_id=territory_id)
    count_query = query.with_only_columns(func.count(Import.undone_at))
    with db.begin_transaction() as session:
        last_id = session.scalar(query.order_by(Import.id.desc()).limit(1))
        undone_count = session.scalars(count_query.where(Import.undone_at.is_not(None))).one()
    return last_id or 0, undone_count


def get_import(db: Database, import_id: int) -> Import:
    with db.begin_transaction() as session:
        return session.get_one(Import, import_id)


def find_import_by_upload(db: Database, upload_id: str) -> Import | None:
    with db.begin_transaction() as session:
        return session.scalar(select(Import).where(Import.upload_id == upload_id))


def list_imports(
    db: Database, territory_id: int, limit: int | None = None, before_id: int | None = None
) -> list[Import]:
    """Return up to `limit` imports with an id below `before_id`, also undone ones, newest first."""
    query = select(Import).where(Import.territory_id == territory_id).order_by(Import.id.desc())
    if before_id:
        query = query.where(Import.id < min(before_id, MAX_ID))
    with db.begin_transaction() as session:
        return list(session.scalars(query.limit(limit)))


def count_imports(db: Database, territory_id: int) -> int:
    query = select(func.count(Import.id)).where(Import.territory_id == territory_id)
    with db.begin_transaction() as session:
        return session.scalars(query).one()


def list_imports_by_headers(
    db: Database, territory_id: int, file_type: str, headers_key: str | None, limit: int | None
) -> list[Import]:
    """Return up to `limit` imports with `headers_key` that have not been undone, newest first."""
    query = select(Import).filter_by(
        territory_id=territory_id, file_type=file_type, headers_key=headers_key
    )
    query = query.where(Import.undone_at.is_(None)).order_by(Import.id.desc())
    with db.begin_transaction() as session:
        return list(session.scalars(query.limit(limit)))


def read_original_file(
    db: Database, territory_id: int, import_id: int
) -> tuple[str, Iterator[bytes]]:
    """Return the name of an imported file and its content in blocks, and record the export."""
    query = select(Import.file_name).filter_by(id=import_id, territory_id=territory_id)
    with db.begin_transaction() as session:
        file_name = session.scalar(query)
        if file_name is None:
            text = LazyText("There is no import {id} here.", id=import_id)
            raise NotFoundError("unknown_import", text)
    audit.record_event(db, "export", territory_id, f"#{import_id}", file_name)
    return file_name, decompress_blocks(chunks.iter_blob(db, Import.original, import_id))


def undo_import(db: Database, territory_id: int, import_id: int) -> None:
    """Exclude an import from the current data. Its partitions stay, for the runs that use them."""
    query = (
        update(Import)
        .where(Import.id == import_id, Import.territory_id == territory_id)
        .where(Import.undone_at.is_(None))
        .returning(Import.file_name)
    )
    with lock_territory(db, territory_id) as session:
        file_name = session.scalar(query.values(undone_at=get_current_time()))
        if file_name is None:
            text = LazyText("There is no import {id} to undo here.", id=import_id)
            raise NotFoundError("unknown_import", text)
        remove_import(session, territory_id, import_id)
        session.add(audit.create_entry("undo", territory_id, f"#{import_id}", file_name))


def has_changed_since(db: Database, territory_id: int, since: datetime) -> bool:
    """Return whether an import was added or undone after `since`."""
    query = select(Import.id).filter_by(territory_id=territory_id).limit(1)
    with db.begin_transaction() as session:
        return any(
            session.scalar(query.where(column > since)) is not None
            for column in (Import.created_at, Import.undone_at)
        )


def list_current_partitions(db: Database, territory_id: int) -> list[DataPartition]:
    """Return the partitions that hold the imports that have not been undone, oldest first."""
    with db.begin_transaction() as session:
        return select_current_partitions(session, territory_id)


def list_partitions_by_id(db: Database, partition_ids: Sequence[int]) -> list[DataPartition]:
    """Return the partitions with these ids, oldest first."""
    with db.begin_transaction() as session:
        return select_partitions(session, partition_ids)


def read_partition(
    db: Database,
    partition: DataPartition,
    row_filter: blobs.RowFilter | None = None,
    columns: Sequence[str] | None = None,
) -> pd.DataFrame:
    with db.begin_transaction() as session:
        parquet = chunks.read_blob(session, DataPartition.parquet, partition.id)
    return blobs.from_parquet(parquet, row_filter, columns)
