"""Cyclone tracks, interpolated from an agency's fixes to half-hourly steps."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.cyclone import profile, radii

STEP = np.timedelta64(30, "m")
HOUR = np.timedelta64(60, "m")
STEP_HOURS = float(STEP / HOUR)


def wrap_longitude(degrees: Any) -> Any:
    """Wrap a longitude difference, scalar or array, to [-180, 180]."""
    return degrees - 360 * np.round(degrees / 360)


@dataclass(frozen=True)
class Track:
    """Arrays with one row per step, sorted by time. Cyclones of one event can share a time."""

    time: NDArray[np.datetime64]
    cyclone: NDArray[np.intp]
    """The index of the cyclone within the event."""
    lead_h: FloatArray
    """Hours after the bulletin's issue time; 0 for observed steps."""
    lon: FloatArray
    lat: FloatArray
    wind_ms: FloatArray
    """The maximum 10-minute mean wind over open water."""
    rmax_km: FloatArray
    """The radius of maximum wind."""
    holland_b: FloatArray
    """Shape (steps, 3): the mean of Holland's B, and its eastward and northward harmonics."""
    quadrant_scales: FloatArray
    """Shape (steps, 4): the peak wind in each of `radii.QUADRANTS`, as a fraction of `wind_ms`."""
    motion_ms: FloatArray
    """Shape (steps, 2): the eastward and northward velocity of the center."""

    @classmethod
    def from_fixes(cls, fixes: pd.DataFrame, issue_time: np.datetime64 | None = None) -> Self:
        """Interpolate the rows of a `track` file. Without `issue_time`, all count as observed."""
        cyclone_names = fixes["cyclone"] if "cyclone" in fixes else np.zeros(len(fixes))
        groups = fixes.sort_index().groupby(cyclone_names, dropna=False, sort=False)
        tracks = [
            _interpolate_fixes(cyclone_fixes.sort_values("time"), cyclone_index, issue_time)
            for cyclone_index, (_, cyclone_fixes) in enumerate(groups)
        ]
        arrays = {
            field.name: np.concatenate([getattr(track, field.name) for track in tracks])
            for field in fields(cls)
        }
        return cls(**arrays)[np.argsort(arrays["time"], kind="stable")]

    def __getitem__(self, steps: Any) -> Self:
        """Select steps by slice, index array or boolean mask."""
        arrays = {field.name: getattr(self, field.name)[steps] for field in fields(self)}
        return type(self)(**arrays)

    def perturb(self, east_km: Any = 0, north_km: Any = 0, wind_factor: Any = 1) -> Self:
        """Return a shifted copy with a scaled wind. Arguments are scalars or of shape (steps,)."""
        lon = self.lon + east_km / KM_PER_DEGREE / np.cos(np.radians(self.lat))
        lat = self.lat + north_km / KM_PER_DEGREE
        return replace(self, lon=lon, lat=lat, wind_ms=self.wind_ms * wind_factor)

    def compute_distance_km(self, lon: float, lat: float) -> FloatArray:
        """Return the equirectangular distance from the center to a point, at each step."""
        east = wrap_longitude(self.lon - lon) * np.cos(np.radians((self.lat + lat) / 2))
        return np.asarray(np.hypot(east, self.lat - lat) * KM_PER_DEGREE)

    def compute_directional_b(self, east: Any, north: Any) -> Any:
        """Return Holland's B along the unit vectors `(east, north)`, of shape (steps, vectors)."""
        mean, east_harmonic, north_harmonic = self.holland_b.T[:, :, None].astype(east.dtype)
        return mean + east_harmonic * east + north_harmonic * north

    def compute_directional_scale(self, east: Any, north: Any) -> Any:
        """Interpolate `quadrant_scales` along the unit vectors `(east, north)`."""
        northeast, southeast, southwest, northwest = self.quadrant_scales.T[:, :, None].astype(
            east.dtype
        )
        # The weights reach 0 and 1 at the quadrants' central bearings.
        east_weight = np.clip(0.5 + east * 0.5**0.5, 0, 1)
        north_weight = np.clip(0.5 + north * 0.5**0.5, 0, 1)
        northern = northwest + east_weight * (northeast - northwest)
        southern = southwest + east_weight * (southeast - southwest)
        return southern + north_weight * (northern - southern)

    def compute_isotach(
        self, wind_ms: float, segment_count: int = 48
    ) -> tuple[FloatArray, FloatArray]:
        """Return `(lon, lat)` of the closed contour at which the wind falls to `wind_ms`.

        Both have shape (steps, `segment_count` + 1), and are NaN at steps with a lower maximum.
        """
        bearings = np.linspace(0, 2 * np.pi, segment_count + 1)
        east = np.sin(bearings)
        north = np.cos(bearings)
        relative_wind = (wind_ms / self.wind_ms)[:, None]
        # On a side that stays below `wind_ms`, the contour follows the radius of maximum wind.
        scale = np.maximum(self.compute_directional_scale(east, north), relative_wind.clip(max=1))
        scaled_radius = profile.compute_scaled_radius(relative_wind / scale)
        holland_b = self.compute_directional_b(east, north)
        radius_deg = self.rmax_km[:, None] * np.exp(scaled_radius / holland_b) / KM_PER_DEGREE
        lon = self.lon[:, None]
        lat = self.lat[:, None]
        return lon + radius_deg * east / np.cos(np.radians(lat)), lat + radius_deg * north


