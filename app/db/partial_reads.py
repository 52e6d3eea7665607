"""Reading selected rows of many Parquet blobs: one query for footers, and one for row groups.

Blobs are immutable, so their footers and small results are cached.
"""

import mmap
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import reduce
from itertools import batched
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sqlalchemy import LargeBinary, case, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.cache import Cache
from app.db import blobs, chunks
from app.db.blobs import RowFilter, TimeRange
from app.db.database import Database
from app.db.tables import CHUNK_TABLES, DataPartition, Run

TAIL_BYTES = 48_000
"""Holds the footer of a table with up to about 300 column chunks."""
FOOTER_SUFFIX_BYTES = 8
"""The footer's length and Parquet's magic number."""
PARSED_FOOTER_FACTOR = 10
"""An estimate of the memory of parsed metadata, relative to its serialized size."""
BLOBS_PER_QUERY = 64
MAX_CACHED_TABLE_BYTES = 300_000
VERSION_COLUMNS: dict[object, InstrumentedAttribute[object]] = {
    DataPartition: DataPartition.digest,
    Run: Run.created_at,
}
"""They distinguish a row from a deleted one whose id it has received."""

type BlobColumn = InstrumentedAttribute[bytes]


class BlobKey(NamedTuple):
    column_name: str
    row_id: int
    size: int
    version: Hashable


class _Footer:
    """The tail of a Parquet file, with its parsed metadata."""

    def __init__(self, tail: bytes) -> None:
        self.tail = tail
        self.metadata = pq.read_metadata(pa.BufferReader(tail))
        self._bounds: dict[str, list[tuple[Any, Any] | None]] = {}

    def __sizeof__(self) -> int:
        return len(self.tail) + PARSED_FOOTER_FACTOR * int(self.metadata.serialized_size)

    def _get_bounds(self, name: str) -> list[tuple[Any, Any] | None]:
        """Return the minimum and maximum of the column `name` in each row group, if stored."""
        if name not in self._bounds:
            metadata = self.metadata
            column_index = metadata.schema.names.index(name)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            statistics = (group.column(column_index).statistics for group in groups)
            self._bounds[name] = [
                (item.min, item.max) if item and item.has_min_max else None for item in statistics
            ]
        return self._bounds[name]

    def can_match(self, group_index: int, row_filter: RowFilter) -> bool:
        for name, values in row_filter.items():
            if (bounds := self._get_bounds(name)[group_index]) is None:
                continue
            low, high = bounds
            if isinstance(values, TimeRange):
                if high < values.start or (values.end and low >= values.end):
                    return False
            elif not any(low <= value <= high for value in values):
                return False
        return True


def _filter_table(table: pa.Table, row_filter: RowFilter) -> pa.Table:
    """Filter with a mask, since planning an expression takes longer than decoding a row group."""
    masks = []
    for name, values in row_filter.items():
        if isinstance(values, TimeRange):
            masks.append(pc.greater_equal(table[name], values.start))
            if values.end:
                masks.append(pc.less(table[name], values.end))
        else:
            masks.append(pc.is_in(table[name], pa.array(values, pa.large_string())))
    return table.filter(reduce(pc.and_, masks)) if masks else table


