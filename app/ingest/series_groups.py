"""Regrouping of a large file's parsed batches into tables of whole series, through a file."""

import mmap
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.names import normalize_name, resolve_name
from app.core.run_lengths import find_run_starts
from app.core.types import IntArray
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable

SERIES_ID = "series_id"
MAX_SERIES_COUNT = 20_000
MAX_SERIES_ROWS = 3_000_000
GROUP_ROWS = 1_000_000
MAX_MAPPED_RATIO = 4
"""A run stays mapped while a group is read only if it is at most this many times its slice."""
# A header has no NUL, so these names cannot collide with those of the file's columns.
CODE_COLUMN = "\0code"
INDEX_COLUMN = "\0index"


def create_too_many_series_error(table: ParsedTable) -> AppError:
    text = LazyText(
        "There are over {limit:,} series here. Is this the right column?", limit=MAX_SERIES_COUNT
    )
    return AppError("too_large", table.prefix_location(text, table.header_row, SERIES_ID))


def _rank_keys(keys: Sequence[str]) -> NDArray[np.uint16]:
    """Return each key's index among the sorted distinct keys. NumPy radix-sorts 16-bit values."""
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([ranks[key] for key in keys], np.uint16)


def _to_arrow(values: pd.Series[Any]) -> pa.Array:
    """Convert a column. NaN and NaT remain values, which spares building a validity bitmap."""
    if values.dtype.kind == "M":
        return pa.array(values.to_numpy().view(np.int64)).view(pa.from_numpy_dtype(values.dtype))
    return pa.array(values, from_pandas=values.dtype.kind != "f")


def _sort_by_rank(table: pa.Table, ranks: NDArray[np.uint16]) -> pa.Table:
    codes = table[CODE_COLUMN].to_numpy()
    run_ranks = ranks.take(codes[find_run_starts(codes)])
    if (run_ranks[1:] >= run_ranks[:-1]).all():
        return table
    return table.combine_chunks().take(np.argsort(ranks.take(codes), kind="stable"))


@dataclass(frozen=True)
class _Run:
    """The byte range of one batch in the file. Its rows are sorted by normalized series id."""

    start: int
    end: int

    def map_rows(self, file: BinaryIO) -> pa.Table:
        """Return the rows, whose pages stay resident until the table is released."""
        content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pa.ipc.open_stream(content[self.start : self.end]).read_all()


