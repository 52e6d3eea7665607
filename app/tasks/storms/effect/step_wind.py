"""The wind of a storm without a track, from the time steps of its weather."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
import scipy

from app.core.sphere import project_to_km
from app.core.types import FloatArray
from app.db.tables import DataPartition
from app.geo.interpolation import MAX_STATION_DISTANCE_KM
from app.services.snapshot import Snapshot
from app.tasks.storms.schemas import WindStepsMetadata
from app.tasks.storms.timeline import sort_bulletins

MIN_STORM_WIND_MS = 14
STORM_MARGIN_HOURS = (12, 24)
"""Over this distance from a step with `MIN_STORM_WIND_MS` anywhere, the wind fades to 0.

A model run also has days of ordinary wind, which is part of the normal load and wind power.
"""


def interpolate_times(
    values: FloatArray, source_times: pd.DatetimeIndex, times: pd.DatetimeIndex
) -> FloatArray:
    """Interpolate the last axis of `values` linearly. Beyond its ends, they are held constant."""
    positions = np.interp(
        times.as_unit("s").asi8, source_times.as_unit("s").asi8, np.arange(len(source_times))
    )
    lower: FloatArray = values[..., np.floor(positions).astype(np.intp)]
    upper: FloatArray = values[..., np.ceil(positions).astype(np.intp)]
    return np.asarray(lower + (upper - lower) * (positions % 1))


def list_issued_steps(wind_steps: Sequence[DataPartition]) -> dict[int, datetime]:
    """Return the issue time of each of `wind_steps` that states one, by partition id."""
    return {
        partition.id: datetime.fromisoformat(issue_time)
        for partition in wind_steps
        if (issue_time := partition.get_metadata(WindStepsMetadata).issue_time)
    }


def list_step_hours(wind_steps: Sequence[DataPartition]) -> pd.DatetimeIndex:
    """Return each hour from the first step of `wind_steps`, which is not empty, to the last."""
    metadata = [partition.get_metadata(WindStepsMetadata) for partition in wind_steps]
    start_time = min(entry.start_time for entry in metadata)
    return pd.date_range(start_time, max(entry.end_time for entry in metadata), freq="h")


def _sample_partition(
    snapshot: Snapshot, partition: DataPartition, points: FloatArray, times: pd.DatetimeIndex
) -> FloatArray:
    """Return the wind at the stored position that is nearest to each of `points`."""
    rows = snapshot.read_frame(partition)
    table = rows.pivot(index="time", columns=["lon", "lat"], values="wind_ms")
    table = table.sort_index().interpolate("time", limit_direction="both")
    step_times = pd.DatetimeIndex(table.index)
    storm_times = step_times[table.max(axis=1) >= MIN_STORM_WIND_MS].to_numpy()
    gap_hours = np.abs(times.to_numpy()[:, None] - storm_times) / np.timedelta64(1, "h")
    weights = np.interp(gap_hours.min(axis=1, initial=np.inf), STORM_MARGIN_HOURS, (1, 0))
    mean_lat = points[:, 1].mean()
    positions_km = project_to_km(table.columns.to_frame().to_numpy(), mean_lat)
    distances_km, nearest = scipy.spatial.KDTree(positions_km).query(
        project_to_km(points, mean_lat)
    )
    wind_ms = interpolate_times(table.to_numpy(np.float64).T[nearest], step_times, times)
    return np.asarray(wind_ms * weights * (distances_km <= MAX_STATION_DISTANCE_KM)[:, None])


def sample_step_wind(
    snapshot: Snapshot,
    wind_steps: Sequence[DataPartition],
    points: FloatArray,
    times: pd.DatetimeIndex,
    known_at: datetime | None = None,
) -> FloatArray:
    """Like `forecast_wind`. Each time is from the newest of `wind_steps` that spans it.

    With `known_at`, later runs are ignored, and weather with no issue time ends at that time.
    """
    issue_times = list_issued_steps(wind_steps)
    wind_ms = np.zeros((len(points), len(times)))
    is_missing = np.ones(len(times), bool)
    for partition in reversed(sort_bulletins(wind_steps, [])):
        metadata = partition.get_metadata(WindStepsMetadata)
        is_used = is_missing & (times >= pd.Timestamp(metadata.start_time))
        is_used &= times <= pd.Timestamp(metadata.end_time)
        if known_at and partition.id in issue_times:
            is_used &= issue_times[partition.id] <= known_at
        elif known_at:
            is_used &= times <= pd.Timestamp(known_at)
        if is_used.any():
            wind_ms[:, is_used] = _sample_partition(snapshot, partition, points, times[is_used])
            is_missing &= ~is_used
    return wind_ms
