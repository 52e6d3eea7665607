"""Measuring the errors of track forecasts, and the ensemble that reproduces them."""

import numpy as np
import pandas as pd
import pytest

from app.cyclone.ensemble import generate_ensemble_tracks
from app.cyclone.track import Track
from app.cyclone.track_errors import DEFAULT_TRACK_ERRORS, TrackErrors, measure_errors

START_TIME = np.datetime64("2024-09-01T00:00")


def make_track(speed_km_per_h=20, north_km_per_h=0, wind_ms=45):
    """Return a forecast of 5 days, which heads west at 15° north."""
    hours = np.arange(0, 121, 12)
    fixes = pd.DataFrame(
        {
            "time": START_TIME + hours.astype("timedelta64[h]"),
            "lon": 140 - speed_km_per_h * hours / 107.4,
            "lat": 15 + north_km_per_h * hours / 111.2,
            "max_wind_ms": wind_ms,
            "rmax_km": 30,
        }
    )
    return Track.from_fixes(fixes, START_TIME)


def compute_rms_errors(forecasts, actual):
    return np.sqrt(np.square(measure_errors(forecasts, actual)).mean(axis=0))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"speed_km_per_h": 17}, (3, 0, 0)),
        ({"north_km_per_h": 2}, (0, 2, 0)),
        ({"wind_ms": 45 * np.exp(0.2)}, (0, 0, 0.15)),
    ],
)
def test_measure_errors_separates_timing_path_and_intensity(changes, expected):
    along, cross, intensity = compute_rms_errors([make_track(**changes)], make_track())
    assert (along, cross) == pytest.approx(expected[:2], abs=0.15)
    assert intensity == pytest.approx(expected[2], abs=0.02)


def test_ensemble_has_the_errors_that_it_is_given():
    track = make_track()
    errors = TrackErrors(along_km_per_h=3, cross_km_per_h=1, intensity_at_24h=0.1)
    members = generate_ensemble_tracks(track, errors=errors)
    assert compute_rms_errors(members, track) == pytest.approx([3, 1, 0.1], rel=0.15)


def test_fit_shrinks_toward_defaults_and_skips_storms_without_points():
    exact_storm = np.zeros((4, 3))
    errors = TrackErrors.fit([exact_storm] * 15 + [np.empty((0, 3))])
    assert TrackErrors.fit([]) == DEFAULT_TRACK_ERRORS
    assert errors.cross_km_per_h == pytest.approx(DEFAULT_TRACK_ERRORS.cross_km_per_h / 2)
    assert errors.storm_count == 15
