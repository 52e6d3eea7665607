"""`CountFold`: folds a storm's snapshots and tickets, in time order, into a `CountState`.

Imports store checkpoints, so that a fold starts near the requested time. A checkpoint applies only
while its digest matches the cells and the counts up to its time. A correction, an undo or a late
file therefore only costs time, because the fold then starts from an earlier checkpoint.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.db.tables import DataPartition
from app.ingest.time_text import HOUR_SECONDS
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.dropouts import REGION_LEVELS, find_dropouts
from app.tasks.storms.counts.schemas import STATE_CHECKPOINT, CheckpointMetadata, TicketsMetadata
from app.tasks.storms.counts.snapshots import SnapshotSource, distribute_listings
from app.tasks.storms.counts.sources import CountSources, compute_digest, compute_partition_key
from app.tasks.storms.counts.state import CountState, to_seconds
from app.tasks.storms.counts.ticket_log import TicketLog
from app.tasks.storms.counts.tickets import attribute_tickets, merge_tickets
from app.tasks.storms.repository import StormRepository

FOLD_VERSION = 1
"""Increase this if the same counts would give another state, so that old checkpoints are unused."""
SNAPSHOT_PRECEDENCE_HOURS = 6
"""For this long, a snapshot's count of a segment takes precedence over the sum of its tickets."""


