"""The cone, the classes and the wind rings of a track on the map."""

import numpy as np
import pandas as pd
import pytest
import shapely

from app.core.sphere import KM_PER_DEGREE
from app.cyclone.intensity import select_scale
from app.cyclone.track import Track
from app.cyclone.track_errors import TrackErrors
from app.tasks.outage.presentation import track_geometry
from app.tasks.outage.presentation.track_geometry import TrackOverlay

TIMES = pd.date_range("2026-09-05", periods=3, freq="D")
ERRORS = TrackErrors(along_km_per_h=3, cross_km_per_h=3)


def create_overlay(country="CN", issue_time=TIMES[1], **columns):
    fixes = pd.DataFrame(
        {"time": TIMES, "lon": [120, 115, 110], "lat": 20.0, "max_wind_ms": [30, 45, 55], **columns}
    )
    track = Track.from_fixes(fixes, issue_time and issue_time.to_datetime64())
    lon = -80 if country == "US" else 110
    return TrackOverlay(track, (109, 19, 111, 21), select_scale(country, lon, 20), ERRORS)


def test_cone_ends_in_circle_that_holds_stated_share_of_errors():
    (outline,) = track_geometry.iter_cones(create_overlay())
    radius_km = (outline[:, 1].max() - 20) * KM_PER_DEGREE
    errors_km = np.random.default_rng(0).normal(0, 3 * 24, (2, 20_000))
    assert (np.hypot(*errors_km) <= radius_km).mean() == pytest.approx(0.7, abs=0.01)
    assert not shapely.Polygon(outline).contains(shapely.Point(116, 20))


def test_observed_track_has_no_cone():
    assert list(track_geometry.iter_cones(create_overlay(issue_time=None))) == []


def test_track_is_split_by_class_and_at_issue_time():
    parts = list(track_geometry.iter_parts(create_overlay(wind_averaging_min=2)))
    assert [(str(part.storm_class.label), part.is_forecast) for part in parts] == [
        ("Severe tropical storm", False),
        ("Typhoon", False),
        ("Severe typhoon", False),
        ("Severe typhoon", True),
        ("Super typhoon", True),
    ]
    assert parts[2].line[-1].tolist() == parts[3].line[0].tolist() == [115, 20]


@pytest.mark.parametrize(
    ("country", "averaging_min", "column", "expected_label"),
    [("CN", 2, "r30kt_long_km", "Force 7"), ("US", 1, "r34kt_long_km", "34 kt")],
)
def test_outer_ring_matches_reported_radius(country, averaging_min, column, expected_label):
    overlay = create_overlay(country, wind_averaging_min=averaging_min, **{column: 300})
    rings = dict(track_geometry.iter_isotachs(overlay, TIMES[1].to_datetime64()))
    assert str(overlay.scale.ring_thresholds[0].label) == expected_label
    assert (rings[0][:, 1].max() - 20) * KM_PER_DEGREE == pytest.approx(300, rel=0.02)
