"""Planning the import of readings: each group of series, then the checks of the whole file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.ingest.columns import ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.services.file_type import ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.series import time_checks
from app.tasks.series.importers import TimeSpan, add_partition, get_stored_magnitudes
from app.tasks.series.magnitudes import (
    compute_magnitudes,
    compute_median_ratio,
    read_lowest_daily_magnitudes,
)


@dataclass(frozen=True, kw_only=True)
class ReadingType:
    """How the readings of one file type are validated and stored."""

    label: LazyText
    column: ColumnSpec
    partition_type: str
    comparable_types: Sequence[str]
    """The partition types that store the same quantity."""
    min_ratio: float
    max_ratio: float
    """With `min_ratio`, the range of plausible ratios of new to stored magnitudes."""
    has_daily_cycle: bool
    """Whether low values are plausible if recent days had them at the same hours."""
    is_daily: bool = False
    """Whether a series has one value a day. Otherwise its readings are at most an hour apart."""


@dataclass(frozen=True)
class ReadingSummary:
    """The past readings of one group of series."""

    span: TimeSpan
    edges: time_checks.TimeEdges
    magnitudes: pd.Series[float]
    largest_value: float
    largest_label: int


def add_readings(
    plan: ImportPlan, frame: pd.DataFrame, reading_type: ReadingType, snapshot: Snapshot
) -> None:
    """Add the past readings of `frame`, which is sorted by series and time, to `plan`."""
    if frame.empty:
        return
    if not reading_type.is_daily:
        plan.summaries.append(time_checks.find_longest_series(frame))
    frame = time_checks.drop_future_readings(plan, frame, snapshot.territory.timezone)
    if frame.empty:
        return
    name = reading_type.column.name
    magnitudes = compute_magnitudes(frame, name)
    magnitudes_by_id = {str(key): value for key, value in magnitudes.dropna().items()}
    add_partition(plan, snapshot, reading_type.partition_type, frame, magnitudes_by_id)
    values = np.abs(frame[name].to_numpy())
    values[np.isnan(values)] = 0
    largest_index = int(values.argmax())
    edges = time_checks.TimeEdges.from_frame(frame)
    summary = ReadingSummary(
        span=TimeSpan(len(frame), *edges.extremes),
        edges=edges,
        magnitudes=magnitudes,
        largest_value=values[largest_index],
        largest_label=frame.index[largest_index],
    )
    plan.summaries.append(summary)


def check_readings(
    plan: ImportPlan, table: ParsedTable, reading_type: ReadingType, snapshot: Snapshot
) -> dict[str, float]:
    """Validate the times and magnitudes of all that `add_readings` added, and describe them.

    Return the magnitudes by series id.
    """
    time_checks.check_step(plan, table)
    time_checks.confirm_future_readings(plan, table)
    summaries = plan.list_summaries(ReadingSummary)
    if not summaries:
        return {}
    time_checks.confirm_outlier_times(table, [summary.edges for summary in summaries])
    magnitudes = pd.concat([summary.magnitudes for summary in summaries])
    stored_magnitudes = get_stored_magnitudes(snapshot, reading_type.comparable_types)
    references = pd.Series(stored_magnitudes, dtype=float)
    _confirm_magnitude_change(table, summaries, reading_type, magnitudes, references, snapshot)
    plan.notes.append(LazyText("Series: {series:,}.", series=len(magnitudes)))
    new_ids = [series_id for series_id in magnitudes.index if series_id not in stored_magnitudes]
    if stored_magnitudes and new_ids:
        plan.notes.append(
            LazyText("New here: {count:,}, such as “{id}”.", count=len(new_ids), id=min(new_ids))
        )
    plan.notes.append(get_reading_span(summaries).create_note(reading_type.label))
    return {str(key): value for key, value in magnitudes.dropna().items()}


def get_reading_span(summaries: Sequence[ReadingSummary]) -> TimeSpan:
    return TimeSpan.merge([summary.span for summary in summaries])


def _confirm_magnitude_change(
    table: ParsedTable,
    summaries: Sequence[ReadingSummary],
    reading_type: ReadingType,
    magnitudes: pd.Series[float],
    references: pd.Series[float],
    snapshot: Snapshot,
) -> None:
    """Prompt if the median ratio of `magnitudes` to the stored ones suggests a wrong unit."""
    name = reading_type.column.name
    ratio = compute_median_ratio(magnitudes, references)
    if reading_type.min_ratio < ratio < reading_type.max_ratio:
        return
    if ratio < 1 and reading_type.has_daily_cycle:
        span = get_reading_span(summaries)
        hours = {hour for summary in summaries for hour in summary.edges.hours}
        recent = read_lowest_daily_magnitudes(
            snapshot, reading_type.partition_type, name, (span.first, span.last), hours
        )
        recent_ratio = compute_median_ratio(magnitudes, recent.combine_first(references))
        if recent_ratio > reading_type.min_ratio:
            return
    text = LazyText(
        "These values are about {ratio:,.3g} times those stored for the same series. "
        "Check the column's unit.",
        ratio=ratio,
    )
    label = max(summaries, key=lambda summary: summary.largest_value).largest_label
    table.prompts.confirm("resized", table.prefix_location(text, label, name))
