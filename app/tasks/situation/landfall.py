"""A storm's class and its landfall, from its newest track. Times are local."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from app.core.sphere import KM_PER_DEGREE
from app.cyclone.intensity import IntensityScale, StormClass, select_scale
from app.cyclone.track import Track, wrap_longitude
from app.geo.land import is_on_land
from app.i18n import tr
from app.tasks.situation.phase import CountTotals, Phase
from app.tasks.storms.columns import format_district_names, get_district_keys
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from app.tasks.storms.storm import Storm
from app.tasks.storms.timeline import (
    list_latest_track_sources,
    read_track_so_far,
)

MAX_LANDFALL_DISTANCE_KM = 100
"""A landfall further than this from every cell is not the territory's."""
MAX_LOCAL_DISTANCE_KM = 10
"""A center within this distance of a cell is at that cell's district."""
MAX_SAMPLED_CELLS = 2_000


@dataclass(frozen=True)
class Intensity:
    storm_class: StormClass
    wind_ms: float
    """The maximum sustained wind, over the averaging period of the territory's scale."""
    pressure_hpa: float | None

    def describe(self) -> str:
        values = {"storm_class": self.storm_class.label, "wind": self.wind_ms}
        if self.pressure_hpa is None:
            return tr("{storm_class}, {wind:.0f} m/s", **values)
        return tr(
            "{storm_class}, {wind:.0f} m/s, {pressure:.0f} hPa",
            pressure=self.pressure_hpa,
            **values,
        )


@dataclass(frozen=True)
class Passage:
    """The landfall that is nearest to the territory, or else the closest approach."""

    time: datetime
    is_landfall: bool
    is_expected: bool
    """Whether `time` is in the forecast part of the track."""
    location: str
    """The district of the nearest cell, or the territory's name."""
    distance_km: float
    """From the storm's center to that cell."""
    intensity: Intensity

    def is_due(self, phase: Phase, totals: CountTotals | None) -> bool:
        """Return whether the storm's data is from after `time`."""
        has_later_count = totals is not None and totals.counted_at > self.time
        return has_later_count or phase in (Phase.RESTORING, Phase.CLOSED)

    def describe_location(self) -> str:
        if self.distance_km <= MAX_LOCAL_DISTANCE_KM:
            return tr("near {location}", location=self.location)
        return tr("about {km:,.0f} km from {location}", km=self.distance_km, location=self.location)


@dataclass(frozen=True)
class StormOutline:
    time: datetime
    """The newest bulletin's issue time, or the end of an observed track."""
    intensity: Intensity
    """At `time`."""
    passage: Passage


def read_storm_outline(repository: StormRepository, storm: Storm) -> StormOutline | None:
    """Return None if `storm` has no track, or the territory has no cells."""
    if not storm.tracks or not repository.has_cells:
        return None
    territory = repository.snapshot.territory
    sources = list_latest_track_sources(storm.tracks)
    metadata = sources[-1].get_metadata(TrackMetadata)
    fixes = read_track_so_far(repository.snapshot, sources)
    issue_time = metadata.forecast_issue_time
    track = Track.from_fixes(fixes, np.datetime64(issue_time) if issue_time else None)
    cells = repository.locations[:: len(repository.locations) // MAX_SAMPLED_CELLS + 1]
    scale = select_scale(territory.country, cells["lon"].median(), cells["lat"].median())

    # Of an event's cyclones, describe the one that comes nearest.
    distances_km = _compute_distances_km(track, cells)
    is_nearest_cyclone = track.cyclone == track.cyclone[distances_km.min(axis=1).argmin()]
    if not is_nearest_cyclone.all():
        fixes = fixes.drop(columns="pressure_hpa", errors="ignore")
    track = track[is_nearest_cyclone]
    distances_km = distances_km[is_nearest_cyclone]

    landfall_step = _find_landfall_step(track, distances_km.min(axis=1))
    step = int(distances_km.min(axis=1).argmin()) if landfall_step is None else landfall_step
    nearest_cell = cells.iloc[[int(distances_km[step].argmin())]]
    keys = get_district_keys(cells)
    location = format_district_names(nearest_cell[keys]).iloc[0] if keys else ""
    times = pd.DatetimeIndex(track.time)
    passage = Passage(
        time=times[step],
        is_landfall=landfall_step is not None,
        is_expected=bool(track.lead_h[step] > 0),
        location=location or territory.name,
        distance_km=float(distances_km[step].min()),
        intensity=_read_intensity(track, fixes, step, scale),
    )
    time = pd.Timestamp(metadata.issue_time)
    current_step = int(np.abs(times - time).argmin())
    return StormOutline(time, _read_intensity(track, fixes, current_step, scale), passage)


def _compute_distances_km(track: Track, cells: pd.DataFrame) -> np.ndarray:
    """Return the distance from the storm's center to each cell, of shape (steps, cells)."""
    lat = cells["lat"].to_numpy()
    east = wrap_longitude(track.lon[:, None] - cells["lon"].to_numpy()) * np.cos(np.radians(lat))
    return np.asarray(np.hypot(east, track.lat[:, None] - lat) * KM_PER_DEGREE)


def _find_landfall_step(track: Track, distance_km: np.ndarray) -> int | None:
    """Return the step nearest to the territory at which the center moves from sea to land."""
    is_ashore = is_on_land(wrap_longitude(track.lon), track.lat)
    steps = np.flatnonzero(is_ashore[1:] & ~is_ashore[:-1]) + 1
    steps = steps[distance_km[steps] <= MAX_LANDFALL_DISTANCE_KM]
    return int(steps[distance_km[steps].argmin()]) if len(steps) else None


def _read_intensity(
    track: Track, fixes: pd.DataFrame, step: int, scale: IntensityScale
) -> Intensity:
    wind_ms = float(track.wind_ms[step] / scale.ten_minute_factor)
    known = fixes.reindex(columns=["time", "pressure_hpa"]).dropna().sort_values("time")
    pressure_hpa = np.nan
    if len(known):
        hours = (known["time"].to_numpy() - track.time[step]) / np.timedelta64(1, "h")
        pressure_hpa = np.interp(0, hours, known["pressure_hpa"], left=np.nan, right=np.nan)
    return Intensity(
        scale.classify(wind_ms), wind_ms, None if np.isnan(pressure_hpa) else float(pressure_hpa)
    )
