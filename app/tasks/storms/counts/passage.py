"""When a storm's track is near the territory."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from app.core.sphere import KM_PER_DEGREE
from app.cyclone.track import wrap_longitude
from app.db.tables import DataPartition
from app.tasks.storms import timeline
from app.tasks.storms.repository import StormRepository

MAX_DISTANCE_KM = 500
"""A storm whose center stays farther than this outside the territory causes no outages in it."""
LEAD_HOURS = 6
LAG_HOURS = 48
"""A storm's active period starts `LEAD_HOURS` before it is near, and ends this long after."""
APPROACH_MARGIN = timedelta(days=1)
"""How long after its last fix a storm that was still approaching is assumed to arrive."""


def _measure_territory(repository: StormRepository) -> tuple[float, float, float]:
    """Return the `(lon, lat, radius_km)` of a circle that contains the cells."""

    def measure_cells() -> tuple[float, float, float]:
        lon = repository.locations["lon"].to_numpy()
        lat = repository.locations["lat"].to_numpy()
        center_lon = (lon.min() + lon.max()) / 2
        center_lat = (lat.min() + lat.max()) / 2
        east_deg = (lon - center_lon) * np.cos(np.radians(center_lat))
        return center_lon, center_lat, np.hypot(east_deg, lat - center_lat).max() * KM_PER_DEGREE

    return repository.get_derived(("circle", repository.territory_digest), measure_cells)


def compute_distances(
    repository: StormRepository, tracks: Sequence[DataPartition]
) -> pd.Series[float]:
    """Return the storm's km outside the territory at each hour, which are negative inside it."""
    sources = timeline.list_latest_track_sources(tracks)

    def interpolate_distances() -> pd.Series[float]:
        lon, lat, radius_km = _measure_territory(repository)
        fixes = timeline.read_track_so_far(repository.snapshot, sources)
        fixes = fixes.assign(
            time=fixes["time"].dt.round("h"),
            east=wrap_longitude(fixes["lon"] - lon) * np.cos(np.radians(lat)),
            north=fixes["lat"] - lat,
        )
        distances = []
        for _, cyclone in fixes.groupby(fixes.get("cyclone", np.zeros(len(fixes))), dropna=False):
            hourly = cyclone.groupby("time")[["east", "north"]].mean().asfreq("h").interpolate()
            distances.append(pd.Series(np.hypot(hourly["east"], hourly["north"]), hourly.index))
        return pd.concat(distances).groupby(level=0).min() * KM_PER_DEGREE - radius_km

    key = ("distances", repository.territory_digest, *(source.digest for source in sources))
    return repository.get_derived(key, interpolate_distances)


def find_arrival_time(repository: StormRepository, tracks: Sequence[DataPartition]) -> pd.Timestamp:
    """Return the time of the storm's closest approach to the center of the territory."""
    distances = compute_distances(repository, tracks)
    hours = pd.DatetimeIndex(distances.index)
    closest_time = hours[int(distances.argmin())]
    return closest_time + APPROACH_MARGIN if closest_time == hours[-1] else closest_time


def compute_active_distances(
    repository: StormRepository, tracks: Sequence[DataPartition]
) -> pd.Series[float]:
    """Return, for each hour of the storm's active period, its least distance around that hour."""
    distances = compute_distances(repository, tracks)
    hours = pd.date_range(
        distances.index[0] - timedelta(hours=LEAD_HOURS),
        distances.index[-1] + timedelta(hours=LAG_HOURS),
        freq="h",
    )
    shifted = distances.reindex(hours).shift(-LEAD_HOURS)
    least_distances = shifted.rolling(LEAD_HOURS + LAG_HOURS + 1, min_periods=1).min()
    return least_distances[least_distances <= MAX_DISTANCE_KM]
