"""The time at which a storm reaches a territory."""

import numpy as np
import pandas as pd

from app.core.types import FloatArray
from app.cyclone.track import Track, wrap_longitude
from app.geo.land import is_on_land

MAX_LANDFALL_DISTANCE_DEG = 0.5
"""A track that comes ashore further than this from every cell does so in another territory."""


def find_landfall_time(track: Track, lon: FloatArray, lat: FloatArray) -> pd.Timestamp:
    """Return when the center first comes ashore near the points, or else is nearest to them."""
    east_deg: FloatArray = wrap_longitude(track.lon[:, None] - lon)
    north_deg: FloatArray = track.lat[:, None] - lat
    distance_deg: FloatArray = np.hypot(east_deg, north_deg).min(axis=1)
    steps = np.flatnonzero(distance_deg < MAX_LANDFALL_DISTANCE_DEG)
    steps = steps[is_on_land(track.lon[steps], track.lat[steps])]
    step = steps[0] if len(steps) else distance_deg.argmin()
    return pd.DatetimeIndex(track.time)[int(step)]
