"""Orders a storm's bulletins by issue time, and joins its tracks into the track so far."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import pandas as pd

from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.storms.schemas import TrackMetadata, WeatherMetadata

MAX_BULLETIN_GAP = timedelta(days=7)
"""A track that was issued longer than this before the next one starts is of another storm."""
MIN_FORECAST_FIX_GAP = timedelta(hours=6)
"""A forecast fix closer than this to the next bulletin would turn its position error into speed."""

type _SortKey = tuple[str, bool, int]


def _get_sort_key(track: DataPartition) -> _SortKey:
    """At equal issue times, a forecast follows an observation, and a correction its original."""
    metadata = track.get_metadata(TrackMetadata)
    return metadata.issue_time, not metadata.is_observed, track.id


def sort_bulletins(
    weather: Sequence[DataPartition], tracks: Sequence[DataPartition]
) -> list[DataPartition]:
    """Return `weather` and `tracks` as one list, in ascending order of issue time.

    Weather with no issue time directly follows the latest bulletin that was imported before it.
    """
    dated_keys = {track.id: _get_sort_key(track) for track in tracks}
    for partition in weather:
        if issue_time := partition.get_metadata(WeatherMetadata).issue_time:
            dated_keys[partition.id] = (issue_time, True, partition.id)

    def get_key(bulletin: DataPartition) -> tuple[_SortKey, int]:
        if bulletin.id in dated_keys:
            return dated_keys[bulletin.id], 0
        known_keys = [key for other_id, key in dated_keys.items() if other_id < bulletin.id]
        return max(known_keys, default=("", False, 0)), bulletin.id

    return sorted([*weather, *tracks], key=get_key)


def is_repeated(bulletin: DataPartition, next_bulletin: DataPartition) -> bool:
    """Return whether the tracks `bulletin` and `next_bulletin` have the same fixes and issue."""
    if bulletin.digest != next_bulletin.digest:
        return False
    return _get_sort_key(bulletin)[:2] == _get_sort_key(next_bulletin)[:2]


def list_issued_tracks(tracks: Sequence[DataPartition]) -> dict[datetime, DataPartition]:
    """Return the forecast tracks that state an issue time, oldest first, but no corrected one."""
    bulletins = {}
    for track in sort_bulletins([], tracks):
        metadata = track.get_metadata(TrackMetadata)
        if metadata.has_issue_time and not metadata.is_observed:
            bulletins[datetime.fromisoformat(metadata.issue_time)] = track
    return bulletins


def list_track_sources(
    tracks: Sequence[DataPartition], track: DataPartition
) -> list[DataPartition]:
    """Return the earlier `tracks` that extend `track` into the past, oldest first, then `track`.

    Each starts before the next. A track that has been corrected is omitted.
    """
    latest_by_issue = {
        _get_sort_key(candidate)[:2]: candidate
        for candidate in sorted(tracks, key=_get_sort_key)
        if _get_sort_key(candidate) <= _get_sort_key(track)
    }
    sources = [track]
    for candidate in reversed(latest_by_issue.values()):
        metadata = candidate.get_metadata(TrackMetadata)
        next_start = sources[-1].get_metadata(TrackMetadata).start_time
        gap = datetime.fromisoformat(next_start) - datetime.fromisoformat(metadata.issue_time)
        if metadata.start_time < next_start and gap <= MAX_BULLETIN_GAP:
            sources.append(candidate)
    return sources[::-1]


def list_latest_track_sources(tracks: Sequence[DataPartition]) -> list[DataPartition]:
    """Return `list_track_sources` for the newest of `tracks`, or none if there are no `tracks`."""
    return list_track_sources(tracks, max(tracks, key=_get_sort_key)) if tracks else []


def read_track_so_far(snapshot: Snapshot, sources: Sequence[DataPartition]) -> pd.DataFrame:
    """Join `sources`, from `list_track_sources`. Each supplies the fixes until the next starts."""
    if len(sources) == 1:
        return snapshot.read_frame(sources[0])
    frames = []
    for track, next_track in pairwise(sources):
        fixes = snapshot.read_frame(track)
        next_start = pd.Timestamp(next_track.get_metadata(TrackMetadata).start_time)
        issue_time = pd.Timestamp(track.get_metadata(TrackMetadata).issue_time)
        last_time = max(issue_time, next_start - MIN_FORECAST_FIX_GAP)
        frames.append(fixes[(fixes["time"] < next_start) & (fixes["time"] <= last_time)])
    fixes = pd.concat([*frames, snapshot.read_frame(sources[-1])], ignore_index=True)
    if "cyclone" in fixes and fixes["cyclone"].nunique() == 1:
        # Otherwise the bulletins that do not name the cyclone would form a second one.
        return fixes.drop(columns="cyclone")
    return fixes
