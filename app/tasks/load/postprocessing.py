"""Constraints on a load forecast from observed readings, and extra width for its intervals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.modeling.model_store import Model
from app.tasks.load.batch import LoadBatch
from app.tasks.load.intervals import IntervalModel
from app.tasks.load.series import LoadSeries
from app.timeseries.day_arrays import forward_fill
from app.timeseries.weather import DailyWeather

NORMAL_90TH_PERCENTILE = 1.28
MIN_WEATHER_MARGIN = 0.5
"""Missing weather adds, in quadrature, at least this fraction of the half-width."""


def shift_temperature(
    batch: LoadBatch, get_offsets_c: Callable[[LoadSeries], FloatArray]
) -> LoadBatch:
    """Return `batch` with `get_offsets_c(series)`, one value a day, added to the temperatures.

    The offsets may depend only on the series' weather and `last_index`.
    """
    shifted_weather: dict[tuple[int, int], DailyWeather] = {}
    shifted = {}
    for name, series in batch.series.items():
        key = (id(series.weather), series.last_index)
        if key not in shifted_weather:
            shifted_weather[key] = series.weather.shift_temperature(get_offsets_c(series))
        shifted[name] = replace(series, weather=shifted_weather[key])
    return batch.with_series(shifted)


def flag_missing_weather(batch: LoadBatch) -> NDArray[np.bool_]:
    """Flag each point whose series has temperatures, but not on the point's target day."""
    is_missing = np.zeros(len(batch), dtype=bool)
    for stack, row_indices, horizons, _ in batch.iter_stacks():
        has_temperature = stack.weather.has_temperature
        is_missing[row_indices.T] = has_temperature.any() & ~has_temperature[horizons.target]
    return is_missing


def widen_for_missing_weather(
    model: Model, batch: LoadBatch, predictions: FloatArray, half_width: FloatArray
) -> FloatArray:
    """Return `half_width`, widened by the forecast's sensitivity to imputed temperatures."""
    rows = np.flatnonzero(flag_missing_weather(batch))
    if not len(rows):
        return half_width

    def compute_change(z_score: float) -> FloatArray:
        perturbed = shift_temperature(
            batch.take(rows), lambda series: z_score * series.weather.estimate_temperature_error()
        )
        return model.predictor.predict(perturbed) - predictions[rows]

    changes = [compute_change(-NORMAL_90TH_PERCENTILE), compute_change(NORMAL_90TH_PERCENTILE)]
    margin = np.maximum(np.abs(changes).mean(axis=0), MIN_WEATHER_MARGIN * half_width[rows])
    widened = half_width.copy()
    widened[rows] = np.hypot(half_width[rows], margin)
    return widened


def compute_jumps_mw(batch: LoadBatch) -> FloatArray:
    """Return the size of the jump in the load on each point's origin day, or 0."""
    jumps_mw = np.empty(len(batch))
    for stack, row_indices, horizons, _ in batch.iter_stacks():
        origins, inverse = np.unique(horizons.origin, return_inverse=True)
        jumps_mw[row_indices] = stack.compute_jump_mw(origins)[inverse]
    return jumps_mw


def compute_jump_margin(
    batch: LoadBatch, predictions: FloatArray, jumps_mw: FloatArray
) -> FloatArray:
    """Return the extra half-width in MW for each point whose load jumped on its origin day.

    A jump may be bad data or a load transfer, so the interval covers the old and the new level.
    """
    margin = np.zeros(len(batch))
    jump_rows = np.flatnonzero(jumps_mw)
    for series, row_indices, horizons, slots in batch.take(jump_rows).iter_series():
        rows = jump_rows[row_indices]
        new_level = forward_fill(series.actual)[horizons.origin, slots]
        old_level = series.filled[horizons.same_weekday, slots]
        distance = np.fmax.reduce(np.abs(predictions[rows] - [new_level, old_level]))
        margin[rows] = np.minimum(distance, 1.5 * jumps_mw[rows])
    return margin


def clip_to_observations(
    model: Model, batch: LoadBatch, predictions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `(predictions, lower_bounds)` in MW, made consistent with the observed load.

    A series that has never been negative stays non-negative, an observed slot is replaced by its
    reading, and today's peak is at least the maximum reading so far.
    """
    negative_series = set(IntervalModel.model_validate(model.card.calibration).negative_series)
    predictions = predictions.copy()
    lower_bounds = np.full(len(batch), -np.inf)
    for stack, row_indices, horizons, slots in batch.iter_stacks():
        has_been_negative = np.logical_or.accumulate((stack.values < 0).any(axis=-1))
        has_been_negative |= [
            series.earlier_day_count > 0 and series.name in negative_series
            for series in stack.series
        ]
        lower_bounds[row_indices] = np.where(has_been_negative[horizons.origin], -np.inf, 0)
        for minutes in np.unique(horizons.known_minutes[horizons.lead == 1]):
            if minutes == 0 or not stack.readings:
                continue
            is_today = (horizons.lead == 1) & (horizons.known_minutes == minutes)
            rows = row_indices[is_today]
            days, inverse = np.unique(horizons.target[is_today], return_inverse=True)
            readings = stack.clean_partial_days(days, int(minutes))
            if stack.slot_count == 1:
                maximum: FloatArray = np.fmax.reduce(readings, axis=-1)[inverse]
                lower_bounds[rows] = np.fmax(lower_bounds[rows], maximum)
            else:
                last_slot = readings.shape[-1] - 1
                columns = np.minimum(slots[is_today], last_slot)
                observed: FloatArray = readings[inverse, :, columns]
                is_observed = (slots[is_today, None] <= last_slot) & ~np.isnan(observed)
                predictions[rows[is_observed]] = observed[is_observed]
                lower_bounds[rows[is_observed]] = -np.inf
    return np.maximum(predictions, lower_bounds), lower_bounds
