"""Turns a forecast of normal load into a forecast of the load in a storm.

The model never sees a storm hour, so it forecasts the load without the storm. That is multiplied
by the factor of `storm_factors`, corrected by the error of that factor in the last readings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray, IntArray
from app.modeling.model_store import Model
from app.tasks.load.batch import DayHorizons, LoadBatch
from app.tasks.load.series import LoadSeries
from app.tasks.load.storm_factors import compute_load_factors
from app.timeseries.day_arrays import DAY_MINUTES

SMOOTHING_HOURS = 3
"""The window of the median filter that removes meter faults from the errors of the factor."""
LATEST_ERROR_HALF_LIFE_H = 2
"""The latest error gives way to the error at the same time of day with this half-life."""
FEEDBACK_HALF_LIFE_H = 48
REPEATING_ERROR_WIND_MS = (10, 16)
"""Over this range of wind, an error ceases to be expected again at the same time of day."""
MAX_RATIO = 1.2
"""The limit on a reading over the normal load."""
FEEDBACK_ERROR = 0.5
"""The half-width of the correction's 80% interval, relative to the correction."""
MIN_RELATIVE_LOAD = 0.2
"""A reading is compared only with a normal load above this fraction of the day's largest."""
DEFAULT_PROFILE = np.array([0.7] * 10 + [1] * 12 + [0.7] * 2)
"""The load by hour relative to the daily peak, for a series without intraday readings."""


@dataclass(frozen=True)
class HourlyFactors:
    """The storms' effect as known at one origin, by area and by hour from `first_day`."""

    first_day: int
    factors: FloatArray
    """Shape (3, areas, hours): the factor on the normal load, and its low and high bounds."""
    outage_rate: FloatArray
    wind_ms: FloatArray

    @classmethod
    def from_storms(
        cls, first_day: int, wind_ms: Sequence[FloatArray], outage_rates: Sequence[FloatArray]
    ) -> Self:
        """Combine the arrays of several `StormEffect`s, whose outages are independent."""
        rates: FloatArray = 1 - np.prod(1 - np.array(outage_rates), axis=0)
        max_wind_ms = np.max(wind_ms, axis=0)
        return cls(first_day, compute_load_factors(max_wind_ms, rates), rates[0], max_wind_ms)


@dataclass(frozen=True)
class StormFactors:
    area_indices: Mapping[str, int]
    """By series id."""
    by_origin_day: Mapping[int, HourlyFactors]
    """By the day number of an origin's last complete day. Days without a storm are absent."""


@dataclass(frozen=True)
class _Origin:
    """The points of one series that share an origin."""

    series: LoadSeries
    index: int
    known_minutes: int
    rows: NDArray[np.intp]
    hourly: HourlyFactors
    area: int

    def lookup(self, values: FloatArray, days: IntArray, slots: IntArray) -> FloatArray:
        """Return the area's hourly `values` at the middle of each slot, or at a day's peak."""
        values = values[..., self.area, :]
        days = days + self.series.first_day - self.hourly.first_day
        if self.series.slot_count == 1:
            profile = _compute_relative_profile(self.series, self.index)
            by_day = values.reshape(*values.shape[:-1], -1, 24)[..., days, :]
            return np.asarray((by_day * profile).max(axis=-1))
        hours = (days + (slots + 0.5) / self.series.slot_count) * 24 - 0.5
        source_hours = np.arange(values.shape[-1])
        return np.array([np.interp(hours, source_hours, row) for row in values])

    @cached_property
    def recent_slots(self) -> IntArray:
        """The slots of the last 24 hours before the origin, counted from the start of its day."""
        stop = (DAY_MINUTES + self.known_minutes) // self.series.step_minutes
        return np.arange(stop - self.series.slot_count, stop)

    @cached_property
    def has_storm_reading(self) -> NDArray[np.bool_]:
        """Whether each of `recent_slots` has a reading that the model has not seen."""
        days = slice(self.index, self.index + 2)
        flags = self.series.flag_storm_slots(days) & ~np.isnan(self.series.actual[days])
        return np.asarray(flags.ravel()[self.recent_slots])


@dataclass(frozen=True)
class _FactorError:
    """The observed fraction of the normal load, minus the factor, before an origin."""

    by_slot: FloatArray
    latest: float
    latest_factor: float
    max_fraction: float
    """No corrected factor is higher: the highest observed fraction, and at least 1."""

    def extrapolate(self, factors: FloatArray, slots: IntArray, lead_h: FloatArray) -> FloatArray:
        """Return the expected error of `factors`."""
        latest_weight = 0.5 ** (lead_h / LATEST_ERROR_HALF_LIFE_H)
        errors = latest_weight * self.latest + (1 - latest_weight) * self.by_slot[slots]
        # The customers who are still to lose power take their part of the error with them.
        remaining = (factors / max(self.latest_factor, 0.01)).clip(max=1)
        errors *= remaining * 0.5 ** (lead_h / FEEDBACK_HALF_LIFE_H)
        return np.asarray(errors.clip(-factors, self.max_fraction - factors))


def _compute_relative_profile(series: LoadSeries, origin: int) -> FloatArray:
    profile = series.compute_hourly_profile(origin)
    if not np.all(np.isfinite(profile)) or profile.max() <= 0:
        return DEFAULT_PROFILE
    return np.asarray(profile / profile.max())


