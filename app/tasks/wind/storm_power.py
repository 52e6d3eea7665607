"""Applies a storm's wind to a farm's forecast: full power in a gale, then cut-out and restart.

These are fixed rules, because a history rarely contains a storm to learn them from.
"""

import numpy as np

from app.core.types import FloatArray
from app.tasks.wind.batch import StepHorizons
from app.tasks.wind.events import compute_operating_fraction
from app.tasks.wind.farm import Farm

GALE_POWER = 0.95
"""The output between the rated and the cut-out speed, as a fraction of capacity."""
RISE_MS = (7, 13)
"""Over this range of a storm's wind, the least expected output rises from 0 to `GALE_POWER`."""
EXTERNAL_FORECAST_MARGIN_MS = 5
"""That range is this much higher at a time that a weather or vendor forecast covers."""
READING_MEMORY_HOURS = 2
"""Over this lead, the last reading gives way to the track's wind."""
WIND_ERROR = 0.2
WIND_ERROR_PER_HOUR = 0.005
"""With `WIND_ERROR`, the assumed half-width of the wind's 80% interval, relative to the wind."""


def apply_storm_wind(farm: Farm, horizons: StepHorizons, values_kw: FloatArray) -> FloatArray:
    """Return `values_kw` in the storms' wind. Its rows are the forecast, low and high."""
    storm_wind = farm.storm_wind
    if storm_wind is None:
        return values_kw
    origin = horizons.origin
    cut_out_ms = farm.cut_out_speed_ms
    wind_ms, _ = storm_wind.lookup(horizons.target, origin)
    lead_h = horizons.lead * farm.step_minutes / 60
    memory: FloatArray = (1 - lead_h / READING_MEMORY_HOURS).clip(0)
    # A farm that produces more than the track allows at the origin does not stop at once.
    allowed = storm_wind.compute_operating_fraction(origin, origin, cut_out_ms)
    min_operating: FloatArray = memory * (farm.filled_power[origin] - allowed).clip(0)
    margin_ms = EXTERNAL_FORECAST_MARGIN_MS * horizons.has_external_forecast(farm)
    available_kw = farm.capacity_kw * (1 - memory) * compute_operating_fraction(farm, horizons)

    def compute_operating(factor: FloatArray | float) -> FloatArray:
        operating = storm_wind.compute_operating_fraction(
            horizons.target, origin, cut_out_ms, factor
        )
        return operating.clip(min_operating)

    def compute_power(power_kw: FloatArray, factor: FloatArray | float, peak: float) -> FloatArray:
        min_power_kw = available_kw * np.interp(factor * wind_ms - margin_ms, RISE_MS, (0, peak))
        return np.asarray(power_kw.clip(min_power_kw) * compute_operating(factor))

    error = WIND_ERROR + WIND_ERROR_PER_HOUR * lead_h
    forecast_kw = compute_power(values_kw[0], 1, GALE_POWER)
    low_kw = values_kw[1] * compute_operating(1 + error)
    highs_kw = [compute_power(values_kw[2], factor, 1) for factor in (1 - error, 1, 1 + error)]
    return np.array([forecast_kw, low_kw, np.max(highs_kw, axis=0)])
