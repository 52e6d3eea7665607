"""Several series as one array, so that a NumPy call serves them all."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.tasks.load.series import DailyLoad, LoadSeries, Readings
from app.timeseries.cleaning import RollingStatistics, flag_readings
from app.timeseries.day_arrays import DAY_MINUTES, forward_fill, shift_days

MIN_RELATIVE_JUMP = 0.3
JUMP_LAG_DAYS = range(2, 9)


def get_stack_key(series: LoadSeries) -> Hashable:
    """Return a key that is equal for the series that can be in one `SeriesStack`."""
    reading_shape = series.readings.raw.shape if series.readings else None
    shapes = (series.values.shape, reading_shape)
    return (series.first_day, id(series.calendar), id(series.weather), shapes)


@dataclass(frozen=True, kw_only=True)
class SeriesStack(DailyLoad):
    """Series that share a calendar and weather. `values` has the shape (days, series, slots)."""

    series: Sequence[LoadSeries]

    @classmethod
    def from_series(cls, series: Sequence[LoadSeries]) -> Self:
        return cls(
            first_day=series[0].first_day,
            values=np.stack([item.values for item in series], axis=1),
            weather=series[0].weather,
            calendar=series[0].calendar,
            series=series,
        )

    @cached_property
    def actual(self) -> FloatArray:
        return np.stack([item.actual for item in self.series], axis=1)

    @property
    def readings(self) -> list[Readings]:
        """The readings of each series, or an empty list if they have only daily peaks."""
        return [item.readings for item in self.series if item.readings]

    def clean_days(self, day_indices: IntArray) -> FloatArray:
        """Return the valid readings of whole days, of shape (days, series, reading slots)."""
        return np.stack([readings.clean_days(day_indices) for readings in self.readings], axis=1)

    def clean_partial_days(self, day_indices: IntArray, minutes: int) -> FloatArray:
        """Like `clean_days` for the first `minutes`, cleaned without using any later reading."""
        slot_count = max(1, minutes * self.readings[0].raw.shape[1] // DAY_MINUTES)
        days, inverse = np.unique(day_indices, return_inverse=True)
        # A day's flags depend only on its own row, so the days of all series are flagged at once.
        raw: FloatArray = np.concatenate([item.raw[days, :slot_count] for item in self.readings])
        statistics = [item.statistics.select_days(days) for item in self.readings]
        flags = flag_readings(raw, RollingStatistics.concatenate(statistics))
        clean: FloatArray = np.where(flags, np.nan, raw).reshape(-1, len(days), slot_count)
        return np.asarray(clean.swapaxes(0, 1)[inverse])

    def compute_jump_mw(self, day_indices: IntArray) -> FloatArray:
        """Return how far each day's uncleaned median lies outside the range of the previous week's.

        It is zero on holidays, and unless it exceeds `MIN_RELATIVE_JUMP` times `scale_mw`.
        """
        start = max(int(day_indices.min()) - JUMP_LAG_DAYS.stop, 0)
        window = slice(start, int(day_indices.max()) + 1)
        filled = forward_fill(forward_fill(self.actual)[window], axis=-1)
        medians: FloatArray = np.median(filled, axis=-1)
        is_dense: NDArray[np.bool_] = np.isnan(self.actual[window]).mean(axis=-1) < 0.5
        levels: FloatArray = np.where(is_dense, medians, shift_days(medians))
        rows: IntArray = day_indices - start
        level: FloatArray = levels[rows]
        previous: FloatArray = np.array([shift_days(levels, lag)[rows] for lag in JUMP_LAG_DAYS])
        rise: FloatArray = level - previous.max(axis=0)
        fall: FloatArray = previous.min(axis=0) - level
        distance: FloatArray = np.maximum(rise, fall)
        near_festival = np.abs(self.calendar["from_spring_festival"].to_numpy()) < 15
        is_regular_day = (self.calendar["break_days"].to_numpy() == 0) & ~near_festival
        scale_mw: FloatArray = self.scale_mw[day_indices]
        has_load: NDArray[np.bool_] = np.abs(level) > 0.05 * scale_mw
        is_jump: NDArray[np.bool_] = distance > MIN_RELATIVE_JUMP * scale_mw
        is_jump &= has_load & is_regular_day[day_indices, None]
        return np.where(is_jump, distance, 0)
