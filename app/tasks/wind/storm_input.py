"""Reads the wind of a territory's storms at its farms."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from app.db.tables import DataPartition
from app.services.snapshot import Snapshot
from app.tasks.series.repository import SeriesRepository
from app.tasks.storms.assets import HUB_HEIGHT_FACTOR
from app.tasks.storms.effect.periods import select_storms
from app.tasks.storms.effect.step_wind import interpolate_times
from app.tasks.storms.effect.track_wind import forecast_wind, list_issue_times
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm
from app.tasks.wind.farm import Farm
from app.tasks.wind.storm_wind import StormWind
from app.timeseries.wind_constants import FARMS_PARTITION_TYPE

LOOKBACK = timedelta(days=1)
"""The wind of this period before an origin tells whether a farm has cut out."""
MAX_TRACK_DURATION = timedelta(days=7)
"""A bulletin forecasts no later time."""
GRID_STEP = "30min"


def _select_storms(snapshot: Snapshot, start: datetime, end: datetime) -> list[Storm]:
    storms = select_storms(StormRepository(snapshot), start, end)
    return [storm for storm in storms if storm.wind_sources]


def _read_positions(snapshot: Snapshot) -> pd.DataFrame:
    repository = SeriesRepository(snapshot)
    farm_ids = repository.list_series_ids(FARMS_PARTITION_TYPE)
    positions = repository.read_attributes(FARMS_PARTITION_TYPE, farm_ids, ["lon", "lat"])
    return positions[["lon", "lat"]].dropna()


def list_wind_sources(snapshot: Snapshot, start: datetime, end: datetime) -> list[DataPartition]:
    """Return the storm data that a forecast from `start` to `end` reads, if a farm is located."""
    storms = _select_storms(snapshot, start, end)
    sources = [source for storm in storms for source in storm.wind_sources]
    return sources if sources and len(_read_positions(snapshot)) else []


def attach_storm_wind(
    snapshot: Snapshot, farms: list[Farm], start: datetime, end: datetime, *, is_backtest: bool
) -> list[Farm]:
    """Return `farms` with the storms' wind for origins and targets from `start` to `end`.

    In a backtest, an origin sees only the bulletins that had been issued by then.
    """
    storms = _select_storms(snapshot, start, end)
    if not storms:
        return farms
    positions = _read_positions(snapshot)
    known_times: list[datetime | None] = [None]
    if is_backtest:
        issue_times = {time for storm in storms for time in list_issue_times(storm)}
        known_times = [
            time for time in sorted(issue_times) if start - MAX_TRACK_DURATION <= time <= end
        ]
    if positions.empty or not known_times:
        return farms
    times = pd.date_range(start - LOOKBACK, end, freq=GRID_STEP)
    points = positions.to_numpy()
    surface_ms = [
        [forecast_wind(snapshot, storm, points, times, known_at) for storm in storms]
        for known_at in known_times
    ]
    hub_ms = HUB_HEIGHT_FACTOR * np.max(surface_ms, axis=1)  # Shape (issues, farms, times).

    def attach_wind(farm: Farm) -> Farm:
        if farm.name not in positions.index:
            return farm
        steps = np.arange(farm.find_step(start - LOOKBACK), farm.find_step(end) + 1)
        farm_ms = hub_ms[:, positions.index.get_loc(farm.name)]
        wind_ms = interpolate_times(farm_ms, times, pd.DatetimeIndex(farm.to_times(steps)))
        issue_steps = np.array([farm.find_step(time) if time else 0 for time in known_times])
        wind = StormWind.from_wind(issue_steps, int(steps[0]), wind_ms, farm.cut_out_speed_ms)
        return replace(farm, storm_wind=wind)

    return list(map(attach_wind, farms))
