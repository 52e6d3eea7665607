"""An ensemble of perturbed tracks that represents the error of a track forecast."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import NDArray

from app.core.types import FloatArray
from app.cyclone.track import Track
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS, TrackErrors, compute_path_km

MEMBER_COUNT = 50
LATTICE_GENERATOR = (1, 19, 11, 71)
"""A rank-1 lattice that spreads 50 points over the cross, along, wind and size errors."""
HEADING_WINDOW_STEPS = 49
"""The heading is a mean over a day, so that it stays continuous where a storm stalls or turns."""


@dataclass(frozen=True)
class ConversionError:
    """The uncertainty of a track that was converted to another basis. It is falsy if zero."""

    wind_log_std: float = 0
    size_log_std: float = 0
    """The standard deviation of the log of Holland's B."""

    def __bool__(self) -> bool:
        return bool(self.wind_log_std or self.size_log_std)


NO_CONVERSION_ERROR = ConversionError()


def generate_z_scores() -> FloatArray:
    """Return four independent standard normal scores per member, of shape (`MEMBER_COUNT`, 4)."""
    lattice = (np.arange(MEMBER_COUNT)[:, None] + 0.5) * LATTICE_GENERATOR % MEMBER_COUNT
    return np.asarray(scipy.special.ndtri(lattice / MEMBER_COUNT))


def _compute_headings(track: Track) -> FloatArray:
    """Return the direction of motion at each step, in radians clockwise from north."""
    motion_ms = np.empty_like(track.motion_ms)
    for cyclone in np.unique(track.cyclone):
        steps = track.cyclone == cyclone
        motion_ms[steps] = scipy.ndimage.uniform_filter1d(
            track.motion_ms[steps], HEADING_WINDOW_STEPS, axis=0
        )
    return np.asarray(np.arctan2(*motion_ms.T))


def _find_steps_along_path(track: Track, offset_km: FloatArray) -> NDArray[np.intp]:
    """Return, for each step, the step that is `offset_km` further along its cyclone's path."""
    indices = np.arange(len(track.time))
    for cyclone in np.unique(track.cyclone[offset_km != 0]):
        steps = np.flatnonzero(track.cyclone == cyclone)
        path_km = compute_path_km(track[steps])
        is_forecast = offset_km[steps] != 0
        # A slow member stays at the first forecast step, and never moves into the observed path.
        steps = steps[is_forecast]
        path_km = path_km[is_forecast]
        positions = np.interp(path_km + offset_km[steps], path_km, np.arange(len(steps)))
        indices[steps] = steps[positions.round().astype(np.intp)]
    return indices


def generate_ensemble_tracks(
    track: Track,
    conversion_error: ConversionError = NO_CONVERSION_ERROR,
    errors: TrackErrors = DEFAULT_TRACK_ERRORS,
) -> Iterator[Track]:
    """Yield `MEMBER_COUNT` deterministic perturbations of `track`.

    A member is early or late on the path, to one side of it, and stronger or weaker, by amounts
    that grow with `track.lead_h`. `conversion_error` applies at the observed steps too.
    """
    headings = _compute_headings(track)
    forecast_std: FloatArray = errors.intensity_at_24h * np.sqrt(track.lead_h / 24)
    log_intensity_std: FloatArray = np.hypot(forecast_std, conversion_error.wind_log_std)
    for cross_z, along_z, intensity_z, size_z in generate_z_scores():
        steps = _find_steps_along_path(track, along_z * errors.along_km_per_h * track.lead_h)
        right_km: FloatArray = cross_z * errors.cross_km_per_h * track.lead_h
        holland_b: FloatArray = track.holland_b[steps] * np.exp(
            size_z * conversion_error.size_log_std
        )
        member = replace(track[steps], time=track.time, lead_h=track.lead_h, holland_b=holland_b)
        yield member.perturb(
            right_km * np.cos(headings[steps]),
            -right_km * np.sin(headings[steps]),
            np.exp(intensity_z * log_intensity_std),
        )
