"""Data coverage: the days for which each series has stored data."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from app.core.types import IntArray
from app.i18n import LazyText
from app.ingest.time_text import DAY_SECONDS
from app.services.file_type import CoverageEntry
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.rows import slice_series
from app.tasks.series.schemas import Spans
from app.tasks.series.spans import collect_spans


def compute_spans(frame: pd.DataFrame) -> dict[str, Spans]:
    """Return the runs of consecutive days by series id. `frame` is sorted by series and time."""
    seconds: IntArray = frame["time"].to_numpy("datetime64[s]").view(np.int64)
    days: IntArray = seconds // DAY_SECONDS
    gap_ends: IntArray = np.flatnonzero(np.diff(days) > 1) + 1
    spans: dict[str, Spans] = {}
    for series_id, rows in slice_series(frame).items():
        first, last = gap_ends.searchsorted([rows.start + 1, rows.stop])
        bounds = pairwise([rows.start, *gap_ends[first:last], rows.stop])
        spans[series_id] = [[int(days[start]), int(days[end - 1])] for start, end in bounds]
    return spans


def build_span_coverage(*partition_types: str) -> Callable[[Snapshot], list[CoverageEntry]]:
    """Return a function that lists the days covered by each series in `partition_types`."""

    def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
        spans = collect_spans(SeriesRepository(snapshot).list_partitions(*partition_types))
        return [
            CoverageEntry(series_id or LazyText("For all"), None, series_spans)
            for series_id, series_spans in spans.items()
        ]

    return list_coverage


def build_count_coverage(partition_type: str) -> Callable[[Snapshot], list[CoverageEntry]]:
    """Return a function that reports the number of series in `partition_type`."""

    def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
        series_count = len(SeriesRepository(snapshot).list_series_ids(partition_type))
        if not series_count:
            return []
        return [CoverageEntry(LazyText("Series: {series:,}.", series=series_count))]

    return list_coverage