def _list_origins(batch: LoadBatch, storm: StormFactors) -> list[_Origin]:
    origins = []
    for series, row_indices, horizons, _ in batch.iter_series():
        area = storm.area_indices.get(series.name)
        for index in np.unique(horizons.origin).tolist():
            hourly = storm.by_origin_day.get(series.first_day + index)
            if hourly and area is not None:
                is_selected = horizons.origin == index
                known_minutes = int(horizons.known_minutes[is_selected][0])
                rows = row_indices[is_selected]
                origins.append(_Origin(series, index, known_minutes, rows, hourly, area))
    return origins


def _predict_normal_days(model: Model, origins: Sequence[_Origin]) -> list[FloatArray]:
    """Return the normal load of each origin's day and of the next, as one row of slots."""
    requests = []
    for _, group in groupby(origins, lambda origin: origin.series.name):
        items = list(group)
        days = np.ravel([(origin.index - 1, origin.index) for origin in items])
        horizons = DayHorizons(days, np.ones_like(days), np.zeros_like(days))
        requests.append((items[0].series, horizons))
    predictions = model.predictor.predict(LoadBatch.from_horizons(requests))
    ends = np.cumsum([2 * origin.series.slot_count for origin in origins])
    return np.split(predictions, ends[:-1])


def _measure_error(origin: _Origin, normal_mw: FloatArray | None) -> _FactorError:
    """Compare the factors of the last 24 hours with the readings over `normal_mw`.

    The model has already followed a reading outside the storm hours, so its ratio is 1.
    """
    series = origin.series
    day_offsets, slots = np.divmod(origin.recent_slots, series.slot_count)
    days = origin.index + day_offsets
    factors = origin.lookup(origin.hourly.factors, days, slots)[0]
    actual_mw = series.actual[days, slots]
    is_unknown = np.isnan(actual_mw) | origin.has_storm_reading
    ratios = np.where(is_unknown, factors, 1)
    if normal_mw is not None:
        normal_mw = normal_mw[origin.recent_slots]
        magnitudes_mw = np.abs(normal_mw)
        is_usable = magnitudes_mw > MIN_RELATIVE_LOAD * magnitudes_mw.max()
        is_usable &= origin.has_storm_reading
        ratios[is_usable] = actual_mw[is_usable] / normal_mw[is_usable]
    window = max(SMOOTHING_HOURS * 60 // series.step_minutes, 1)
    errors = scipy.ndimage.median_filter(ratios.clip(0, MAX_RATIO) - factors, window, mode="mirror")
    wind_ms = origin.lookup(origin.hourly.wind_ms[None], days, slots)[0]
    by_slot = np.empty(series.slot_count)
    by_slot[slots] = errors * np.interp(wind_ms, REPEATING_ERROR_WIND_MS, (1, 0))
    return _FactorError(by_slot, errors[-1], factors[-1], max((factors + errors).max(), 1))


def _measure_errors(model: Model, origins: Sequence[_Origin]) -> list[_FactorError]:
    affected = [origin for origin in origins if origin.has_storm_reading.any()]
    normal_loads = iter(_predict_normal_days(model, affected) if affected else [])
    return [
        _measure_error(origin, next(normal_loads) if origin.has_storm_reading.any() else None)
        for origin in origins
    ]


def flag_storm_origins(batch: LoadBatch) -> NDArray[np.bool_]:
    """Flag the points whose origin day has a storm hour."""
    flags = np.zeros(len(batch), bool)
    for series, row_indices, horizons, _ in batch.iter_series():
        if series.storm_hours is not None:
            flags[row_indices] = series.storm_hours.any(axis=1)[horizons.origin]
    return flags


def apply_storms(
    model: Model, batch: LoadBatch, storm: StormFactors, values_mw: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `values_mw` in the storms, and each point's outage rate.

    `values_mw` has the shape (3, points): the normal load, and its low and high bounds.
    """
    values_mw = values_mw.copy()
    outage_rates = np.zeros(len(batch))
    leads = batch.points["lead"].to_numpy()
    all_slots = batch.points["slot"].to_numpy()
    origins = _list_origins(batch, storm)
    for origin, error in zip(origins, _measure_errors(model, origins), strict=True):
        rows = origin.rows
        series = origin.series
        days = origin.index + leads[rows]
        slots = all_slots[rows]
        factor, *bounds = origin.lookup(origin.hourly.factors, days, slots)
        outage_rates[rows] = origin.lookup(origin.hourly.outage_rate[None], days, slots)[0]
        lead_minutes = (leads[rows] - 1) * DAY_MINUTES + (slots + 0.5) * series.step_minutes
        lead_h = (lead_minutes - origin.known_minutes).clip(0) / 60
        correction = error.extrapolate(factor, slots, lead_h)
        normal_mw = values_mw[0, rows]
        forecast_mw = normal_mw * (factor + correction)
        changes_mw = np.sort(normal_mw * (np.array(bounds) - factor), axis=0)
        storm_variances = changes_mw**2 + (FEEDBACK_ERROR * correction * normal_mw) ** 2
        if series.slot_count > 1:
            is_elapsed = lead_minutes < origin.known_minutes
            is_elapsed &= ~np.isnan(series.actual[days, slots])
            is_storm_slot = series.flag_storm_slots(slice(origin.index + 1, None))[0, slots]
            # Outside a storm hour, `normal_mw` is already the cleaned reading.
            observed_mw = np.where(is_storm_slot, series.actual[days, slots], normal_mw)
            forecast_mw = np.where(is_elapsed, observed_mw, forecast_mw)
            storm_variances[:, is_elapsed] = 0
        margins_mw = (storm_variances + (values_mw[1:, rows] - normal_mw) ** 2) ** 0.5
        values_mw[:, rows] = [forecast_mw, forecast_mw - margins_mw[0], forecast_mw + margins_mw[1]]
    return values_mw, outage_rates
