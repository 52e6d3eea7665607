"""Finds the partitions that a storm's live counts come from, using only their metadata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256

from app.db.tables import DataPartition
from app.tasks.storms.counts.schemas import (
    OUTAGES,
    TICKETS,
    CountSummary,
    OutagesMetadata,
    SourceMetadata,
    TicketsMetadata,
)
from app.tasks.storms.schemas import TrackMetadata

TRACK_LEAD = timedelta(days=1)
TRACK_REACH = timedelta(days=45)
"""No ticket this long after a storm's last bulletin is attributed to it by its date."""

type TimeRange = tuple[datetime, datetime]


def compute_digest(parts: Iterable[object]) -> str:
    return sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def compute_training_digest(partitions: Iterable[DataPartition]) -> str:
    """Return a hash of the subjects and rows of `partitions`, as model cards store it."""
    content = "".join(partition.subject + partition.digest for partition in partitions)
    return sha256(content.encode()).hexdigest()[:16]


def compute_partition_key(partition: DataPartition) -> str:
    """Return a key for the rows of a snapshot or ticket partition, and for what they mean."""
    meaning: object = partition.import_id  # This dates the provisional counts of release 0.1.0.
    if partition.partition_type == OUTAGES:
        outages = partition.get_metadata(OutagesMetadata)
        meaning = (outages.is_unlisted_zero, outages.is_zero_stated)
    elif partition.partition_type == TICKETS:
        metadata = partition.get_metadata(TicketsMetadata)
        meaning = (partition.subject, metadata.known_at, metadata.last_hour)
    return f"{partition.digest} {meaning}"


@dataclass(frozen=True)
class CountSources:
    """Each sequence is in import order."""

    snapshots: Sequence[DataPartition] = ()
    tickets: Sequence[DataPartition] = ()
    """Those that can hold or update a ticket of the storm."""
    tracks: Sequence[DataPartition] = ()
    """The tracks, of any storm, that decide which of the unnamed tickets are this storm's."""
    checkpoints: Sequence[DataPartition] = ()

    @property
    def counts(self) -> list[DataPartition]:
        return [*self.snapshots, *self.tickets]

    @cached_property
    def digest(self) -> str:
        counts = map(compute_partition_key, self.counts)
        return compute_digest([*counts, *(track.subject + track.digest for track in self.tracks)])

    def find_stored_summary(self, storm_name: str) -> CountSummary | None:
        """Return the summary that an import stored for exactly these sources, if there is one."""
        for partition in [*self.snapshots[-1:], *self.tickets[-1:]]:
            summary = partition.get_metadata(SourceMetadata).summaries.get(storm_name)
            if summary and summary.digest == self.digest:
                return summary
        return None


def _get_ticket_range(partition: DataPartition) -> TimeRange:
    metadata = partition.get_metadata(TicketsMetadata)
    return metadata.first_time_off, metadata.last_time_off


def _get_track_range(tracks: Sequence[DataPartition]) -> TimeRange:
    metadata = [track.get_metadata(TrackMetadata) for track in tracks]
    start = datetime.fromisoformat(min(item.start_time for item in metadata))
    end = datetime.fromisoformat(max(item.issue_time for item in metadata))
    return start - TRACK_LEAD, end + TRACK_REACH


def _has_overlap(first: TimeRange, second: TimeRange) -> bool:
    return first[0] <= second[1] and second[0] <= first[1]


def select_overlapping(
    tickets: Sequence[DataPartition], time_range: TimeRange
) -> list[DataPartition]:
    return [item for item in tickets if _has_overlap(_get_ticket_range(item), time_range)]


def select_ticket_sources(
    storm_name: str,
    tickets: Sequence[DataPartition],
    tracks_by_storm: Mapping[str, Sequence[DataPartition]],
) -> tuple[list[DataPartition], list[DataPartition]]:
    """Return the `tickets` and `tracks` of the storm's `CountSources`."""
    named_tickets = [partition for partition in tickets if partition.subject == storm_name]
    ranges = list(map(_get_ticket_range, named_tickets))
    tracks: list[DataPartition] = []
    unnamed_tickets = [partition for partition in tickets if not partition.subject]
    if unnamed_tickets and storm_name in tracks_by_storm:
        track_range = _get_track_range(tracks_by_storm[storm_name])
        if select_overlapping(unnamed_tickets, track_range):
            ranges.append(track_range)
            for storm_tracks in tracks_by_storm.values():
                if _has_overlap(_get_track_range(storm_tracks), track_range):
                    tracks += storm_tracks
    if not ranges:
        return [], []
    starts, ends = zip(*ranges, strict=True)
    return select_overlapping(tickets, (min(starts), max(ends))), tracks