class SeriesGrouper:
    """An external sort by series. The rows of a series keep their order in the file."""

    def __init__(self, file: BinaryIO) -> None:
        """`file` is a temporary file, whose content is discarded."""
        file.seek(0)
        file.truncate()
        self._file = file
        self._runs: list[_Run] = []
        self._codes: dict[str, int] = {"": 0}
        """By series id as it is spelled in the file. The blank id is that of rows without one."""
        self._keys = [""]
        """By code, the normalized id."""
        self._series_row_counts = np.zeros(MAX_SERIES_COUNT + 1, np.int64)
        self._dtypes: dict[str, pa.DataType] = {}
        self._repeated_hour_rows: defaultdict[str | None, list[IntArray]] = defaultdict(list)
        self._template: ParsedTable | None = None
        self.row_counts: Counter[str] = Counter()
        """The sum of the batches' `row_counts`."""

    @property
    def row_count(self) -> int:
        return int(self._series_row_counts.sum())

    def add_batch(self, table: ParsedTable) -> None:
        self._template = self._template or replace(table, frame=pd.DataFrame())
        self.row_counts.update(table.row_counts)
        for name, labels in table.repeated_hour_rows.items():
            self._repeated_hour_rows[name].append(labels)
        frame = table.frame
        columns = {str(name): _to_arrow(frame[name]) for name in frame if name != SERIES_ID}
        self._dtypes |= {name: values.type for name, values in columns.items()}
        if len(frame):
            keys = {CODE_COLUMN: self._encode_ids(table), INDEX_COLUMN: frame.index.to_numpy()}
            self._write_run(_sort_by_rank(pa.table(columns | keys), _rank_keys(self._keys)))

    def _encode_ids(self, table: ParsedTable) -> NDArray[np.int16]:
        codes = np.zeros(1, np.int16)
        run_lengths = np.array([len(table.frame)])
        if SERIES_ID in table.frame:
            ids = pd.Categorical(table.frame[SERIES_ID])
            starts = find_run_starts(ids.codes)
            run_lengths = np.diff(starts, append=len(ids))
            ids = ids[starts]
            series_ids = ids.categories.tolist()
            # The code of a missing id is -1, and an empty column of a wide file has no rows.
            run_counts = np.bincount(ids.codes + 1, minlength=len(series_ids) + 1)[1:]
            for series_id in compress(series_ids, run_counts):
                if series_id not in self._codes:
                    self._codes[series_id] = len(self._keys)
                    self._keys.append(normalize_name(series_id))
            if len(self._keys) > MAX_SERIES_COUNT + 1:
                raise create_too_many_series_error(table)
            known_codes = [self._codes.get(series_id, 0) for series_id in series_ids]
            codes = np.array([*known_codes, 0], np.int16).take(ids.codes)
        np.add.at(self._series_row_counts, codes, run_lengths)
        if self._series_row_counts.max() > MAX_SERIES_ROWS:
            text = LazyText(
                "One series has over {limit:,} rows. Split the file by time, or add a column "
                "that tells its series apart.",
                limit=MAX_SERIES_ROWS,
            )
            raise AppError("too_large", table.prefix_location(text))
        return codes.repeat(run_lengths)

    def _write_run(self, rows: pa.Table) -> None:
        start = self._file.tell()
        with pa.ipc.new_stream(self._file, rows.schema) as writer:
            writer.write_table(rows.combine_chunks())
        self._runs.append(_Run(start, self._file.tell()))

    def iter_groups(self, series_id: str | None = None) -> Generator[ParsedTable]:
        """Yield tables of about `GROUP_ROWS` rows, in the order of their normalized ids.

        With `series_id`, a file of several series gives only the rows of that one.
        """
        if not self._runs:
            return
        self._file.flush()
        ranks = _rank_keys(self._keys)
        row_counts = np.bincount(ranks, self._series_row_counts[: len(ranks)])
        series_ids = list(self._codes)[1:]
        if series_id and len(series_ids) > 1:
            series_id = resolve_name(series_ids, series_id, "unknown_series", LazyText("series"))
            rank = int(ranks[self._codes[series_id]])
            yield self._read_group(ranks, range(rank, rank + 1))
            return
        first_rank = 0
        group_row_count = 0
        for rank, row_count in enumerate(row_counts.astype(int).tolist()):
            if group_row_count and group_row_count + row_count > GROUP_ROWS:
                yield self._read_group(ranks, range(first_rank, rank))
                first_rank = rank
                group_row_count = 0
            group_row_count += row_count
        if group_row_count:
            yield self._read_group(ranks, range(first_rank, len(row_counts)))

    def _read_group(self, ranks: NDArray[np.uint16], rank_range: range) -> ParsedTable:
        slices = [pa.schema(self._dtypes).empty_table()]
        for run in self._runs:
            rows = run.map_rows(self._file)
            codes = rows[CODE_COLUMN].to_numpy()
            start = bisect_left(codes, rank_range.start, key=ranks.__getitem__)
            stop = bisect_left(codes, rank_range.stop, start, key=ranks.__getitem__)
            if stop - start > len(rows) // MAX_MAPPED_RATIO:
                slices.append(rows[start:stop])
            elif stop > start:  # A copy releases the mapping.
                copy = pa.concat_batches(rows[start:stop].to_batches())
                slices.append(pa.Table.from_batches([copy]))
        # A batch lacks the columns that are blank in all of its rows.
        rows = pa.concat_tables(slices, promote_options="default")
        return self._to_parsed_table(_sort_by_rank(rows, ranks))

    def _to_parsed_table(self, rows: pa.Table) -> ParsedTable:
        assert self._template, "a run is written only by add_batch"
        frame = rows.drop_columns([CODE_COLUMN, INDEX_COLUMN]).to_pandas(use_threads=False)
        frame.index = pd.Index(rows[INDEX_COLUMN].combine_chunks().to_numpy(), copy=False)
        if len(self._codes) > 1:
            codes = rows[CODE_COLUMN].to_numpy() - 1
            frame[SERIES_ID] = pd.Categorical.from_codes(
                codes, pd.Index(list(self._codes)[1:]), validate=False
            )
        return replace(
            self._template,
            frame=frame,
            repeated_hour_rows={
                name: np.concatenate(arrays) for name, arrays in self._repeated_hour_rows.items()
            },
            row_counts=Counter(),
            counted_labels={},
        )
