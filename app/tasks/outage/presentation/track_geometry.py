"""The shapes of a forecast's track on a map.

A point is `(lon, lat)`, and a line has shape `(point_count, 2)`. A `step` is an index into
`StormView.step_times`. Without a track, the iterators are empty.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol, Self

import numpy as np
import pandas as pd
import shapely

from app.core.types import FloatArray
from app.cyclone.intensity import IntensityScale, StormClass, select_scale
from app.cyclone.track import Track, wrap_longitude
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS, TrackErrors
from app.db.tables import Territory
from app.geo.land import BoundingBox, compute_bounds
from app.tasks.outage.service import StormContext
from app.tasks.outage.storm_view import StormView

STEPS_PER_FIX = 12
"""Six hours."""
MAX_FIX_COUNT = 24
CONE_PROBABILITY = 0.7
CIRCLE_POINT_COUNT = 32
MAX_EYE_DISTANCE = 0.25
"""The map initially includes the eye if it is within this fraction of the territory's size."""
EYE_MARGIN = 0.03
"""The margin that is then added, as a fraction of the same size."""


class TrackView(Protocol):
    """A storm's track, and the bounds of the cells that it is drawn over."""

    @property
    def track(self) -> Track | None: ...

    @property
    def bounds(self) -> BoundingBox: ...


@dataclass(frozen=True)
class TrackOverlay:
    """A `TrackView`, with the territory's scale and the errors of the forecast part."""

    track: Track | None
    bounds: BoundingBox
    scale: IntensityScale
    errors: TrackErrors | None = None
    """None for no cone."""

    @classmethod
    def create(
        cls, view: TrackView, territory: Territory, errors: TrackErrors | None = None
    ) -> Self:
        west, south, east, north = view.bounds
        scale = select_scale(territory.country, (west + east) / 2, (south + north) / 2)
        return cls(view.track, view.bounds, scale, errors)

    @classmethod
    def from_forecast(cls, storm_context: StormContext) -> Self:
        view = storm_context.view
        errors = view.summary.track_errors or DEFAULT_TRACK_ERRORS
        return cls.create(view, storm_context.territory, errors)

    def list_classes(self, track: Track) -> list[StormClass]:
        """Return the class at each step of `track`."""
        winds_ms: list[float] = (track.wind_ms / self.scale.ten_minute_factor).tolist()
        return [self.scale.classify(wind_ms) for wind_ms in winds_ms]


@dataclass(frozen=True)
class TrackPart:
    """Consecutive steps that have the same class, and are all observed or all forecast."""

    line: FloatArray
    storm_class: StormClass
    is_forecast: bool


@dataclass(frozen=True)
class Fix:
    time: pd.Timestamp
    point: FloatArray
    storm_class: StormClass
    is_forecast: bool


def _iter_cyclone_tracks(view: TrackView) -> Iterator[Track]:
    """Yield each cyclone's track, shifted to the territory's side of the antimeridian."""
    combined_track = view.track
    if combined_track is None:
        return
    west, south, _, _ = view.bounds
    for cyclone in np.unique(combined_track.cyclone):
        track = combined_track[combined_track.cyclone == cyclone]
        nearest_lon = track.lon[track.compute_distance_km(west, south).argmin()]
        offset_deg = west + wrap_longitude(nearest_lon - west) - nearest_lon
        yield replace(track, lon=track.lon + offset_deg)


def _to_points(track: Track) -> FloatArray:
    return np.column_stack([track.lon, track.lat])


def iter_segments(view: TrackView) -> Iterator[tuple[FloatArray, bool]]:
    """Yield `(line, is_forecast)` for the observed and the forecast part of each track."""
    for track in _iter_cyclone_tracks(view):
        points = _to_points(track)
        observed_count = int((track.lead_h == 0).sum())
        observed_line = points[:observed_count]
        if len(observed_line) > 1:
            yield observed_line, False
        forecast_line = points[max(observed_count - 1, 0) :]
        if len(forecast_line) > 1:
            yield forecast_line, True


def iter_parts(overlay: TrackOverlay) -> Iterator[TrackPart]:
    """Yield the parts of each track. Each begins at the last point of the previous one."""
    for track in _iter_cyclone_tracks(overlay):
        points = _to_points(track)
        keys = list(zip(overlay.list_classes(track), (track.lead_h > 0).tolist(), strict=True))
        for (storm_class, is_forecast), group in groupby(range(1, len(keys)), keys.__getitem__):
            steps = list(group)
            yield TrackPart(points[steps[0] - 1 : steps[-1] + 1], storm_class, is_forecast)


