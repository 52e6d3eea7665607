"""Serialization of frames and files for blob columns."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Small enough that a filter on one series of a sorted table skips most row groups.
ROW_GROUP_SIZE = 131_072
WRITE_BATCH_ROWS = 16_384
MIN_RESULT_GROUP_SIZE = 4096
MAX_RESULT_GROUP_COUNT = 32
LARGE_BLOB_BYTES = 4_000_000


@dataclass(frozen=True)
class TimeRange:
    start: datetime
    end: datetime | None = None
    """Exclusive. None for no limit."""


type RowFilter = Mapping[str, Sequence[str] | TimeRange]
"""Maps a column name to the values that a selected row may have."""


def to_parquet(frame: pd.DataFrame) -> bytes:
    """Serialize `frame`. Regular times take almost no space as differences.

    A categorical is written without hashing its rows, and is read as its plain values.
    """
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    time_names = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    sink = pa.BufferOutputStream()  # Writing to a Python file would wait for the GIL at each page.
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        # A `RowFilter` selects by texts and times only.
        write_statistics=[name for name, dtype in frame.dtypes.items() if dtype.kind in "OM"],
        store_schema=False,
        use_dictionary=[name for name in frame.columns if name not in time_names],
        column_encoding=dict.fromkeys(time_names, "DELTA_BINARY_PACKED"),
        write_batch_size=WRITE_BATCH_ROWS,
        max_rows_per_page=ROW_GROUP_SIZE,
    ) as writer:
        writer.write_table(table, ROW_GROUP_SIZE)
        writer.add_key_value_metadata(_build_schema_metadata(table.schema))
    return bytes(sink.getvalue())


def _build_schema_metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """Return what `store_schema=True` would write, but with plain types for dictionaries."""
    fields = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    ]
    return {**schema.metadata, b"ARROW:schema": b64encode(pa.schema(fields).serialize())}


def to_result_parquet(frame: pd.DataFrame) -> bytes:
    """Serialize a run's table: its floats rarely repeat, and pages read one series at a time."""
    return frame.to_parquet(
        index=False,
        compression="zstd",
        row_group_size=max(MIN_RESULT_GROUP_SIZE, math.ceil(len(frame) / MAX_RESULT_GROUP_COUNT)),
        use_dictionary=[name for name, dtype in frame.dtypes.items() if dtype.kind != "f"],
    )


def _build_expression(row_filter: RowFilter) -> pc.Expression:
    expression = pc.scalar(True)
    for name, values in row_filter.items():
        if not isinstance(values, TimeRange):
            expression &= pc.field(name).isin(values)
            continue
        expression &= pc.field(name) >= values.start
        if values.end:
            expression &= pc.field(name) < values.end
    return expression


def read_table(
    data: bytes, row_filter: RowFilter | None = None, columns: Sequence[str] | None = None
) -> pa.Table:
    """Read the rows that match `row_filter`, with `columns` or else all columns."""
    source = pa.BufferReader(data)
    column_names = None if columns is None else list(columns)
    # The dataset scanner, which a filter needs, doubles the time to read a small table.
    if row_filter:
        return pq.read_table(source, columns=column_names, filters=_build_expression(row_filter))
    return pq.ParquetFile(source).read(column_names)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert and free one column at a time, so that a large table is never in memory twice."""
    frame: pd.DataFrame = table.to_pandas(split_blocks=True, self_destruct=True)
    return frame


def from_parquet(
    data: bytes, row_filter: RowFilter | None = None, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Return the result of `read_table` as a frame."""
    frame = to_frame(read_table(data, row_filter, columns))
    if len(data) > LARGE_BLOB_BYTES:
        release_memory()
    return frame


def release_memory() -> None:
    """Return Arrow's freed buffers to the system: hundreds of megabytes after a million cells."""
    pa.default_memory_pool().release_unused()
