"""What is known about each segment at a forecast's origin: its counts, and the wind over it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.cyclone.field import compute_wind_speeds
from app.cyclone.profile import DEFAULT_HOLLAND_B
from app.cyclone.track import HOUR, Track
from app.geo.interpolation import Lattice, Neighborhoods
from app.tasks.restoration.work_clock import WorkClock

REGION_SIZE_KM = 100
"""The standard deviation of the kernel over which crews and storm severity are shared."""
LATTICE_STEP_DEG = 0.15
MAX_INFLUENCE_KM = 800
DAMAGE_EXPONENT = 8
"""The time of damage is the mean of the track's times, weighted by this power of the wind."""
REFERENCE_WIND_MS = 40
REFERENCE_SLOPE = 5
RISE_WIDTH = 0.5
"""The scale of the logistic rise of outages, as a fraction of `duration_h`."""
HALF_WEIGHT_FRACTION = 0.15
"""A severity has half its weight once this fraction of the expected damage has been counted."""
MIN_DECLINE_H = 20
BACKGROUND_SHARE = 0.005
"""An outage rate that occurs without a storm, and therefore says nothing about one."""
TYPICAL_DURATION_H = 5.0
NEVER_H = -10_000.0
"""The time of a count, or of a wind, that does not exist."""


@dataclass(frozen=True)
class SegmentGeometry:
    """The segments' positions and customers, with the spatial structures that all origins share."""

    lon: FloatArray
    lat: FloatArray
    customers: FloatArray

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice(self.lon, self.lat, LATTICE_STEP_DEG)

    @cached_property
    def _regions(self) -> Neighborhoods:
        return Neighborhoods(self.lon, self.lat, REGION_SIZE_KM)

    def average_around(self, values: FloatArray) -> FloatArray:
        """Return the mean of `values` over each segment's region. NaN counts as zero."""
        return self._regions.compute_mean(np.nan_to_num(values))


def _remove_radii(track: Track) -> Track:
    """Return `track` with the default wind profile in every direction."""
    holland_b = np.tile([DEFAULT_HOLLAND_B, 0, 0], (len(track.time), 1))
    return replace(track, holland_b=holland_b, quadrant_scales=np.ones_like(track.quadrant_scales))


def describe_wind(geometry: SegmentGeometry, track: Track | None, clock: WorkClock) -> pd.DataFrame:
    """Return each segment's `wind_ms`, and the mean and spread in work hours of its damage.

    Best tracks and bulletins report wind radii differently, and a model learns from the former.
    The times therefore ignore the radii, and `wind_ms` is the geometric mean of the peaks with and
    without them.
    """
    lattice = geometry.lattice
    if track is None:
        columns = {"wind_ms": np.nan, "arrival_h": NEVER_H, "duration_h": TYPICAL_DURATION_H}
        return pd.DataFrame(columns, range(len(geometry.lon)))
    distance_km = track.compute_distance_km(lattice.lon.mean(), lattice.lat.mean())
    extent_km = np.hypot(np.ptp(lattice.lon), np.ptp(lattice.lat)) * KM_PER_DEGREE / 2
    track = track[distance_km <= max(MAX_INFLUENCE_KM + extent_km, distance_km.min())]
    track = track[(track.time - track.time[0]) % HOUR == np.timedelta64(0, "m")]
    reported_peak = compute_wind_speeds(track, lattice.lon, lattice.lat).max(axis=0)
    speeds = compute_wind_speeds(_remove_radii(track), lattice.lon, lattice.lat)
    hours = clock.to_work_hours(np.unique(track.time))
    peak_product = speeds.max(axis=0) * reported_peak
    return describe_speeds(lattice, hours, speeds, np.sqrt(peak_product))


def describe_speeds(
    lattice: Lattice, hours: FloatArray, speeds: NDArray[np.floating], wind_ms: NDArray[np.floating]
) -> pd.DataFrame:
    """Return the result of `describe_wind` for `speeds`, of shape (`hours`, `lattice` nodes)."""
    peak = speeds.max(axis=0)
    weights = (speeds / (peak + 1e-3) + 1e-3) ** DAMAGE_EXPONENT
    weights /= weights.sum(axis=0)
    arrival_h = hours @ weights
    duration_h = np.sqrt(np.maximum(hours**2 @ weights - arrival_h**2, 1))
    statistics = {
        "wind_ms": wind_ms,
        "arrival_h": arrival_h,
        "duration_h": duration_h,
    }
    return pd.DataFrame({name: lattice.interpolate(values) for name, values in statistics.items()})


