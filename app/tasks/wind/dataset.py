"""`WindData`: a territory's farms as forecast inputs, training data and backtest folds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.services.snapshot import Snapshot
from app.services.task_data import BacktestFold
from app.tasks.series.columns import KEY_COLUMNS
from app.tasks.series.dataset import YEAR_WINDOW_DAYS, SeriesInput, SeriesSelection, TimeSeriesData
from app.tasks.series.repository import SeriesRepository
from app.tasks.storms.effect.periods import compute_partitions_digest
from app.tasks.wind.batch import StepHorizons, WindBatch
from app.tasks.wind.columns import CAPACITY, DERIVED_COLUMNS, POWER, VENDOR
from app.tasks.wind.farm import MAX_LEAD_MINUTES, MIN_HISTORY_DAYS, Farm, list_lagging_farms
from app.tasks.wind.repository import EXTERNAL_FORECASTS, READINGS, load_farms
from app.tasks.wind.schemas import WindOptions
from app.tasks.wind.storm_input import attach_storm_wind, list_wind_sources
from app.tasks.wind.validation import sample_validation_horizons
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    find_nonexistent_times,
    to_datetime,
    to_day_number,
)
from app.timeseries.horizons import parse_lead_minutes, split_backtest_period
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

type WindInput = SeriesInput[WindBatch]
type WindFold = BacktestFold[WindBatch, WindInput]

DEFAULT_LEAD = "4h"
REFIT_DAYS = 28
"""A backtest's retraining interval: close to the weekly one in operation, but faster to run."""
DST_SHIFT_MINUTES = 60
WINDOW_DAYS = 93
"""The readings that the Wind page cleans. The features need only the last week of them."""


@dataclass(frozen=True, kw_only=True)
class StormWindInput(SeriesInput[WindBatch]):
    """The input of a forecast whose period has a storm."""

    storm_digest: str


def build_dataset(batch: WindBatch) -> Dataset[WindBatch]:
    """Return `batch` with the raw power readings in kW as the target, and its row metadata.

    The rows have `subject`, `time`, `withheld`, the lead in steps (`lead`) and in `minutes`, and
    in kW the `capacity`, the `last` reading and the `vendor` forecast. `is_undated` marks the
    targets up to `Farm.last_undated_step`.
    """
    point_count = len(batch)
    times = np.empty(point_count, "datetime64[s]")
    target_kw = np.full(point_count, np.nan)
    lead_minutes = np.full(point_count, np.nan)
    capacity_kw = np.full(point_count, np.nan)
    last_kw = np.full(point_count, np.nan)
    vendor_kw = np.full(point_count, np.nan)
    is_undated = np.zeros(point_count, bool)
    for farm, row_indices, horizons in batch.iter_farms():
        times[row_indices] = farm.to_times(horizons.target)
        # The index of a target after the last reading is clipped to the appended NaN.
        padded_power_kw = np.append(farm.measurements[POWER.name], np.nan)
        target_kw[row_indices] = padded_power_kw.take(horizons.target, mode="clip")
        lead_minutes[row_indices] = horizons.lead * farm.step_minutes
        capacity_kw[row_indices] = farm.capacity_kw
        last_kw[row_indices] = farm.filled_power[horizons.origin] * farm.capacity_kw
        vendor_kw[row_indices] = horizons.lookup_forecast(farm, VENDOR.name)
        is_undated[row_indices] = horizons.target <= farm.last_undated_step
    rows = batch.points[["lead", "withheld"]].assign(
        subject=batch.points["series_id"].astype("str"),
        time=times,
        minutes=lead_minutes,
        capacity=capacity_kw,
        last=last_kw,
        vendor=vendor_kw,
        is_undated=is_undated,
    )
    return Dataset(batch, target_kw, rows)


