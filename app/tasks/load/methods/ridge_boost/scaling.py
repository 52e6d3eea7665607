"""The scale on which the model is fitted: hourly values, relative to the series' mean magnitude."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from app.core.schema import Schema
from app.core.types import FloatArray, IntArray
from app.tasks.load.batch import DayHorizons
from app.tasks.load.series import MIN_HISTORY_DAYS, LoadSeries
from app.tasks.load.series_stack import SeriesStack
from app.timeseries.day_arrays import (
    compute_nanmean,
    find_last_true,
    forward_fill,
    resample_hourly,
    shift_days,
    take_days,
)

SUBHOURLY_WINDOW_DAYS = 10


class AsinhTransform(Schema):
    """A link function that is logarithmic for load well above zero, and linear through zero."""

    model_config = ConfigDict(frozen=True)

    scale_mw: Annotated[float, Field(alias="size")]
    """The mean magnitude of the load."""
    linear_width_mw: Annotated[float, Field(alias="bend")]
    """The magnitude below which the transform is approximately linear."""

    @classmethod
    def fit(cls, load_mw: FloatArray) -> Self:
        load_mw = load_mw[~np.isnan(load_mw)]
        scale_mw = float(np.abs(load_mw).mean()) or 1.0
        relative_minimum = float(np.quantile(load_mw, 0.01)) / scale_mw
        relative_width = float(np.clip(2 - 5 * relative_minimum, 0.2, 2))
        return cls(scale_mw=scale_mw, linear_width_mw=scale_mw * relative_width)

    @classmethod
    def fit_first_days(cls, series: LoadSeries) -> Self:
        """Fit to the first valid days only, which precede every forecast origin of `series`."""
        return cls.fit(series.values[series.is_valid][:MIN_HISTORY_DAYS])

    @property
    def gain(self) -> float:
        """The factor that gives the transform a slope of 1 / `scale_mw` at `scale_mw`."""
        return float(np.hypot(self.scale_mw, self.linear_width_mw)) / self.scale_mw


@cache
def _build_interpolation_matrix(hour_count: int, slot_count: int) -> FloatArray:
    midpoints = (np.arange(slot_count) + 0.5) * hour_count / slot_count - 0.5
    hours = np.arange(hour_count)
    return np.array([np.interp(midpoints, hours, unit) for unit in np.eye(hour_count)])


@dataclass(frozen=True)
class ScaledStack:
    """A stack of series, each transformed by its entry in `links` and resampled to hours."""

    stack: SeriesStack
    links: Sequence[AsinhTransform]

    @cached_property
    def _gains(self) -> FloatArray:
        return np.array([[link.gain] for link in self.links])

    @cached_property
    def _widths_mw(self) -> FloatArray:
        return np.array([[link.linear_width_mw] for link in self.links])

    def transform(self, load_mw: FloatArray) -> FloatArray:
        """Transform `load_mw`, of shape (..., series, slots)."""
        return np.asarray(np.arcsinh(load_mw / self._widths_mw) * self._gains)

    def inverse_transform(self, scaled: FloatArray) -> FloatArray:
        return np.asarray(np.sinh(scaled / self._gains) * self._widths_mw)

    @cached_property
    def _slot_values(self) -> FloatArray:
        return self.transform(self.stack.values)

    @cached_property
    def values(self) -> FloatArray:
        """Shape (days, series, 24), or (days, series, 1) for peaks.

        A valid day's missing hours are imputed from the previous day's profile.
        """
        if self.stack.slot_count == 1:
            return self._slot_values
        hourly = resample_hourly(self._slot_values)
        previous = shift_days(forward_fill(forward_fill(hourly), axis=-1))
        imputed = previous + compute_nanmean(hourly - previous)[..., None]
        return np.where(np.isnan(hourly), imputed, hourly)

    @property
    def interpolation_matrix(self) -> FloatArray:
        """Shape (hours, slots): linear interpolation between the midpoints of the hours."""
        return _build_interpolation_matrix(self.values.shape[-1], self.stack.slot_count)

    def interpolate_hours(self, hourly: FloatArray) -> FloatArray:
        """Convert `hourly` values of shape (days, series, hours) to (days, series, slots)."""
        return np.asarray((hourly.swapaxes(0, 1) @ self.interpolation_matrix).swapaxes(0, 1))

    def _flag_valid_days(self, *, is_off: bool) -> NDArray[np.bool_]:
        has_day_type = self.stack.calendar["off"].to_numpy() == is_off
        return np.asarray(self.stack.is_valid & has_day_type[:, None])

    def estimate_subhourly_profile(self, origin: IntArray, target: IntArray) -> FloatArray:
        """Return the mean interpolation residual, of shape (targets, series, slots).

        The mean is over the last valid days up to `origin` that have the target's day type
        (workday or day off).
        """
        profile = np.zeros((len(origin), *self.stack.values.shape[1:]))
        for is_off in (False, True):
            rows = np.flatnonzero(self.stack.calendar["off"].to_numpy()[target] == is_off)
            if not len(rows):
                continue
            matches = self._flag_valid_days(is_off=is_off)
            end: IntArray = np.cumsum(matches, axis=0)[origin[rows]]
            start: IntArray = (end - SUBHOURLY_WINDOW_DAYS).clip(min=0)
            offset = start.min()
            days: IntArray = np.argsort(~matches, axis=0, kind="stable")[offset : end.max()]
            interpolated = self.interpolate_hours(take_days(self.values, days))
            residuals: FloatArray = take_days(self._slot_values, days) - interpolated
            sums = np.zeros((len(days) + 1, *profile.shape[1:]))
            np.where(np.isnan(residuals), 0, residuals).cumsum(axis=0, out=sums[1:])
            totals: FloatArray = take_days(sums, end - offset) - take_days(sums, start - offset)
            profile[rows] = totals / (end - start + 1)[..., None]
        return profile

    def to_slots(self, hourly: FloatArray, horizons: DayHorizons) -> FloatArray:
        """Convert an `hourly` forecast of `horizons` to slots, adding the subhourly profile."""
        profile = self.estimate_subhourly_profile(horizons.origin, horizons.target)
        return self.interpolate_hours(hourly) + profile

    def find_last_similar_day(self, origin: IntArray, target: IntArray) -> IntArray:
        """Return the last valid day up to `origin` that is a workday or day off, like `target`."""
        last_day_off = find_last_true(self._flag_valid_days(is_off=True))
        last_workday = find_last_true(self._flag_valid_days(is_off=False))
        is_off = self.stack.calendar["off"].to_numpy()[target, None]
        return np.where(is_off, last_day_off[origin], last_workday[origin])
