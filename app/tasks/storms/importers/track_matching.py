"""Finds the storms of a best-track archive for which a territory has outage records."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from app.core.names import normalize_name
from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.cyclone.agencies import Cyclone
from app.cyclone.track import wrap_longitude
from app.tasks.storms.counts.passage import LAG_HOURS, LEAD_HOURS, MAX_DISTANCE_KM
from app.tasks.storms.counts.schemas import TICKETS
from app.tasks.storms.counts.summary import MAJOR_OUTAGE_RATE
from app.tasks.storms.counts.tickets import merge_tickets
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import MAX_STORM_DURATION, Storm

CLOSE_DISTANCE_KM = 200
"""A log has ordinary faults on every day. They say something only about a storm this close."""
SECONDARY_CENTER_MARK = "(-)"
"""CMA lists a storm's secondary center as another storm, with this in its name."""


@dataclass(frozen=True)
class _Passage:
    """The period in which a cyclone can have caused outages, in local time."""

    index: int
    name: str
    start: pd.Timestamp
    end: pd.Timestamp
    distance_km: float

    @property
    def dated_name(self) -> str:
        return f"{self.name} {self.start.year}"


def list_positions(cyclones: Sequence[Cyclone]) -> pd.DataFrame:
    """Return the `positions` of `match_cyclones`."""
    rows = [
        (index, fix["time"], fix["lon"], fix["lat"])
        for index, cyclone in enumerate(cyclones)
        for fix in cyclone.fixes.values()
    ]
    return pd.DataFrame(rows, columns=["index", "time", "lon", "lat"])


def match_cyclones(
    repository: StormRepository, cyclones: Sequence[Cyclone], positions: pd.DataFrame
) -> dict[int, str]:
    """Return the storm name of each matching cyclone, by its index in `cyclones`.

    `positions` has a row per fix: `index`, `time` in UTC, `lon` and `lat`. A cyclone matches if it
    came near, and is a stored storm with counts, or was active when tickets with no storm began.
    """
    if not repository.has_cells:
        return {}
    passages = _list_passages(repository, cyclones, positions)
    names: dict[int, str] = {}
    for storm in repository.storms:
        if passage := _find_passage(storm, passages):
            names.setdefault(passage.index, storm.name)
        elif storm.tracks and not storm.count_summary:
            # Only the name links the stored track to the counts, so these may be the right storm.
            for namesake in _list_namesakes(storm, passages):
                names.setdefault(namesake.index, f"{storm.name} {namesake.start.year}")
    used_names = {normalize_name(name) for name in repository.storm_names}
    for passage in _select_by_tickets(repository, passages):
        if passage.index not in names:
            is_reused = normalize_name(passage.name) in used_names
            names[passage.index] = passage.dated_name if is_reused else passage.name
            used_names.add(normalize_name(passage.name))
    return dict(sorted(names.items()))


def _list_passages(
    repository: StormRepository, cyclones: Sequence[Cyclone], positions: pd.DataFrame
) -> list[_Passage]:
    cells = repository.locations
    lon = positions["lon"].to_numpy(float)
    lat = positions["lat"].to_numpy(float)
    center_lon = (cells["lon"].min() + cells["lon"].max()) / 2
    # The distance to the cells' bounding box.
    east_deg: FloatArray = np.abs(wrap_longitude(lon - center_lon)) - np.ptp(cells["lon"]) / 2
    north_deg: FloatArray = lat - lat.clip(cells["lat"].min(), cells["lat"].max())
    east_deg = east_deg.clip(0) * np.cos(np.radians(lat))
    near = positions.assign(distance_km=np.hypot(east_deg, north_deg) * KM_PER_DEGREE)
    near = near[near["distance_km"] <= MAX_DISTANCE_KM]
    times = pd.to_datetime(near["time"], utc=True)
    near["time"] = times.dt.tz_convert(repository.snapshot.territory.timezone).dt.tz_localize(None)
    return [
        _Passage(
            index,
            cyclones[index].name,
            fixes["time"].min() - timedelta(hours=LEAD_HOURS),
            fixes["time"].max() + timedelta(hours=LAG_HOURS),
            fixes["distance_km"].min(),
        )
        for index, fixes in near.groupby("index")
        if isinstance(index, int) and SECONDARY_CENTER_MARK not in cyclones[index].name
    ]


def _list_namesakes(storm: Storm, passages: Sequence[_Passage]) -> list[_Passage]:
    name = normalize_name(storm.name)
    return [
        passage
        for passage in passages
        if name in (normalize_name(passage.name), normalize_name(passage.dated_name))
    ]


def _find_passage(storm: Storm, passages: Sequence[_Passage]) -> _Passage | None:
    """Return the passage of `storm`: by its date if it has one, or else by a name that is unique.

    A date also finds a storm that the utility has named in another language than the agency.
    """
    named = _list_namesakes(storm, passages)
    if storm.count_summary:
        peak_at = storm.count_summary.peak_at
        active = [passage for passage in passages if passage.start <= peak_at <= passage.end]
        return min(active, key=lambda item: (item not in named, item.distance_km), default=None)
    if storm.tracks:
        start = pd.Timestamp(storm.tracks[-1].get_metadata(TrackMetadata).start_time)
        named = [passage for passage in named if abs(passage.start - start) <= MAX_STORM_DURATION]
    return named[0] if len(named) == 1 else None


def _select_by_tickets(repository: StormRepository, passages: Sequence[_Passage]) -> list[_Passage]:
    """Return the passages in which tickets with no storm began: any if close, and else many.

    A distant storm's tickets must exceed the routine faults of a period of the same length.
    """
    partitions = repository.snapshot.list_partitions(TICKETS)
    if not partitions:
        return []
    tickets = merge_tickets(repository, partitions)
    tickets = tickets[tickets["storm"].isna() & ~tickets["is_planned"]]
    routine_daily_total = _estimate_routine_daily_total(tickets, passages)
    major_total = MAJOR_OUTAGE_RATE * repository.locations["customers"].sum()
    selected = []
    for passage in passages:
        total = tickets["customers"][tickets["time_off"].between(passage.start, passage.end)].sum()
        routine_total = routine_daily_total * ((passage.end - passage.start) / pd.Timedelta(days=1))
        if total > (0 if passage.distance_km <= CLOSE_DISTANCE_KM else routine_total + major_total):
            selected.append(passage)
    return selected


def _estimate_routine_daily_total(tickets: pd.DataFrame, passages: Sequence[_Passage]) -> float:
    """Return the median of the customers interrupted per day, outside `passages`."""
    totals = tickets.resample("D", on="time_off")["customers"].sum()
    for passage in passages:
        totals = totals[(totals.index < passage.start.floor("D")) | (totals.index > passage.end)]
    return float(totals.median()) if len(totals) else 0
