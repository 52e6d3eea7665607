"""`LoadData`: the forecast inputs, training data and backtest folds of the load and peak tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.services.calendars import CalendarOverrides, build_calendar
from app.services.context import AppContext
from app.services.snapshot import Snapshot
from app.services.task_data import BacktestFold
from app.tasks.load import feature_groups, validation
from app.tasks.load.batch import DayHorizons, LoadBatch
from app.tasks.load.repository import WEATHER_TYPES, LoadRepository, get_target_types
from app.tasks.load.schemas import LoadOptions
from app.tasks.load.series import (
    MAX_LAG_DAYS,
    MAX_LEAD_DAYS,
    MIN_HISTORY_DAYS,
    WINDOW_DAYS,
    LoadSeries,
    flag_festival_days,
    select_live_series,
)
from app.tasks.load.series_builder import SeriesBuilder
from app.tasks.load.storm_forecast import StormFactors
from app.tasks.load.storm_repository import LoadStorms
from app.tasks.series.dataset import YEAR_WINDOW_DAYS, SeriesInput, TimeSeriesData
from app.tasks.series.future_readings import get_last_day
from app.tasks.storms.effect.reader import open_outage_forecaster
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    find_nonexistent_times,
    to_datetime,
    to_day_number,
)
from app.timeseries.horizons import parse_cutoff_minutes, parse_lead_minutes, split_backtest_period

DEFAULT_LEAD_DAYS = 7
DEFAULT_BACKTEST_LEAD_DAYS = 1

type LoadInput = SeriesInput[LoadBatch]
type LoadFold = BacktestFold[LoadBatch, LoadInput]


@dataclass(frozen=True, kw_only=True)
class FullLoadInput(SeriesInput[LoadBatch]):
    """What a load input has beyond the input of any series."""

    is_backtest: bool = True
    curve_digest: str | None = None
    """For daily peaks: the digest of the load task's data in the same snapshot."""
    storm_factors: StormFactors | None = None
    storm_digest: str | None = None
    series_without_area: list[str] = field(default_factory=list)
    """See `LoadForecastSummary`. `add_storm_factors` sets the last three fields."""


def extend_input(forecast_input: LoadInput) -> FullLoadInput:
    return FullLoadInput(**vars(forecast_input))


def compute_storm_digest(snapshot: Snapshot, start: datetime, end: datetime) -> str | None:
    """Return the `storm_digest` of a forecast from `start` to `end`."""
    days = range(int(to_day_number(start)) - 1, int(to_day_number(end)) + 1)
    return LoadStorms(snapshot).compute_digest(days)


def add_storm_factors(
    context: AppContext, snapshot: Snapshot, forecast_input: LoadInput
) -> FullLoadInput:
    """Forecast the storms' effect from each origin. A backtest uses only what was known then."""
    full_input = extend_input(forecast_input)
    batch = full_input.dataset.features
    first_days = np.array([series.first_day for series in batch.series.values()])
    days = batch.points["origin"].to_numpy() + first_days[batch.points["series_id"].cat.codes]
    known_times: dict[int, datetime | None] = dict.fromkeys(pd.unique(days).tolist())
    storms = LoadStorms(snapshot)
    if full_input.is_backtest:
        minutes = batch.points["known"].max()
        known_times = {day: to_datetime(day + 1, minutes).item() for day in known_times}
    else:
        times = full_input.dataset.rows["time"]
        full_input = replace(
            full_input,
            storm_digest=compute_storm_digest(snapshot, times.min(), times.max()),
            series_without_area=storms.list_unlocated_series(batch.series, int(days.max())),
        )
    factors = storms.forecast_factors(
        known_times, open_outage_forecaster(context, storms.repository)
    )
    return replace(full_input, storm_factors=factors)


