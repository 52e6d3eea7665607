"""`Storm`: the partitions of one storm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

from app.core.clock import get_current_time
from app.db.tables import DataPartition
from app.tasks.storms import timeline
from app.tasks.storms.counts.schemas import CountSummary
from app.tasks.storms.counts.sources import CountSources
from app.tasks.storms.schemas import BulletinMetadata, TrackMetadata, WeatherMetadata

# Partition types, as stored in the database.
WEATHER = "storm weather"
OUTCOME = "storm outcome"
TRACK = "storm track"
WIND_STEPS = "storm wind steps"
LIVE_OUTCOME = "storm outcome from live counts"
"""The type of a partition that is never stored, and stands for a restored storm's live counts."""
NO_COUNT_SOURCES = CountSources()
MAX_STORM_DURATION = timedelta(days=60)
MIN_RUN_WIND_FRACTION = 0.7
"""A model run with less than this fraction of the strongest run's wind lacks the storm's peak."""


def list_features(bulletins: Iterable[DataPartition]) -> list[str]:
    """Return the distinct weather features of `bulletins`, in order."""
    metadata = (bulletin.get_metadata(BulletinMetadata) for bulletin in bulletins)
    return list(dict.fromkeys(name for entry in metadata for name in entry.features))


def _is_model_run(weather: DataPartition) -> bool:
    return weather.get_metadata(WeatherMetadata).wind_origin == "model"


def _select_weather(newest_first: Sequence[DataPartition]) -> DataPartition | None:
    """Return the newest observed weather, or else the newest forecast that has the storm's peak.

    A weather model keeps running after a storm has passed, and those runs show calm weather.
    """
    metadata = [bulletin.get_metadata(WeatherMetadata) for bulletin in newest_first]
    runs = [entry.wind_statistics for entry in metadata if entry.wind_origin == "model"]

    def has_peak(entry: WeatherMetadata) -> bool:
        return entry.wind_origin != "model" or all(
            entry.wind_statistics[name] >= MIN_RUN_WIND_FRACTION * run[name]
            for run in runs
            for name in ("gust_ms", "max_wind_ms")
            if name in run and name in entry.wind_statistics
        )

    ranks = [(entry.is_observed, has_peak(entry)) for entry in metadata]
    return newest_first[ranks.index(max(ranks))] if ranks else None


