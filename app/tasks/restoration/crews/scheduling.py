"""Assigns whole crews to areas, shift by shift. Times are in hours after the forecast's origin.

Each area's work is cut into crew-shifts: the work of one crew in one shift. They all take the same
time and have a fixed order, so an additional crew never delays any of them.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray

HORIZON_DAYS = 90
MAX_SHIFT_HOURS = 4
"""A longer working day is divided, so that an area that becomes safe does not wait a whole day."""
UNSCHEDULED = -1
DECIMALS = 6
"""Values that agree to this many decimals are equal."""

type IndexArray = NDArray[np.intp]


@dataclass(frozen=True)
class Shifts:
    start_h: FloatArray
    """In ascending order."""
    length_h: float

    @classmethod
    def from_working_day(cls, origin_hour: float, start_hour: float, hours_per_day: float) -> Self:
        """Return the shifts that start from the origin on. Both `*_hour` are times of day."""
        shifts_per_day = math.ceil(hours_per_day / MAX_SHIFT_HOURS)
        length_h = hours_per_day / shifts_per_day
        day_starts = np.arange(-1, HORIZON_DAYS + 1) * 24.0 + start_hour - origin_hour
        start_h = np.add.outer(day_starts, np.arange(shifts_per_day) * length_h).ravel()
        start_h = start_h.round(DECIMALS)
        return cls(start_h[(start_h >= 0) & (start_h < HORIZON_DAYS * 24)], length_h)

    def find_first(self, hours: FloatArray) -> IndexArray:
        """Return the first shift that starts at or after each of `hours`, or the shift count."""
        return np.searchsorted(self.start_h, hours.round(DECIMALS))

    def count_crews(self, crew_counts: IndexArray, available_h: FloatArray) -> IndexArray:
        """Return the crews of each shift, given groups that arrive at `available_h`."""
        shift_count = len(self.start_h)
        arrivals = np.bincount(self.find_first(available_h), crew_counts, shift_count + 1)
        return arrivals[:shift_count].cumsum().astype(np.intp)


@dataclass(frozen=True)
class Jobs:
    """Repair work. One element is a job, or a group of similar jobs in one area."""

    area_indices: IndexArray
    customers: FloatArray
    """The customers that the work restores."""
    crew_hours: FloatArray
    """Positive."""
    priorities: FloatArray
    """The lowest comes first. It is infinite for work that serves no critical site."""


@dataclass(frozen=True)
class WorkQueue:
    """Crew-shifts, in the order in which they get a crew."""

    shifts: Shifts
    area_indices: IndexArray
    customers: FloatArray
    first_shifts: IndexArray
    """The first shift in which the area can be worked."""

    @classmethod
    def from_jobs(cls, jobs: Jobs, ready_h: FloatArray, shifts: Shifts) -> Self:
        """Order the work by priority, and then by customers per crew-hour.

        `ready_h` is the time from which each area can be worked, and may be infinite. Equal work is
        interleaved, so that areas get crews in proportion to their work.
        """
        area_count = len(ready_h)
        order = np.lexsort((-jobs.customers / jobs.crew_hours, jobs.priorities, jobs.area_indices))
        hours_axis = np.append(0, jobs.crew_hours[order].cumsum())
        customers_axis = np.append(0, jobs.customers[order].cumsum())
        bounds = hours_axis[np.searchsorted(jobs.area_indices[order], np.arange(area_count + 1))]
        sizes = np.ceil((np.diff(bounds) / shifts.length_h).round(DECIMALS)).astype(np.intp)
        sizes = np.maximum(sizes, np.diff(bounds) > 0)

        area_indices = np.repeat(np.arange(area_count), sizes)
        positions = np.arange(len(area_indices)) - (sizes.cumsum() - sizes)[area_indices]
        starts = bounds[area_indices] + positions * shifts.length_h
        ends = np.minimum(starts + shifts.length_h, bounds[area_indices + 1])
        customers = np.diff(np.interp([starts, ends], hours_axis, customers_axis), axis=0)[0]
        first_jobs = np.searchsorted(hours_axis.round(DECIMALS), starts.round(DECIMALS), "right")
        priorities = jobs.priorities[order][np.minimum(first_jobs, len(order)) - 1]
        # The running minimum keeps each area's crew-shifts in their own order.
        yields = pd.Series(customers.round(DECIMALS - 2)).groupby([area_indices, priorities])
        progress = (positions + 0.5) / sizes[area_indices]
        ranking = np.lexsort((progress, -yields.cummin().to_numpy(), priorities))
        area_indices = area_indices[ranking]
        return cls(
            shifts, area_indices, customers[ranking], shifts.find_first(ready_h)[area_indices]
        )

    def assign_shifts(self, crew_counts: IndexArray | int) -> IndexArray:
        """Return the shift of each crew-shift, or `UNSCHEDULED`, given the crews of each shift."""
        assigned = np.full(len(self.area_indices), UNSCHEDULED)
        release_shifts = set(np.unique(self.first_shifts).tolist())
        backlog = np.zeros(0, np.intp)
        for shift, crew_count in enumerate(np.broadcast_to(crew_counts, len(self.shifts.start_h))):
            if shift in release_shifts:
                backlog = np.flatnonzero((self.first_shifts <= shift) & (assigned == UNSCHEDULED))
            assigned[backlog[:crew_count]] = shift
            backlog = backlog[crew_count:]
        return assigned


@dataclass(frozen=True)
class Schedule:
    """One element per area and shift that has crews, ordered by area and then by shift."""

    shifts: Shifts
    area_indices: IndexArray
    shift_indices: IndexArray
    crew_counts: IndexArray
    restored: FloatArray
    """The customers restored in the shift."""
    customers_out: FloatArray
    """One element per area: the customers of all its work, scheduled or not."""

    @classmethod
    def from_queue(cls, queue: WorkQueue, assigned: IndexArray, parents: IndexArray) -> Self:
        """Sum the result of `assign_shifts` by `parents`, which maps the queue's areas to these."""
        area_indices = parents[queue.area_indices]
        shift_count = len(queue.shifts.start_h)
        is_scheduled = assigned != UNSCHEDULED
        keys, key_indices, crew_counts = np.unique(
            (area_indices * shift_count + assigned)[is_scheduled],
            return_inverse=True,
            return_counts=True,
        )
        return cls(
            queue.shifts,
            keys // shift_count,
            keys % shift_count,
            crew_counts,
            sum_by_index(key_indices, queue.customers[is_scheduled], len(keys)),
            sum_by_index(area_indices, queue.customers, int(parents.max()) + 1),
        )

    def count_crews_by_area(self, shift: int) -> IndexArray:
        crew_counts = self.crew_counts * (self.shift_indices == shift)
        return sum_by_index(self.area_indices, crew_counts, len(self.customers_out)).astype(np.intp)

    def count_crews_by_shift(self) -> IndexArray:
        shift_count = len(self.shifts.start_h)
        return sum_by_index(self.shift_indices, self.crew_counts, shift_count).astype(np.intp)

    def find_restoration_hours(self, thresholds: FloatArray) -> FloatArray:
        """Return the time at which each area's customers out fall to its threshold.

        It is NaN for an area that starts at or under its threshold, and infinite for one that does
        not reach it. Customers are restored at a constant rate within a shift.
        """
        required = (self.customers_out - thresholds).round(DECIMALS)
        cumulative = pd.Series(self.restored).groupby(self.area_indices).cumsum().to_numpy()
        surplus = (cumulative - required[self.area_indices]).round(DECIMALS - 1)
        rows = np.flatnonzero((surplus >= 0) & (required[self.area_indices] > 0))
        areas, first_rows = np.unique(self.area_indices[rows], return_index=True)
        rows = rows[first_rows]
        restored = self.restored[rows].clip(min=10.0**-DECIMALS)
        fractions = 1 - surplus[rows] / restored
        hours = np.where(required > 0, np.inf, np.nan)
        start_h = self.shifts.start_h[self.shift_indices[rows]]
        hours[areas] = start_h + fractions.clip(0, 1) * self.shifts.length_h
        return hours


def sum_by_index(indices: IndexArray, values: NDArray[np.number], length: int) -> FloatArray:
    return np.asarray(np.bincount(indices, values.astype(np.float64), length), np.float64)


def compute_total_hours(queue: WorkQueue, crew_count: int, threshold: float) -> float:
    """Return `Schedule.find_restoration_hours` for the total, with a constant `crew_count`."""
    parents = np.zeros(queue.area_indices.max(initial=0) + 1, np.intp)
    schedule = Schedule.from_queue(queue, queue.assign_shifts(crew_count), parents)
    return float(schedule.find_restoration_hours(np.array([threshold]))[0])


def find_min_crews(
    queue: WorkQueue, threshold: float, deadline_h: float, max_crews: int
) -> int | None:
    """Return the fewest crews that bring the total down to `threshold` by `deadline_h`.

    Return None if `max_crews` do not.
    """

    def is_on_time(crew_count: int) -> bool:
        hours = compute_total_hours(queue, crew_count, threshold)
        return math.isnan(hours) or round(hours - deadline_h, DECIMALS) <= 0

    candidates = range(min(len(queue.area_indices), max_crews) + 1)
    crew_count = bisect_left(candidates, True, key=is_on_time)
    return crew_count if crew_count in candidates else None
