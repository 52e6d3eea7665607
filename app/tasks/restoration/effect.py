"""Restoration forecasts for the load task, which reads them through `storms.effect`."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.jobs.progress import discard_progress
from app.modeling.model_store import Model
from app.services.context import AppContext
from app.services.model_registry import ModelRegistry
from app.services.task import ForecastTask
from app.services.training import fit_model, train_missing_model
from app.tasks.restoration.dataset import RestorationData
from app.tasks.restoration.features import SegmentGeometry, describe_speeds
from app.tasks.restoration.forecast import get_estimator
from app.tasks.restoration.intervals import IntervalModel
from app.tasks.restoration.outlook import Outlook
from app.tasks.restoration.schemas import RestorationOptions
from app.tasks.restoration.storm_state import StormTimeline, build_geometry
from app.tasks.restoration.work_clock import WorkClock
from app.tasks.storms.areas import Areas
from app.tasks.storms.effect.reader import OutageForecast
from app.tasks.storms.effect.step_wind import list_step_hours, sample_step_wind
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm


@dataclass(frozen=True)
class RestorationForecaster:
    """An `OutageForecaster`. It stores no run."""

    task: ForecastTask
    context: AppContext
    repository: StormRepository
    _backtest_models: dict[tuple[str, ...], Model] = field(default_factory=dict)
    """By the names of the training storms."""

    @cached_property
    def _geometry(self) -> SegmentGeometry:
        return build_geometry(self.repository)

    @cached_property
    def _registry(self) -> ModelRegistry:
        return ModelRegistry(self.context, self.repository.snapshot.territory, self.task)

    @cached_property
    def _serving_model(self) -> Model:
        snapshot = self.repository.snapshot
        source = RestorationData(snapshot).get_training_source(RestorationOptions())
        method = self._registry.load_selection().method
        if model := self._registry.find_model(source, method):
            return model
        if not source.subjects:  # The default parameters need no stored version.
            return fit_model(self.task, snapshot, source, method, discard_progress).model
        return train_missing_model(self._registry, snapshot, source, method, discard_progress)

    def _get_backtest_model(self, storm: Storm, known_at: pd.Timestamp) -> Model:
        """Return a model of the other storms whose data had ended by `known_at`."""
        names = tuple(
            other.name
            for other in self.repository.storms
            if other.name != storm.name
            and other.outcomes
            and (other.tracks or other.count_summary)
            and StormTimeline(self.repository, other, self._geometry).latest_origin <= known_at
        )
        if names not in self._backtest_models:
            snapshot = self.repository.snapshot
            excluded_names = set(self.repository.storm_names) - set(names)
            partitions = [
                item for item in snapshot.partitions if item.subject not in excluded_names
            ]
            snapshot = replace(snapshot, partitions=partitions)
            source = RestorationData(snapshot).get_training_source(RestorationOptions())
            method = self._registry.load_selection().method
            result = fit_model(self.task, snapshot, source, method, discard_progress)
            self._backtest_models[names] = result.model
        return self._backtest_models[names]

    def _describe_steps(
        self, storm: Storm, clock: WorkClock, known_at: pd.Timestamp | None
    ) -> pd.DataFrame:
        """Like `describe_wind`, for the time steps of the storm's weather."""
        lattice = self._geometry.lattice
        points = np.column_stack([lattice.lon, lattice.lat])
        times = list_step_hours(storm.wind_steps)
        speeds = sample_step_wind(
            self.repository.snapshot, storm.wind_steps, points, times, known_at
        ).T
        hours = clock.to_work_hours(times.to_numpy())
        return describe_speeds(lattice, hours, speeds, speeds.max(axis=0))

    def __call__(
        self, storm: Storm, start: pd.Timestamp, known_at: pd.Timestamp | None
    ) -> OutageForecast:
        timeline = StormTimeline(self.repository, storm, self._geometry)
        if known_at is None:
            origin = timeline.latest_origin if storm.tracks or storm.count_summary else start
            track = timeline.latest_track
            model = self._serving_model
        else:
            origin = known_at
            track = timeline.read_known_track(known_at)
            model = self._get_backtest_model(storm, known_at)
        if not (timeline.counts.times <= origin).any():
            origin = min(origin, start)
        clock = timeline.create_clock(origin)
        if storm.wind_steps and not storm.tracks:
            wind = self._describe_steps(storm, clock, known_at)
            features = timeline.build_wind_features(clock, wind)
        else:
            features = timeline.build_features(clock, track)
        segment_curves, _ = get_estimator(model).predict_curves(features)
        table = features[["customers", "out_now"]].join(segment_curves.to_frame())
        interval_model = IntervalModel.model_validate(model.card.calibration)
        outlook = Outlook.from_table(table, clock, interval_model)

        def evaluate(areas: Areas, times: pd.DatetimeIndex) -> FloatArray:
            curves = outlook.evaluate(areas, times)
            return np.array([curves["forecast"], curves["low"], curves["high"]])

        return OutageForecast(origin, evaluate)