@dataclass(frozen=True)
class CountFold:
    """A position is an index into `times`. Position -1 is before the first count."""

    repository: StormRepository
    storm_name: str
    sources: CountSources

    @cached_property
    def index(self) -> AreaIndex:
        return AreaIndex(self.repository)

    @cached_property
    def snapshots(self) -> SnapshotSource:
        return SnapshotSource(self.index, self.sources.snapshots)

    @cached_property
    def ticket_log(self) -> TicketLog | None:
        if not self.sources.tickets:
            return None

        def select_tickets() -> pd.DataFrame:
            tickets = merge_tickets(self.repository, self.sources.tickets)
            tickets["storm"] = attribute_tickets(self.repository, tickets, self.sources.tracks)
            return tickets[tickets["storm"] == self.storm_name].reset_index(drop=True)

        key = ("tickets", self.storm_name, self.sources.digest, self.repository.territory_digest)
        tickets = self.repository.get_derived(key, select_tickets)
        if tickets.empty:
            return None
        # A later file that does not close a ticket shows that it was still open.
        metadata = [partition.get_metadata(TicketsMetadata) for partition in self.sources.tickets]
        return TicketLog(
            self.index, tickets, pd.Timestamp(max(item.last_hour for item in metadata))
        )

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        times = pd.DatetimeIndex(sorted(self.snapshots.positions_by_time)).as_unit("us")
        if self.ticket_log:
            times = pd.DatetimeIndex(times.union(self.ticket_log.hours.as_unit("us")))
        return times

    def find_position(self, time: pd.Timestamp) -> int:
        """Return the position of the last count up to and including `time`."""
        return int((self.times <= time).sum()) - 1

    def compute_digest(self, position: int) -> str:
        """Return a hash of everything that the state at `position` depends on."""
        time = self.times[position]
        snapshots = zip(self.snapshots.partitions, self.snapshots.metadata, strict=True)
        return compute_digest(
            [
                FOLD_VERSION,
                self.repository.territory_digest,
                time,
                self.ticket_log.compute_key_until(time) if self.ticket_log else "",
                *(
                    compute_partition_key(item)
                    for item, metadata in snapshots
                    if metadata.times[0] <= time
                ),
            ]
        )

    def iter_checkpoints(
        self, partition_type: str, max_position: int
    ) -> Iterator[tuple[int, DataPartition]]:
        """Yield the valid checkpoints up to `max_position` with their positions, latest first."""
        stored = {
            partition.get_metadata(CheckpointMetadata).digest: partition
            for partition in self.sources.checkpoints
            if partition.partition_type == partition_type
        }
        times = [item.get_metadata(CheckpointMetadata).time for item in stored.values()]
        for position in np.flatnonzero(self.times[: max_position + 1].isin(times))[::-1]:
            if partition := stored.get(self.compute_digest(int(position))):
                yield int(position), partition

    def find_checkpoint(
        self, partition_type: str, max_position: int
    ) -> tuple[int, DataPartition | None]:
        return next(self.iter_checkpoints(partition_type, max_position), (-1, None))

    def load_state(self, position: int) -> CountState:
        """Return the state after the count at `position`, folded from the latest checkpoint."""
        start, checkpoint = self.find_checkpoint(STATE_CHECKPOINT, position)
        frame = self.repository.snapshot.read_frame(checkpoint) if checkpoint else pd.DataFrame()
        state = CountState.from_frame(frame, self.index)
        deque(self.iter_counts(state, start, position), maxlen=0)
        return state

    def read_state(self, position: int) -> CountState:
        """Return a copy of the cached `load_state`."""
        if position < 0:
            return self.load_state(position)
        frame = self.get_state_frame(position, lambda: self.load_state(position).to_frame())
        return CountState.from_frame(frame, self.index)

    def get_state_frame(self, position: int, build: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """Return the cached state at `position`, or cache the result of `build` as that state."""
        return self.repository.get_derived(("state", self.compute_digest(position)), build)

    def iter_counts(
        self, state: CountState, start: int, end: int, *, keep_dropouts: bool = False
    ) -> Iterator[FloatArray]:
        """Advance `state` from position `start` to `end`, and yield the counts at each step.

        A count is NaN if it is unknown, or if it is a dropout and `keep_dropouts` is false.
        """
        times = self.times[start + 1 : end + 1]
        previous_seconds = to_seconds(self.times[max(start, 0)]) if len(times) else 0.0
        for time, listings in zip(times, self.snapshots.iter_listings(times), strict=True):
            seconds = to_seconds(time)
            counts = np.full(len(state.out_now), np.nan)
            if listings:
                counts, out_so_far = distribute_listings(self.index, state, listings)
                if not keep_dropouts:
                    is_zero_stated = any(listing.is_zero_stated for listing in listings)
                    levels = () if is_zero_stated else REGION_LEVELS
                    interval = (previous_seconds, seconds)
                    counts[find_dropouts(self.index, state, interval, counts, levels)] = np.nan
                np.fmax(state.out_so_far, out_so_far, out=state.out_so_far)
                np.copyto(state.snapshot_at, seconds, where=~np.isnan(counts))
            if self.ticket_log and time in self.ticket_log.hours:
                snapshot_age_hours = (seconds - state.snapshot_at) / HOUR_SECONDS
                has_snapshot = snapshot_age_hours < SNAPSHOT_PRECEDENCE_HOURS
                np.copyto(counts, self.ticket_log.sum_open(time), where=~has_snapshot)
            state.record_counts(seconds, counts)
            previous_seconds = seconds
            yield counts

    def count_interrupted(self, state: CountState, position: int) -> FloatArray:
        """Return each segment's customers who have lost power, given the `state` at `position`."""
        counts = np.fmax(state.out_so_far, state.peak)
        if self.ticket_log and position >= 0 and self.times[position] >= self.ticket_log.hours[0]:
            counts = np.fmax(counts, self.ticket_log.count_interrupted(self.times[position]))
        return counts

    def compute_outcome(self) -> FloatArray:
        """Return each cell's customers who have lost power, or NaN if it was never counted."""
        last_position = len(self.times) - 1

        def sum_by_cell() -> FloatArray:
            counts = self.count_interrupted(self.read_state(last_position), last_position)
            cells = self.index.get_level("cell")
            is_counted = cells.sum(np.isfinite(counts).astype(float)) > 0
            return np.where(is_counted, cells.sum(np.nan_to_num(counts)).round(6), np.nan)

        key = ("outcome", self.compute_digest(last_position))
        return self.repository.get_derived(key, sum_by_cell)