def _interpolate_valid(
    target_hours: FloatArray, fix_hours: FloatArray, values: FloatArray, default: float
) -> FloatArray:
    """Interpolate the non-NaN `values` linearly, with constant extrapolation.

    If all `values` are NaN, fill the result with `default`.
    """
    is_valid = ~np.isnan(values)
    if not is_valid.any():
        return np.full(len(target_hours), default)
    return np.interp(target_hours, fix_hours[is_valid], values[is_valid])


def _interpolate_holland_b(
    step_hours: FloatArray, fix_hours: FloatArray, quadrant_b: FloatArray
) -> FloatArray:
    """Convert `quadrant_b`, of shape (fixes, 4), to `Track.holland_b`, of shape (steps, 3)."""
    mean_b = pd.DataFrame(quadrant_b).mean(axis=1).to_numpy()[:, None]
    quadrant_b = np.where(np.isnan(quadrant_b), mean_b, quadrant_b)
    # A forecast often has radii for its first fix only, whose B then applies to all later steps.
    step_b = np.column_stack(
        [
            _interpolate_valid(step_hours, fix_hours, values, profile.DEFAULT_HOLLAND_B)
            for values in quadrant_b.T
        ]
    )
    bearings = radii.QUADRANT_BEARINGS_RAD
    harmonics = [np.full(4, 1 / 4), np.sin(bearings) / 2, np.cos(bearings) / 2]
    return np.asarray(step_b @ np.transpose(harmonics))


def _compute_motion_ms(lon: FloatArray, lat: FloatArray) -> FloatArray:
    if len(lon) <= 1:
        return np.zeros((len(lon), 2))
    degrees_per_step = np.column_stack(
        [np.gradient(lon) * np.cos(np.radians(lat)), np.gradient(lat)]
    )
    velocity_ms: FloatArray = degrees_per_step * KM_PER_DEGREE / STEP_HOURS / 3.6
    return velocity_ms


def _interpolate_fixes(
    fixes: pd.DataFrame, cyclone_index: int, issue_time: np.datetime64 | None
) -> Track:
    """Build the track of one cyclone from its `fixes`, which must be sorted by time."""
    start, end = fixes["time"].iloc[[0, -1]].dt.round("30min").to_numpy("datetime64[m]")
    time = np.arange(start, end + STEP, STEP)
    step_hours = (time - start) / HOUR
    fix_hours = (fixes["time"].to_numpy() - start) / HOUR

    get_column = partial(radii.get_fix_values, fixes)

    def fill_gaps(values: FloatArray, default: float) -> FloatArray:
        return _interpolate_valid(fix_hours, fix_hours, values, default)

    averaging_min = fill_gaps(get_column("wind_averaging_min"), profile.DEFAULT_AVERAGING_MIN)
    ten_minute_factor = profile.compute_ten_minute_factor(averaging_min)
    wind_ms = get_column("max_wind_ms") * ten_minute_factor
    # A missing wind or rmax is estimated, then scaled by the ratio of reported to estimated values
    # at the neighboring fixes.
    estimated_wind_ms = profile.estimate_wind_from_pressure(get_column("pressure_hpa"))
    wind_ratio = fill_gaps(wind_ms / estimated_wind_ms, 1)
    wind_ms = np.where(np.isnan(wind_ms), estimated_wind_ms * wind_ratio, wind_ms)
    wind_ms = fill_gaps(wind_ms, np.nan)
    estimated_rmax_km = profile.estimate_rmax_km(wind_ms, get_column("lat"))
    rmax_km = estimated_rmax_km * fill_gaps(get_column("rmax_km") / estimated_rmax_km, 1)
    quadrant_b = radii.fit_holland_b(fixes, wind_ms, ten_minute_factor, rmax_km)
    scales = radii.compute_quadrant_scales(fixes, wind_ms, ten_minute_factor)

    lon = np.interp(step_hours, fix_hours, np.unwrap(get_column("lon"), period=360))
    lat = np.interp(step_hours, fix_hours, get_column("lat"))
    if issue_time is None:
        lead_h = np.zeros(len(time))
    else:
        lead_h = np.maximum((time - issue_time) / HOUR, 0)
    return Track(
        time=time,
        cyclone=np.full(len(time), cyclone_index),
        lead_h=lead_h,
        lon=lon,
        lat=lat,
        wind_ms=np.interp(step_hours, fix_hours, wind_ms),
        rmax_km=np.interp(step_hours, fix_hours, rmax_km),
        holland_b=_interpolate_holland_b(step_hours, fix_hours, quadrant_b),
        quadrant_scales=np.column_stack(
            [np.interp(step_hours, fix_hours, values) for values in scales.T]
        ),
        motion_ms=_compute_motion_ms(lon, lat),
    )
