"""Views of a stored wind forecast, for the whole fleet and for one farm."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import NotFoundError
from app.core.names import resolve_name
from app.db.tables import Run, Territory
from app.db.territories import get_territory
from app.i18n import LazyText
from app.modeling.diagnostics import ShapSample
from app.services.context import AppContext
from app.services.current_forecast import CurrentForecast, get_current_forecast
from app.services.explanations import LoadedRun, get_loaded_run
from app.services.exports import export_table
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.tasks.wind import columns, events
from app.tasks.wind.cleaning import OutlierFlag, QualityFlag, clean_readings
from app.tasks.wind.dataset import WindInput
from app.tasks.wind.events import CutOutRisk, Ramp
from app.tasks.wind.farm import Farm
from app.tasks.wind.intervals import aggregate_forecasts
from app.tasks.wind.metrics import FORECAST_COLUMNS, WindScores
from app.tasks.wind.schemas import WindForecastSummary
from app.tasks.wind.task import WIND
from app.timeseries.day_arrays import DAY_MINUTES, to_step_index
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

type LoadedWindRun = LoadedRun[WindInput, WindForecastSummary]

RECENT_POWER_HOURS = 12
CLEANING_WINDOW_DAYS = 92
MAX_DATA_AGE = timedelta(hours=4)
"""The age of the last reading above which a warning is shown."""
HEADLINE_LEAD = pd.Timedelta(hours=4)


@dataclass(frozen=True)
class FarmView:
    loaded_run: LoadedWindRun
    farm: Farm
    territory: Territory

    @cached_property
    def table(self) -> pd.DataFrame:
        """The farm's forecast, indexed by row position in the run's table."""
        table = self.loaded_run.table
        return table[table["series_id"] == self.farm.name]

    @property
    def has_expired(self) -> bool:
        """Whether every time of the forecast is in the past."""
        return bool(self.table["time"].iloc[-1] < get_local_time(self.territory.timezone))

    def list_upcoming_cut_out_risks(self) -> list[CutOutRisk]:
        """Return the cut-out risks that have not ended at the current time."""
        risks = self.loaded_run.summary.cut_out_risks
        farm_risks = [risk for risk in risks if risk.series_id == self.farm.name]
        return events.drop_ended_events(farm_risks, get_local_time(self.territory.timezone))

    def list_upcoming_ramps(self) -> list[Ramp]:
        """Return the largest rise and the largest fall that have not ended at the current time."""
        farm = self.farm
        now = get_local_time(self.territory.timezone)
        stored = [ramp for ramp in self.loaded_run.summary.ramps if ramp.series_id == farm.name]
        ramps = events.drop_ended_events(stored, now)
        if len(ramps) == len(stored) and farm.name not in self.loaded_run.summary.lagging_series:
            return ramps
        # The summary has one ramp per direction, which may have hidden a later one.
        rows = self.table[self.table["time"] >= now]
        steps = to_step_index(rows["time"].to_numpy(), farm.step_minutes) + farm.to_step(0)
        later_ramps = events.find_ramps(farm, steps, rows["forecast"].to_numpy())
        return list({ramp.change_kw > 0: ramp for ramp in [*later_ramps, *ramps]}.values())

    @property
    def recent_power(self) -> pd.Series[float]:
        """The power in kW over the last `RECENT_POWER_HOURS`, by time, and NaN where invalid."""
        farm = self.farm
        first_step = max(0, farm.last_step - farm.count_steps(60 * RECENT_POWER_HOURS))
        steps = np.arange(first_step, farm.last_step + 1)
        return pd.Series(farm.normalized_power[steps] * farm.capacity_kw, farm.to_times(steps))

    @property
    def rmse_by_lead(self) -> pd.DataFrame:
        """The holdout RMSE of `FORECAST_COLUMNS` in % of capacity, by lead in `minutes`.

        It is empty if the farm had too little history for validation.
        """
        scores = self.loaded_run.model.card.scores
        by_lead = WindScores.model_validate(scores).by_lead if scores else None
        table = pd.DataFrame(by_lead, columns=["subject", "minutes", *FORECAST_COLUMNS])
        return table[table["subject"] == self.farm.name].drop(columns="subject").astype(float)

    @cached_property
    def _paper_cleaning(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The readings of the last `CLEANING_WINDOW_DAYS` without outliers, and their flags."""
        from app.tasks.wind.methods.cleaned_forest import cleaning  # scikit-learn is slow to load

        first_step = self.farm.last_step - self.farm.count_steps(CLEANING_WINDOW_DAYS * DAY_MINUTES)
        return cleaning.replace_outliers(self.farm.get_readings(first_step))

    @cached_property
    def flagged_readings(self) -> pd.DataFrame:
        """Recent readings, with a `QualityFlag` in `fault` and an `OutlierFlag` in `paper`."""
        _, outlier_flags = self._paper_cleaning
        names = [columns.POWER.name, columns.WIND.name]
        readings = self.farm.get_readings().reindex(outlier_flags.index, columns=names)
        return readings.assign(
            time=self.farm.to_times(readings.index),
            fault=clean_readings(self.farm).flags[readings.index],
            paper=outlier_flags.filter(names).max(axis=1),
        )

    @cached_property
    def estimate_shap(self) -> ShapSample | None:
        """The SHAP values of the same-time estimate, or None if only power is measured."""
        from app.tasks.wind.methods.cleaned_forest import same_time_estimate  # as above

        cleaned_readings, _ = self._paper_cleaning
        return same_time_estimate.explain_same_time_estimate(self.farm, cleaned_readings)


