import numpy as np
import pandas as pd
import pytest

from app.core.sphere import KM_PER_DEGREE
from app.cyclone import ensemble, field, profile
from app.cyclone.terrain import Terrain
from app.cyclone.track import Track
from app.cyclone.track_errors import TrackErrors

START_TIME = pd.Timestamp("2024-09-06")


def make_track(lon=(120, 110), lat=20, duration_hours=48, issue_time=None, **columns):
    fixes = {
        "time": [START_TIME, START_TIME + pd.Timedelta(hours=duration_hours)],
        "lon": lon,
        "lat": lat,
        "max_wind_ms": 50.0,
        "rmax_km": 30.0,
    }
    return Track.from_fixes(pd.DataFrame(fixes | columns), issue_time)


def summarize_passage(track, lon, lat, terrain=None):
    sampler = field.WindFieldSampler(np.array(lon, float), np.array(lat, float), terrain)
    return sampler.summarize_passage(track)


def compute_speeds_north_of_center(track, distances_km):
    """Return the wind speeds at the first step. A negative distance is south of the center."""
    lat = track.lat[0] + np.array(distances_km) / KM_PER_DEGREE
    return field.compute_wind_speeds(track, np.full(len(lat), track.lon[0]), lat)[0]


def test_wind_speed_of_stationary_storm_follows_holland_profile():
    distances_km = np.array([15, 30, 60, 200])
    ratio = (30 / distances_km) ** profile.DEFAULT_HOLLAND_B
    expected = 50 * np.sqrt(ratio * np.exp(1 - ratio))
    speeds = compute_speeds_north_of_center(make_track(lon=115), distances_km)
    assert speeds == pytest.approx(expected, rel=0.005)


def test_wind_speed_at_reported_radius_equals_its_threshold():
    track = make_track(lon=115, r50kt_long_km=120.0)
    assert compute_speeds_north_of_center(track, [120, -120]) == pytest.approx(25.72, rel=0.01)


def test_wind_speed_follows_asymmetric_quadrant_radii():
    track = make_track(lon=115, r34kt_ne_km=320, r34kt_nw_km=320, r34kt_se_km=200, r34kt_sw_km=200)
    north_speed, south_speed = compute_speeds_north_of_center(track, [250, -250])
    assert north_speed > 34 * profile.KNOT_MS
    assert south_speed < 34 * profile.KNOT_MS


def test_storm_motion_increases_peak_wind_right_of_track():
    summary = summarize_passage(make_track(), [115, 115], [20.28, 19.72])
    right_peak, left_peak = summary["peak_wind_ms"]
    assert right_peak == pytest.approx(50, rel=0.03)
    assert right_peak > left_peak + 5
    assert 45 < summary["peak_wind_dir_deg"][0] < 100


def test_wind_field_in_southern_hemisphere_mirrors_northern():
    north = summarize_passage(make_track(), [115, 115], [20.28, 19.72])
    south = summarize_passage(make_track(lat=-20), [115, 115], [-20.28, -19.72])
    mirrored_direction = 180 - north["peak_wind_dir_deg"][0]
    assert south["peak_wind_ms"].tolist() == pytest.approx(north["peak_wind_ms"].tolist(), abs=0.02)
    assert south["peak_wind_dir_deg"][0] == pytest.approx(mirrored_direction, abs=2)


def test_summarize_passage_times_and_durations_match_stepwise_speeds():
    track = make_track(lon=(125, 105), duration_hours=96)
    lon = np.array([115.0])
    lat = np.array([20.8])
    speeds = pd.Series(field.compute_wind_speeds(track, lon, lat)[:, 0], track.time)
    gale_times = speeds[speeds >= field.GALE_MS].index
    unsafe_times = speeds[speeds >= field.MAX_WORK_WIND_MS].index
    step = pd.Timedelta(minutes=30)

    summary = summarize_passage(track, lon, lat).iloc[0]

    assert summary["gale_from"] == gale_times[0]
    assert summary["gale_until"] == gale_times[-1] + step
    assert summary["safe_from"] == unsafe_times[-1] + step
    assert summary["hours_above_20"] == (speeds > 20).sum() / 2
    assert summary["hours_above_30"] == (speeds > 30).sum() / 2


def test_summarize_passage_has_no_times_at_distant_point():
    summary = summarize_passage(make_track(lon=(125, 105), duration_hours=96), [115], [30])
    assert summary.filter(like="_from").isna().all(axis=None)


@pytest.mark.parametrize("end_lon", [-175, 185])
def test_summarize_passage_handles_track_across_antimeridian(end_lon):
    actual = summarize_passage(make_track(lon=(175, end_lon)), [179.6, -179.6], [20.4, 20.4])
    expected = summarize_passage(make_track(lon=(115, 125)), [119.6, 120.4], [20.4, 20.4])
    assert actual["peak_wind_ms"].tolist() == pytest.approx(
        expected["peak_wind_ms"].tolist(), abs=0.05
    )
    assert actual["gale_from"].equals(expected["gale_from"])


def test_track_converts_one_minute_wind_to_ten_minute_mean():
    track = make_track(max_wind_ms=50 / 0.88, wind_averaging_min=1)
    assert track.wind_ms[0] == pytest.approx(50)


def test_terrain_reduces_wind_behind_upwind_ridge():
    lon, lat = np.meshgrid(np.arange(114, 116, 0.05), np.arange(20.4, 22, 0.05))
    elevation_m = np.where(abs(lon - 115.1) < 0.15, 2000.0, 0.0)
    terrain = Terrain(lon.ravel(), lat.ravel(), elevation_m.ravel())
    east_sector = 4
    west_sector = 12

    exposure = terrain.compute_exposure(np.array([114.7]), np.array([21.0]))[0]
    summary = summarize_passage(make_track(), [114.7], [21.0], terrain).iloc[0]

    assert exposure[east_sector] == pytest.approx(np.exp(-0.5), abs=0.01)
    assert exposure[west_sector] == pytest.approx(1, abs=0.01)
    assert summary["sheltered_wind_ms"] < 0.9 * summary["peak_wind_ms"]


def test_ensemble_is_centered_on_forecast_and_spreads_with_lead_time():
    track = make_track(issue_time=np.datetime64(START_TIME + pd.Timedelta(hours=12)))
    errors = TrackErrors(along_km_per_h=0, cross_km_per_h=2.3)
    members = ensemble.generate_ensemble_tracks(track, errors=errors)
    offsets_km = np.array([member.lat - track.lat for member in members]) * KM_PER_DEGREE
    assert offsets_km.std(axis=0)[[0, 24, 72, 96]] == pytest.approx([0, 0, 55, 82], abs=2)
    assert offsets_km.mean(axis=0) == pytest.approx(0, abs=0.1)


def test_quadrants_with_zero_gale_radius_have_no_gale():
    radii = {"r34kt_ne_km": 200, "r34kt_nw_km": 200, "r34kt_se_km": 0, "r34kt_sw_km": 0}
    track = make_track(lon=(120, 120), max_wind_ms=30.0, **radii)
    north_ms, south_ms = compute_speeds_north_of_center(track, [30, -30])
    _, contour_lat = track.compute_isotach(field.STORM_MS)
    assert north_ms == pytest.approx(30, rel=0.01)
    assert south_ms == pytest.approx(34 * profile.KNOT_MS, rel=0.01)
    assert (20 - contour_lat.min()) * KM_PER_DEGREE == pytest.approx(30, abs=0.5)
