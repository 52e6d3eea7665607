"""Work hours: a time scale that runs faster by day than by night, as repairs do."""

from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from app.core.types import FloatArray

DAYLIGHT_AMPLITUDE = 0.8
"""The rate of repair is this fraction above its daily mean at its highest, and below at night."""
BUSIEST_SOLAR_HOUR = 17
HOUR = pd.Timedelta(hours=1)
RADIANS_PER_HOUR = 2 * np.pi / 24


def _to_work_hours(elapsed_hours: FloatArray, solar_hour: float) -> FloatArray:
    phase = (solar_hour - BUSIEST_SOLAR_HOUR) * RADIANS_PER_HOUR
    oscillation = np.sin(phase + elapsed_hours * RADIANS_PER_HOUR) - np.sin(phase)
    return np.asarray(elapsed_hours + DAYLIGHT_AMPLITUDE / RADIANS_PER_HOUR * oscillation)


def to_elapsed_hours(work_hours: FloatArray, solar_hour: float) -> FloatArray:
    """Convert finite `work_hours` that start at `solar_hour` to elapsed hours."""
    days, remainder = np.divmod(work_hours, 24)
    day_hours = np.linspace(0, 24, 97)
    return np.asarray(
        24 * days + np.interp(remainder, _to_work_hours(day_hours, solar_hour), day_hours)
    )


@dataclass(frozen=True)
class WorkClock:
    """Converts between local times and work hours after `origin`. A day has 24 work hours."""

    origin: pd.Timestamp
    solar_hour: float
    """The mean solar time at `origin`, which does not depend on the territory's time zone."""

    @classmethod
    def from_location(cls, origin: pd.Timestamp, timezone: str, lon: float) -> Self:
        utc_time = origin - pd.Timedelta(ZoneInfo(timezone).utcoffset(origin.to_pydatetime()) or 0)
        return cls(origin, ((utc_time - utc_time.normalize()) / HOUR + lon / 15) % 24)

    def to_work_hours(self, times: ArrayLike) -> FloatArray:
        """Convert local times, of which NaT becomes NaN."""
        elapsed = np.asarray(times, "datetime64[s]") - self.origin.to_datetime64()
        return _to_work_hours(elapsed / np.timedelta64(1, "h"), self.solar_hour)

    def to_hours(self, work_hours: FloatArray) -> FloatArray:
        """Convert `work_hours` to elapsed hours. An infinite value becomes NaN."""
        finite = np.where(np.isfinite(work_hours), work_hours, np.nan)
        return to_elapsed_hours(finite, self.solar_hour)