@dataclass(frozen=True)
class FleetView:
    context: AppContext
    loaded_run: LoadedWindRun

    @property
    def farms(self) -> dict[str, Farm]:
        """By series id."""
        return dict(self.loaded_run.forecast_input.dataset.features.series)

    @cached_property
    def territory(self) -> Territory:
        return get_territory(self.context.db, self.loaded_run.run.territory_id)

    @cached_property
    def labels(self) -> dict[str, str]:
        """`<display name> · <series id>` by series id, or only the id if the two are equal."""
        repository = SeriesRepository(Snapshot.load_for_run(self.context.db, self.loaded_run.run))
        names = repository.read_attributes(FARMS_PARTITION_TYPE, list(self.farms), [])["name"]
        return {
            series_id: " · ".join(dict.fromkeys([names[series_id], series_id]))
            for series_id in self.farms
        }

    @property
    def current_ids(self) -> list[str]:
        """The farms whose readings are up to date. The totals include only these."""
        lagging_series = self.loaded_run.summary.lagging_series
        return [series_id for series_id in self.farms if series_id not in lagging_series]

    @property
    def total_capacity_kw(self) -> float:
        farms = self.farms
        return sum(farms[series_id].capacity_kw for series_id in self.current_ids)

    @cached_property
    def total_forecast(self) -> pd.DataFrame:
        """The `forecast`, `vendor`, `low` and `high` totals in kW, with one row per `time`."""
        table = self.loaded_run.table
        current_rows = table[table["series_id"].isin(self.current_ids)]
        return aggregate_forecasts(current_rows, self.loaded_run.summary.correlation)

    @property
    def has_expired(self) -> bool:
        """Whether the forecast of every farm is entirely in the past."""
        return all(view.has_expired for view in self._farm_views.values())

    @property
    def remaining_hours(self) -> int:
        """The hours that the forecast still covers, rounded up. If it has expired, its lead."""
        summary = self.loaded_run.summary
        lead_hours = summary.lead_minutes // 60
        remaining = pd.Timestamp(summary.last_time) - get_local_time(self.territory.timezone)
        hours = math.ceil(remaining / pd.Timedelta(hours=1))
        return hours if 0 < hours < lead_hours else lead_hours

    @property
    def filing_day(self) -> date | None:
        """Tomorrow, or None if the forecast does not cover all of it."""
        tomorrow = get_local_time(self.territory.timezone).date() + timedelta(days=1)
        times = self.total_forecast["time"]
        end = times.iloc[-1] + times.diff().min()
        return tomorrow if times.iloc[0] <= pd.Timestamp(tomorrow) < end.normalize() else None

    def list_upcoming_cut_out_risks(self) -> list[CutOutRisk]:
        views = self._farm_views.values()
        return [risk for view in views for risk in view.list_upcoming_cut_out_risks()]

    def list_upcoming_ramps(self) -> list[Ramp]:
        return [ramp for view in self._farm_views.values() for ramp in view.list_upcoming_ramps()]

    @cached_property
    def _farm_views(self) -> dict[str, FarmView]:
        return {
            series_id: FarmView(self.loaded_run, farm, self.territory)
            for series_id, farm in self.farms.items()
        }

    @cached_property
    def total_recent_power(self) -> pd.Series[float]:
        """The sum of `FarmView.recent_power`, at the times that all farms have."""
        powers = [self._farm_views[series_id].recent_power for series_id in self.current_ids]
        return pd.concat(powers, axis=1, join="inner").sum(axis=1, skipna=False)

    def get_farm_view(self, series: str) -> FarmView:
        """Return the cached view of the farm `series`, or raise NotFoundError."""
        series_id = resolve_name(list(self.farms), series, "unknown_series", LazyText("series"))
        key = (WIND.name, self.loaded_run.run.id, series_id)
        return self.context.caches.small.get(
            key, lambda: FarmView(self.loaded_run, self.farms[series_id], self.territory)
        )


def get_wind_forecast(context: AppContext, territory: Territory) -> CurrentForecast:
    """Return the current forecast of all farms in `territory`."""
    return get_current_forecast(context, Snapshot.load_current(context.db, territory), WIND)


def get_fleet_view(context: AppContext, run: Run | None) -> FleetView:
    """Return the cached view of the forecast `run`. Raise NotFoundError if `run` is None."""
    if run is None:
        raise NotFoundError("no_forecast", LazyText("There is no wind forecast yet."))
    return context.caches.views.get(
        (WIND.name, run.id), lambda: FleetView(context, get_loaded_run(context, WIND, run))
    )


def find_nearest_row(table: pd.DataFrame, time: pd.Timestamp) -> int:
    """Return the index label of the row of `table` that is closest to `time`."""
    position = int((table["time"] - time).abs().argmin())
    return int(table.index[position])


def find_headline_row(table: pd.DataFrame, territory: Territory) -> int:
    """Return the index label of the row that is `HEADLINE_LEAD` after the forecast's origin.

    If that time has passed and the forecast has not expired, the lead counts from the current time.
    """
    times = table["time"]
    time = times.iloc[0] - times.diff().min() + HEADLINE_LEAD
    now = pd.Timestamp(get_local_time(territory.timezone))
    return find_nearest_row(table, now + HEADLINE_LEAD if time < now <= times.iloc[-1] else time)


def export_fleet_total(view: FleetView, file_format: str) -> bytes:
    """Export `view.total_forecast`."""
    return export_table(view.context, view.loaded_run.run, view.total_forecast, file_format)


def export_flagged_readings(context: AppContext, view: FarmView, file_format: str) -> bytes:
    """Export `view.flagged_readings`, with each flag as its lowercase name."""
    readings = view.flagged_readings
    table = readings.assign(
        fault=readings["fault"].map({flag: flag.name.lower() for flag in QualityFlag}),
        paper=readings["paper"].map({flag: flag.name.lower() for flag in OutlierFlag}),
    )
    return export_table(context, view.loaded_run.run, table, file_format)
