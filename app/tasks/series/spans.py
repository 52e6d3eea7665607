"""The days on which each series has data, from partition metadata."""

from collections.abc import Iterable
from dataclasses import dataclass

from app.db.tables import DataPartition
from app.tasks.series.future_readings import get_last_day
from app.tasks.series.schemas import CoverageMetadata, Spans
from app.timeseries.day_arrays import MAX_GAP_DAYS


def merge_spans(spans: Spans) -> Spans:
    """Merge overlapping and adjacent spans."""
    merged: Spans = []
    for first_day, last_day in sorted(spans):
        if merged and first_day <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], last_day)
        else:
            merged.append([first_day, last_day])
    return merged


def collect_spans(
    partitions: Iterable[DataPartition], series_ids: Iterable[str] | None = None
) -> dict[str, Spans]:
    """Return the merged spans of `series_ids`, or of all series, without unmeasured days."""
    spans: dict[str, Spans] = {}
    for partition in partitions:
        metadata = partition.get_metadata(CoverageMetadata)
        last_day = get_last_day(partition)
        for series_id in metadata.spans.keys() & (series_ids or metadata.spans):
            spans.setdefault(series_id, []).extend(
                [first, min(last, last_day)]
                for first, last in metadata.spans[series_id]
                if first <= last_day
            )
    return {series_id: merge_spans(spans[series_id]) for series_id in sorted(spans)}


@dataclass(frozen=True)
class Window:
    """The latest part of a series' history."""

    first_day: int
    history_first_day: int
    """The first day of the whole history, after any gap over `MAX_GAP_DAYS`."""
    earlier_day_count: int
    """The number of days with data in the history before `first_day`."""

    @classmethod
    def from_spans(cls, spans: Spans, day_count: int) -> Window:
        """Return the window of the last `day_count` days that have data. `spans` are merged."""
        first_day = spans[-1][1] + 1
        history_first_day = first_day
        total_count = 0
        for first, last in reversed(spans):
            if history_first_day - last > MAX_GAP_DAYS:
                break
            if total_count < day_count:
                first_day = max(first, last + 1 - (day_count - total_count))
            history_first_day = first
            total_count += last - first + 1
        return cls(first_day, history_first_day, max(total_count - day_count, 0))
