"""Conversion of stored rows to `LoadSeries`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.services.calendars import build_calendar
from app.tasks.load.feature_groups import GROUPS_WITH_KNOWN_UNIT, list_weather_groups
from app.tasks.load.repository import (
    DAILY_PEAKS,
    DAILY_WEATHER,
    HOURLY_WEATHER,
    LOAD_READINGS,
    WEATHER_TYPES,
    LoadRepository,
    get_target_types,
)
from app.tasks.load.series import (
    MAX_LEAD_DAYS,
    LoadSeries,
    Readings,
    compute_daily_peaks,
    expand_hours,
    mask_sparse_days,
)
from app.tasks.load.storm_repository import LoadStorms
from app.tasks.series.dataset import YEAR_WINDOW_DAYS
from app.tasks.series.repository import ALL_SERIES
from app.tasks.series.spans import Window
from app.timeseries.calendar import Calendar
from app.timeseries.day_arrays import (
    DAY_MINUTES,
    ColumnArrays,
    find_first_day,
    infer_step_minutes,
    to_day_array,
    to_day_number,
    to_step_index,
)
from app.timeseries.weather import DailyWeather, compute_daily_columns

type RowsByType = Mapping[str, Mapping[str, ColumnArrays]]
"""By partition type and series id."""


def _merge_weather(rows_by_type: RowsByType, name: str, days: range) -> DailyWeather:
    """Merge the weather: per-series values override shared ones, and daily override hourly."""
    columns: dict[str, FloatArray] = {}
    for series_id in (ALL_SERIES, name):
        for partition_type in (HOURLY_WEATHER, DAILY_WEATHER):
            rows = rows_by_type[partition_type].get(series_id)
            if not rows:
                continue
            daily = compute_daily_columns(rows, days, hourly=partition_type == HOURLY_WEATHER)
            for key, values in daily.items():
                columns[key] = np.where(np.isnan(values), columns.get(key, np.nan), values)
    return DailyWeather.from_columns(columns, len(days))


def _clean_normal_readings(raw: FloatArray, storm_hours: NDArray[np.bool_] | None) -> Readings:
    """Clean `raw` without `storm_hours`, whose readings are neither normal nor meter faults."""
    if storm_hours is not None:
        raw = np.where(expand_hours(storm_hours, raw.shape[1]), np.nan, raw)
    return Readings.from_raw(raw)


@dataclass(frozen=True)
class SeriesBuilder:
    repository: LoadRepository
    is_peak_task: bool
    """Whether to build series of daily peaks instead of load curves."""
    window_days: int | None = None
    """If set, each series has only this number of its latest days with data."""

    @property
    def target_types(self) -> tuple[str, ...]:
        return get_target_types(is_peak_task=self.is_peak_task)

    @cached_property
    def _windows(self) -> dict[str, Window]:
        if not self.window_days:
            return {}
        return self.repository.find_windows(self.window_days, *self.target_types)

    @cached_property
    def _rows(self) -> RowsByType:
        repository = self.repository.restrict_to_windows(self._windows)
        return {
            partition_type: repository.read_arrays_by_series(partition_type)
            for partition_type in (*self.target_types, *WEATHER_TYPES)
        }

    @cached_property
    def _all_weather_rows(self) -> RowsByType:
        return {name: self.repository.read_arrays_by_series(name) for name in WEATHER_TYPES}

    @cached_property
    def calendar(self) -> Calendar:
        """A calendar that spans every series and its days to forecast."""
        territory = self.repository.snapshot.territory
        time_arrays = [
            rows["time"]
            for partition_type in self.target_types
            for rows in self._rows[partition_type].values()
        ]
        first_day = min(find_first_day(times) for times in time_arrays)
        last_day = max(int(to_day_number(times[-1])) for times in time_arrays)
        days = range(first_day, last_day + 2 + MAX_LEAD_DAYS)
        return build_calendar(territory, days, self.repository.calendar_overrides)

    @cached_property
    def _slice_calendar(self) -> Callable[[range], pd.DataFrame]:
        """Series with the same days share one table, and with it the terms derived from it."""
        table = self.calendar.table
        return cache(lambda days: table.loc[days.start : days.stop - 1])

    @cached_property
    def _get_weather(self) -> Callable[[str, range, int], DailyWeather]:
        """Series with the same weather share one object, and so can share a `SeriesStack`."""
        return cache(self._merge_window_weather)

    def _merge_window_weather(self, name: str, days: range, history_first_day: int) -> DailyWeather:
        """Return the weather of `days`. Earlier days are read only if its values depend on them."""
        weather = _merge_weather(self._rows, name, days)
        if history_first_day == days.start:
            return weather
        stored_groups = self.repository.weather_groups
        has_all_groups = set(stored_groups) <= set(list_weather_groups(weather.columns))
        if has_all_groups and set(stored_groups) <= GROUPS_WITH_KNOWN_UNIT:
            return weather
        weather = _merge_weather(self._all_weather_rows, name, range(history_first_day, days.stop))
        return weather.drop_first_days(days.start - history_first_day)

    @cached_property
    def _ids_with_weather(self) -> set[str]:
        return set(self.repository.list_series_ids(*WEATHER_TYPES))

    def _build_weather(self, name: str, days: range) -> DailyWeather:
        window = self._windows.get(name)
        first_day = window.history_first_day if window and window.earlier_day_count else days.start
        weather_id = name if name in self._ids_with_weather else ALL_SERIES
        return self._get_weather(weather_id, days, first_day)

    def _get_peak_rows(self, name: str) -> ColumnArrays | None:
        """Return the reported peaks, without those whose day was not over at import."""
        rows = self._rows.get(DAILY_PEAKS, {}).get(name)
        if rows:
            is_final = ~rows["so_far"].astype(bool)
            rows = {column: values[is_final] for column, values in rows.items()}
        return rows if rows and len(rows["time"]) else None

    @cached_property
    def _storms(self) -> LoadStorms:
        return LoadStorms(self.repository.snapshot)

    def build_series(self, name: str) -> LoadSeries | None:
        """Return None if `name` has neither peaks nor readings at most an hour apart.

        Storm hours are left out of the history, unless too little of it would remain.
        """
        series = self._build_series(name, excludes_storms=True)
        if series and series.storm_hours is not None and not series.can_be_forecast:
            return self._build_series(name, excludes_storms=False)
        return series

    def _build_series(self, name: str, *, excludes_storms: bool) -> LoadSeries | None:
        load = self._rows[LOAD_READINGS].get(name)
        peaks = self._get_peak_rows(name)
        step_minutes = infer_step_minutes(load["time"]) if load else None
        first_days = []
        end_minutes = []
        if load and step_minutes:
            first_days.append(find_first_day(load["time"]))
            last_step = int(to_step_index(load["time"][-1:], step_minutes)[0])
            end_minutes.append((last_step + 1) * step_minutes)
        if peaks:
            first_days.append(find_first_day(peaks["time"]))
            end_minutes.append((int(to_day_number(peaks["time"][-1])) + 1) * DAY_MINUTES)
        if not end_minutes:
            return None
        current_day, known_minutes = divmod(max(end_minutes), DAY_MINUTES)
        days = range(min(first_days), current_day + MAX_LEAD_DAYS)

        storm_hours = self._storms.flag_hours(name, days) if excludes_storms else None
        readings = None
        reported_peaks = None
        values: FloatArray = np.full((len(days), 1), np.nan)
        actual = values.copy()
        if load and step_minutes:
            raw = to_day_array(load["time"], load["load_mw"], step_minutes, days)
            readings = _clean_normal_readings(raw, storm_hours)
            if self.is_peak_task:
                values = compute_daily_peaks(readings.clean)
                actual = compute_daily_peaks(raw)
            else:
                values = mask_sparse_days(readings.clean)
                actual = raw
        if peaks:
            raw = to_day_array(peaks["time"], peaks["peak_mw"], DAY_MINUTES, days)
            reported_peaks = _clean_normal_readings(raw, storm_hours)
            values = np.where(np.isnan(reported_peaks.clean), values, reported_peaks.clean)
            actual = np.where(np.isnan(raw), actual, raw)
        last_index = current_day - 1 - days.start
        values[last_index + 1 :] = np.nan
        if self.is_peak_task:
            actual[last_index + 1 :] = np.nan
        return LoadSeries(
            name=name,
            first_day=days.start,
            last_index=last_index,
            known_minutes=known_minutes,
            values=values,
            actual=actual,
            readings=readings,
            weather=self._build_weather(name, days),
            calendar=self._slice_calendar(days),
            reported_peaks=reported_peaks,
            get_holiday_names=self.calendar.get_holiday_names,
            earlier_day_count=self._windows[name].earlier_day_count if self._windows else 0,
            storm_hours=storm_hours,
        )


def build_finest_series(repository: LoadRepository, name: str) -> LoadSeries | None:
    """Return a year of the load curve of `name` if it can be forecast, or else of its peaks."""
    curve = SeriesBuilder(
        repository, is_peak_task=False, window_days=YEAR_WINDOW_DAYS
    ).build_series(name)
    if curve and curve.can_be_forecast:
        return curve
    return SeriesBuilder(repository, is_peak_task=True, window_days=YEAR_WINDOW_DAYS).build_series(
        name
    )


def allows_reverse_flow(repository: LoadRepository, name: str) -> bool:
    """Return whether the series `name` has a reverse limit, or a valid negative reading."""
    if name in repository.buses["reverse_limit_mw"].dropna().index:
        return True
    series = build_finest_series(repository, name)
    return series is not None and bool((series.values < 0).any())
