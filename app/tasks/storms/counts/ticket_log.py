"""`TicketLog`: the customers out that one storm's tickets add up to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.tasks.storms.counts.area_index import AreaIndex
from app.tasks.storms.counts.schemas import CountLevel
from app.tasks.storms.counts.snapshots import find_area_rows, list_levels_in
from app.tasks.storms.counts.state import to_seconds

TICKET_COLUMNS = ["ticket_id", "time_off", "time_on", "duration_h", "customers", "cause"]


@dataclass(frozen=True)
class _LevelTickets:
    """The tickets that are reported by one level. Times are in seconds."""

    level: CountLevel
    rows: NDArray[np.intp]
    area_rows: NDArray[np.intp]
    customers: FloatArray
    time_off: FloatArray
    time_on: FloatArray
    """Infinite for an open ticket."""


@dataclass(frozen=True)
class TicketLog:
    index: AreaIndex
    tickets: pd.DataFrame
    """Rows of `merge_tickets`, of which there is at least one."""
    last_hour: pd.Timestamp
    """The hour until which an open ticket counts."""

    @cached_property
    def hours(self) -> pd.DatetimeIndex:
        """The whole hours that the log covers, until its last ticket is closed."""
        time_on = self.tickets["time_on"]
        end = self.last_hour
        if time_on.notna().all():
            end = min(end, time_on.max().ceil("h"))
        return pd.date_range(min(self.tickets["time_off"].min().ceil("h"), end), end, freq="h")

    @cached_property
    def _levels(self) -> list[_LevelTickets]:
        tickets = self.tickets
        levels = tickets["level"].to_numpy(np.int8)
        area_rows = find_area_rows(self.index, tickets)
        time_off, time_on = (
            np.asarray((tickets[name] - pd.Timestamp(0)).dt.total_seconds().fillna(np.inf), float)
            for name in ("time_off", "time_on")
        )
        customers = tickets["customers"].to_numpy(np.float64)
        rows_by_level = (
            (level, np.flatnonzero(mask & (area_rows >= 0)))
            for level, mask in list_levels_in(levels)
        )
        return [
            _LevelTickets(
                level, rows, area_rows[rows], customers[rows], time_off[rows], time_on[rows]
            )
            for level, rows in rows_by_level
            if len(rows)
        ]

    @cached_property
    def _event_hashes(self) -> pd.Series[int]:
        """A hash for each ticket's start and end, indexed by the time of that event."""
        values = self.tickets[["level", "area", "customers", "time_off"]]
        end_values = values.assign(time_on=self.tickets["time_on"])
        return pd.concat(
            pd.util.hash_pandas_object(frame, index=False).set_axis(pd.Index(frame[name]))
            for frame, name in ((values, "time_off"), (end_values, "time_on"))
        )

    def compute_key_until(self, time: pd.Timestamp) -> str:
        """Return a key for the hourly sums up to `time`, which no later event changes."""
        hours = self.hours[self.hours <= time]
        if hours.empty:
            return ""
        hashes = self._event_hashes
        return f"{hours[0]} {hours[-1]} {hashes[hashes.index <= time].to_numpy().sum()}"

    def sum_open(self, time: pd.Timestamp) -> FloatArray:
        """Return each segment's customers out at `time`."""
        seconds = to_seconds(time)
        counts = []
        for tickets in self._levels:
            is_open = (tickets.time_off <= seconds) & (seconds < tickets.time_on)
            area_count = len(self.index.get_names(tickets.level))
            sums = np.bincount(tickets.area_rows[is_open], tickets.customers[is_open], area_count)
            counts.append(self._distribute(tickets, is_open, sums.astype(np.float64)))
        return self._combine(counts)

    def count_interrupted(self, time: pd.Timestamp) -> FloatArray:
        """Return each segment's customers who have lost power up to `time`.

        A transformer counts once. The tickets of a larger area do not say which of its customers
        they cover, so that area counts the most that were out at one time.
        """
        counts = []
        for tickets in self._levels:
            has_started = tickets.time_off <= to_seconds(time)
            events = pd.DataFrame(
                {
                    "area_row": np.tile(tickets.area_rows, 2),
                    "time": np.concatenate([tickets.time_off, tickets.time_on]),
                    "change": np.concatenate([tickets.customers, -tickets.customers]),
                }
            )[np.tile(has_started, 2)]
            changes = events.groupby(["area_row", "time"])["change"].sum()
            peaks = changes.groupby("area_row").cumsum().groupby("area_row").max()
            area_range = range(len(self.index.get_names(tickets.level)))
            sums = peaks.reindex(area_range, fill_value=0).to_numpy(np.float64)
            counts.append(self._distribute(tickets, has_started, sums))
        return self._combine(counts)

    def _distribute(
        self, tickets: _LevelTickets, is_included: NDArray[np.bool_], sums: FloatArray
    ) -> FloatArray:
        """Convert the `sums` by area of the included `tickets` to counts by segment."""
        if tickets.level in ("transformer", "feeder"):
            # Overlapping tickets on the same equipment cover the same customers.
            largest = np.zeros(len(sums))
            np.maximum.at(largest, tickets.area_rows[is_included], tickets.customers[is_included])
            if tickets.level == "transformer":
                return self.index.sum_transformers(largest)
            sums = np.minimum(sums, np.maximum(largest, self.index.get_customers("feeder")))
        return self.index.get_level(tickets.level).distribute(sums)

    def _combine(self, counts: list[FloatArray]) -> FloatArray:
        """Add the `counts` of several levels. A transformer on a tripped feeder counts once."""
        if len(counts) == 1:
            return counts[0]
        customers = self.index.segment_customers
        limit: FloatArray = np.max([customers, *counts], axis=0)
        total: FloatArray = np.sum(counts, axis=0) if counts else np.zeros(len(customers))
        return np.minimum(total, limit)

    def locate_tickets(self) -> pd.DataFrame:
        """Return `TICKET_COLUMNS` with `segment`, the largest one in each ticket's area."""
        segment_rows = np.full(len(self.tickets), -1)
        for tickets in self._levels:
            if tickets.level == "transformer":
                largest_segments = self.index.transformers["segment_row"].to_numpy()
            else:
                largest_segments = self.index.get_level(tickets.level).largest_segments
            segment_rows[tickets.rows] = largest_segments[tickets.area_rows]
        located = self.tickets[["storm", *TICKET_COLUMNS]].assign(segment=segment_rows)
        return located[segment_rows >= 0].reset_index(drop=True)
