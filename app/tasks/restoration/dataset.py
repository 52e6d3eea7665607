"""Builds restoration inputs, training data and backtest folds from a territory's storms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.cyclone.track import Track
from app.db.tables import DataPartition
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.services.snapshot import Snapshot
from app.services.task_data import BacktestFold, ForecastInput, TaskData
from app.tasks.restoration import training_set
from app.tasks.restoration.columns import FEATURE_NAMES
from app.tasks.restoration.features import SegmentGeometry
from app.tasks.restoration.schemas import BacktestOrigin, RestorationOptions
from app.tasks.restoration.storm_state import DAY, StormTimeline, build_geometry
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.areas import group_segments
from app.tasks.storms.counts.sources import compute_training_digest
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm
from app.tasks.storms.training_source import StormTrainingSource
from app.timeseries.horizons import parse_lead_minutes

DEFAULT_LEAD = "14d"
MAX_LEAD = 28 * DAY
BACKTEST_PERIOD = 14 * DAY
"""A backtest scores the counts up to this long after landfall."""


def parse_lead(lead: str | None) -> pd.Timedelta:
    duration = pd.Timedelta(minutes=parse_lead_minutes(lead or DEFAULT_LEAD))
    if not pd.Timedelta(hours=1) <= duration <= MAX_LEAD:
        raise AppError("bad_lead", LazyText("A restoration forecast has a lead of 1h to 28d."))
    return duration


@dataclass(frozen=True)
class BacktestCase:
    origin_name: BacktestOrigin
    end_time: pd.Timestamp


@dataclass(frozen=True, kw_only=True)
class RestorationInput(ForecastInput[pd.DataFrame]):
    """One row per segment, with what was known at `clock.origin`."""

    timeline: StormTimeline
    clock: WorkClock
    has_repair_history: bool
    backtest_case: BacktestCase | None = None


type RestorationFold = BacktestFold[pd.DataFrame, RestorationInput]


def can_forecast(storm: Storm) -> bool:
    return bool(storm.live_counts or storm.tracks)


def list_input_partitions(repository: StormRepository, storm: Storm) -> list[DataPartition]:
    """Return every partition that a forecast of `storm` reads, in import order."""
    partitions = {*repository.territory_partitions, *storm.tracks, *storm.live_counts}
    return sorted(partitions, key=lambda partition: partition.id)


class RestorationData(TaskData[RestorationOptions, pd.DataFrame, RestorationInput]):
    def __init__(self, snapshot: Snapshot) -> None:
        self.repository = StormRepository(snapshot)
        self._timelines: dict[str, StormTimeline] = {}
        self._cases: dict[str, list[pd.DataFrame]] = {}

    @property
    def has_inputs(self) -> bool:
        return any(map(can_forecast, self.repository.storms))

    def compute_digest(self, subject: str) -> str:
        partitions = list(self.repository.territory_partitions)
        for storm in self._list_past_storms(subject):
            partitions += [*storm.tracks, *storm.live_counts, *storm.outcomes]
        return compute_training_digest(partitions)

    def build_input(self, options: RestorationOptions) -> RestorationInput:
        parse_lead(options.lead)
        storm = self._select_storm(options.storm)
        if options.level:
            group_segments(self.repository.segments, options.level)  # Rejects an absent level.
        timeline = self._get_timeline(storm)
        return self._read_input(timeline, timeline.latest_origin, timeline.latest_track)

    def get_training_source(self, options: RestorationOptions) -> StormTrainingSource:
        return self._describe_source(None)

    def get_source_for_input(self, forecast_input: RestorationInput) -> StormTrainingSource:
        source = self._describe_source(forecast_input.subject)
        if not source.subjects and not forecast_input.timeline.storm.live_counts:
            text = LazyText(
                "Restoration needs live counts of {storm}, or past storms with tracks and counts.",
                storm=forecast_input.subject,
            )
            raise AppError("no_history", text)
        return source

    def list_backtest_folds(
        self, options: RestorationOptions
    ) -> Sequence[Callable[[], RestorationFold]]:
        """Return a fold for each of three origins in each past storm that has counts over time."""
        if options.lead:
            text = LazyText("A restoration backtest scores every lead, so it takes none (--lead).")
            raise AppError("bad_request", text)
        loaders = []
        for timeline in self._list_repair_histories(None):
            source = self._describe_source(timeline.storm.name)
            landfall = timeline.find_landfall()
            times = timeline.counts.times
            times = times[(times > landfall) & (times <= landfall + BACKTEST_PERIOD)]
            # Before landfall, only a forecast bulletin tells that the storm is coming.
            has_bulletin = timeline.read_issued_track(landfall - DAY) is not None
            origins: dict[BacktestOrigin, pd.DatetimeIndex] = {
                "day_before_landfall": pd.DatetimeIndex([landfall - DAY] if has_bulletin else []),
                "first_count": times[:-1],
                "two_days_later": times[:-1][times[:-1] >= times.min() + 2 * DAY],
            }
            for name, candidates in origins.items():
                if len(candidates) and len(times):
                    case = BacktestCase(name, times[-1])
                    loaders.append(partial(self._load_fold, source, timeline, candidates[0], case))
        if not loaders:
            text = LazyText("A restoration backtest needs a past storm with snapshots or tickets.")
            raise AppError("little_history", text)
        return loaders

    def _load_fold(
        self,
        source: StormTrainingSource,
        timeline: StormTimeline,
        origin: pd.Timestamp,
        case: BacktestCase,
    ) -> RestorationFold:
        track = timeline.read_known_track(origin)
        return BacktestFold(source, self._read_input(timeline, origin, track, case))

    @cached_property
    def _geometry(self) -> SegmentGeometry:
        return build_geometry(self.repository)

    def _get_timeline(self, storm: Storm) -> StormTimeline:
        if storm.name not in self._timelines:
            self._timelines[storm.name] = StormTimeline(self.repository, storm, self._geometry)
        return self._timelines[storm.name]

    def _select_storm(self, name: str | None) -> Storm:
        if name:
            storm = self.repository.find_storm(name)
            if not can_forecast(storm):
                text = LazyText(
                    "{storm} has neither a track nor live counts. Import one first.",
                    storm=storm.name,
                )
                raise AppError("no_track", text)
            return storm
        storms = list(filter(can_forecast, self.repository.storms))
        if not storms:
            text = LazyText("No storm has a track or live counts. Import one first.")
            raise AppError("no_storm", text)
        return max(storms, key=lambda storm: self._get_timeline(storm).latest_origin)

    def _read_input(
        self,
        timeline: StormTimeline,
        origin: pd.Timestamp,
        track: Track | None,
        backtest_case: BacktestCase | None = None,
    ) -> RestorationInput:
        storm = timeline.storm
        clock = timeline.create_clock(origin)
        features = timeline.build_features(clock, track)
        rows = self.repository.segments[["cell_id"]].assign(subject=storm.name)
        partitions = list_input_partitions(self.repository, storm)
        return RestorationInput(
            subject=storm.name,
            dataset=Dataset(features, np.full(len(features), np.nan), rows),
            partition_ids=[partition.id for partition in partitions],
            timeline=timeline,
            clock=clock,
            has_repair_history=bool(self._list_repair_histories(storm.name)),
            backtest_case=backtest_case,
        )

    def _list_past_storms(self, excluded_storm: str | None) -> list[Storm]:
        return [
            storm
            for storm in self.repository.storms
            if storm.outcomes and can_forecast(storm) and storm.name != excluded_storm
        ]

    def _list_repair_histories(self, excluded_storm: str | None) -> list[StormTimeline]:
        timelines = map(self._get_timeline, self._list_past_storms(excluded_storm))
        return list(filter(training_set.has_repair_history, timelines))

    def _describe_source(self, forecast_storm: str | None) -> StormTrainingSource:
        storms = self._list_past_storms(forecast_storm)
        is_held_out = len(storms) < len(self._list_past_storms(None))
        return StormTrainingSource(
            columns=FEATURE_NAMES,
            available_columns=dict.fromkeys(FEATURE_NAMES, True),
            subjects=[storm.name for storm in storms],
            digest=self.compute_digest(forecast_storm or ""),
            load=partial(self._load_dataset, forecast_storm),
            held_out_subject=forecast_storm if is_held_out else None,
            forecast_storm=forecast_storm,
        )

    def _load_dataset(self, excluded_storm: str | None) -> Dataset:
        """Sample the storms with counts over time or, if there are none, those with a track.

        A final count includes every customer who was ever interrupted, which can be several times
        the most who were out at once, so the two are never mixed.
        """
        timelines = self._list_repair_histories(excluded_storm)
        if timelines:
            for timeline in timelines:
                if timeline.storm.name not in self._cases:
                    self._cases[timeline.storm.name] = training_set.sample_repair_history(timeline)
            cases = {
                timeline.storm.name: self._cases[timeline.storm.name] for timeline in timelines
            }
        else:
            cases = {
                storm.name: training_set.sample_final_counts(self._get_timeline(storm))
                for storm in self._list_past_storms(excluded_storm)
                if storm.tracks
            }
        return training_set.build_dataset(cases)
