import numpy as np
import pytest

from app.geo.footprints import NO_CELL, Footprints
from app.geo.land import is_on_land


def locate_point(footprints, lon, lat):
    return int(footprints.locate(np.array([lon]), np.array([lat]))[0])


def test_is_on_land_classifies_known_locations():
    # Taipei, the Taiwan Strait, Xuwen, the Qiongzhou Strait, Miami, Suva, the Caspian Sea
    lon = np.array([121.56, 119.9, 110.17, 110.2, -80.3, 178.3, 51.0])
    lat = np.array([25.04, 24.5, 20.4, 20.15, 25.8, -17.9, 42.0])
    assert is_on_land(lon, lat).tolist() == [True, False, True, False, True, True, False]


def test_locate_on_regular_grid_covers_cell_corners_but_not_missing_cells():
    lon, lat = np.meshgrid(110 + np.arange(5) / 100, 20 + np.arange(5) / 100)
    is_present = np.arange(25) != 12
    footprints = Footprints(lon.ravel()[is_present], lat.ravel()[is_present])
    assert locate_point(footprints, 110 - 0.0049, 20 - 0.0049) == 0
    assert locate_point(footprints, 110.0051, 20.0049) == 1
    assert locate_point(footprints, 110 - 0.0056, 20) == NO_CELL
    assert locate_point(footprints, 110.02, 20.02) == NO_CELL


@pytest.mark.parametrize("rotation_deg", [0, 1.5])
def test_locate_leaves_no_gaps_in_projected_grid_with_rounded_centers(rotation_deg):
    east, north = np.meshgrid(np.arange(40.0), np.arange(40.0))
    centers_km = (east + 1j * north).ravel() * np.exp(1j * np.radians(rotation_deg))
    footprints = Footprints(
        (113 + centers_km.real / 102.2).round(4), (23 + centers_km.imag / 111.2).round(4)
    )
    lon, lat = np.random.default_rng(0).uniform([113.03, 23.03], [113.33, 23.3], (20_000, 2)).T
    assert footprints.step_km == pytest.approx([1, 1], abs=0.03)
    assert (footprints.locate(lon, lat) != NO_CELL).all()


def test_locate_on_irregular_cells_uses_nearest_center_and_clips_at_coast():
    rng = np.random.default_rng(1)
    centers = rng.uniform([109.9, 20.22], [110.5, 20.6], (150, 2))
    center_lon, center_lat = centers[is_on_land(centers[:, 0], centers[:, 1])].T
    footprints = Footprints(center_lon, center_lat)
    lon, lat = rng.uniform([109.8, 20.15], [110.6, 20.6], (5000, 2)).T

    cells = footprints.locate(lon, lat)

    distances_km = np.hypot(
        (lon[:, None] - center_lon) * 104.2, (lat[:, None] - center_lat) * 111.2
    )
    nearest_km = distances_km.min(axis=1)
    is_covered = cells != NO_CELL
    is_land = is_on_land(lon, lat)
    assert footprints.step_km is None
    assert (cells == distances_km.argmin(axis=1))[is_covered & (nearest_km < 2.5)].mean() > 0.99
    assert is_covered[is_land & (nearest_km < 2.5)].mean() > 0.98
    assert not (is_covered & ~is_land & (nearest_km > 0.45)).any()


@pytest.mark.parametrize("lon", [[119.9], [119.9, 119.9], [119.9, 119.91, 119.92]])
def test_locate_finds_cell_outside_coastline(lon):
    footprints = Footprints(np.array(lon), np.full(len(lon), 24.5))
    assert locate_point(footprints, 119.901, 24.501) != NO_CELL


def test_locate_assigns_point_beyond_small_cells_to_large_neighbor():
    lon = np.array([113, 113.004, 113.001, 113.09])
    lat = np.array([24, 24.001, 24.006, 24.01])
    footprints = Footprints(lon, lat, area_km2=np.array([0.1, 0.1, 0.1, 100]))
    assert locate_point(footprints, 113.025, 24.002) == 3


@pytest.mark.parametrize(
    ("island_lon", "island_count", "expected_west"),
    [(119.8, 20, 119.8), (118.3, 20, 120), (0, 1, 120), (118.3, 400, 118.3)],
    ids=["nearby", "outlying", "misplaced", "large"],
)
def test_main_extent_omits_only_small_distant_islands(island_lon, island_count, expected_west):
    rng = np.random.default_rng(0)
    lon = np.append(rng.uniform(120, 122, 1000), island_lon + rng.uniform(0, 0.05, island_count))
    lat = np.append(rng.uniform(22, 25, 1000), rng.uniform(24, 24.05, island_count))
    footprints = Footprints(lon, lat, area_km2=np.ones(len(lon)))

    assert footprints.main_extent == pytest.approx((expected_west, 22, 122, 25), abs=0.1)


def test_isolated_cell_does_not_cover_a_landmass_without_cells():
    mainland = np.random.default_rng(0).uniform([-82, 26.5], [-80.5, 28.5], (40, 2))
    key_west = [-81.78, 24.56]
    footprints = Footprints(*np.vstack([mainland, key_west]).T)
    assert locate_point(footprints, *key_west) == len(mainland)
    assert locate_point(footprints, -81.9, 23.05) == NO_CELL  # Cuba
    assert locate_point(footprints, -80.8, 25.3) == len(mainland)  # The Everglades
