"""The set of a territory's current partitions, and merged partitions.

A merged partition holds the rows of consecutive partitions of one type, its sources. They stay in
the database, so a run can read them, and an undo makes them current again.
"""

from collections.abc import Iterable, Sequence
from itertools import batched

import pandas as pd
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from app.core.schema import Schema
from app.db import blobs, chunks
from app.db.database import Database
from app.db.tables import CurrentPartition, DataPartition, Import, MergeMetadata

ID_BATCH_SIZE = 10_000
"""A statement takes at most 65,535 parameters on PostgreSQL, and 32,766 on SQLite."""
MAX_LISTED_ORIGINALS = 100
HASH_MODULUS = 2**255 - 19
HASH_BASE = 0x9E37_79B9_7F4A_7C15


def select_partitions(session: Session, partition_ids: Iterable[int]) -> list[DataPartition]:
    """Return the partitions with these ids, in import order."""
    partitions: list[DataPartition] = []
    for id_batch in batched(set(partition_ids), ID_BATCH_SIZE, strict=False):
        partitions += session.scalars(select(DataPartition).where(DataPartition.id.in_(id_batch)))
    return sorted(partitions, key=lambda partition: partition.position)


def mark_current(session: Session, territory_id: int, partition_ids: Sequence[int]) -> None:
    rows = [{"territory_id": territory_id, "partition_id": item} for item in partition_ids]
    if rows:
        session.execute(insert(CurrentPartition), rows)


def _remove_current(session: Session, partition_ids: Sequence[int]) -> None:
    is_listed = CurrentPartition.partition_id.in_(partition_ids)
    session.execute(
        delete(CurrentPartition).where(is_listed), execution_options={"synchronize_session": False}
    )


def select_current_partitions(session: Session, territory_id: int) -> list[DataPartition]:
    """Return the current partitions of the territory, in import order."""
    query = select(DataPartition).join(CurrentPartition)
    partitions = session.scalars(query.where(CurrentPartition.territory_id == territory_id))
    return sorted(partitions, key=lambda partition: partition.position)


def remove_import(session: Session, territory_id: int, import_id: int) -> None:
    """Remove an import from the current data. Merged partitions that hold it revert to sources."""
    imported = session.scalars(select(DataPartition).filter_by(import_id=import_id))
    originals = [partition for partition in imported if not partition.merge]
    candidates = select_current_partitions(session, territory_id)
    while candidates:
        partition = candidates.pop()
        if (merge := partition.merge) and any(
            original.partition_type == partition.partition_type
            and merge.first_id <= original.id <= merge.last_id
            for original in originals
        ):
            _remove_current(session, [partition.id])
            mark_current(session, territory_id, merge.source_ids)
            candidates += select_partitions(session, merge.source_ids)
    _remove_current(session, [original.id for original in originals])


def combine_digests(partitions: Iterable[DataPartition]) -> str:
    """Return a polynomial hash of the originals' digests, which merging does not change."""
    value = 0
    for partition in partitions:
        shift = pow(HASH_BASE, partition.original_count, HASH_MODULUS)
        value = (value * shift + int(partition.digest, 16)) % HASH_MODULUS
    return f"{value:064x}"


def count_originals(partitions: Iterable[DataPartition]) -> int:
    return sum(partition.original_count for partition in partitions)


def get_original_digests(partitions: Sequence[DataPartition]) -> dict[int, str]:
    """Return the originals' digests by id, in import order, or none for a large number of them."""
    if count_originals(partitions) > MAX_LISTED_ORIGINALS:
        return {}
    digests: dict[int, str] = {}
    for partition in partitions:
        merge = partition.merge
        digests |= merge.original_digests if merge else {partition.id: partition.digest}
    return dict(sorted(digests.items()))


def split_partitions(
    db: Database, partitions: Sequence[DataPartition], original_count: int
) -> tuple[list[DataPartition], list[DataPartition]]:
    """Split `partitions`, of one type, after their first `original_count` originals."""
    head: list[DataPartition] = []
    tail = list(partitions)
    while tail and original_count:
        partition = tail.pop(0)
        if partition.merge and partition.original_count > original_count:
            with db.begin_transaction() as session:
                tail[:0] = select_partitions(session, partition.merge.source_ids)
        else:
            head.append(partition)
            original_count -= partition.original_count
    return head, tail


def add_merged_partition(
    session: Session,
    territory_id: int,
    sources: Sequence[DataPartition],
    frame: pd.DataFrame,
    metadata: Schema | None,
) -> DataPartition:
    """Store a partition that replaces `sources`. `session` holds the territory's lock."""
    first = sources[0]
    merge = MergeMetadata(
        source_ids=[source.id for source in sources],
        first_id=first.merge.first_id if first.merge else first.id,
        last_id=sources[-1].position,
        original_count=count_originals(sources),
        original_digests=get_original_digests(sources),
    )
    partition = DataPartition(
        import_id=sources[-1].import_id,
        partition_type=first.partition_type,
        subject=first.subject,
        row_count=len(frame),
        digest=combine_digests(sources),
        metadata_json={
            **(metadata.to_json() if metadata else {}),
            "columns": list(dict.fromkeys(name for source in sources for name in source.columns)),
            "simulated": any(source.is_simulated for source in sources),
            "merge": merge.to_json(),
        },
    )
    chunks.add_row(session, DataPartition.parquet, partition, [blobs.to_parquet(frame)])
    _remove_current(session, merge.source_ids)
    mark_current(session, territory_id, [partition.id])
    return partition


def list_undone_partitions(
    db: Database, territory_id: int, partition_type: str, after_id: int
) -> list[DataPartition]:
    """Return the originals of one type whose id is above `after_id` and whose import is undone."""
    undone_ids = select(Import.id).where(
        Import.territory_id == territory_id, Import.undone_at.is_not(None)
    )
    query = select(DataPartition).filter_by(partition_type=partition_type)
    query = query.where(DataPartition.import_id.in_(undone_ids), DataPartition.id > after_id)
    with db.begin_transaction() as session:
        return [partition for partition in session.scalars(query) if not partition.merge]
