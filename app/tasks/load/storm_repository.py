"""`LoadStorms`: the storms of a territory, as they affect its buses and regions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.load.columns import COVERS, TERRITORY
from app.tasks.load.repository import BUSES, DAILY_PEAKS, LOAD_READINGS, LoadRepository
from app.tasks.load.series import MAX_LEAD_DAYS
from app.tasks.load.storm_factors import flag_storm_hours
from app.tasks.load.storm_forecast import HourlyFactors, StormFactors
from app.tasks.storms.counts.sources import compute_digest
from app.tasks.storms.effect import periods
from app.tasks.storms.effect.reader import OUTAGE_TASK_NAME, EffectReader, OutageForecaster
from app.tasks.storms.effect.service_areas import LOCATION_COLUMNS, ServiceAreas
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm
from app.timeseries.day_arrays import to_datetime, to_day_range

LOOKBACK_DAYS = 14
"""The wind of this period before an origin can have caused outages that no count reports."""


def list_hours(days: range) -> pd.DatetimeIndex:
    """Return the middle of each hour of `days`."""
    return pd.DatetimeIndex(to_datetime(days.start, np.arange(len(days) * 24) * 60 + 30))


def _read_locations(repository: LoadRepository, series_ids: list[str]) -> pd.DataFrame:
    rows = repository.read_rows(BUSES).astype({"series_id": "str"}).set_index("series_id")
    rows = rows.reindex(rows.index.union(series_ids), columns=[*LOCATION_COLUMNS, COVERS.name])
    covers_territory = rows.pop(COVERS.name) == TERRITORY
    has_location = rows.notna().any(axis=1)
    if len(series_ids) == 1:
        covers_territory |= rows.index.isin(series_ids)
    covers_territory &= ~has_location
    return rows.assign(covers_territory=covers_territory)[has_location | covers_territory]


@dataclass(frozen=True)
class LoadStorms:
    """No rows are read unless a storm's period overlaps the requested days."""

    snapshot: Snapshot
    _flags_by_storm: dict[str, NDArray[np.bool_]] = field(default_factory=dict)

    @cached_property
    def repository(self) -> StormRepository:
        return StormRepository(self.snapshot)

    @cached_property
    def _storm_days(self) -> list[tuple[Storm, range]]:
        storms = self.repository.storms if self.repository.has_cells else []
        return [
            (storm, to_day_range(*period))
            for storm in storms
            if (period := periods.find_period(storm))
        ]

    def _select_periods(self, days: range) -> list[tuple[Storm, range]]:
        return [
            (storm, period)
            for storm, period in self._storm_days
            if period.start < days.stop and days.start < period.stop
        ]

    def select_storms(self, days: range) -> list[Storm]:
        """Return the storms that can have an effect on `days`."""
        return [storm for storm, _ in self._select_periods(days)]

    @cached_property
    def _locations(self) -> pd.DataFrame:
        """The argument of `ServiceAreas.from_locations`, for the series that have a location."""
        repository = LoadRepository(self.snapshot)
        series_ids = repository.list_series_ids(LOAD_READINGS, DAILY_PEAKS)
        digests = [partition.digest for partition in repository.list_partitions(BUSES)]
        key = ("series locations", *digests, tuple(series_ids))
        return self.repository.get_derived(key, lambda: _read_locations(repository, series_ids))

    @cached_property
    def _locations_digest(self) -> str:
        return compute_digest([self.repository.territory_digest, self._locations.to_csv()])

    @cached_property
    def reader(self) -> EffectReader | None:
        """None if no series is known to serve any customers."""
        if self._locations.empty:
            return None
        areas = self.repository.get_derived(
            ("service areas", self._locations_digest),
            lambda: ServiceAreas.from_locations(self.repository, self._locations),
        )
        return EffectReader(self.repository, areas) if areas else None

    def compute_digest(self, days: range) -> str | None:
        """Identify all that the storms' forecasts for `days` depend on, if there are any."""
        storms = self.select_storms(days)
        if not storms or self._locations.empty:
            return None
        outage_digest = periods.compute_outage_digest(self.repository, storms, OUTAGE_TASK_NAME)
        return compute_digest([outage_digest, self._locations_digest])

    def list_unlocated_series(self, series_ids: Iterable[str], origin_day: int) -> list[str]:
        """Return those of `series_ids` that have no area, if a storm is open after `origin_day`."""
        storms = self.select_storms(range(origin_day, origin_day + MAX_LEAD_DAYS + 1))
        if all(storm.outcomes for storm in storms):
            return []
        located_ids = self.reader.areas.area_indices if self.reader else {}
        return [series_id for series_id in series_ids if series_id not in located_ids]

    def list_partitions(self, days: range) -> list[DataPartition]:
        """Return the partitions from which `flag_hours` can be repeated for `days`."""
        storms = self.select_storms(days)
        if not storms or self._locations.empty:
            return []
        return [
            *LoadRepository(self.snapshot).list_partitions(BUSES, DAILY_PEAKS),
            *self.repository.territory_partitions,
            *(
                partition
                for storm in storms
                for partition in (*storm.wind_sources, *storm.live_counts)
            ),
        ]

    def _get_flags(self, reader: EffectReader, storm: Storm, period: range) -> NDArray[np.bool_]:
        """Return the storm hours of `period`, of shape (areas, days, 24)."""

        def compute_flags() -> NDArray[np.bool_]:
            effect = reader.read_history(storm, list_hours(period))
            flags = flag_storm_hours(effect.wind_ms, effect.outage_rates[0])
            return flags.reshape(len(flags), -1, 24).copy()

        if storm.name not in self._flags_by_storm:
            wind_digest = periods.compute_partitions_digest(storm.wind_sources)
            key = ("storm hours", self._locations_digest, wind_digest, storm.count_sources.digest)
            self._flags_by_storm[storm.name] = self.repository.get_derived(key, compute_flags)
        return self._flags_by_storm[storm.name]

    def flag_hours(self, series_id: str, days: range) -> NDArray[np.bool_] | None:
        """Return the series' storm hours, of shape (days, 24), or None if it has none."""
        storm_periods = self._select_periods(days)
        reader = self.reader if storm_periods else None
        if reader is None or series_id not in reader.areas.area_indices:
            return None
        flags = np.zeros((len(days), 24), bool)
        for storm, period in storm_periods:
            shared_days = np.arange(max(days.start, period.start), min(days.stop, period.stop))
            area_flags = self._get_flags(reader, storm, period)[
                reader.areas.area_indices[series_id]
            ]
            flags[shared_days - days.start] |= area_flags[shared_days - period.start]
        return flags if flags.any() else None

    def forecast_factors(
        self, known_times: Mapping[int, datetime | None], forecaster: OutageForecaster
    ) -> StormFactors | None:
        """Forecast the storms' effect from each origin day in `known_times`.

        Each forecast uses the bulletins and counts up to its day's time, or all if that is None.
        """
        by_origin_day = {}
        for day, known_at in known_times.items():
            storms = self.select_storms(range(day, day + MAX_LEAD_DAYS + 1))
            if storms and self.reader:
                days = range(day - LOOKBACK_DAYS, day + MAX_LEAD_DAYS + 1)
                times = list_hours(days)
                effects = [
                    self.reader.forecast(storm, times, forecaster, known_at) for storm in storms
                ]
                by_origin_day[day] = HourlyFactors.from_storms(
                    days.start,
                    [effect.wind_ms for effect in effects],
                    [effect.outage_rates for effect in effects],
                )
        if not by_origin_day or not self.reader:
            return None
        return StormFactors(self.reader.areas.area_indices, by_origin_day)