def _iter_steps(overlay: TrackOverlay, track: Track) -> Iterator[Fix]:
    for step, storm_class in enumerate(overlay.list_classes(track)):
        point = np.array([track.lon[step], track.lat[step]])
        yield Fix(pd.Timestamp(track.time[step]), point, storm_class, bool(track.lead_h[step] > 0))


def iter_fixes(overlay: TrackOverlay) -> Iterator[Fix]:
    """Yield a fix every six hours, or at a multiple of that on a long track."""
    for track in _iter_cyclone_tracks(overlay):
        stride = STEPS_PER_FIX * (len(track.time) // STEPS_PER_FIX // MAX_FIX_COUNT + 1)
        yield from _iter_steps(overlay, track[::stride])


def iter_eyes(overlay: TrackOverlay, time: np.datetime64) -> Iterator[Fix]:
    for track in _iter_cyclone_tracks(overlay):
        yield from _iter_steps(overlay, track[track.time == time])


def iter_isotachs(overlay: TrackOverlay, time: np.datetime64) -> Iterator[tuple[int, FloatArray]]:
    """Yield `(index, line)` for each of the scale's `ring_thresholds` that a cyclone reaches."""
    scale = overlay.scale
    for track in _iter_cyclone_tracks(overlay):
        current = track[track.time == time]
        for index, threshold in enumerate(scale.ring_thresholds):
            wind_ms = threshold.wind_ms * scale.ten_minute_factor
            for lon, lat in zip(*current.compute_isotach(wind_ms), strict=True):
                if not np.isnan(lon).any():
                    yield index, np.column_stack([lon, lat])


def iter_cones(overlay: TrackOverlay) -> Iterator[FloatArray]:
    """Yield the outline of the circles that each hold the center with `CONE_PROBABILITY`.

    The position error is taken to be circular normal, so its magnitude has a Rayleigh distribution.
    """
    errors = overlay.errors
    if errors is None:
        return
    rms_km_per_h = math.hypot(errors.along_km_per_h, errors.cross_km_per_h)
    radius_km_per_h = rms_km_per_h * math.sqrt(-math.log(1 - CONE_PROBABILITY))
    bearings = np.linspace(0, 2 * np.pi, CIRCLE_POINT_COUNT, endpoint=False)
    for track in _iter_cyclone_tracks(overlay):
        forecast_steps = np.flatnonzero(track.lead_h > 0)
        if len(forecast_steps) < 2:
            continue
        steps = np.append(forecast_steps[: -1 : STEPS_PER_FIX // 2], forecast_steps[-1])
        centers = track[steps.repeat(CIRCLE_POINT_COUNT)]
        radius_km: FloatArray = radius_km_per_h * centers.lead_h
        angles = np.tile(bearings, len(steps))
        perimeters = centers.perturb(radius_km * np.sin(angles), radius_km * np.cos(angles))
        circles = _to_points(perimeters).reshape(len(steps), CIRCLE_POINT_COUNT, 2)
        pairs = shapely.multipoints(np.concatenate([circles[:-1], circles[1:]], axis=1))
        cone = shapely.union_all(shapely.convex_hull(pairs))
        yield shapely.get_coordinates(shapely.get_exterior_ring(cone))


def find_nearest_step(view: StormView) -> int:
    """Return the step of the closest approach, or 0 if there is no track."""
    hazard = view.hazard
    if hazard is None:
        return 0
    return int(np.searchsorted(view.step_times, hazard.track.time[hazard.nearest_step]))


def compute_initial_bounds(view: StormView) -> BoundingBox:
    """Return the bounds of the cells, extended to the eye's closest approach if that is near."""
    corners = np.reshape(view.bounds, (2, 2))
    size_deg = np.ptp(corners, axis=0).max()
    nearby_eyes = [
        eye
        for track in _iter_cyclone_tracks(view)
        for eye in _to_points(track[track.time == view.step_times[find_nearest_step(view)]])
        if np.abs(eye - eye.clip(*corners)).max() < MAX_EYE_DISTANCE * size_deg
    ]
    lon, lat = np.vstack([corners, *nearby_eyes]).T
    return compute_bounds(lon, lat, EYE_MARGIN * size_deg if nearby_eyes else 0.0)


def compute_track_bounds(view: StormView, limits: BoundingBox) -> BoundingBox:
    """Return the bounds of the cells and of the track, which is clipped to `limits`."""
    lines = [line for line, _ in iter_segments(view)]
    points = np.vstack([*lines, np.reshape(view.bounds, (2, 2))])
    south_west, north_east = np.reshape(limits, (2, 2))
    lon, lat = points.clip(south_west, north_east).T
    return compute_bounds(lon, lat, margin_deg=0.5)
