"""Simulated buses and their region, for the demo, the tests and the benchmarks.

Load and weather are generated from a seed. Only the holiday calendar is real.
"""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import cycle

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.timeseries.calendar import Calendar
from app.timeseries.day_arrays import DAY_MINUTES, to_datetime, to_day_number
from app.timeseries.filters import accumulate_with_decay

REGION_ID = "Region"
BUS_NAMES = (
    "徐城 Xucheng",
    "海安 Hai'an",
    "迈陈 Maichen",
    "曲界 Qujie",
    "龙塘 Longtang",
    "前山 Qianshan",
)
LIMIT_FACTORS = (0.96, 1.3, 1.2, 1.01, 1.5, 1.4)
"""Each bus's limit, as a multiple of its maximum load in the week ahead."""
FUTURE_DAYS = 9
SOLAR_BUS_INTERVAL = 3
"""Every third bus has enough solar generation to reverse its flow."""


def _compute_gaussian(hours: FloatArray, center: float, width: float) -> FloatArray:
    return np.exp(-(((hours - center) / width) ** 2))


@dataclass(frozen=True)
class Simulation:
    today: date
    day_count: int = 420
    """The length of the history before `today`."""
    bus_count: int = len(BUS_NAMES)
    step_minutes: int = 15
    """Minutes between readings."""
    seed: int = 0

    @cached_property
    def _calendar(self) -> pd.DataFrame:
        today = int(to_day_number(self.today))
        day_numbers = range(today - self.day_count, today + FUTURE_DAYS)
        return Calendar("CN", None, "Asia/Shanghai", day_numbers).table

    def _sample_ar1(self, stream: int, autocorrelation: float) -> FloatArray:
        """Return a daily AR(1) process of unit variance, from random stream number `stream`."""
        shocks = np.random.default_rng([self.seed, stream]).normal(size=len(self._calendar))
        gain = np.sqrt(1 - autocorrelation**2)
        return accumulate_with_decay(gain * shocks, autocorrelation)

    @cached_property
    def weather(self) -> pd.DataFrame:
        """The rows of a daily `weather` file, including the future days."""
        season = -np.cos(2 * np.pi * (self._calendar["day_of_year"].to_numpy() - 15) / 365.25)
        cloud_cover = 1 / (1 + np.exp(-1.5 * self._sample_ar1(0, 0.4)))
        tmean_c = 23 + 6.5 * season + (2.2 - 0.9 * season) * self._sample_ar1(1, 0.7)
        columns = {
            "tmax_c": tmean_c + 5 - 3 * cloud_cover,
            "tmin_c": tmean_c - 4 + 2 * cloud_cover,
            "rh_pct": 65 + 28 * cloud_cover,
            "rain_mm": 250 * np.maximum(cloud_cover - 0.6, 0) ** 2 * (2 + season),
            "solar_mj_m2": (21 + 5 * season) * (1 - 0.75 * cloud_cover),
        }
        table = pd.DataFrame({"time": to_datetime(self._calendar.index), **columns})
        return table.round(dict.fromkeys(columns, 1))

    @property
    def bus_ids(self) -> list[str]:
        digit_count = len(str(self.bus_count))
        return [f"B{index + 1:0{digit_count}}" for index in range(self.bus_count)]

    def _simulate_bus(self, bus_index: int) -> FloatArray:
        """Return the load in MW, of shape (days, slots)."""
        rng = np.random.default_rng([self.seed, 1, bus_index])
        business_share = rng.uniform(0.2, 0.7)
        scale_mw = rng.uniform(15, 70)
        weather = {name: values.to_numpy()[:, None] for name, values in self.weather.items()}
        hours = np.arange(0, DAY_MINUTES, self.step_minutes) / 60

        festival_offset = self._calendar["from_spring_festival"].to_numpy()[:, None]
        festival_factor = np.interp(festival_offset, (-12, -1, 5, 16), (1, 0.3, 0.3, 1))
        activity = np.where(self._calendar["off"], 0.35, 1)[:, None]
        residential = (
            0.5 + 0.2 * _compute_gaussian(hours, 12, 2) + 0.5 * _compute_gaussian(hours, 19.5, 2.5)
        )
        working_hours = _compute_gaussian(hours, 10, 2.2) + _compute_gaussian(hours, 15.5, 2.5)
        business = 0.45 + 0.5 * activity * working_hours
        load = (1 - business_share) * residential + business_share * business * festival_factor

        tmean_c = (weather["tmax_c"] + weather["tmin_c"]) / 2
        cooling = 0.04 * np.maximum(tmean_c - 23, 0) * (0.6 + _compute_gaussian(hours, 16, 5))
        heating = 0.025 * np.maximum(18 - tmean_c, 0) * (0.6 + _compute_gaussian(hours, 20, 4))
        load = load * (1 + cooling + heating)
        if bus_index % SOLAR_BUS_INTERVAL == SOLAR_BUS_INTERVAL - 1:
            load = load - weather["solar_mj_m2"] / 14 * _compute_gaussian(hours, 12.5, 2.8)

        load = load * (1 + 0.015 * self._sample_ar1(2 + bus_index, 0.8))[:, None]
        noise = accumulate_with_decay(0.007 * rng.normal(size=load.shape).T, 0.8).T
        return np.asarray(scale_mw * (load + noise))

    @cached_property
    def _load_by_bus(self) -> dict[str, FloatArray]:
        return {bus_id: self._simulate_bus(index) for index, bus_id in enumerate(self.bus_ids)}

    def generate_load(
        self, until: datetime | date, *, include_region: bool = False
    ) -> pd.DataFrame:
        """Return the rows of a `load` file, with times strictly before `until`."""
        load_by_series = dict(self._load_by_bus)
        if include_region:
            load_by_series[REGION_ID] = 6 * np.add.reduce(list(self._load_by_bus.values()))
        minutes = np.arange(len(self._calendar) * DAY_MINUTES, step=self.step_minutes)
        times = to_datetime(self._calendar.index[0], minutes)
        times = times[times < np.datetime64(until)]
        readings = [np.ravel(load)[: len(times)] for load in load_by_series.values()]
        return pd.DataFrame(
            {
                "series_id": np.repeat(list(load_by_series), len(times)),
                "time": np.tile(times, len(load_by_series)),
                "load_mw": np.concatenate(readings).round(2),
            }
        )

    def generate_peaks(self) -> pd.DataFrame:
        """Return the rows of a `peaks` file, up to the day before `today`."""
        peaks_by_bus = {
            bus_id: load.max(axis=1)[: self.day_count] for bus_id, load in self._load_by_bus.items()
        }
        table = pd.DataFrame(peaks_by_bus).round(2).assign(time=self.weather["time"])
        return table.melt("time", var_name="series_id", value_name="peak_mw")

    def generate_limits(self) -> pd.DataFrame:
        """Return the rows of a `buses` file. The week ahead approaches some of the limits."""
        rows = []
        for bus_id, name, factor in zip(self.bus_ids, cycle(BUS_NAMES), cycle(LIMIT_FACTORS)):
            week_ahead = self._load_by_bus[bus_id][self.day_count : self.day_count + 8]
            minimum = week_ahead.min()
            reverse_limit = round(-1.05 * minimum, 1) if minimum < -1 else np.nan
            rows.append((bus_id, name, round(week_ahead.max() * factor, 1), reverse_limit))
        return pd.DataFrame(rows, columns=["series_id", "name", "limit_mw", "reverse_limit_mw"])
