"""The radial wind profile of Holland (1980), without its Coriolis term, and empirical relations.

The *scaled radius* is `B × ln(r / rmax)`, where `r` is the distance from the center, `rmax` the
radius of maximum wind and `B` Holland's shape parameter.
"""

import numpy as np
from numpy.typing import NDArray

from app.core.types import FloatArray

KNOT_MS = 1852 / 3600
ONE_TO_TEN_MINUTES = 0.88
"""The ratio of 10-minute to 1-minute wind that most agencies use (Knapp and Kruk 2010, table 1)."""
GUST_FACTOR = 1.23
"""A 3-second gust over the 10-minute mean at sea (Harper, Kepert and Ginger 2010)."""
LAND_FACTOR = 0.8
"""The sustained wind over land, relative to that over water (Knaff et al. 2011)."""
MIN_TRACK_WIND_MS = 12
"""A weaker wind is mostly the ambient flow, which a track does not describe."""
DEFAULT_AVERAGING_MIN = 10
DEFAULT_HOLLAND_B = 1.3
"""Between the values that JMA's and JTWC's wind radii imply."""
MIN_HOLLAND_B = 0.6
MAX_HOLLAND_B = 2.5
AMBIENT_PRESSURE_HPA = 1010


def compute_relative_wind[Real: (np.float32, np.float64)](
    scaled_radius: NDArray[Real],
) -> NDArray[Real]:
    """Return the wind speed at `scaled_radius` as a fraction of the maximum wind."""
    relative_wind: NDArray[Real] = np.exp((1 - scaled_radius - np.exp(-scaled_radius)) / 2)
    return relative_wind


def compute_scaled_radius(relative_wind: FloatArray) -> FloatArray:
    """Invert `compute_relative_wind` for `r >= rmax`. Return NaN where `relative_wind > 1`."""
    scaled_radii = np.linspace(12, 0, 600)
    return np.interp(relative_wind, compute_relative_wind(scaled_radii), scaled_radii, right=np.nan)


def compute_ten_minute_factor(averaging_min: FloatArray) -> FloatArray:
    """Return the factor that converts a mean over `averaging_min` minutes to a 10-minute mean.

    The factor is log-linear in the period: `ONE_TO_TEN_MINUTES` at 1 minute, and 1 at 10 minutes.
    """
    return np.asarray(ONE_TO_TEN_MINUTES ** np.log10(10 / averaging_min))


def estimate_pressure_from_wind(wind_kt: FloatArray) -> FloatArray:
    """Estimate the central pressure in hPa from the 1-minute wind (Atkinson and Holliday 1977)."""
    return np.asarray(AMBIENT_PRESSURE_HPA - (wind_kt / 6.7) ** (1 / 0.644))


def estimate_wind_from_pressure(pressure_hpa: FloatArray) -> FloatArray:
    """Estimate the maximum 10-minute wind in m/s (Atkinson and Holliday 1977)."""
    knots = 6.7 * np.maximum(AMBIENT_PRESSURE_HPA - pressure_hpa, 1) ** 0.644
    return np.asarray(knots * KNOT_MS * ONE_TO_TEN_MINUTES)


def estimate_rmax_km(wind_ms: FloatArray, lat: FloatArray) -> FloatArray:
    """Estimate the radius of maximum wind from the maximum 10-minute wind and the latitude.

    The formula is equation 7a of Willoughby, Darling and Rahn (2006).
    """
    return np.asarray(46.4 * np.exp(-0.0155 * wind_ms / ONE_TO_TEN_MINUTES + 0.0169 * np.abs(lat)))
