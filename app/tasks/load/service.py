"""The current load and peak forecasts, as the Load page and the `/load` routes present them."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Self

import pandas as pd

from app.core.clock import get_local_time
from app.core.errors import NotFoundError
from app.core.names import resolve_name
from app.db import runs
from app.db.tables import Run, Territory
from app.i18n import LazyText
from app.services.calendars import create_incomplete_year_notice, list_incomplete_years
from app.services.context import AppContext
from app.services.current_forecast import CurrentForecast, get_current_forecast
from app.services.snapshot import Snapshot
from app.tasks.load import overload_risk
from app.tasks.load.issued_forecasts import IssuedForecasts
from app.tasks.load.repository import DAILY_PEAKS, LOAD_READINGS, LoadRepository
from app.tasks.load.series_view import SeriesView
from app.tasks.load.task import LOAD, PEAK


def _create_no_forecast_error() -> NotFoundError:
    text = LazyText("There is no 7-day load forecast yet. Make one with no lead, method or series.")
    return NotFoundError("no_forecast", text)


def _get_current_curve(context: AppContext, snapshot: Snapshot) -> CurrentForecast:
    """Return the current load forecast. Too few readings beside daily peaks are not an input."""
    forecast = get_current_forecast(context, snapshot, LOAD)
    if forecast.needs_refresh and snapshot.list_partitions(DAILY_PEAKS):
        data = LOAD.open_data(snapshot)
        key = ("has load history", snapshot.territory.id, data.compute_digest(""))
        if not context.caches.small.get(key, data.has_enough_history):
            return replace(forecast, has_inputs=False, run=None, stale_reason=None)
    return forecast


@dataclass(frozen=True)
class LatestLoadForecasts:
    """A territory's current 7-day load and peak forecasts, with the active adjustments."""

    context: AppContext
    snapshot: Snapshot
    curve: CurrentForecast
    peak: CurrentForecast
    issued: IssuedForecasts

    @classmethod
    def load(cls, context: AppContext, territory: Territory) -> Self:
        snapshot = Snapshot.load_current(context.db, territory)
        return cls(
            context=context,
            snapshot=snapshot,
            curve=_get_current_curve(context, snapshot),
            peak=get_current_forecast(context, snapshot, PEAK),
            issued=IssuedForecasts.load(snapshot),
        )

    @property
    def has_inputs(self) -> bool:
        return self.curve.has_inputs or self.peak.has_inputs

    @property
    def current_runs(self) -> list[Run]:
        return [run for run in (self.curve.run, self.peak.run) if run]

    @property
    def data_time(self) -> datetime:
        """The local time at which the newest series' readings behind the forecasts end."""
        data_time: datetime = self.overload_risks["data_time"].max().to_pydatetime()
        return data_time

    @property
    def filing_day(self) -> date:
        """Tomorrow. If the forecast ends earlier, its day after that of `data_time`."""
        last_day = datetime.fromisoformat(LOAD.read_summary(self.current_runs[0]).last_time).date()
        today = get_local_time(self.snapshot.territory.timezone).date()
        if today >= last_day:
            today = self.data_time.date()
        return min(today + timedelta(days=1), last_day)

    @cached_property
    def current_hour(self) -> pd.Timestamp | None:
        """The start of the current local hour, or None if the forecast ends before its day."""
        hour = pd.Timestamp(get_local_time(self.snapshot.territory.timezone)).floor("h")
        last_time = pd.Timestamp(LOAD.read_summary(self.current_runs[-1]).last_time)
        return hour if hour.normalize() <= last_time else None

    def list_warnings(self) -> list[LazyText]:
        """Return the caveats of the forecasts, and of the calendar that they use."""
        # The peak forecast includes every series, and so has the most complete warnings.
        summary = LOAD.read_summary(self.current_runs[-1])
        years = list_incomplete_years(self.snapshot.territory, self.data_time.date())
        return [*LOAD.list_warnings(summary), *map(create_incomplete_year_notice, years)]

    @property
    def _cache_key(self) -> tuple[object, ...]:
        return (
            self.snapshot.territory.id,
            self.current_hour,
            tuple(run.id for run in self.current_runs),
            tuple(partition.id for partition in self.snapshot.partitions),
            tuple((adjustment.id, adjustment.end) for adjustment in self.issued.adjustments),
        )

    @cached_property
    def overload_risks(self) -> pd.DataFrame:
        """The result of `rank_overload_risks`. Raises NotFoundError if there is no forecast."""
        if not self.current_runs:
            raise _create_no_forecast_error()
        return self.context.caches.small.get(("overload risks", self._cache_key), self._rank_risks)

    def _rank_risks(self) -> pd.DataFrame:
        repository = LoadRepository(self.snapshot)
        return overload_risk.rank_overload_risks(
            peaks=self.issued.read_table(self.peak.run) if self.peak.run else None,
            curves=self.issued.read_table(self.curve.run) if self.curve.run else None,
            last_readings=repository.read_last_readings(),
            buses=repository.buses,
            now=self.current_hour,
        )

    def _has_curve(self, series_id: str) -> bool:
        run = self.curve.run
        if run is None or series_id in LOAD.read_summary(run).skipped_series:
            return False
        return series_id in LoadRepository(self.snapshot).list_series_ids(LOAD_READINGS)

    def get_series_view(self, name: str, task_name: str) -> SeriesView:
        """Return the forecast of the series `name` by `task_name`, or else by the other task."""
        series_ids = self.overload_risks["series_id"].tolist()
        series_id = resolve_name(series_ids, name, "unknown_series", LazyText("series"))
        has_curve = self._has_curve(series_id)
        use_curve = has_curve and (task_name == LOAD.name or self.peak.run is None)
        run = self.curve.run if use_curve else self.peak.run
        if run is None:
            raise _create_no_forecast_error()
        # A forecast at another lead is not current, but it changes the accuracy.
        (newest_run,) = runs.list_issued_forecasts(
            self.context.db, run.territory_id, run.task, run.subject, limit=1
        )
        key = ("series view", series_id, run.id, newest_run.id, self._cache_key)
        return self.context.caches.small.get(
            key, lambda: SeriesView(self, run, series_id, has_curve)
        )
