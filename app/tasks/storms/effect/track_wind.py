"""A storm's wind at given points and times, from the bulletins that were known at an origin."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.cyclone.field import MAX_INFLUENCE_KM, compute_wind_speeds
from app.cyclone.track import Track, wrap_longitude
from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.storms.effect.step_wind import interpolate_times, list_issued_steps, sample_step_wind
from app.tasks.storms.storm import Storm
from app.tasks.storms.timeline import (
    list_issued_tracks,
    list_latest_track_sources,
    read_track_so_far,
)

HISTORY_INTERVAL = "6h"
"""The past wind of each such interval is that of the last bulletin before it."""


def _sample_wind(
    snapshot: Snapshot,
    tracks: Sequence[DataPartition],
    points: FloatArray,
    times: pd.DatetimeIndex,
) -> FloatArray:
    """Return the wind of the track that `tracks` form, which is 0 outside that track's period."""
    wind_ms = np.zeros((len(points), len(times)))
    if not tracks:
        return wind_ms
    fixes = read_track_so_far(snapshot, list_latest_track_sources(tracks))
    is_covered = (times >= fixes["time"].min()) & (times <= fixes["time"].max())
    lon, lat = points.T
    east_deg = wrap_longitude(fixes["lon"].to_numpy() - lon.mean()) * np.cos(np.radians(lat.mean()))
    distance_deg = np.hypot(east_deg, fixes["lat"].to_numpy() - lat.mean()).min()
    extent_deg = np.hypot(np.ptp(lon), np.ptp(lat))
    if is_covered.any() and distance_deg - extent_deg < MAX_INFLUENCE_KM / KM_PER_DEGREE:
        track = Track.from_fixes(fixes)
        speeds = compute_wind_speeds(track, lon, lat).T.astype(np.float64)
        track_times = pd.DatetimeIndex(np.unique(track.time))
        wind_ms[:, is_covered] = interpolate_times(speeds, track_times, times[is_covered])
    return wind_ms


def list_issue_times(storm: Storm) -> list[datetime]:
    """Return the times at which the forecasts that `forecast_wind` reads were issued."""
    if storm.tracks:
        return list(list_issued_tracks(storm.tracks))
    return list(list_issued_steps(storm.wind_steps).values())


def forecast_wind(
    snapshot: Snapshot,
    storm: Storm,
    points: FloatArray,
    times: pd.DatetimeIndex,
    known_at: datetime | None = None,
) -> FloatArray:
    """Return the 10-minute mean wind at 10 m in m/s, of shape (`points`, `times`).

    `points` has one `(lon, lat)` a row. With `known_at`, only the bulletins issued by then are
    used. If there are none, the final track supplies only the wind up to that time.
    """
    if not storm.tracks:
        return sample_step_wind(snapshot, storm.wind_steps, points, times, known_at)
    if known_at is None:
        return _sample_wind(snapshot, storm.tracks, points, times)
    bulletins = list_issued_tracks(storm.tracks)
    if tracks := [track for time, track in bulletins.items() if time <= known_at]:
        return _sample_wind(snapshot, tracks, points, times)
    return np.asarray(
        _sample_wind(snapshot, storm.tracks, points, times) * (times <= pd.Timestamp(known_at))
    )


def read_past_wind(
    snapshot: Snapshot, storm: Storm, points: FloatArray, times: pd.DatetimeIndex
) -> FloatArray:
    """Like `forecast_wind`, but the value at each of `times` depends on no later forecast."""
    if not storm.tracks:
        return sample_step_wind(snapshot, storm.wind_steps, points, times)
    bulletins = list_issued_tracks(storm.tracks)
    issue_times = pd.DatetimeIndex(list(bulletins))
    positions = issue_times.searchsorted(times.floor(HISTORY_INTERVAL), "right")
    sources = [storm.tracks, *([track] for track in bulletins.values())]
    wind_ms = np.zeros((len(points), len(times)))
    for position in np.unique(positions):
        columns = positions == position
        wind_ms[:, columns] = _sample_wind(snapshot, sources[position], points, times[columns])
    return wind_ms
