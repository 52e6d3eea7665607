"""Merges stored tickets, and attributes those without a storm name to storms by their dates."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from app.db.tables import DataPartition
from app.tasks.storms.counts.passage import compute_active_distances
from app.tasks.storms.counts.schemas import TicketsMetadata
from app.tasks.storms.repository import StormRepository

UPDATE_RANGE = timedelta(days=31)
"""Tickets with the same id that start farther apart than this are different tickets."""
MAX_RESTORATION = timedelta(days=28)
RESTORED_RATIO = 0.005
"""After its active period, a storm takes new tickets until its total is this part of its peak."""
ROUTINE_OUTAGE_RATE = 0.001
"""The part of the customers that routine faults keep out. A total below it ends any storm."""


def merge_tickets(repository: StormRepository, partitions: Sequence[DataPartition]) -> pd.DataFrame:
    """Return the current rows of the ticket `partitions`, with `storm`.

    A later partition replaces the rows with the same `key`, and keeps their storm if it names none.
    A file that was written before a ticket was closed does not reopen it.
    """
    frames = [
        repository.snapshot.read_frame(partition).assign(
            storm=pd.Series(partition.subject or None, range(partition.row_count), "str"),
            known_at=pd.Timestamp(partition.get_metadata(TicketsMetadata).known_at),
            version=position,
        )
        for position, partition in enumerate(partitions)
    ]
    # Parquet changes the unit of a time, on which the digests of checkpoints must not depend.
    time_types = dict.fromkeys(["time_off", "time_on"], "datetime64[us]")
    rows = pd.concat(frames, ignore_index=True).astype(time_types)
    if len(partitions) == 1:
        return rows.drop(columns=["known_at", "version"])
    by_time = rows.assign(key=pd.factorize(rows["key"])[0]).sort_values(["key", "time_off"])
    is_new_ticket = by_time["key"].diff().ne(0) | (by_time["time_off"].diff() > UPDATE_RANGE)
    ticket_numbers = is_new_ticket.cumsum().sort_index()
    tickets = rows.groupby(ticket_numbers)
    is_outdated = rows["time_on"].isna() & (rows["known_at"] < tickets["time_on"].transform("max"))
    # One file can hold both open and closed rows of a ticket.
    closing_version = rows["version"].where(rows["time_on"].notna())
    is_outdated &= rows["version"] > closing_version.groupby(ticket_numbers).transform("max")
    versions = rows["version"].mask(is_outdated)
    is_current = versions == versions.groupby(ticket_numbers).transform("max")
    rows["storm"] = rows["storm"].fillna(tickets["storm"].transform("last"))
    return rows[is_current].drop(columns=["known_at", "version"]).reset_index(drop=True)


def attribute_tickets(
    repository: StormRepository, tickets: pd.DataFrame, tracks: Sequence[DataPartition]
) -> pd.Series[str]:
    """Return the `storm` of `tickets`, with missing names found from `tracks` where possible.

    A ticket belongs to the nearest storm that is active at its `time_off`. If none is, it belongs
    to the last active one while that storm's restoration continues. A planned outage has no storm.
    """
    faults = tickets[~tickets["is_planned"]]
    return _attribute_faults(repository, faults, tracks).reindex(tickets.index)


def _attribute_faults(
    repository: StormRepository, tickets: pd.DataFrame, tracks: Sequence[DataPartition]
) -> pd.Series[str]:
    names = tickets["storm"]
    if not tracks or names.notna().all():
        return names
    active_distances = {
        name: compute_active_distances(
            repository, [item for item in tracks if item.subject == name]
        )
        for name in sorted({track.subject for track in tracks})
    }
    distances = pd.DataFrame(active_distances).dropna(how="all").sort_index()
    if distances.empty:
        return names
    nearest_storms = distances.idxmin(axis="columns")
    hours = tickets["time_off"].dt.floor("h")
    positions = nearest_storms.index.searchsorted(hours, side="right") - 1
    candidates = pd.Series(nearest_storms.to_numpy()[positions], tickets.index, "str")
    last_active_hours = pd.Series(nearest_storms.index[positions], tickets.index)
    candidates = names.fillna(candidates.where(positions >= 0))
    is_after_period = names.isna() & (hours > last_active_hours)
    routine_total = ROUTINE_OUTAGE_RATE * repository.locations["customers"].sum()
    for name in candidates[is_after_period].dropna().unique():
        is_candidate = candidates == name
        last_active_hour = active_distances[name].index[-1]
        end_time = _find_restoration_end(tickets[is_candidate], last_active_hour, routine_total)
        candidates = candidates.mask(is_candidate & is_after_period & (hours >= end_time))
    return candidates


def _find_restoration_end(
    tickets: pd.DataFrame, last_active_hour: pd.Timestamp, routine_total: float
) -> pd.Timestamp:
    """Return the first hour from `last_active_hour` at which few of `tickets` are still open."""
    customers = tickets["customers"].to_numpy()
    changes = pd.concat(
        [pd.Series(customers, tickets["time_off"]), pd.Series(-customers, tickets["time_on"])]
    )
    totals = changes.groupby(level=0).sum().cumsum()
    hours = pd.date_range(last_active_hour, last_active_hour + MAX_RESTORATION, freq="h")
    peak = float(np.max(totals.loc[:last_active_hour].to_numpy(), initial=0))
    hourly_totals = totals.reindex(hours, method="ffill").fillna(0)
    restored_hours = hours[hourly_totals <= max(RESTORED_RATIO * peak, routine_total)]
    return restored_hours[0] if len(restored_hours) else hours[-1]
