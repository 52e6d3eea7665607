"""What was known about a storm at an origin: its bulletins and counts up to that time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.cyclone.landfall import find_landfall_time
from app.cyclone.track import Track
from app.db.tables import DataPartition
from app.tasks.restoration.features import SegmentGeometry, build_features, describe_wind
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import Storm
from app.tasks.storms.timeline import (
    list_issued_tracks,
    list_latest_track_sources,
    read_track_so_far,
    sort_bulletins,
)

DAY = pd.Timedelta(days=1)


def build_geometry(repository: StormRepository) -> SegmentGeometry:
    segments = repository.segments
    lon, lat = repository.locations[["lon", "lat"]].to_numpy()[segments["cell_row"]].T
    return SegmentGeometry(lon, lat, segments["customers"].to_numpy(np.float64))


def read_latest_track(repository: StormRepository, tracks: Sequence[DataPartition]) -> Track | None:
    """Join the newest of `tracks` to those before it."""
    if not tracks:
        return None
    sources = list_latest_track_sources(tracks)
    issue_time = sources[-1].get_metadata(TrackMetadata).forecast_issue_time

    def build_track() -> Track:
        fixes = read_track_so_far(repository.snapshot, sources)
        return Track.from_fixes(fixes, np.datetime64(issue_time) if issue_time else None)

    keys = [(item.digest, item.get_metadata(TrackMetadata).model_dump_json()) for item in sources]
    return repository.get_derived(("track", issue_time, *keys), build_track)


def _get_issue_time(track: DataPartition) -> pd.Timestamp:
    return pd.Timestamp(track.get_metadata(TrackMetadata).issue_time)


@dataclass(frozen=True)
class StormTimeline:
    repository: StormRepository
    storm: Storm
    geometry: SegmentGeometry

    @cached_property
    def counts(self) -> LiveCounts:
        return LiveCounts(self.repository, self.storm)

    @cached_property
    def _tracks(self) -> list[DataPartition]:
        return sort_bulletins([], self.storm.tracks)

    @cached_property
    def _forecast_tracks(self) -> list[DataPartition]:
        return [
            track for track in self._tracks if not track.get_metadata(TrackMetadata).is_observed
        ]

    @property
    def latest_origin(self) -> pd.Timestamp:
        """The time of the newest count or forecast track, or else the end of an observed track."""
        times = [*self.counts.times[-1:], *map(_get_issue_time, self._forecast_tracks[-1:])]
        return max(times) if times else _get_issue_time(self._tracks[-1])

    @cached_property
    def peak_time(self) -> pd.Timestamp:
        """The time of the highest total count."""
        return self.counts.times[int(self.counts.totals.argmax())]

    @cached_property
    def latest_track(self) -> Track | None:
        return read_latest_track(self.repository, self._tracks)

    def read_issued_track(self, origin: pd.Timestamp) -> Track | None:
        """Return the track from the forecast bulletins that had been issued by `origin`.

        A track that states no issue time is omitted, as it may be a best track.
        """
        issued_tracks = list_issued_tracks(self.storm.tracks)
        tracks = [track for time, track in issued_tracks.items() if time <= origin]
        return read_latest_track(self.repository, tracks)

    def read_known_track(self, origin: pd.Timestamp) -> Track | None:
        """Return the issued track, or else the part of the final track up to `origin`."""
        if track := self.read_issued_track(origin):
            return track
        track = self.latest_track
        if track is None or track.time[0] > origin:
            return None
        return track[track.time <= origin.to_datetime64()]

    def find_landfall(self) -> pd.Timestamp:
        """Return when the center first comes ashore in the territory, or else is nearest to it.

        Without a track, return the time just before the highest count.
        """
        track = self.latest_track
        if track is None:
            return self.peak_time - pd.Timedelta(minutes=1)
        lattice = self.geometry.lattice
        return find_landfall_time(track, lattice.lon, lattice.lat)

    def create_clock(self, origin: pd.Timestamp) -> WorkClock:
        timezone = self.repository.snapshot.territory.timezone
        return WorkClock.from_location(origin, timezone, float(self.geometry.lon.mean()))

    def build_features(self, clock: WorkClock, track: Track | None) -> pd.DataFrame:
        """Return one row per segment, from `track` and the counts up to `clock.origin`."""
        return self.build_wind_features(clock, describe_wind(self.geometry, track, clock))

    def build_wind_features(self, clock: WorkClock, wind: pd.DataFrame) -> pd.DataFrame:
        """Like `build_features`, with `wind` in the form of `describe_wind`'s result."""
        previous_out = self.counts.read_state(clock.origin - DAY)["out_now"].to_numpy(np.float64)
        state = self.counts.read_state(clock.origin)
        return build_features(self.geometry, wind, state, previous_out, clock)