@dataclass(frozen=True)
class Storm:
    """A storm's partitions by type, in import order."""

    name: str
    weather: Sequence[DataPartition] = ()
    tracks: Sequence[DataPartition] = ()
    outcomes: Sequence[DataPartition] = ()
    """What `read_counts` takes: the final counts, or else one `LIVE_OUTCOME` if `is_restored`."""
    count_sources: CountSources = NO_COUNT_SOURCES
    count_summary: CountSummary | None = None
    """None if the storm has no live counts."""
    is_restored: bool = False
    """Whether the storm has passed, and its live total has fallen under a tenth of its peak."""
    wind_steps: Sequence[DataPartition] = ()
    """The wind by time of each weather bulletin that has several steps."""

    @property
    def wind_sources(self) -> Sequence[DataPartition]:
        """The partitions that give the wind by time: the tracks, or else `wind_steps`."""
        return self.tracks or self.wind_steps

    @property
    def final_counts(self) -> list[DataPartition]:
        """The `outcomes` that were imported as such."""
        return [partition for partition in self.outcomes if partition.partition_type == OUTCOME]

    @property
    def live_counts(self) -> list[DataPartition]:
        """Every partition that `LiveCounts` reads. Empty if the storm has no live counts."""
        sources = self.count_sources
        return [*sources.snapshots, *sources.tickets, *sources.tracks, *sources.checkpoints]

    @cached_property
    def bulletins(self) -> list[DataPartition]:
        """The weather and track partitions, in ascending order of issue time."""
        return timeline.sort_bulletins(self.weather, self.tracks)

    @property
    def distinct_bulletins(self) -> list[DataPartition]:
        """`bulletins`, with only the last import of a track that was imported several times."""
        pairs = pairwise(timeline.sort_bulletins([], self.tracks))
        repeated_ids = {track.id for track, other in pairs if timeline.is_repeated(track, other)}
        return [bulletin for bulletin in self.bulletins if bulletin.id not in repeated_ids]

    @property
    def issue_times(self) -> list[datetime]:
        """The local issue times of the tracks, and of the weather that states one."""
        texts = [
            *(track.get_metadata(TrackMetadata).issue_time for track in self.tracks),
            *(weather.get_metadata(WeatherMetadata).issue_time for weather in self.weather),
        ]
        return [datetime.fromisoformat(text) for text in texts if text]

    @property
    def period(self) -> tuple[datetime, datetime] | None:
        """The earliest and the latest local time in the storm's metadata, or None if undated."""
        starts = (track.get_metadata(TrackMetadata).start_time for track in self.tracks)
        times = [*self.issue_times, *map(datetime.fromisoformat, starts)]
        if self.count_summary:
            times += [self.count_summary.peak_at, self.count_summary.last_time]
        return (min(times), max(times)) if times else None

    def select_bulletins(self, bulletin_id: int | None) -> list[DataPartition]:
        """Return the latest bulletin of each type, in order, as of `bulletin_id` if it is given."""
        latest: dict[str, DataPartition] = {}
        for bulletin in self.bulletins:
            latest.pop(bulletin.partition_type, None)
            latest[bulletin.partition_type] = bulletin
            if bulletin.id == bulletin_id:
                return list(latest.values())
        return list(latest.values()) if bulletin_id is None else []

    def list_track_sources(self, bulletins: Sequence[DataPartition]) -> list[DataPartition]:
        """Return the partitions that form the track in `bulletins`, or none if it has no track."""
        for bulletin in bulletins:
            if bulletin.partition_type == TRACK:
                return timeline.list_track_sources(self.tracks, bulletin)
        return []

    @property
    def is_past(self) -> bool:
        """Whether the storm has both a bulletin and an outcome, and so is training data."""
        return bool(self.bulletins and self.outcomes)

    def get_training_bulletin(self, partition_type: str) -> DataPartition | None:
        """Return the latest bulletin of `partition_type`, preferring observed weather.

        The latest track needs no such preference, because earlier observed tracks extend it.
        """
        newest_first = [
            bulletin
            for bulletin in reversed(self.bulletins)
            if bulletin.partition_type == partition_type
        ]
        if partition_type == TRACK:
            return next(iter(newest_first), None)
        return _select_weather(newest_first)

    @property
    def paired_weather(self) -> list[DataPartition]:
        """A model run if the training weather is not one, or the reverse. It may be empty."""
        training_weather = self.get_training_bulletin(WEATHER)
        candidates = [
            bulletin
            for bulletin in reversed(self.bulletins)
            if training_weather
            and bulletin.partition_type == WEATHER
            and _is_model_run(bulletin) != _is_model_run(training_weather)
        ]
        bulletin = _select_weather(candidates)
        return [bulletin] if bulletin else []

    @property
    def training_bulletins(self) -> list[DataPartition]:
        """The weather and the track to train on, omitting either if the storm has none."""
        bulletins = (self.get_training_bulletin(WEATHER), self.get_training_bulletin(TRACK))
        return [bulletin for bulletin in bulletins if bulletin]

    @property
    def last_partition_id(self) -> int:
        partitions = (*self.bulletins, *self.outcomes, *self.count_sources.counts)
        return max((partition.id for partition in partitions), default=0)


def sort_by_recency(storms: Sequence[Storm]) -> list[Storm]:
    """Return `storms` with the last updated one first, but those of earlier seasons at the end.

    An import of an old storm's history therefore does not displace the current storm.
    """
    end_times = {storm.name: period[1] for storm in storms if (period := storm.period)}
    now = get_current_time().replace(tzinfo=None)  # The UTC offset is negligible here.
    latest_time = min(max(end_times.values(), default=now), now)

    def get_sort_key(storm: Storm) -> tuple[bool, int]:
        age = latest_time - end_times.get(storm.name, latest_time)
        return age <= MAX_STORM_DURATION, storm.last_partition_id

    return sorted(storms, key=get_sort_key, reverse=True)
