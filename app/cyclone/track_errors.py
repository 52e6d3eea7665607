"""The errors of track forecasts, measured against the tracks that the storms took.

Each forecast position is matched with the nearest point of the actual path. The along-track error
is then an error of timing only, and the intensity is compared at the same place, so that a late
landfall does not count as an error of intensity too. The intensity is that of the whole wind field,
which the ensemble scales, and which is better forecast than the maximum wind.
"""

import math
from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
from pydantic import ConfigDict, Field

from app.core.schema import Schema
from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.cyclone.field import STORM_MS, compute_wind_speeds
from app.cyclone.track import HOUR, Track

MEASURED_LEADS_H = (24, 36, 48, 60, 72)
MAX_TIMING_ERROR_H = 24
FIELD_RADIUS_KM = 200
FIELD_GRID_SIZE = 16
DAMAGE_EXPONENT = 4
PRIOR_STORM_COUNT = 5
"""The weight of the defaults, in storms. The errors of one storm's bulletins are correlated."""


class TrackErrors(Schema):
    """Root mean square errors. The defaults are NHC's, in seven US hurricanes of 2018 to 2024."""

    model_config = ConfigDict(frozen=True)

    along_km_per_h: float = 1.9
    cross_km_per_h: float = 1.9
    """With `along_km_per_h`, the position error per hour of lead."""
    intensity_at_24h: float = 0.12
    """The error of the log of the wind speed. It grows with the square root of the lead."""
    storm_count: Annotated[int, Field(alias="storms")] = 0
    """The territory's past storms that the errors were measured on, or 0 for the defaults."""

    @classmethod
    def fit(cls, storms: Iterable[FloatArray]) -> Self:
        """Shrink the errors of `storms`, each from `measure_errors`, toward the defaults."""
        mean_squares = [np.square(errors).mean(axis=0) for errors in storms if len(errors)]
        default = cls()
        prior = np.square(
            [default.along_km_per_h, default.cross_km_per_h, default.intensity_at_24h]
        )
        pooled: FloatArray = np.mean([*mean_squares, *[prior] * PRIOR_STORM_COUNT], axis=0)
        along, cross, intensity = np.sqrt(pooled).round(3).tolist()
        return cls(
            along_km_per_h=along,
            cross_km_per_h=cross,
            intensity_at_24h=intensity,
            storm_count=len(mean_squares),
        )


DEFAULT_TRACK_ERRORS = TrackErrors()


def compute_path_km(track: Track) -> FloatArray:
    """Return the distance that the only cyclone of `track` has travelled by each step."""
    speed_ms: FloatArray = np.hypot(*track.motion_ms.T)
    hours: FloatArray = np.diff(track.time, prepend=track.time[0]) / HOUR
    return np.cumsum(3.6 * speed_ms * hours)


def _compute_log_intensity(step: Track) -> float:
    """Return the log of the power mean of the wind within `FIELD_RADIUS_KM` of a single `step`."""
    offsets_km = np.linspace(-FIELD_RADIUS_KM, FIELD_RADIUS_KM, FIELD_GRID_SIZE)
    east_km, north_km = np.meshgrid(offsets_km, offsets_km)
    is_inside = np.hypot(east_km, north_km) <= FIELD_RADIUS_KM
    km_per_lon_degree = KM_PER_DEGREE * math.cos(math.radians(step.lat[0]))
    lon: FloatArray = step.lon + east_km[is_inside] / km_per_lon_degree
    lat: FloatArray = step.lat + north_km[is_inside] / KM_PER_DEGREE
    speeds_ms = compute_wind_speeds(step, lon, lat)
    return math.log((speeds_ms**DAMAGE_EXPONENT).mean()) / DAMAGE_EXPONENT


def measure_errors(forecasts: Iterable[Track], actual: Track) -> FloatArray:
    """Return the absolute errors, in the units and order of `TrackErrors`, of shape (points, 3).

    There is one point per forecast and entry of `MEASURED_LEADS_H` at which `actual` is known and
    the forecast wind reaches `STORM_MS`. An event of several cyclones has none.
    """
    rows = []
    path_km = compute_path_km(actual)
    for forecast in forecasts:
        if forecast.cyclone.any() or actual.cyclone.any():
            continue
        for lead_h in MEASURED_LEADS_H:
            step = np.searchsorted(forecast.lead_h, lead_h)
            if step == len(forecast.time) or forecast.time[step] not in actual.time:
                continue
            if forecast.wind_ms[step] < STORM_MS:
                continue
            offsets_h: FloatArray = np.abs(actual.time - forecast.time[step]) / HOUR
            distance_km = actual.compute_distance_km(forecast.lon[step], forecast.lat[step])
            nearest = np.where(offsets_h <= MAX_TIMING_ERROR_H, distance_km, np.inf).argmin()
            if nearest in (0, len(actual.time) - 1):  # The nearest point may be beyond the track.
                continue
            along_km = abs(path_km[offsets_h.argmin()] - path_km[nearest])
            log_ratio = abs(
                _compute_log_intensity(actual[[nearest]]) - _compute_log_intensity(forecast[[step]])
            )
            rows.append(
                (along_km / lead_h, distance_km[nearest] / lead_h, log_ratio / (lead_h / 24) ** 0.5)
            )
    return np.reshape(rows, (-1, 3))
