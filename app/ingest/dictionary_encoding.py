"""Dictionary encoding of columns. Runs, cycles and sorted ids are encoded without hashing.

In a sorted file of series, either the ids or the times form runs, and the others form a cycle.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.types import IntArray

MIN_PATTERN_ROWS = 10_000
"""A shorter column is hashed in less time than the search for a pattern takes."""
MIN_MEAN_RUN_LENGTH = 4


def is_strictly_ascending(column: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether each value exceeds the previous one, which proves that none repeats."""
    # The first rows rule out most other columns.
    return all(
        pc.all(pc.less(rows[:-1], rows[1:]), skip_nulls=False, min_count=0).as_py()
        for rows in (column[:MIN_PATTERN_ROWS], column)
    )


def encode_column(column: pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """Return the distinct texts in order of appearance, and each row's index among them."""
    row_count = len(column)
    if row_count < MIN_PATTERN_ROWS:
        return _hash_values(column)
    if is_strictly_ascending(column):
        return column.combine_chunks(), np.arange(row_count)
    period = pc.index(column, column[0], start=1).as_py()
    if period > 0 and column[period:].equals(column[:-period]):
        distinct, codes = _hash_values(column[:period])
        return distinct, np.tile(codes, row_count // period + 1)[:row_count]
    if period == 1:
        run_ends = pc.indices_nonzero(pc.not_equal(column[1:], column[:-1]))
        if MIN_MEAN_RUN_LENGTH * len(run_ends) < row_count:
            starts = np.append(0, run_ends.to_numpy().astype(np.int64) + 1)
            distinct, codes = _hash_values(column.take(starts))
            return distinct, codes.repeat(np.diff(starts, append=row_count))
    return _hash_values(column)


def _hash_values(column: pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    encoded = pc.dictionary_encode(column).combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)
