"""Adds summaries, checkpoints and notes to a plan that imports snapshots or tickets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.db import blobs
from app.db.imports import PartitionCreate
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.services.file_type import ImportPlan
from app.services.snapshot import Snapshot
from app.tasks.storms.counts.area_sums import compute_base_sums, get_base_sums
from app.tasks.storms.counts.fold import CountFold
from app.tasks.storms.counts.schemas import (
    OUTAGES,
    STATE_CHECKPOINT,
    SUMS_CHECKPOINT,
    TICKETS,
    CheckpointMetadata,
    CountSummary,
    SourceMetadata,
)
from app.tasks.storms.counts.state import CountState, to_seconds
from app.tasks.storms.counts.summary import compute_summary, is_restored
from app.tasks.storms.repository import StormRepository

SEGMENT_COUNTS_PER_CHECKPOINT = 1_000_000
MIN_CHECKPOINT_INTERVAL = 4
MAX_CHECKPOINT_INTERVAL = 24
MAX_CHECKPOINTS_PER_IMPORT = 12
MAX_CHECKPOINTS_PER_CORRECTION = 2
MAX_UNCONFIRMED_SPAN = timedelta(days=60)
MAX_TIME_COUNT = 20_000


@dataclass(frozen=True, kw_only=True)
class _PlannedSnapshot(Snapshot):
    """The snapshot that a territory will have once a plan is stored."""

    planned_frames: Mapping[int, pd.DataFrame]

    def read_frame(
        self,
        partition: DataPartition,
        row_filter: blobs.RowFilter | None = None,
        columns: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        if partition.id in self.planned_frames:
            frame = self.planned_frames[partition.id].reset_index(drop=True)
            return frame if columns is None else frame[list(columns)]
        return super().read_frame(partition, row_filter, columns)


def apply_plan(repository: StormRepository, plan: ImportPlan) -> StormRepository:
    """Return the repository that would result from `plan`."""
    snapshot = repository.snapshot
    first_id = max(partition.id for partition in snapshot.partitions) + 1
    planned = dict(enumerate(plan.partitions, first_id))
    partitions = [
        DataPartition(
            id=partition_id,
            partition_type=partition.partition_type,
            subject=partition.subject,
            row_count=len(partition.frame),
            digest=sha256(blobs.to_parquet(partition.frame)).hexdigest(),
            metadata_json={
                "columns": list(partition.frame.columns),
                **(partition.metadata.to_json() if partition.metadata else {}),
            },
        )
        for partition_id, partition in planned.items()
    ]
    frames = {partition_id: partition.frame for partition_id, partition in planned.items()}
    return StormRepository(
        _PlannedSnapshot(
            snapshot.db,
            snapshot.territory,
            [*snapshot.partitions, *partitions],
            planned_frames=frames,
        )
    )


def add_summaries(plan: ImportPlan, table: ParsedTable, planned: StormRepository) -> None:
    """Complete `plan` for each storm whose counts it changes. `planned` is from `apply_plan`."""
    new_partitions = planned.snapshot.partitions[-len(plan.partitions) :]
    metadata_by_id = {
        stored.id: partition.metadata
        for stored, partition in zip(new_partitions, plan.partitions, strict=True)
        if partition.partition_type in (OUTAGES, TICKETS)
    }
    storm_names = []
    for name in planned.storm_names:
        fold = CountFold(planned, name, planned.find_count_sources(name))
        new_sources = [item for item in fold.sources.counts if item.id in metadata_by_id]
        if not new_sources or fold.times.empty:
            continue
        _check_span(table, fold)
        plan.partitions += _create_checkpoints(fold, len(new_sources) == len(fold.sources.counts))
        summary = compute_summary(fold)
        assert summary, "a storm with times has a summary"
        for source in new_sources:
            metadata = metadata_by_id[source.id]
            assert isinstance(metadata, SourceMetadata)
            metadata.summaries[name] = summary
        plan.notes += _describe_counts(fold, summary)
        if is_restored(planned, name, summary):
            plan.affects_training = True
            text = LazyText(
                "{storm}: fewer than a tenth of the peak are still out, so it is a past storm.",
                storm=name,
            )
            plan.notes.append(text)
        storm_names.append(name)
    if len(storm_names) == 1:
        plan.forecast_subject = storm_names[0]


def _check_span(table: ParsedTable, fold: CountFold) -> None:
    times = fold.times
    if times[-1] - times[0] <= MAX_UNCONFIRMED_SPAN and len(times) <= MAX_TIME_COUNT:
        return
    text = LazyText(
        "The counts of {storm} would run from {start:%Y-%m-%d} to {end:%Y-%m-%d}. "
        "Check the dates, and give another storm another name.",
        storm=fold.storm_name,
        start=times[0],
        end=times[-1],
    )
    if len(times) > MAX_TIME_COUNT:
        text = LazyText(
            "{text} A storm can have counts at up to {limit:,} times.",
            text=text,
            limit=MAX_TIME_COUNT,
        )
        raise AppError("too_large", table.prefix_location(text))
    table.prompts.confirm("long_storm", table.prefix_location(text))


def _create_checkpoints(fold: CountFold, is_first_import: bool) -> list[PartitionCreate]:
    """Return the checkpoints that are due, evenly spaced and ending at the last time."""
    last_position = len(fold.times) - 1
    start, _ = fold.find_checkpoint(SUMS_CHECKPOINT, last_position)
    interval = np.clip(
        SEGMENT_COUNTS_PER_CHECKPOINT // len(fold.index.segment_customers),
        MIN_CHECKPOINT_INTERVAL,
        MAX_CHECKPOINT_INTERVAL,
    )
    # Files that arrive in reverse order invalidate all checkpoints every time.
    limit = MAX_CHECKPOINTS_PER_IMPORT if is_first_import else MAX_CHECKPOINTS_PER_CORRECTION
    count = min((last_position - start) // interval, limit)
    if not count:
        return []
    checkpoints = []

    def add_checkpoint(partition_type: str, position: int, frame: pd.DataFrame) -> None:
        digest = fold.compute_digest(position)
        metadata = CheckpointMetadata(time=fold.times[position], digest=digest)
        checkpoints.append(PartitionCreate(partition_type, fold.storm_name, frame, metadata))

    def save_state(position: int, state: CountState) -> None:
        add_checkpoint(STATE_CHECKPOINT, position, state.to_frame())

    positions = np.linspace(start, last_position, count + 1).round().astype(int)[1:]
    sums = compute_base_sums(fold, set(positions), save_state)
    get_base_sums(fold, lambda: sums)
    add_checkpoint(SUMS_CHECKPOINT, last_position, pd.DataFrame({"sum": sums.ravel()}))
    return checkpoints


def _describe_counts(fold: CountFold, summary: CountSummary) -> list[LazyText]:
    text = LazyText(
        "{storm}: {total:,.0f} customers out at {time:%Y-%m-%d %H:%M}, "
        "and {peak:,.0f} at the peak.",
        storm=fold.storm_name,
        total=summary.last_total,
        time=summary.last_time,
        peak=summary.peak_total,
    )
    notes = [text]
    state = fold.read_state(len(fold.times) - 1)
    if stale_total := np.nansum(state.out_now[state.counted_at < to_seconds(fold.times[-1])]):
        text = LazyText(
            "{storm}: {total:,.0f} of them are from earlier counts, because their areas were not "
            "reported, or fell to zero faster than repairs can explain.",
            storm=fold.storm_name,
            total=stale_total,
        )
        notes.append(text)
    return notes
