"""Simulated wind farms, for the demo, tests and benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.timeseries.day_arrays import DAY_MINUTES
from app.timeseries.filters import accumulate_with_decay

CAPACITIES_KW = (48_000, 99_000, 30_000, 60_000)
CUT_IN_MS = 3
RATED_MS = 12
CUT_OUT_MS = 25


def _apply_power_curve(wind_ms: FloatArray) -> FloatArray:
    """Return the power at `wind_ms`, as a fraction of capacity."""
    power = ((wind_ms**2 - CUT_IN_MS**2) / (RATED_MS**2 - CUT_IN_MS**2)).clip(0, 1)
    return np.asarray(power * np.interp(wind_ms, (CUT_OUT_MS, CUT_OUT_MS + 2), (1, 0)))


@dataclass(frozen=True)
class Simulation:
    """Farms that share regional weather, with readings, weather forecasts and vendor forecasts."""

    now: datetime
    """The time of the last reading. Forecasts continue for `forecast_hours` after it."""
    day_count: int = 120
    farm_count: int = 3
    step_minutes: int = 15
    seed: int = 0
    gale_in_hours: float | None = None
    """Hours after `now` at which the first farm's wind peaks above cut-out."""
    forecast_hours: int = 36
    get_storm_wind_ms: Callable[[pd.DatetimeIndex], FloatArray] | None = None
    """Returns the storms' wind at hub height, of shape (farms, times)."""

    @cached_property
    def _times(self) -> pd.DatetimeIndex:
        end = pd.Timestamp(self.now) + pd.Timedelta(hours=self.forecast_hours)
        step_count = (self.day_count * DAY_MINUTES + self.forecast_hours * 60) // self.step_minutes
        return pd.date_range(end=end, periods=step_count, freq=f"{self.step_minutes}min", unit="s")

    def build_farms(self) -> pd.DataFrame:
        """Return the contents of a `farms` file."""
        indices = range(self.farm_count)
        return pd.DataFrame(
            {
                "series_id": [f"W{index + 1}" for index in indices],
                "capacity_kw": [CAPACITIES_KW[index % len(CAPACITIES_KW)] for index in indices],
            }
        )

    def build_readings(self) -> pd.DataFrame:
        """Return the contents of a `wind` file, which has only forecasts after `now`."""
        rows = self.ground_truth.drop(columns="is_faulty")
        rows.loc[rows["time"] > self.now, ["power_kw", "wind_ms", "wind_dir_deg"]] = np.nan
        return rows

    @cached_property
    def ground_truth(self) -> pd.DataFrame:
        """All values, including future ones. `is_faulty` marks stops and curtailment."""
        rng = np.random.default_rng(self.seed)
        times = self._times
        regional_weather = self._sample_noise(rng, 24)
        hours_ahead = np.asarray((times - self.now) / pd.Timedelta(hours=1))
        storm_ms = self.get_storm_wind_ms(times) if self.get_storm_wind_ms else None
        frames = []
        for index, (name, capacity_kw) in enumerate(self.build_farms().itertuples(index=False)):
            weather = 0.85 * regional_weather + 0.5 * self._sample_noise(rng, 8)
            smoothed = scipy.ndimage.gaussian_filter1d(weather, 60 / self.step_minutes)
            predictable_ms = (2.65 + 0.55 * smoothed) ** 2
            predictable_ms += 0.6 * np.cos(2 * np.pi * (times.hour.to_numpy() - 15) / 24)
            if self.gale_in_hours is not None:
                peak_ms = 29 if index == 0 else 14
                gale_weight = np.exp(-(((hours_ahead - self.gale_in_hours) / 4) ** 2))
                predictable_ms += (peak_ms - predictable_ms) * gale_weight
            if storm_ms is not None:
                predictable_ms = predictable_ms.clip(storm_ms[index])
            wind_ms = predictable_ms + self._sample_noise(rng, 5)
            wind_ms = (wind_ms + 0.4 * self._sample_noise(rng, 0.3)).clip(0)
            power, is_faulty = self._inject_faults(rng, _apply_power_curve(wind_ms))
            direction_deg = (70 + 60 * self._sample_noise(rng, 20)) % 360
            wake_loss = 0.08 * np.exp(-(((direction_deg - 90) / 25) ** 2))
            power *= 1 - np.where(power < 1, wake_loss, 0) - 0.03 * rng.random(len(times))
            vendor_power = _apply_power_curve(predictable_ms + 0.9 * self._sample_noise(rng, 12))
            measured_ms = wind_ms + 0.2 * rng.normal(size=len(times))
            forecast_ms = predictable_ms + 0.6 * self._sample_noise(rng, 10)
            columns = {
                "series_id": name,
                "time": times,
                "power_kw": (power * capacity_kw).round(),
                "wind_ms": measured_ms.clip(0).round(2),
                "nwp_wind_ms": forecast_ms.clip(0).round(1),
                "vendor_forecast_kw": (vendor_power * capacity_kw).round(),
                "wind_dir_deg": direction_deg.round(),
                "is_faulty": is_faulty,
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def _sample_noise(self, rng: np.random.Generator, correlation_hours: float) -> FloatArray:
        """Sample AR(1) noise with unit variance and a time constant of `correlation_hours`."""
        decay = np.exp(-self.step_minutes / 60 / correlation_hours)
        white_noise = rng.normal(size=len(self._times))
        return accumulate_with_decay(np.sqrt(1 - decay**2) * white_noise, decay)

    def _inject_faults(
        self, rng: np.random.Generator, power: FloatArray
    ) -> tuple[FloatArray, NDArray[np.bool_]]:
        """Return the limited `power` and a mask of the steps that were reduced.

        A stop or curtailment of some hours starts about every ten days, but not in the last two.
        """
        limit = np.ones(len(power))
        steps_per_day = DAY_MINUTES // self.step_minutes
        start_limit = max(1, (self.day_count - 2) * steps_per_day)
        for start in rng.integers(0, start_limit, self.day_count // 10):
            level = rng.choice([0, 0.25])
            duration = int(steps_per_day * rng.uniform(0.15, 0.4))
            limit[start : start + duration] = level
        return np.minimum(power, limit), limit < power
