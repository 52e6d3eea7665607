"""The conversion of a track to another agency's conventions."""

import numpy as np
import pandas as pd
import pytest

from app.cyclone.basis import TrackBasis, convert_wind
from app.cyclone.ensemble import ConversionError, generate_ensemble_tracks
from app.cyclone.profile import DEFAULT_HOLLAND_B
from app.cyclone.track import Track

JMA = 10
CMA = 2
JTWC = 1


def make_fixes(averaging_min, max_wind_ms=35.0, **columns):
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-09-06", periods=2, freq="D"),
            "lon": [124.0, 118.0],
            "lat": 23.0,
            "max_wind_ms": max_wind_ms,
            "wind_averaging_min": averaging_min,
            **columns,
        }
    )


def make_basis(*past_fixes):
    return TrackBasis(past_fixes, lon=121, lat=24)


@pytest.mark.parametrize(
    ("source_min", "wind_ms", "expected_ms"),
    [(CMA, 25, 25), (CMA, 62, 54.7), (JTWC, 25, 25), (JTWC, 72, 55.2)],
)
def test_wind_converts_to_jma_and_back(source_min, wind_ms, expected_ms):
    jma_ms = convert_wind(np.array([wind_ms]), source_min, JMA, is_northwest_pacific=True)
    restored_ms = convert_wind(jma_ms, JMA, source_min, is_northwest_pacific=True)
    assert jma_ms == pytest.approx([expected_ms], abs=0.05)
    assert restored_ms == pytest.approx([wind_ms])


def test_wind_in_other_basins_converts_by_averaging_period():
    assert convert_wind(np.array([50]), 1, 10, is_northwest_pacific=False) == pytest.approx([44])


@pytest.mark.parametrize("radii", [{}, {"r30kt_long_km": 400}])
def test_track_on_basis_of_history_is_not_converted(radii):
    basis = make_basis(make_fixes(JMA, **radii), make_fixes(JMA, **radii), make_fixes(CMA))
    assert basis.convert(make_fixes(JMA, 50.0, **radii)) is None


@pytest.mark.parametrize("radii", [{}, {"r30kt_long_km": 150, "rmax_km": 15}])
def test_track_of_other_agency_gets_wind_and_size_of_history(radii):
    past_fixes = make_fixes(JMA, r30kt_long_km=600)
    conversion = make_basis(past_fixes).convert(make_fixes(CMA, **radii))
    expected = Track.from_fixes(past_fixes)
    assert conversion.track.wind_ms == pytest.approx(expected.wind_ms)
    assert conversion.track.rmax_km == pytest.approx(expected.rmax_km)
    assert conversion.track.holland_b == pytest.approx(expected.holland_b)
    assert conversion.error == ConversionError(wind_log_std=0.06, size_log_std=0.15)


def test_radii_are_ignored_if_history_has_none():
    conversion = make_basis(make_fixes(CMA)).convert(make_fixes(CMA, r30kt_long_km=600))
    assert conversion.track.holland_b[:, 0] == pytest.approx(DEFAULT_HOLLAND_B)
    assert not conversion.error


def test_joined_track_converts_each_fix_from_its_own_agency():
    fixes = make_fixes([JMA, CMA], 62.0, r30kt_long_km=[500, 200])
    conversion = make_basis(make_fixes(JMA, r30kt_long_km=600)).convert(fixes)
    expected_b = Track.from_fixes(fixes[:1]).holland_b[0, 0]
    assert conversion.track.wind_ms[[0, -1]] == pytest.approx([62, 54.7], abs=0.05)
    assert conversion.track.holland_b[:, 0] == pytest.approx(expected_b)


def test_ensemble_of_observed_track_has_independent_conversion_errors():
    track = Track.from_fixes(make_fixes(JMA))
    members = list(generate_ensemble_tracks(track, ConversionError(0.06, 0.2)))
    log_winds = np.log([member.wind_ms[0] for member in members])
    log_sizes = np.log([member.holland_b[0, 0] for member in members])
    assert log_winds.std() == pytest.approx(0.06, rel=0.03)
    assert log_sizes.std() == pytest.approx(0.2, rel=0.03)
    assert abs(np.corrcoef(log_winds, log_sizes)[0, 1]) < 0.15
