"""The rule for a storm's phase, which the Storms page, the Overview, the API and reports share.

Times are local. A storm advances with its data, so a drill with old dates has the same phases.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import numpy as np
import pandas as pd

from app.core.clock import get_current_time, get_local_time
from app.cyclone.field import GALE_MS, STORM_MS, compute_wind_speeds
from app.cyclone.track import Track
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import Storm
from app.tasks.storms.timeline import (
    list_latest_track_sources,
    read_track_so_far,
    sort_bulletins,
)

BACKGROUND_OUTAGE_RATE = 0.005
"""Up to this fraction of the customers can be out on a day without a storm."""
EARLY_OUTAGE_RATE = 0.02
"""From this outage rate, a storm is under way even if its track says that the wind has not come."""
RESTORING_SHARE = 0.1
"""Without a track, the fraction of the peak that must be restored for the storm to have passed."""
MAJORITY_SHARE = 0.5
HISTORY_SHARE = 0.9
CLOSED_SHARE = 0.99
RESIDUAL_OUTAGE_RATE = 0.0005
"""An outage rate that an outage system seldom falls below."""
FEED_TIMEOUT = timedelta(days=3)
MAX_SAMPLED_CELLS = 200
WEAK_WIND_RATIO = 0.9
"""Replaces either threshold of `WindPeriod` for a weak storm, as a fraction of its top wind."""


class Phase(StrEnum):
    APPROACHING = "approaching"
    UNDER_WAY = "under_way"
    RESTORING = "restoring"
    CLOSED = "closed"

    @property
    def label(self) -> LazyText:
        return _LABELS[self]


_LABELS = {
    Phase.APPROACHING: LazyText("Approaching"),
    Phase.UNDER_WAY: LazyText("Under way"),
    Phase.RESTORING: LazyText("Restoring"),
    Phase.CLOSED: LazyText("Closed"),
}


@dataclass(frozen=True)
class WindPeriod:
    """From the first storm-force wind in the territory to its last gale, by the newest track."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class CountTotals:
    """The territory's live counts: the newest, and the highest."""

    counted_at: datetime
    out_now: float
    peak_at: datetime
    peak: float
    customers: float

    @property
    def restored_share(self) -> float:
        return 1 - self.out_now / self.peak if self.peak else 0.0


@dataclass(frozen=True)
class StormProgress:
    """What a storm's phase is derived from."""

    totals: CountTotals | None = None
    wind: WindPeriod | None = None
    issue_time: datetime | None = None
    """That of the newest track."""
    has_bulletin: bool = False
    has_feed_ended: bool = False


def classify_phase(progress: StormProgress) -> Phase:
    """Return the phase of a storm that has no final counts."""
    totals = progress.totals
    wind = progress.wind
    times = [time for time in (progress.issue_time, totals and totals.counted_at) if time]
    peak_rate = totals.peak / max(totals.customers, 1) if totals else 0
    if wind is None:
        if totals is None or (progress.has_bulletin and peak_rate <= BACKGROUND_OUTAGE_RATE):
            return Phase.APPROACHING
        has_passed = totals.restored_share >= RESTORING_SHARE
    else:
        if max(times) < wind.start and peak_rate < EARLY_OUTAGE_RATE:
            return Phase.APPROACHING
        is_rising = totals is not None and totals.peak > 0 and totals.peak_at >= max(times)
        has_passed = max(times) >= wind.end and not is_rising
    if totals is None:
        return Phase.RESTORING if has_passed else Phase.UNDER_WAY
    if progress.has_feed_ended and totals.restored_share >= MAJORITY_SHARE:
        return Phase.CLOSED
    if not has_passed:
        return Phase.UNDER_WAY
    # A count from before the wind's end says nothing about the outages that the wind then caused.
    is_recent = wind is None or totals.counted_at >= wind.end
    is_residual = totals.out_now <= RESIDUAL_OUTAGE_RATE * totals.customers
    is_restored = is_residual or totals.restored_share >= CLOSED_SHARE
    return Phase.CLOSED if is_recent and is_restored else Phase.RESTORING


def find_phase(repository: StormRepository, storm: Storm) -> Phase:
    """Return the phase of `storm` in the snapshot of `repository`."""
    if storm.final_counts:
        return Phase.CLOSED
    if not repository.has_cells:
        return Phase.APPROACHING
    totals = read_count_totals(storm)
    tracks = sort_bulletins([], storm.tracks)
    metadata = tracks[-1].get_metadata(TrackMetadata) if tracks else None
    progress = StormProgress(
        totals=totals,
        wind=find_wind_period(repository, storm),
        issue_time=datetime.fromisoformat(metadata.issue_time) if metadata else None,
        has_bulletin=bool(storm.bulletins),
        has_feed_ended=totals is not None and _has_feed_ended(repository, storm, totals),
    )
    return classify_phase(progress)


def read_count_totals(storm: Storm) -> CountTotals | None:
    """Return None if `storm` has no live counts."""
    summary = storm.count_summary
    if summary is None:
        return None
    return CountTotals(
        counted_at=summary.last_time,
        out_now=summary.last_total,
        peak_at=summary.peak_at,
        peak=summary.peak_total,
        customers=summary.customer_count,
    )


def find_wind_period(repository: StormRepository, storm: Storm) -> WindPeriod | None:
    """Return None if `storm` has no track."""
    if not storm.tracks:
        return None
    sources = list_latest_track_sources(storm.tracks)
    key = ("wind period", repository.territory_digest, *(source.digest for source in sources))
    return repository.get_derived(key, lambda: _compute_wind_period(repository, sources))


def _compute_wind_period(
    repository: StormRepository, sources: Sequence[DataPartition]
) -> WindPeriod:
    track = Track.from_fixes(read_track_so_far(repository.snapshot, sources))
    cells = repository.locations[:: len(repository.locations) // MAX_SAMPLED_CELLS + 1]
    speeds = compute_wind_speeds(track, cells["lon"].to_numpy(), cells["lat"].to_numpy())
    max_speeds = speeds.max(axis=1)
    times = pd.DatetimeIndex(np.unique(track.time))
    weak_wind_ms = WEAK_WIND_RATIO * max_speeds.max()
    return WindPeriod(
        start=times[max_speeds >= min(STORM_MS, weak_wind_ms)][0],
        end=times[max_speeds >= min(GALE_MS, weak_wind_ms)][-1],
    )


def _has_feed_ended(repository: StormRepository, storm: Storm, totals: CountTotals) -> bool:
    """Return whether no further count is expected.

    Old counts that are still being imported are a replay, which goes on until `HISTORY_SHARE`.
    """
    snapshot = repository.snapshot
    if get_local_time(snapshot.territory.timezone) - totals.counted_at < FEED_TIMEOUT:
        return False
    if totals.restored_share >= HISTORY_SHARE:
        return True
    imported_at = max(partition.import_time for partition in storm.count_sources.counts)
    return get_current_time() - imported_at >= FEED_TIMEOUT