class LoadData(TimeSeriesData[LoadOptions, LoadSeries, LoadBatch]):
    min_history_days = MIN_HISTORY_DAYS

    def __init__(self, snapshot: Snapshot, *, is_peak_task: bool) -> None:
        super().__init__(snapshot, get_target_types(is_peak_task=is_peak_task), WEATHER_TYPES)
        self.is_peak_task = is_peak_task

    def create_no_data_error(self) -> AppError:
        text = LazyText("This territory has no load readings yet. Import them first.")
        return AppError("no_load", text)

    def load_series(
        self, series_id: str | None, window_days: int | None = None
    ) -> list[LoadSeries]:
        repository = LoadRepository(self.snapshot, series_id)
        builder = SeriesBuilder(repository, self.is_peak_task, window_days)
        candidates = map(builder.build_series, [series_id] if series_id else self.series_ids)
        return [series for series in candidates if series and series.can_be_forecast]

    def select_window_days(self) -> int:
        """Include the previous year near a Spring Festival, or the start of daylight saving."""
        partitions = self.repository.list_partitions(*self.target_types)
        if not partitions:
            return WINDOW_DAYS
        territory = self.snapshot.territory
        newest_day = max(map(get_last_day, partitions))
        days = range(newest_day - MAX_LAG_DAYS, newest_day + MAX_LEAD_DAYS + 1)
        calendar = build_calendar(territory, days, CalendarOverrides.from_territory(territory))
        minutes = np.arange(0, len(days) * DAY_MINUTES, 30)
        times = pd.DatetimeIndex(to_datetime(days.start, minutes))
        has_annual_event = flag_festival_days(calendar.table).any() or len(
            find_nonexistent_times(times, territory.timezone)
        )
        return YEAR_WINDOW_DAYS if has_annual_event else WINDOW_DAYS

    def list_feature_names(self) -> list[str]:
        return [*feature_groups.BASE_GROUPS, *LoadRepository(self.snapshot).weather_groups]

    def parse_lead(self, options: LoadOptions) -> int:
        return _parse_lead_days(options.lead, DEFAULT_LEAD_DAYS)

    def build_input(self, options: LoadOptions) -> LoadInput:
        forecast_input = super().build_input(options)
        all_series = forecast_input.dataset.features.series.values()
        first_day = min(series.first_day for series in all_series)
        last_day = max(series.last_day for series in all_series) + MAX_LEAD_DAYS
        storm_partitions = LoadStorms(self.snapshot).list_partitions(range(first_day, last_day + 1))
        partition_ids = [*forecast_input.partition_ids, *(item.id for item in storm_partitions)]
        curve_digest = None
        if self.is_peak_task:
            curve_digest = LoadData(self.snapshot, is_peak_task=False).compute_digest("")
        return FullLoadInput(
            **vars(replace(forecast_input, partition_ids=list(dict.fromkeys(partition_ids)))),
            is_backtest=False,
            curve_digest=curve_digest,
        )

    def has_enough_history(self) -> bool:
        """Return whether any series can be forecast. Series are read until the first that can."""
        return any(self.load_series(series_id, WINDOW_DAYS) for series_id in self.series_ids)

    def build_forecast_dataset(self, series: list[LoadSeries], lead: int) -> Dataset[LoadBatch]:
        requests = [(item, _build_forecast_horizons(item, lead)) for item in series]
        dataset = validation.build_dataset(LoadBatch.from_horizons(requests))
        return _drop_nonexistent_times(dataset, self.snapshot.territory.timezone)

    def build_training_dataset(self, series: list[LoadSeries]) -> Dataset[LoadBatch]:
        return validation.build_training_dataset(series)

    def list_backtest_folds(self, options: LoadOptions) -> Sequence[Callable[[], LoadFold]]:
        lead = _parse_lead_days(options.lead, DEFAULT_BACKTEST_LEAD_DAYS)
        cutoff_minutes = parse_cutoff_minutes(options.cutoff)
        if cutoff_minutes < DAY_MINUTES:
            lead += 1  # The cut-off day is incomplete, so the origin is the day before it.
        series_list = self.select_series(options).series
        live_series = select_live_series(series_list)
        periods = split_backtest_period(
            options.first_day,
            options.last_day,
            history_start=min(series.first_day for series in live_series),
            earliest_test_day=min(map(_find_first_origin_day, series_list)) + lead,
            history_end=max(series.last_day for series in series_list),
        )
        return [
            partial(self._load_fold, series_list, test_days, lead, cutoff_minutes % DAY_MINUTES)
            for test_days in periods
        ]

    def _load_fold(
        self, series_list: list[LoadSeries], test_days: range, lead: int, known_minutes: int
    ) -> LoadFold:
        requests = [
            (series, _build_backtest_horizons(series, test_days, lead, known_minutes))
            for series in series_list
        ]
        dataset = validation.build_dataset(LoadBatch.from_horizons(requests), use_raw_target=True)

        def load_training_series() -> list[LoadSeries]:
            truncated = [
                series.truncate_after(test_days.start - lead) for series in self.all_series
            ]
            return [series for series in truncated if series.can_be_forecast]

        return self.create_fold(test_days, dataset, lead, [], load_training_series)


