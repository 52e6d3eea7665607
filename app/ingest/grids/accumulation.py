"""Conversion of accumulated amounts and of rates, such as rain, to intervals that do not overlap.

Times are in seconds, and arrays of values have the shape (steps, points).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.ingest.aggregation import MIN_RUNNING_TOTAL_STEPS
from app.ingest.time_text import HOUR_SECONDS

BUCKET_HOURS = (24, 12, 6, 3)
"""The periods after which models reset their accumulations."""
MIN_BUCKET_PAIRS = 3
PACKING_TOLERANCE = 0.07
RELATIVE_PACKING_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Intervals:
    """Ascending intervals, with the mean rate per second in each."""

    starts: IntArray
    ends: IntArray
    rates: FloatArray

    @classmethod
    def from_amounts(cls, starts: IntArray, ends: IntArray, amounts: FloatArray) -> Self:
        """Difference `amounts` whose intervals may overlap, as running totals and buckets do."""
        totals: dict[int, FloatArray] = {}
        pieces: list[tuple[int, int, FloatArray]] = []
        total: FloatArray = np.zeros(amounts.shape[1])
        for index in np.lexsort([starts, ends]):
            start = int(starts[index])
            end = int(ends[index])
            last_end = pieces[-1][1] if pieces else start
            if end <= max(start, last_end):
                continue
            if start >= last_end:
                totals[start] = total
            if start in totals:
                increment: FloatArray = totals[start] + amounts[index] - total
            else:  # It starts inside an earlier interval, so only its mean rate is known.
                increment = amounts[index] * (end - last_end) / (end - start)
            total = total + np.nan_to_num(increment)
            totals[end] = total
            start = max(start, last_end)
            pieces.append((start, end, increment / (end - start)))
        return cls(
            np.array([piece[0] for piece in pieces], np.int64),
            np.array([piece[1] for piece in pieces], np.int64),
            np.reshape([piece[2] for piece in pieces], (len(pieces), len(total))),
        )

    @classmethod
    def from_instant_rates(cls, times: IntArray, rates: FloatArray) -> Self:
        """Integrate `rates` by the trapezoid rule."""
        return cls(times[:-1], times[1:], (rates[:-1] + rates[1:]) / 2)

    @classmethod
    def merge_runs(cls, runs: Sequence[Intervals]) -> Self:
        """Combine `runs`, each of which replaces the earlier ones where it has values."""
        bounds = np.unique(np.concatenate([np.append(run.starts, run.ends) for run in runs]))
        starts: IntArray = bounds[:-1]
        rates = np.full((len(starts), runs[0].rates.shape[1]), np.nan)
        is_covered = np.zeros(len(starts), bool)
        for run in runs:
            for start, end, rate in zip(run.starts, run.ends, run.rates, strict=True):
                indices = slice(*np.searchsorted(bounds, [start, end]))
                rates[indices] = rate
                is_covered[indices] = True
        return cls(starts[is_covered], bounds[1:][is_covered], rates[is_covered])

    def compute_totals(self, times: IntArray) -> FloatArray:
        """Return the amount up to each of `times`. It is NaN at a point that has no value."""
        durations: IntArray = self.ends - self.starts
        rates: FloatArray = np.nan_to_num(self.rates)
        sums: FloatArray = np.cumsum(rates * durations[:, None], axis=0)
        indices = self._find_indices(times)
        remaining: IntArray = self.ends[indices] - times
        remaining = remaining.clip(0, durations[indices])
        totals: FloatArray = sums[indices] - rates[indices] * remaining[:, None]
        return np.where(np.isnan(self.rates).all(axis=0), np.nan, totals)

    def compute_amounts(self, starts: IntArray, ends: IntArray) -> FloatArray:
        """Return the amount in each of other intervals. Packing errors cannot make it negative."""
        amounts: FloatArray = self.compute_totals(ends) - self.compute_totals(starts)
        return amounts.clip(min=0)

    def contains_times(self, times: IntArray) -> NDArray[np.bool_]:
        """Return whether each of `times` is inside an interval, or at its end."""
        indices = self._find_indices(times)
        return np.asarray((self.starts[indices] < times) & (times <= self.ends[indices]))

    def _find_indices(self, times: IntArray) -> IntArray:
        """Return the first interval that ends at or after each of `times`, or else the last."""
        return np.asarray(self.ends[:-1].searchsorted(times))


def infer_start_times(
    times: IntArray, amounts: FloatArray, issue_time: int | None, *, is_step_sum: bool
) -> IntArray:
    """Return the start of each interval of `amounts`, for a file that states only their ends.

    They are a running total if no point ever falls, and buckets if points fall only at the start
    of a period in `BUCKET_HOURS`. If the file calls them sums over steps, that takes more steps.
    """
    first_step = times[1] - times[0] if len(times) > 1 else HOUR_SECONDS
    first_start = int(times[0] - first_step)
    run_start = issue_time if issue_time is not None and issue_time < times[0] else first_start
    filled: FloatArray = pd.DataFrame(amounts).ffill().fillna(0).to_numpy()
    tolerance = max(PACKING_TOLERANCE, RELATIVE_PACKING_TOLERANCE * filled.max())
    changes: FloatArray = np.diff(filled, axis=0)
    falls: NDArray[np.bool_] = changes.min(axis=1) < -tolerance
    rises: NDArray[np.bool_] = changes.max(axis=1) > tolerance
    # After a step with no amount, a running total and a sum over one step are the same.
    is_evidence: NDArray[np.bool_] = filled[:-1].max(axis=1) > tolerance
    candidates = [(np.full(len(times), run_start), 1)]
    for hours in BUCKET_HOURS:
        period = hours * HOUR_SECONDS
        candidates.append(((times - 1) // period * period, MIN_BUCKET_PAIRS))
    for starts, min_pair_count in candidates:
        is_pair: NDArray[np.bool_] = starts[1:] == starts[:-1]
        if falls[is_pair].any() or not rises[is_pair].any():
            continue
        if is_step_sum and rises[is_pair].sum() < MIN_RUNNING_TOTAL_STEPS:
            continue
        if is_evidence[is_pair].sum() >= min_pair_count:
            return starts
    return np.append(first_start, times[:-1])
