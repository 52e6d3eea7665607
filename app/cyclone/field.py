"""The wind field of a track: 10-minute mean speeds in m/s, at 10 m over open terrain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import Float32Array, FloatArray
from app.cyclone.profile import compute_relative_wind
from app.cyclone.terrain import SECTOR_COUNT, Terrain
from app.cyclone.track import HOUR, STEP, STEP_HOURS, Track, wrap_longitude
from app.geo.interpolation import Lattice

# The lower bounds of Beaufort forces 8, 10 and 12.
GALE_MS = 17.2
STORM_MS = 24.5
MAX_WORK_WIND_MS = 10.8
"""The lower bound of Beaufort force 6, at which work at height stops."""
INFLOW_ANGLE_RAD = np.radians(20)
MAX_INFLUENCE_KM = 1200
MIN_LATTICE_STEP_DEG = 0.04
"""The wind varies little over 4 km, so it is computed at this spacing and interpolated."""
BLOCK_ELEMENT_COUNT = 40_000
"""Steps × nodes in one block of the computation, chosen to fit in the CPU cache."""


def _to_column(values: FloatArray) -> Float32Array:
    return values.astype(np.float32)[:, None]


def compute_wind_vectors(
    track: Track, lon: FloatArray, lat: FloatArray
) -> tuple[Float32Array, Float32Array]:
    """Return the (eastward, northward) wind in m/s, each of shape (steps, points).

    The wind is the sum of a Holland (1980) vortex, turned inward by `INFLOW_ANGLE_RAD`, and the
    storm's translation velocity.
    """
    reference_lon = lon.flat[0]
    center_lon = _to_column(wrap_longitude(track.lon - reference_lon))
    east = wrap_longitude(lon - reference_lon).astype(np.float32) - center_lon
    east *= (KM_PER_DEGREE * np.cos(np.radians(lat))).astype(np.float32)
    north = (lat.astype(np.float32) - _to_column(track.lat)) * np.float32(KM_PER_DEGREE)
    inverse_distance = 1 / np.sqrt(east * east + north * north + np.float32(1))
    # Normalize the offsets from the center, in km, to unit vectors.
    east = east * inverse_distance
    north = north * inverse_distance
    rmax_ratio = inverse_distance * _to_column(track.rmax_km)

    # The reported maximum wind includes the translation, which decays outside the eyewall.
    motion_speed = np.hypot(*track.motion_ms.T)
    translation_speed = np.minimum(motion_speed, track.wind_ms / 3)
    translation = track.motion_ms.T * translation_speed / np.maximum(motion_speed, 1e-9)
    decay = np.minimum(rmax_ratio, np.float32(1))
    vortex = compute_relative_wind(track.compute_directional_b(east, north) * -np.log(rmax_ratio))
    vortex *= _to_column(track.wind_ms - translation_speed)
    if (track.quadrant_scales < 1).any():
        scale = track.compute_directional_scale(east, north)
        vortex *= scale
        decay *= scale

    tangential = _to_column(np.copysign(np.cos(INFLOW_ANGLE_RAD), track.lat))
    radial = np.float32(np.sin(INFLOW_ANGLE_RAD))
    return (
        decay * _to_column(translation[0]) - vortex * (tangential * north + radial * east),
        decay * _to_column(translation[1]) + vortex * (tangential * east - radial * north),
    )


def compute_wind_speeds(track: Track, lon: FloatArray, lat: FloatArray) -> Float32Array:
    """Return wind speeds in m/s, of shape (unique times, points).

    Where several cyclones share a time, the highest speed applies.
    """
    east, north = compute_wind_vectors(track, lon, lat)
    return _compute_max_by_time(track, np.sqrt(east * east + north * north))


def _compute_max_by_time(track: Track, speed: Float32Array) -> Float32Array:
    _, start_indices = np.unique(track.time, return_index=True)
    if len(start_indices) == len(speed):
        return speed
    return np.maximum.reduceat(speed, start_indices)


def _drop_distant_steps(track: Track, lon: FloatArray, lat: FloatArray) -> Track:
    """Drop the steps that are too distant to affect the points, keeping at least the nearest."""
    lon = lon[0] + wrap_longitude(lon - lon[0])
    distance_km = track.compute_distance_km(lon.mean(), lat.mean())
    max_distance_km = MAX_INFLUENCE_KM + np.hypot(np.ptp(lon), np.ptp(lat)) * KM_PER_DEGREE
    return track[distance_km <= max(max_distance_km, distance_km.min())]


def _compute_sheltered_peak(
    east: Float32Array, north: Float32Array, speed: Float32Array, exposure: Float32Array | None
) -> Float32Array:
    """Return each point's maximum over steps of `speed` × its `exposure` to the wind direction."""
    if exposure is not None:
        heading_in_sectors = np.arctan2(east, north) * np.float32(SECTOR_COUNT / 2 / np.pi)
        # Add half a turn for the direction of origin, and 0.5 to round to the nearest sector.
        offset = np.float32(SECTOR_COUNT / 2 + 0.5)
        sector = (heading_in_sectors + offset).astype(np.int32) % SECTOR_COUNT
        speed = speed * exposure.take(sector + np.arange(len(exposure)) * SECTOR_COUNT)
    return np.asarray(speed.max(axis=0))