def _parse_lead_days(lead: str | None, default_days: int) -> int:
    if not lead:
        return default_days
    days, remainder = divmod(parse_lead_minutes(lead), DAY_MINUTES)
    if remainder or not 1 <= days < MAX_LEAD_DAYS:
        raise AppError("bad_lead", LazyText("The lead must be whole days, from 1d to 7d."))
    return days


def _find_first_origin_day(series: LoadSeries) -> int:
    """Return the day number on which `series` reaches `MIN_HISTORY_DAYS` valid days."""
    return series.first_day + int(np.flatnonzero(series.is_valid)[MIN_HISTORY_DAYS - 1])


def _build_forecast_horizons(series: LoadSeries, lead_days: int) -> DayHorizons:
    """Return the partly observed day, if there is one, and the next `lead_days` days."""
    day_count = lead_days + 1 if series.known_minutes else lead_days
    return DayHorizons(
        origin=np.full(day_count, series.last_index),
        lead=np.arange(1, day_count + 1),
        known_minutes=np.full(day_count, series.known_minutes),
    )


def _build_backtest_horizons(
    series: LoadSeries, test_days: range, lead: int, known_minutes: int
) -> DayHorizons:
    """Return the observed days among `test_days` whose origin has enough history."""
    origin = np.array(test_days) - lead - series.first_day
    origin = origin[(origin >= 0) & (origin + lead <= series.last_index)]
    origin = origin[np.cumsum(series.is_valid)[origin] >= MIN_HISTORY_DAYS]
    return DayHorizons(origin, np.full_like(origin, lead), np.full_like(origin, known_minutes))


def _has_nonexistent_readings(series: LoadSeries, timezone: str) -> bool:
    steps = np.flatnonzero(~np.isnan(series.actual.ravel()))
    times = pd.DatetimeIndex(to_datetime(series.first_day, steps * series.step_minutes))
    return not find_nonexistent_times(times, timezone).empty


def _drop_nonexistent_times(dataset: Dataset[LoadBatch], timezone: str) -> Dataset[LoadBatch]:
    """Drop the hour that daylight saving time skips.

    Daily peaks are exempt, and so is a series that has had readings in such an hour.
    """
    rows = dataset.rows
    nonexistent_times = find_nonexistent_times(pd.DatetimeIndex(rows["time"].unique()), timezone)
    if nonexistent_times.empty:
        return dataset
    exempt_ids = [
        series_id
        for series_id, series in dataset.features.series.items()
        if series.slot_count == 1 or _has_nonexistent_readings(series, timezone)
    ]
    is_retained = ~rows["time"].isin(nonexistent_times) | rows["subject"].isin(exempt_ids)
    return dataset[is_retained.to_numpy()]
