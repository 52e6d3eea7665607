"""The stored tickets, as an export and as the Data page lists them."""

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.services.file_type import CoverageEntry
from app.services.snapshot import Snapshot
from app.tasks.storms.counts.schemas import TICKETS
from app.tasks.storms.counts.snapshots import list_levels_in
from app.tasks.storms.counts.tickets import attribute_tickets, merge_tickets
from app.tasks.storms.importers.area_matching import LEVELS_BY_COLUMN
from app.tasks.storms.importers.live_columns import (
    OUTAGE_TYPE,
)
from app.tasks.storms.repository import StormRepository


def describe_tickets(rows: pd.DataFrame) -> LazyText:
    return LazyText(
        "Tickets: {count:,}, of which {open_count:,} are open.",
        count=len(rows),
        open_count=int(rows["time_on"].isna().sum()),
    )


def attribute_to_storms(repository: StormRepository, tickets: pd.DataFrame) -> pd.DataFrame:
    tracks = [track for tracks in repository.tracks_by_storm.values() for track in tracks]
    return tickets.assign(storm=attribute_tickets(repository, tickets, tracks))


def _read_all_tickets(repository: StormRepository) -> pd.DataFrame | None:
    partitions = repository.snapshot.list_partitions(TICKETS)
    if not partitions or not repository.has_cells:
        return None
    return attribute_to_storms(repository, merge_tickets(repository, partitions))


def export_tickets(snapshot: Snapshot, subject: str | None) -> pd.DataFrame:
    """Return the current version of each ticket. `storm` is blank for one outside any storm."""
    repository = StormRepository(snapshot)
    tickets = _read_all_tickets(repository)
    if tickets is None:
        raise AppError("no_tickets", LazyText("There are no tickets yet. Import them first."))
    if subject:
        tickets = tickets[tickets["storm"] == repository.find_storm(subject).name]
    columns_by_level = {level: name for name, level in reversed(LEVELS_BY_COLUMN.items())}
    areas = {
        columns_by_level[level]: tickets["area"].where(mask)
        for level, mask in list_levels_in(tickets["level"].to_numpy())
    }
    positions = ["lon", "lat"] if tickets["lon"].notna().any() else []
    times = ["time_off", "time_on", "duration_h"]
    columns = ["storm", "ticket_id", *areas, *positions, *times, "customers", "cause"]
    outage_types = np.where(tickets["is_planned"], "planned", "unplanned")
    tickets = tickets.assign(**areas, outage_type=outage_types)
    return tickets.sort_values("time_off", kind="stable")[[*columns, OUTAGE_TYPE.name]]


def list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    tickets = _read_all_tickets(StormRepository(snapshot))
    if tickets is None:
        return []
    return [
        CoverageEntry(
            str(name) or LazyText("Outside any storm"),
            describe_tickets(rows),
        )
        for name, rows in tickets.groupby(tickets["storm"].fillna(""), sort=False)
    ]
