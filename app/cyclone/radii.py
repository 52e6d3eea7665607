"""Agencies' wind radii, and the Holland B that they imply in each quadrant."""

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone.profile import KNOT_MS, MAX_HOLLAND_B, MIN_HOLLAND_B, compute_scaled_radius

RADIUS_THRESHOLDS_KT = (30, 34, 50, 64)
"""The wind thresholds for which agencies report radii."""
GALE_THRESHOLDS_KT = (30, 34)
KNOTS_BY_FORCE = {7: 30, 10: 50, 12: 64}
"""The threshold as which the radius of each Beaufort force is stored."""
QUADRANTS = {"ne": 45, "se": 135, "sw": 225, "nw": 315}
"""The central bearing of each quadrant, in degrees."""
QUADRANT_BEARINGS_RAD = np.radians(list(QUADRANTS.values()))
# A threshold near the maximum wind, or a radius near or inside the radius of maximum wind, does
# not constrain the outer profile.
MAX_RELATIVE_WIND = 0.9
MIN_RADIUS_TO_RMAX_RATIO = 1.5


def get_radius_column(knots: int, side: str) -> str:
    """Return the name of a radius column. `side` is `long`, `short` or a key of `QUADRANTS`."""
    return f"r{knots}kt_{side}_km"


RADIUS_COLUMNS = [
    get_radius_column(knots, side)
    for knots in RADIUS_THRESHOLDS_KT
    for side in ("long", "short", *QUADRANTS)
]


def get_bearing_column(knots: int) -> str:
    """Return the name of the column with the bearing of the long radius."""
    return f"r{knots}kt_long_dir_deg"


def get_fix_values(fixes: pd.DataFrame, name: str) -> FloatArray:
    """Return the column `name` of `fixes`, or NaN if it is absent."""
    return fixes[name].to_numpy(np.float64) if name in fixes else np.full(len(fixes), np.nan)


def get_quadrant_radii(fixes: pd.DataFrame, knots: int) -> FloatArray:
    """Return the radii of the `knots` wind in km, of shape (fixes, 4); NaN where unreported.

    A quadrant without a radius takes one from the off-center circle that the long and short radii
    describe.
    """

    def get_columns(*names: str) -> FloatArray:
        return np.column_stack([get_fix_values(fixes, name) for name in names])

    reported_long = get_columns(get_radius_column(knots, "long"))
    reported_short = get_columns(get_radius_column(knots, "short"))
    long_km = np.fmax(reported_long, reported_short)
    short_km = np.fmin(reported_long, reported_short)
    long_bearing = np.radians(get_columns(get_bearing_column(knots)))
    alignment = np.nan_to_num(np.cos(QUADRANT_BEARINGS_RAD - long_bearing))
    circle_km = (long_km + short_km + alignment * (long_km - short_km)) / 2
    quadrant_km = get_columns(*[get_radius_column(knots, quadrant) for quadrant in QUADRANTS])
    radii_km = np.where(np.isnan(quadrant_km), circle_km, quadrant_km)
    # Agencies write zero in all quadrants for a missing value.
    return np.where((radii_km > 0).any(axis=1, keepdims=True), radii_km, np.nan)


def compute_quadrant_scales(
    fixes: pd.DataFrame, wind_ms: FloatArray, ten_minute_factor: FloatArray
) -> FloatArray:
    """Return each quadrant's peak wind as a fraction of `wind_ms`, of shape (fixes, 4).

    A gale radius of zero states that the quadrant has no gale, as on the weak side of a sheared
    storm. Holland's B cannot express that, because it leaves the peak wind unchanged.
    """
    scales = np.ones((len(fixes), len(QUADRANTS)))
    for knots in GALE_THRESHOLDS_KT:
        relative_wind = (knots * KNOT_MS * ten_minute_factor / wind_ms)[:, None]
        has_no_gale = get_quadrant_radii(fixes, knots) == 0
        scales = np.where(has_no_gale, np.fmin(scales, relative_wind), scales)
    return scales


def fit_holland_b(
    fixes: pd.DataFrame, wind_ms: FloatArray, ten_minute_factor: FloatArray, rmax_km: FloatArray
) -> FloatArray:
    """Fit Holland's B to the wind radii. Return shape (fixes, 4), with NaN where there are none.

    The fit is least squares on `scaled_radius = B × ln(radius / rmax_km)` over all wind
    thresholds. The arrays have shape (fixes,). `wind_ms` is the maximum 10-minute wind, and
    `ten_minute_factor` converts the thresholds to that averaging period.
    """
    numerator = np.zeros((len(fixes), len(QUADRANTS)))
    denominator = np.zeros_like(numerator)
    for knots in RADIUS_THRESHOLDS_KT:
        relative_wind = knots * KNOT_MS * ten_minute_factor / wind_ms
        relative_wind = np.where(relative_wind < MAX_RELATIVE_WIND, relative_wind, np.nan)
        scaled_radius = compute_scaled_radius(relative_wind)[:, None]
        radius_ratio = get_quadrant_radii(fixes, knots) / rmax_km[:, None]
        log_ratio = np.log(np.maximum(radius_ratio, MIN_RADIUS_TO_RMAX_RATIO))
        product = scaled_radius * log_ratio
        numerator += np.nan_to_num(product)
        denominator += np.where(np.isnan(product), 0, log_ratio**2)
    holland_b = numerator / np.where(denominator > 0, denominator, np.nan)
    return np.asarray(np.clip(holland_b, MIN_HOLLAND_B, MAX_HOLLAND_B))