class WindData(TimeSeriesData[WindOptions, Farm, WindBatch]):
    """Leads are in minutes."""

    min_history_days = MIN_HISTORY_DAYS
    uses_calendar = False

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, [READINGS], [EXTERNAL_FORECASTS, FARMS_PARTITION_TYPE])

    def create_no_data_error(self) -> AppError:
        text = LazyText("This territory has no wind readings yet. Import them first.")
        return AppError("no_wind", text)

    def load_series(self, series_id: str | None, window_days: int | None = None) -> list[Farm]:
        return load_farms(SeriesRepository(self.snapshot, series_id), window_days)

    def select_window_days(self) -> int:
        """Include the windiest season if a farm's capacity must be estimated from its readings."""
        farms = self.repository.read_attributes(
            FARMS_PARTITION_TYPE, self.series_ids, [CAPACITY.name]
        )
        return YEAR_WINDOW_DAYS if farms[CAPACITY.name].hasnans else WINDOW_DAYS

    def list_feature_names(self) -> list[str]:
        partitions = self.repository.list_partitions(READINGS, EXTERNAL_FORECASTS)
        stored_names = {name for partition in partitions for name in partition.columns}
        derived_names = [column.name for column in DERIVED_COLUMNS]
        return derived_names + sorted(stored_names - {*KEY_COLUMNS, POWER.name})

    def parse_lead(self, options: WindOptions) -> int:
        lead_minutes = parse_lead_minutes(options.lead or DEFAULT_LEAD)
        if not 0 < lead_minutes <= MAX_LEAD_MINUTES:
            raise AppError("bad_lead", LazyText("The lead must be from one step to 72h."))
        return lead_minutes

    def build_input(self, options: WindOptions) -> WindInput:
        forecast_input = super().build_input(options)
        times = forecast_input.dataset.rows["time"]
        sources = list_wind_sources(self.snapshot, times.min(), times.max())
        if not sources:
            return forecast_input
        partition_ids = [*forecast_input.partition_ids, *(source.id for source in sources)]
        return StormWindInput(
            **vars(replace(forecast_input, partition_ids=partition_ids)),
            storm_digest=compute_partitions_digest(sources),
        )

    def build_forecast_dataset(self, series: list[Farm], lead: int) -> Dataset[WindBatch]:
        farm_horizons = []
        for farm in self._attach_current_storms(series, lead):
            # The extra steps replace any that a DST change skips.
            leads = np.arange(1, farm.count_steps(lead + DST_SHIFT_MINUTES) + 1)
            origins = np.full_like(leads, farm.last_step)
            horizons = StepHorizons(origins, leads, np.zeros_like(leads))
            horizons = self._drop_nonexistent_times(farm, horizons)
            farm_horizons.append((farm, horizons[: farm.count_steps(lead)]))
        return build_dataset(WindBatch.from_horizons(farm_horizons))

    def _attach_current_storms(self, farms: list[Farm], lead_minutes: int) -> list[Farm]:
        """Attach the wind to the farms of each last day together, as some may lag by years."""
        duration = timedelta(days=1, minutes=lead_minutes + 2 * DST_SHIFT_MINUTES)
        farms_by_name = {farm.name: farm for farm in farms}
        for day in {farm.last_time.normalize() for farm in farms}:
            group = [farm for farm in farms if farm.last_time.normalize() == day]
            group = attach_storm_wind(self.snapshot, group, day, day + duration, is_backtest=False)
            farms_by_name.update((farm.name, farm) for farm in group)
        return list(farms_by_name.values())

    def build_training_dataset(self, series: list[Farm]) -> Dataset[WindBatch]:
        batch = WindBatch.from_horizons(sample_validation_horizons(series))
        return build_dataset(batch.with_series({farm.name: farm for farm in series}))

    def list_backtest_folds(self, options: WindOptions) -> Sequence[Callable[[], WindFold]]:
        lead_minutes = self.parse_lead(options)
        selection = self.select_series(options)
        farms = selection.series
        first_day = min(farm.first_day for farm in farms)
        last_day = max(int(to_day_number(farm.to_times(farm.last_step))) for farm in farms)
        # The first day may be incomplete.
        earliest_test_day = first_day + MIN_HISTORY_DAYS + 1 + math.ceil(lead_minutes / DAY_MINUTES)
        lagging_names = list_lagging_farms(farms)
        history_start = min(farm.first_day for farm in farms if farm.name not in lagging_names)
        test_periods = split_backtest_period(
            options.first_day,
            options.last_day,
            history_start,
            earliest_test_day,
            last_day,
            REFIT_DAYS,
        )
        return [partial(self._load_fold, selection, lead_minutes, days) for days in test_periods]

    def _load_fold(
        self, selection: SeriesSelection[Farm], lead_minutes: int, test_days: range
    ) -> WindFold:
        """Create the fold that forecasts every step of `test_days` from `lead_minutes` before."""
        farm_horizons = []
        training_farms = []
        start, end = pd.DatetimeIndex(to_datetime([test_days.start, test_days.stop]))
        start -= timedelta(minutes=lead_minutes + DST_SHIFT_MINUTES)
        farms = attach_storm_wind(self.snapshot, selection.series, start, end, is_backtest=True)
        for farm in farms:
            lead = farm.count_steps(lead_minutes)
            first_target = farm.to_step(test_days.start)
            training_farm = farm.truncate(first_target - lead)
            if training_farm is None:
                continue
            training_farms.append(training_farm)
            targets = np.arange(first_target, min(farm.to_step(test_days.stop), farm.last_step + 1))
            horizons = StepHorizons(
                targets - lead, np.full_like(targets, lead), np.zeros_like(targets)
            )
            # A capacity that is estimated from all readings would leak the test period.
            test_farm = replace(farm, capacity_kw=training_farm.capacity_kw)
            farm_horizons.append((test_farm, self._drop_nonexistent_times(farm, horizons)))
        return self.create_fold(
            test_days,
            build_dataset(WindBatch.from_horizons(farm_horizons)),
            lead_minutes,
            selection.list_skipped(training_farms),
            lambda: training_farms,
        )

    def _drop_nonexistent_times(self, farm: Farm, horizons: StepHorizons) -> StepHorizons:
        """Remove the points whose target is in the hour that a DST change skips."""
        times = pd.DatetimeIndex(farm.to_times(horizons.target))
        nonexistent_times = find_nonexistent_times(times, self.snapshot.territory.timezone)
        return horizons[~times.isin(nonexistent_times)]
