"""`EffectReader`: a storm's wind and outage rate in each service area, by hour."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.services.context import AppContext
from app.tasks.storms.areas import Areas
from app.tasks.storms.effect.service_areas import ServiceAreas
from app.tasks.storms.effect.step_wind import interpolate_times
from app.tasks.storms.effect.track_wind import forecast_wind, read_past_wind
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm

OUTAGE_TASK_NAME = "restoration"
MIN_DAMAGING_WIND_MS = 12
MIN_OUTAGE_RATE = 0.01
"""With a weaker wind and a lower outage rate everywhere, no outages are forecast."""
MAX_COUNT_AGE = pd.Timedelta(days=1)
"""In the history, a count that no other follows is halved in each such period after the first."""


@dataclass(frozen=True)
class OutageForecast:
    origin: pd.Timestamp
    evaluate: Callable[[Areas, pd.DatetimeIndex], FloatArray]
    """Returns customers out from `origin` on, of shape (3, areas, times): forecast, low, high."""


class OutageForecaster(Protocol):
    def __call__(
        self, storm: Storm, start: pd.Timestamp, known_at: pd.Timestamp | None
    ) -> OutageForecast:
        """Forecast from the data known at `known_at`, or from all data if that is None.

        If `storm` has no count by then, the origin is not after `start`.
        """


class OutageForecastSource(ABC):
    """The task `OUTAGE_TASK_NAME` implements this, so that no other task has to import it."""

    @abstractmethod
    def open_forecaster(self, context: AppContext, repository: StormRepository) -> OutageForecaster:
        """Return a forecaster of the storms in `repository`."""


def open_outage_forecaster(context: AppContext, repository: StormRepository) -> OutageForecaster:
    task = context.get_task(OUTAGE_TASK_NAME)
    assert isinstance(task, OutageForecastSource)
    return task.open_forecaster(context, repository)


@dataclass(frozen=True)
class StormEffect:
    wind_ms: FloatArray
    """The customer-weighted mean of the 10-minute wind at 10 m, of shape (areas, times)."""
    outage_rates: FloatArray
    """Shape (3, areas, times): the fraction of customers out, and its 80% interval's bounds."""


@dataclass(frozen=True)
class EffectReader:
    """Times are local and in ascending order."""

    repository: StormRepository
    areas: ServiceAreas

    def _read_counted_rates(self, storm: Storm) -> tuple[pd.DatetimeIndex, FloatArray]:
        """Return the times of the counts, and the outage rates of shape (areas, those times)."""
        if storm.count_summary is None:
            return pd.DatetimeIndex([]), np.empty((len(self.areas.customers), 0))
        counts = LiveCounts(self.repository, storm)
        return counts.times, self.areas.compute_rates(
            lambda areas: np.nan_to_num(counts.sum_by_area(areas).to_numpy(np.float64).T)
        )

    def read_history(self, storm: Storm, times: pd.DatetimeIndex) -> StormEffect:
        """Return the effect as it was known at each of `times`. The rate is NaN before a count."""
        wind_ms = read_past_wind(self.repository.snapshot, storm, self.areas.wind_points, times)
        count_times, counted_rates = self._read_counted_rates(storm)
        positions = count_times.searchsorted(times, "right") - 1
        is_counted = positions >= 0
        ages = np.asarray((times[is_counted] - count_times[positions[is_counted]]) / MAX_COUNT_AGE)
        rates = np.full((len(counted_rates), len(times)), np.nan)
        rates[:, is_counted] = counted_rates[:, positions[is_counted]] * 0.5 ** (ages - 1).clip(0)
        return StormEffect(self.areas.wind_weights @ wind_ms, np.array([rates] * 3))

    def forecast(
        self,
        storm: Storm,
        times: pd.DatetimeIndex,
        forecaster: OutageForecaster,
        known_at: datetime | None = None,
    ) -> StormEffect:
        """Return the effect at `times`: the counts up to the last one, and then the forecast.

        With `known_at`, later bulletins and counts are ignored.
        """
        snapshot = self.repository.snapshot
        point_wind_ms = forecast_wind(snapshot, storm, self.areas.wind_points, times, known_at)
        wind_ms = self.areas.wind_weights @ point_wind_ms
        count_times, counted_rates = self._read_counted_rates(storm)
        if known_at:
            count_times = count_times[count_times <= pd.Timestamp(known_at)]
            counted_rates = counted_rates[:, : len(count_times)]
        first_position = max(int(count_times.searchsorted(times[0])) - 1, 0)
        has_outages = (counted_rates[:, first_position:] >= MIN_OUTAGE_RATE).any()
        if not has_outages and point_wind_ms.max() < MIN_DAMAGING_WIND_MS:
            return StormEffect(wind_ms, np.zeros((3, *wind_ms.shape)))

        forecast = forecaster(storm, times[0], pd.Timestamp(known_at) if known_at else None)
        forecast_times = times[times > forecast.origin].insert(0, forecast.origin)
        rates = self.areas.compute_rates(lambda areas: forecast.evaluate(areas, forecast_times))
        is_earlier = count_times < forecast.origin
        # An area that no count has listed gets the estimate from the wind for the past too.
        is_listed = counted_rates.any(axis=1, keepdims=True)
        past_rates = np.where(is_listed, counted_rates[:, is_earlier], rates[..., :1])
        rates = interpolate_times(
            np.concatenate([past_rates, rates], axis=-1),
            pd.DatetimeIndex(count_times[is_earlier].append(forecast_times)),
            times,
        )
        return StormEffect(wind_ms, rates)
