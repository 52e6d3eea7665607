"""`TimeSeriesData`: forecast inputs, training data and backtest folds for a set of series."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from app.core.errors import AppError
from app.core.names import resolve_name
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.services.calendars import CalendarOverrides
from app.services.snapshot import Snapshot
from app.services.task_data import (
    BacktestFold,
    ForecastInput,
    TaskData,
    TrainingSource,
    ValidationSplit,
)
from app.tasks.series import future_readings
from app.tasks.series.digests import SeriesHistory
from app.tasks.series.repository import SeriesRepository
from app.tasks.series.schemas import SeriesForecastSummary, SeriesOptions
from app.timeseries.batch import ForecastBatch
from app.timeseries.day_arrays import to_datetime

YEAR_WINDOW_DAYS = 400
"""Covers the previous occurrence of an annual event, also in a lunar calendar."""
TRAINING_WINDOW_DAYS = 1100
"""A saved model is trained on each series' last three years with data."""


class NamedSeries(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class SeriesInput[Batch](ForecastInput[Batch]):
    lead: int
    """In the task's unit: days for load, and minutes for wind."""
    skipped_series: list[str]
    """The requested series that have too little history."""
    calendar: CalendarOverrides | None = None
    """The calendar overrides that a forecast uses, if there are any."""
    excludes_future_readings: bool = False
    window_days: int | None = None
    """See `SeriesForecastSummary` for both."""


@dataclass(frozen=True, kw_only=True)
class SeriesTrainingSource[Batch](TrainingSource[Batch]):
    history: SeriesHistory

    def is_current(self, digest: str) -> bool:
        return self.history.is_current(digest)


@dataclass(frozen=True)
class SeriesSelection[Series: NamedSeries]:
    """The series that the options request."""

    subject: str
    """The stored spelling of the requested series id, or an empty string for all series."""
    requested_ids: list[str]
    series: list[Series]
    """Those with enough history. Never empty."""

    def list_skipped(self, used_series: Sequence[Series]) -> list[str]:
        return sorted(set(self.requested_ids) - {series.name for series in used_series})


class TimeSeriesData[Options: SeriesOptions, Series: NamedSeries, Batch](
    TaskData[Options, Batch, SeriesInput[Batch]]
):
    min_history_days: ClassVar[int]
    uses_calendar: ClassVar[bool] = True

    def __init__(
        self, snapshot: Snapshot, target_types: Sequence[str], covariate_types: Sequence[str]
    ) -> None:
        """`target_types` are the partition types of the forecast quantity."""
        self.snapshot = snapshot
        self.repository = SeriesRepository(snapshot)
        self.target_types = target_types
        self.covariate_types = covariate_types
        self.partitions = self.repository.list_partitions(*target_types, *covariate_types)

    @abstractmethod
    def create_no_data_error(self) -> AppError:
        """Create the error for a territory with no readings."""

    @abstractmethod
    def load_series(self, series_id: str | None, window_days: int | None = None) -> list[Series]:
        """Read one series, or all if `series_id` is None. Omit those with too little history.

        `window_days` restricts each series to its latest days.
        """

    @abstractmethod
    def select_window_days(self) -> int:
        """Return the number of each series' latest days that a forecast needs."""

    @abstractmethod
    def list_feature_names(self) -> list[str]:
        """Return the features that the stored columns provide."""

    @abstractmethod
    def parse_lead(self, options: Options) -> int:
        """Return the lead of a forecast, in the unit of `SeriesInput.lead`."""

    @abstractmethod
    def build_forecast_dataset(self, series: list[Series], lead: int) -> Dataset[Batch]:
        """Return every point from the last reading of each of `series` up to `lead`."""

    @abstractmethod
    def build_training_dataset(self, series: list[Series]) -> Dataset[Batch]:
        """Return a batch that holds all of `series`, with validation points as its rows."""

    @property
    def has_inputs(self) -> bool:
        return bool(self.repository.list_partitions(*self.target_types))

    @cached_property
    def _settings(self) -> str:
        overrides = CalendarOverrides.from_territory(self.snapshot.territory)
        fingerprint = overrides.compute_fingerprint() if self.uses_calendar else ""
        if any(map(future_readings.has_future_days, self.partitions)):
            # This invalidates the models and forecasts that version 0.1.0 made from those days.
            return fingerprint + "without future readings"
        return fingerprint

    @cached_property
    def _history(self) -> SeriesHistory:
        return SeriesHistory(self.snapshot, self.target_types, self.covariate_types, self._settings)

    def compute_digest(self, subject: str) -> str:
        return self._history.digest

    @cached_property
    def series_ids(self) -> list[str]:
        if series_ids := self.repository.list_series_ids(*self.target_types):
            return series_ids
        raise self.create_no_data_error()

    @cached_property
    def all_series(self) -> list[Series]:
        return self.load_series(None)

    def _require_series(self, series: list[Series]) -> list[Series]:
        if not series:
            text = LazyText(
                "A forecast needs {days} whole days of a series' history.",
                days=self.min_history_days,
            )
            raise AppError("little_history", text)
        return series

    def select_series(
        self, options: Options, window_days: int | None = None
    ) -> SeriesSelection[Series]:
        series_id = None
        if options.series:
            series_id = resolve_name(
                self.series_ids, options.series, "unknown_series", LazyText("series")
            )
        requested_ids = [series_id] if series_id else self.series_ids
        if series_id or window_days:
            series = self.load_series(series_id, window_days)
        else:
            series = self.all_series
        series = self._require_series(series)
        return SeriesSelection(series_id or "", requested_ids, series)

    def _get_window_days(self) -> int | None:
        """Return the window of a new forecast, or the one that the snapshot's run has read."""
        if run := self.snapshot.run:
            return SeriesForecastSummary.model_validate(run.summary).window_days
        return self.select_window_days()

    def build_input(self, options: Options) -> SeriesInput[Batch]:
        lead = self.parse_lead(options)
        window_days = self._get_window_days()
        selection = self.select_series(options, window_days)
        overrides = CalendarOverrides.from_territory(self.snapshot.territory)
        return SeriesInput(
            subject=selection.subject,
            dataset=self.build_forecast_dataset(selection.series, lead),
            partition_ids=[partition.id for partition in self.partitions],
            lead=lead,
            skipped_series=selection.list_skipped(selection.series),
            calendar=overrides if overrides.compute_fingerprint() else None,
            excludes_future_readings=any(
                map(future_readings.may_have_future_readings, self.partitions)
            ),
            window_days=window_days,
        )

    def _create_source(self, load_series: Callable[[], list[Series]]) -> TrainingSource[Batch]:
        columns = self.list_feature_names()
        return SeriesTrainingSource(
            columns=columns,
            available_columns=dict.fromkeys(columns, True),
            subjects=self.series_ids,
            digest=self.compute_digest(""),
            load=lambda: self.build_training_dataset(self._require_series(load_series())),
            history=self._history,
        )

    def _load_training_series(self) -> list[Series]:
        return self.load_series(None, TRAINING_WINDOW_DAYS)

    def get_training_source(self, options: Options) -> TrainingSource[Batch]:
        return self._create_source(self._load_training_series)

    def get_source_for_input(self, forecast_input: SeriesInput[Batch]) -> TrainingSource[Batch]:
        return self._create_source(self._load_training_series)

    def create_fold(
        self,
        test_days: range,
        test_dataset: Dataset[Batch],
        lead: int,
        skipped_series: list[str],
        load_training_series: Callable[[], list[Series]],
    ) -> BacktestFold[Batch, SeriesInput[Batch]]:
        """Create a backtest fold. `load_training_series` returns series truncated at its origin."""
        test_input = SeriesInput(
            subject=str(to_datetime(test_days.start).astype("datetime64[D]")),
            dataset=test_dataset,
            partition_ids=[],
            lead=lead,
            skipped_series=skipped_series,
        )
        return BacktestFold(self._create_source(load_training_series), test_input)


def create_holdout_splits[Batch: ForecastBatch[Any]](
    dataset: Dataset[Batch],
    truncated_series: Mapping[str, Any],
    validation_indices: NDArray[np.intp],
) -> list[ValidationSplit[Batch]]:
    """Return the one split that trains on `truncated_series`, or none if either part is empty.

    A time series estimator trains on the batch's series, so the training set has no rows.
    """
    if not truncated_series or not len(validation_indices):
        return []
    empty_dataset = dataset[validation_indices[:0]]
    features = empty_dataset.features.with_series(truncated_series)
    return [ValidationSplit(lambda: replace(empty_dataset, features=features), validation_indices)]