class _PartialBlob:
    """A Parquet file of which the tail has been fetched."""

    def __init__(self, size: int, footer: _Footer, row_filter: RowFilter) -> None:
        self._size = size
        self._tail = footer.tail
        self._row_filter = row_filter
        self._metadata = footer.metadata
        self._group_indices = [
            index
            for index in range(footer.metadata.num_row_groups)
            if footer.can_match(index, row_filter)
        ]

    def get_missing_range(self) -> range:
        """Return the offsets of the matching row groups, up to the tail."""
        if not self._group_indices:
            return range(0)
        first = self._metadata.row_group(self._group_indices[0]).column(0)
        last_group = self._metadata.row_group(self._group_indices[-1])
        last = last_group.column(last_group.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
        start = first.dictionary_page_offset or first.data_page_offset
        return range(start, min(end, self._size - len(self._tail)))

    def read_table(self, missing_bytes: bytes) -> pa.Table:
        """Decode the matching rows, given the bytes of `get_missing_range`."""
        start = self.get_missing_range().start
        content = mmap.mmap(-1, self._size)  # Pages that are not written take no memory.
        content[start : start + len(missing_bytes)] = missing_bytes
        content[-len(self._tail) :] = self._tail
        file = pq.ParquetFile(pa.BufferReader(content), metadata=self._metadata)
        table = file.read_row_groups(self._group_indices, use_threads=False)
        return _filter_table(table, self._row_filter)


def _has_footer(tail: bytes) -> bool:
    footer_size = int.from_bytes(tail[-FOOTER_SUFFIX_BYTES:-4], "little")
    return footer_size + FOOTER_SUFFIX_BYTES <= len(tail)


def _fetch_cache_keys(
    session: Session, column: BlobColumn, row_ids: Collection[int]
) -> dict[int, BlobKey]:
    """Return the keys of the blobs that are a single chunk, by row id."""
    row_id = column.class_.id
    size = func.length(column)
    owner_id = CHUNK_TABLES[column.class_].c.owner_id
    query = select(row_id, size, VERSION_COLUMNS[column.class_]).where(
        row_id.in_(row_ids),
        size <= chunks.CHUNK_SIZE,
        ~select(owner_id).where(owner_id == row_id).exists(),
    )
    return {row[0]: BlobKey(str(column), *row) for row in session.execute(query)}


def _read_partial_blobs(
    session: Session, cache: Cache, column: BlobColumn, row_filters: Mapping[BlobKey, RowFilter]
) -> dict[int, pa.Table]:
    """Return the matching rows by row id, of each blob whose footer is within `TAIL_BYTES`."""
    footers = {key: cache.find(key) for key in row_filters}
    tail_ranges = {
        key.row_id: range(key.size)[-TAIL_BYTES:] for key, footer in footers.items() if not footer
    }
    tails = _fetch_ranges(session, column, tail_ranges)
    partial_blobs = {}
    for key, footer in footers.items():
        if not footer and _has_footer(tails[key.row_id]):
            footer = _Footer(tails[key.row_id])
            cache.put(key, footer)
        if footer:
            partial_blobs[key.row_id] = _PartialBlob(key.size, footer, row_filters[key])
    ranges = {row_id: blob.get_missing_range() for row_id, blob in partial_blobs.items()}
    contents = _fetch_ranges(session, column, {key: item for key, item in ranges.items() if item})
    return {
        row_id: blob.read_table(contents.pop(row_id, b"")) for row_id, blob in partial_blobs.items()
    }


def _fetch_ranges(
    session: Session, column: BlobColumn, ranges: Mapping[int, range]
) -> dict[int, bytes]:
    if not ranges:
        return {}
    row_id = column.class_.id
    start = case({key: item.start + 1 for key, item in ranges.items()}, value=row_id)
    length = case({key: len(item) for key, item in ranges.items()}, value=row_id)
    query = select(row_id, func.substr(column, start, length, type_=LargeBinary))
    return dict(session.execute(query.where(row_id.in_(ranges))).all())


def _read_batch(
    session: Session, cache: Cache, column: BlobColumn, row_filters: Mapping[int, RowFilter]
) -> dict[int, pa.Table]:
    tables = {}
    uncached_filters = {}
    for row_id, key in _fetch_cache_keys(session, column, list(row_filters)).items():
        table = cache.find((key, repr(row_filters[row_id])))
        if table is None:
            uncached_filters[key] = row_filters[row_id]
        else:
            tables[row_id] = table
    tables |= _read_partial_blobs(session, cache, column, uncached_filters)
    for key, row_filter in uncached_filters.items():
        if key.row_id in tables and tables[key.row_id].nbytes <= MAX_CACHED_TABLE_BYTES:
            cache.put((key, repr(row_filter)), tables[key.row_id])
    for row_id in row_filters.keys() - tables.keys():
        content = chunks.read_blob(session, column, row_id)
        tables[row_id] = blobs.read_table(content, row_filters[row_id])
    return tables


def read_tables(
    db: Database, column: BlobColumn, requests: Sequence[tuple[int, RowFilter]]
) -> list[pa.Table]:
    """Return the matching rows of the blob in `column`, for each row id and filter."""
    tables = []
    for batch in batched(requests, BLOBS_PER_QUERY, strict=False):
        with db.begin_transaction() as session:
            tables_by_id = _read_batch(session, db.derived_values, column, dict(batch))
        # `blobs.to_frame` destroys its argument, so it must not receive a cached object.
        tables += [tables_by_id[row_id].slice() for row_id, _ in batch]
    return tables
