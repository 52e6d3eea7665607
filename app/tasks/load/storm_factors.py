"""The fraction of its normal load that an area draws in a storm.

The last axis of each array has the hours of whole days.
"""

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray

SHUTDOWN_WIND_MS = (6, 14)
"""Over this range of wind, businesses close and cooling stops, whether or not they have power."""
MAX_SHUTDOWN = 0.15
"""The fraction of the supplied load that is then lost in the afternoon."""
SHUTDOWN_BY_HOUR = np.interp(np.arange(24), (6, 12, 18, 24), (0, 1, 1, 0))
SEVERE_WIND_MS = (20, 30)
SEVERE_SHUTDOWN = 0.3
"""Over `SEVERE_WIND_MS`, industry and transport stop too, and this is also lost at any hour."""
SHUTDOWN_HALF_LIFE_H = 3
SHUTDOWN_ERROR = 0.7
"""The half-width of the shutdown's 80% interval, relative to the shutdown."""
MIN_OUTAGE_RATE = 0.03
MIN_SHUTDOWN = 0.2
"""An hour that reaches either of these two is a storm hour."""
UNCOUNTED_WIND_MS = (17, 45)
"""Without counts, the outage rate is taken to rise from 0 to 1 over this range of wind."""
UNCOUNTED_HALF_LIFE_H = 36


def _compute_decayed_maximum(values: FloatArray, half_life_h: float) -> FloatArray:
    """Return the maximum of the current value and of each earlier one, decayed since its hour."""
    decay = np.arange(values.shape[-1]) / half_life_h
    log_values: FloatArray = np.log2(values + 1e-12) + decay
    held: FloatArray = np.maximum.accumulate(log_values, axis=-1) - decay
    return np.exp2(held).round(6)


def compute_shutdown(wind_ms: FloatArray) -> FloatArray:
    """Return the fraction of the load that customers with power do not draw."""
    shutdown = np.interp(wind_ms, SHUTDOWN_WIND_MS, (0, MAX_SHUTDOWN))
    weights = np.resize(SHUTDOWN_BY_HOUR, wind_ms.shape[-1])
    severe = np.interp(wind_ms, SEVERE_WIND_MS, (0, SEVERE_SHUTDOWN))
    shutdown, severe = _compute_decayed_maximum(np.array([shutdown, severe]), SHUTDOWN_HALF_LIFE_H)
    return np.asarray(shutdown * weights + severe)


def compute_load_factors(wind_ms: FloatArray, outage_rates: FloatArray) -> FloatArray:
    """Return the factor and its 80% interval. Both it and `outage_rates` are (3, areas, hours).

    The first axis holds the forecast, the low bound and the high bound.
    """
    scales = np.array([1, 1 + SHUTDOWN_ERROR, 1 - SHUTDOWN_ERROR])[:, None, None]
    return np.asarray((1 - outage_rates[[0, 2, 1]]) * (1 - scales * compute_shutdown(wind_ms)))


def flag_storm_hours(wind_ms: FloatArray, counted_rates: FloatArray) -> NDArray[np.bool_]:
    """Flag the hours whose load is not normal. `counted_rates` is NaN where there is no count."""
    estimated_rates = np.interp(wind_ms, UNCOUNTED_WIND_MS, (0, 1))
    estimated_rates = _compute_decayed_maximum(estimated_rates, UNCOUNTED_HALF_LIFE_H)
    is_uncounted = np.isnan(counted_rates)
    rates = np.where(is_uncounted, estimated_rates, counted_rates)
    return np.asarray((rates >= MIN_OUTAGE_RATE) | (compute_shutdown(wind_ms) >= MIN_SHUTDOWN))
