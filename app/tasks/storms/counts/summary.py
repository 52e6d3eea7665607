"""Summarizes a storm's live counts, and decides whether they make the storm history."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from hashlib import sha256

from app.db.tables import DataPartition
from app.tasks.storms.counts.area_sums import get_base_sums
from app.tasks.storms.counts.fold import CountFold
from app.tasks.storms.counts.passage import find_arrival_time
from app.tasks.storms.counts.schemas import CountSummary
from app.tasks.storms.counts.sources import CountSources
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import LIVE_OUTCOME, Storm

RESTORED_RATIO = 0.1
MAJOR_OUTAGE_RATE = 0.02
"""A peak below this part of the customers may be an ordinary fault, or an outer band's."""
MIN_TIME_AFTER_ARRIVAL = timedelta(hours=12)
MIN_TIME_AFTER_PEAK = timedelta(days=3)


def compute_summary(fold: CountFold) -> CountSummary | None:
    """Return None if there are no counts, because every ticket belongs to another storm."""
    if fold.times.empty:
        return None
    totals = get_base_sums(fold).sum(axis=1).round(6)
    return CountSummary(
        digest=fold.sources.digest,
        outcome_digest=sha256(fold.compute_outcome().tobytes()).hexdigest(),
        last_time=fold.times[-1],
        last_total=totals[-1],
        peak_at=fold.times[int(totals.argmax())],
        peak_total=totals.max(),
        customer_count=fold.index.segment_customers.sum(),
    )


def is_restored(repository: StormRepository, storm_name: str, summary: CountSummary) -> bool:
    """Return whether the total has fallen under a tenth of its peak, after the storm arrived."""
    if summary.last_total >= RESTORED_RATIO * summary.peak_total:
        return False
    is_major = summary.peak_total >= MAJOR_OUTAGE_RATE * summary.customer_count
    is_long_after_peak = summary.last_time - summary.peak_at >= MIN_TIME_AFTER_PEAK
    if is_major and is_long_after_peak:
        return True
    tracks = repository.tracks_by_storm.get(storm_name)
    if not tracks:
        return is_major or is_long_after_peak
    time_after_arrival = summary.last_time - find_arrival_time(repository, tracks)
    return time_after_arrival >= (timedelta(0) if is_major else MIN_TIME_AFTER_ARRIVAL)


def attach_counts(repository: StormRepository, storm: Storm, sources: CountSources) -> Storm:
    """Return `storm` with its live counts. Rows are read only if no stored summary applies."""
    summary = sources.find_stored_summary(storm.name) or repository.get_derived(
        ("summary", storm.name, sources.digest, repository.territory_digest),
        partial(compute_summary, CountFold(repository, storm.name, sources)),
    )
    if summary is None:
        return storm
    storm = replace(
        storm,
        count_sources=sources,
        count_summary=summary,
        is_restored=is_restored(repository, storm.name, summary),
    )
    if storm.outcomes or not storm.is_restored:
        return storm
    outcome = DataPartition(
        id=max(partition.id for partition in sources.counts),
        partition_type=LIVE_OUTCOME,
        subject=storm.name,
        digest=summary.outcome_digest,
    )
    return replace(storm, outcomes=[outcome])