def _summarize_block(
    track: Track, lon: FloatArray, lat: FloatArray, exposure: Float32Array | None
) -> list[NDArray[np.floating]]:
    """Return the statistics that `summarize_passage` interpolates, each of shape (points,)."""
    east, north = compute_wind_vectors(track, lon, lat)
    speed = np.sqrt(east * east + north * north)
    sheltered_peak = _compute_sheltered_peak(east, north, speed, exposure)
    peak_index = (speed.argmax(0), range(len(lon)))
    peak = speed[peak_index]
    speed = _compute_max_by_time(track, speed)
    elapsed_hours = (np.unique(track.time) - track.time[0]) / HOUR
    # Where a threshold is never reached, use the time of the peak so that the times interpolate.
    is_gale = speed >= np.minimum(peak, GALE_MS)
    is_unsafe = speed >= np.minimum(peak, MAX_WORK_WIND_MS)

    def find_end_hour(is_active: NDArray[np.bool_]) -> FloatArray:
        return np.asarray(elapsed_hours[::-1][is_active[::-1].argmax(axis=0)] + STEP_HOURS)

    return [
        sheltered_peak,
        peak,
        east[peak_index],
        north[peak_index],
        np.count_nonzero(speed > 20, axis=0) * STEP_HOURS,
        np.count_nonzero(speed > 30, axis=0) * STEP_HOURS,
        elapsed_hours[is_gale.argmax(axis=0)],
        find_end_hour(is_gale),
        find_end_hour(is_unsafe),
    ]


class WindFieldSampler:
    """Evaluates the wind fields of any number of tracks at a fixed set of points.

    The wind is computed on a lattice and interpolated. `spacing_deg` is the typical distance
    between the points: sparse points do not need a finer lattice than that.
    """

    def __init__(
        self,
        lon: FloatArray,
        lat: FloatArray,
        terrain: Terrain | None = None,
        spacing_deg: float = 0,
    ) -> None:
        self._lattice = Lattice(lon, lat, max(MIN_LATTICE_STEP_DEG, spacing_deg))
        self._exposure = (
            terrain.compute_exposure(self._lattice.lon, self._lattice.lat) if terrain else None
        )

    def _iter_blocks(
        self, track: Track
    ) -> Iterator[tuple[FloatArray, FloatArray, Float32Array | None]]:
        """Yield `(lon, lat, exposure)` for blocks of lattice nodes that fit in the CPU cache."""
        block_size = max(BLOCK_ELEMENT_COUNT // len(track.time), 16)
        for start in range(0, len(self._lattice.lon), block_size):
            block = slice(start, start + block_size)
            exposure = None if self._exposure is None else self._exposure[block]
            yield self._lattice.lon[block], self._lattice.lat[block], exposure

    def sample_at_time(self, track: Track, time: np.datetime64) -> FloatArray:
        """Return each point's wind speed in m/s at `time`, or NaN if `track` has no such step."""
        lattice = self._lattice
        steps = track[track.time == time]
        if not len(steps.time):
            return lattice.interpolate(np.full(len(lattice.lon), np.nan))
        return lattice.interpolate(compute_wind_speeds(steps, lattice.lon, lattice.lat)[0])

    def compute_sheltered_peak(self, track: Track) -> FloatArray:
        """Return each point's peak wind speed in m/s, after terrain sheltering."""
        track = _drop_distant_steps(track, self._lattice.lon, self._lattice.lat)
        peaks = []
        for lon, lat, exposure in self._iter_blocks(track):
            east, north = compute_wind_vectors(track, lon, lat)
            speed = np.sqrt(east * east + north * north)
            peaks.append(_compute_sheltered_peak(east, north, speed, exposure))
        return self._lattice.interpolate(np.concatenate(peaks)).round(2)

    def summarize_passage(self, track: Track) -> pd.DataFrame:
        """Return one row per point, with the peak wind, its durations and its threshold times.

        `gale_from`, `gale_until` and `safe_from` are NaT where the wind never reaches the
        threshold, or where the time would be after the end of the track.
        """
        end_time = track.time[-1]
        track = _drop_distant_steps(track, self._lattice.lon, self._lattice.lat)
        node_statistics = np.hstack(
            [
                _summarize_block(track, lon, lat, exposure)
                for lon, lat, exposure in self._iter_blocks(track)
            ]
        )
        sheltered_peak, peak, east, north, hours_above_20, hours_above_30, *event_hours = map(
            self._lattice.interpolate, node_statistics
        )
        columns: dict[str, NDArray[Any]] = {
            "sheltered_wind_ms": sheltered_peak.round(2),
            "peak_wind_ms": peak.round(2),
            "peak_wind_dir_deg": (np.degrees(np.arctan2(east, north)) + 180).round(),
            "hours_above_20": np.where(peak > 20, hours_above_20, 0).round(1),
            "hours_above_30": np.where(peak > 30, hours_above_30, 0).round(1),
        }
        thresholds = {"gale_from": GALE_MS, "gale_until": GALE_MS, "safe_from": MAX_WORK_WIND_MS}
        for (name, threshold), hours in zip(thresholds.items(), event_hours, strict=True):
            times = track.time[0] + (hours / STEP_HOURS).round().astype(np.intp) * STEP
            is_valid = (columns["peak_wind_ms"] >= threshold) & (times <= end_time)
            times = np.where(is_valid, times, np.datetime64("NaT", "s"))
            columns[name] = times.astype("datetime64[s]")
        return pd.DataFrame(columns, copy=False)