def compute_reference_share(wind_ms: FloatArray) -> FloatArray:
    """Return the outage rate of a fixed fragility curve, which early counts are compared with."""
    return np.asarray(1 / (1 + (REFERENCE_WIND_MS / (wind_ms + 1)) ** REFERENCE_SLOPE))


def _describe_severity(
    geometry: SegmentGeometry, wind: pd.DataFrame, peak: FloatArray, counted_h: FloatArray
) -> dict[str, FloatArray | float]:
    """Compare the highest counts with the reference outages of the wind before those counts.

    A `severity` is the log of their ratio, in the region or in the whole storm. Its `weight` grows
    from 0 towards 1 with the part of the damage that has been counted.
    """
    customers = geometry.customers
    reference = np.nan_to_num(customers * compute_reference_share(wind["wind_ms"].to_numpy()))
    elapsed = (counted_h - wind["arrival_h"].to_numpy()) / wind["duration_h"].to_numpy()
    passed = reference * scipy.special.expit(elapsed / RISE_WIDTH)
    counted = np.minimum(np.nan_to_num(peak), customers)
    background = BACKGROUND_SHARE * customers * ~np.isnan(peak)
    columns: dict[str, FloatArray | float] = {"reference_out": reference}
    for scope, aggregate in (("regional", geometry.average_around), ("storm", np.mean)):
        floor = aggregate(background) + 1e-6
        expected = aggregate(passed)
        columns[f"{scope}_severity"] = np.log((aggregate(counted) + floor) / (expected + floor))
        unseen = HALF_WEIGHT_FRACTION * aggregate(reference) + floor
        columns[f"{scope}_weight"] = expected / (expected + unseen)
    return columns


def build_features(
    geometry: SegmentGeometry,
    wind: pd.DataFrame,
    state: pd.DataFrame,
    previous_out: FloatArray,
    clock: WorkClock,
) -> pd.DataFrame:
    """Return one row per segment. A column whose name ends in `_h` is in work hours.

    `wind` is from `describe_wind`, `state` from `LiveCounts.read_state`, and `previous_out` is the
    `out_now` of a day earlier.
    """
    customers = geometry.customers
    out_now = state["out_now"].to_numpy(np.float64)
    peak = state["peak"].to_numpy(np.float64)
    counted_h = np.nan_to_num(clock.to_work_hours(state["counted_at"]), nan=NEVER_H)
    counted_customers = geometry.average_around(customers * ~np.isnan(out_now)) + 1e-6

    # Only a segment that was counted on both days, and was past its peak, shows a rate of repair.
    peak_h = clock.to_work_hours(state["peak_at"])
    is_declining = (peak_h <= -MIN_DECLINE_H) & (counted_h > -MIN_DECLINE_H)
    is_declining &= ~np.isnan(previous_out)
    regional_current = geometry.average_around(out_now * is_declining)
    regional_previous = geometry.average_around(previous_out * is_declining)
    regional_previous[regional_previous < BACKGROUND_SHARE * counted_customers] = np.nan

    columns: dict[str, object] = {
        **{str(name): values for name, values in wind.items()},
        "customers": customers,
        "out_now": out_now,
        "counted_h": counted_h,
        "peak": peak,
        "wait_h": (wind["arrival_h"] + wind["duration_h"]).clip(lower=0),
        "restored_pct": 100 * (peak - out_now) / np.maximum(peak, 1),
        "outage_rate_pct": 100 * np.minimum(out_now / np.maximum(customers, 1), 1),
        "regional_rate_pct": 100 * geometry.average_around(out_now) / counted_customers,
        "recently_restored_pct": 100 * (1 - regional_current / regional_previous),
        "solar_hour": clock.solar_hour,
        **_describe_severity(geometry, wind, peak, counted_h),
    }
    return pd.DataFrame(columns, copy=False)
