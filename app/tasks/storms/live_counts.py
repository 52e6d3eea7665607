"""`LiveCounts`: a storm's customers out over time, by segment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import Float32Array, FloatArray
from app.tasks.storms.areas import Areas
from app.tasks.storms.counts import area_sums
from app.tasks.storms.counts.fold import CountFold
from app.tasks.storms.counts.schemas import STATE_CHECKPOINT
from app.tasks.storms.counts.ticket_log import TICKET_COLUMNS
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm


def _to_times(seconds: FloatArray) -> NDArray[np.datetime64]:
    """Convert the times of a `CountState`, in which NaN is a missing time."""
    is_missing = np.isnan(seconds)
    times = (np.where(is_missing, 0, seconds) * 1e6).round().astype(np.int64).view("datetime64[us]")
    times[is_missing] = np.datetime64("NaT", "us")
    return times


@dataclass(frozen=True)
class LiveCounts:
    """Times are local. A result for a time depends on no later count."""

    repository: StormRepository
    storm: Storm

    @cached_property
    def _fold(self) -> CountFold:
        return CountFold(self.repository, self.storm.name, self.storm.count_sources)

    @property
    def times(self) -> pd.DatetimeIndex:
        """The times of the counts, in ascending order. Tickets are summed at each whole hour."""
        return self._fold.times

    @cached_property
    def totals(self) -> pd.Series[float]:
        """The sum of `out_now` at each of `times`."""
        sums = area_sums.get_base_sums(self._fold).sum(axis=1) if len(self.times) else []
        return pd.Series(sums, self.times, float)

    def read_reported(self, times: pd.DatetimeIndex) -> Float32Array:
        """Return the counts at some of `self.times`, of shape (times, segments).

        A segment is NaN at a time at which it was not reported, or its feed had dropped out.
        """
        positions = self.times.get_indexer(times)
        if (positions < 0).any():
            raise KeyError(f"{self.storm.name} has no count at {times[positions < 0][0]}")
        reported = np.empty((len(times), len(self.repository.segments)), np.float32)
        if len(times):
            fold = self._fold
            start, _ = fold.find_checkpoint(STATE_CHECKPOINT, int(positions.min()) - 1)
            steps = fold.iter_counts(fold.load_state(start), start, int(positions.max()))
            for position, counts in enumerate(steps, start + 1):
                reported[positions == position] = counts
        return reported

    def iter_cell_counts(self) -> Iterator[tuple[pd.Timestamp, FloatArray]]:
        """Yield each time with one count per cell, including the zeros of a feed's dropout.

        A cell is NaN if none of its segments was reported. Its other segments keep their counts.
        """
        fold = self._fold
        cells = fold.index.get_level("cell")
        state = fold.load_state(-1)
        steps = fold.iter_counts(state, -1, len(self.times) - 1, keep_dropouts=True)
        for time, counts in zip(self.times, steps, strict=True):
            is_reported = ~np.isnan(counts)
            sums = cells.sum(np.nan_to_num(np.where(is_reported, counts, state.out_now)))
            yield time, np.where(cells.sum(is_reported.astype(float)) > 0, sums, np.nan)

    def read_state(self, time: pd.Timestamp) -> pd.DataFrame:
        """Return one row per segment, from the counts up to and including `time`.

        `out_now` is the latest valid count and `counted_at` its time. `peak` is the highest count
        and `peak_at` the first time of it. All are missing for a segment with no count yet.
        `out_so_far` is the highest `customers_out_so_far`, and is missing if none was given.
        """
        position = self._fold.find_position(time)
        if position == len(self.times) - 1 >= 0:
            area_sums.get_base_sums(self._fold)  # One pass caches both the sums and this state.
        state = self._fold.read_state(position)
        columns = {
            "out_now": state.out_now,
            "counted_at": _to_times(state.counted_at),
            "peak": state.peak,
            "peak_at": _to_times(state.peak_at),
            "out_so_far": state.out_so_far,
        }
        return pd.DataFrame(columns, copy=False)

    def sum_by_area(self, areas: Areas) -> pd.DataFrame:
        """Return the sums of `out_now`, with one row per time and one column per area."""
        sums = area_sums.sum_by_area(self._fold, areas)
        return pd.DataFrame(sums, self.times, areas.names, copy=False)


def read_tickets(repository: StormRepository, storm: Storm | None = None) -> pd.DataFrame:
    """Return `storm`, `segment` and `TICKET_COLUMNS` for the tickets of one storm, or of all.

    `segment` is a position in `repository.segments`. A ticket for a feeder or another area is at
    the largest segment of it. `time_on` and `duration_h` are missing for an open ticket.
    """
    logs = (
        CountFold(repository, item.name, item.count_sources).ticket_log
        for item in ([storm] if storm else repository.storms)
    )
    frames = [log.locate_tickets() for log in logs if log]
    if not frames:
        return pd.DataFrame(columns=["storm", *TICKET_COLUMNS, "segment"])
    return pd.concat(frames, ignore_index=True)
