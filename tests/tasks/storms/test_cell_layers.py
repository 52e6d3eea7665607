"""The attributes that terrain, lines, outlines and the coastline give to cells."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.cache import Cache
from app.db import imports
from app.geo.coast import compute_coast_distance_km
from app.geo.footprints import Footprints
from app.geo.land import clip_land
from app.geo.lines import Segments, compute_cell_lengths_km
from app.services.imports import describe_import
from app.tasks.outage.dataset import OutageData
from app.tasks.outage.schemas import OutageOptions
from app.tasks.storms.cell_layers import CellLayers
from app.tasks.storms.repository import StormRepository
from tests.support.archives import create_zip
from tests.support.driver import assert_import_fails
from tests.support.gis import create_geopackage, create_geotiff, create_shapefile, project

GEOD = pyproj.Geod(ellps="WGS84")
BOXES = [shapely.box(110 + 0.01 * index, 20.5, 110.01 + 0.01 * index, 20.51) for index in range(3)]
CELLS = pd.DataFrame(
    {"cell_id": list("ABC"), "lon": [110.005, 110.015, 110.025], "lat": 20.505, "customers": 10}
)
BOUNDS = (109.98, 20.48, 110.05, 20.53)
ROUTE = shapely.LineString([(110.005, 20.505), (110.0175, 20.505)])
BRANCH = shapely.LineString([(110.015, 20.502), (110.015, 20.508)])
CELL_WIDTH_KM = 1.0432
BRANCH_KM = 0.664


def compute_plane(lon, _lat):
    """Return ground that rises to the east by 100 m a cell, from 200 m at the first center."""
    return 200 + (lon - 110.005) * 10_000


def get_cells(driver):
    return StormRepository(driver.snapshot).cells


def get_digest(driver):
    return StormRepository(driver.snapshot).compute_history_digest(None)


def undo(driver, record):
    imports.undo_import(driver.context.db, driver.territory.id, record.id)


def import_lines(driver, frame, geometries, **options):
    return driver.import_file("lines", create_shapefile(frame, geometries), **options)


@pytest.mark.parametrize(
    ("crs", "size"), [("EPSG:4326", 28), ("EPSG:4546", 90), ("EPSG:3857", 400)]
)
def test_terrain_gives_elevation_slope_and_aspect(driver, crs, size):
    driver.import_file("cells", CELLS)
    driver.import_file("terrain", create_geotiff(BOUNDS, compute_plane, crs, size))
    cells = get_cells(driver)
    np.testing.assert_allclose(cells["elevation_m"], [200, 300, 400], atol=13)
    np.testing.assert_allclose(cells["slope_deg"], np.degrees(np.arctan(0.1 / CELL_WIDTH_KM)), 0.03)
    np.testing.assert_allclose(cells["aspect_deg"], 270, atol=2)


def test_layers_apply_in_any_order_and_survive_new_cells(driver):
    terrain = driver.import_file("terrain", create_geotiff(BOUNDS, lambda _lon, _lat: 50))
    lines = import_lines(driver, {"馈线": ["F1"]}, [ROUTE])
    driver.import_file("cells", CELLS[:2].assign(elevation_m=7))
    record = driver.import_file("cells", CELLS.assign(elevation_m=9))
    cells = get_cells(driver)
    assert cells["elevation_m"].tolist() == [50, 50, 50]
    assert cells["aspect_deg"].tolist() == [-1, -1, -1]
    expected_km = CELL_WIDTH_KM * np.array([0.5, 0.75, 0])
    np.testing.assert_allclose(cells["line_length_km"], expected_km, atol=0.005)
    assert "take precedence over these columns: elevation_m" in describe_import(record).notes[1]
    digest = get_digest(driver)
    undo(driver, terrain)
    undo(driver, lines)
    assert get_cells(driver)["elevation_m"].tolist() == [9, 9, 9]
    assert "line_length_km" not in get_cells(driver)
    assert get_digest(driver) != digest


def test_attributes_are_recomputed_only_if_undo_changes_their_inputs(driver, monkeypatch):
    driver.import_file("cells", CELLS[:2])
    record = driver.import_file("cells", CELLS[2:])
    import_lines(driver, {"馈线": ["F1"]}, [BRANCH])
    driver.context.db.derived_values = Cache(1)
    with monkeypatch.context() as patch:
        patch.delattr(CellLayers, "compute_attributes")
        assert get_cells(driver)["line_length_km"].tolist() == [0, BRANCH_KM, 0]
    undo(driver, record)
    assert get_cells(driver)["line_length_km"].tolist() == [0, BRANCH_KM]


def test_later_tile_adds_to_earlier_one_except_at_nodata(driver):
    driver.import_file("cells", CELLS)
    west_tile = create_geotiff((109.98, 20.48, 110.02, 20.53), lambda _lon, _lat: 10)
    east_tile = create_geotiff(BOUNDS, lambda lon, _lat: np.where(lon > 110.01, 30, np.nan))
    driver.import_file("terrain", west_tile)
    np.testing.assert_array_equal(get_cells(driver)["elevation_m"], [10, 10, np.nan])
    driver.import_file("terrain", east_tile)
    assert driver.export_stored("terrain")["elevation_m"].tolist() == [10, 30, 30]
    digest = get_digest(driver)
    driver.import_file("terrain", create_zip({"w.tif": west_tile, "e.tif": east_tile}))
    assert get_digest(driver) == digest


def test_undeclared_nodata_is_not_averaged(driver):
    driver.import_file("cells", CELLS)
    content = create_geotiff(BOUNDS, lambda lon, _: np.where(lon < 110.003, -9999, 40), nodata=None)
    driver.import_file("terrain", content)
    assert get_cells(driver)["elevation_m"].tolist() == [40, 40, 40]


def test_global_raster_is_clipped_to_territory(driver):
    content = create_geotiff((0, -90, 360, 90), lambda lon, _lat: lon // 10, size=360)
    assert "cells first" in str(assert_import_fails(driver, "terrain", content))
    driver.import_file("cells", CELLS.assign(lon=CELLS["lon"] - 195, lat=35.5))
    driver.import_file("terrain", content)
    assert get_cells(driver)["elevation_m"].tolist() == [27, 27, 27]
    (tile,) = StormRepository(driver.snapshot).layers.read_elevation_model().tiles
    assert tile.elevation_m.size < 30


def test_ridge_outside_cells_shelters_them(driver):
    driver.import_file("cells", CELLS)
    track = "time,lon,lat,wind_ms\n2024-09-06 08:00,110.1,19.9,50\n2024-09-06 14:00,109.9,19.9,50"
    driver.import_file("track", track, subject="Yagi", yes=True)

    def compute_wind():
        forecast_input = OutageData(driver.snapshot).build_input(OutageOptions(storm="Yagi"))
        return forecast_input.dataset.features["sheltered_wind_ms"].to_numpy()

    open_wind = compute_wind()
    basin = create_geotiff(
        (109.5, 20, 110.5, 21), lambda lon, lat: 1000 * (np.hypot(lon - 110, lat - 20.5) > 0.15)
    )
    driver.import_file("terrain", basin)
    np.testing.assert_allclose(compute_wind() / open_wind, np.exp(-0.25), 0.01)


def test_unusable_terrain_is_refused(driver):
    driver.import_file("cells", CELLS)

    def assert_refused(content, expected_text, **options):
        assert expected_text in str(assert_import_fails(driver, "terrain", content, **options))

    assert_refused(create_geotiff((5, 49, 6, 50), compute_plane), "longitude 5.00 to 6.00")
    assert_refused(create_geotiff(BOUNDS, lambda _lon, _lat: np.nan), "no elevation for any cell")
    assert_refused(create_geotiff(BOUNDS, compute_plane)[:9000], "damaged")
    assert_refused(b'<VRTDataset rasterXSize="1" rasterYSize="1"/>', "not a GeoTIFF")
    profile = {"crs": "EPSG:4326", "dtype": "int16", "tiled": True, "sparse_ok": True}
    transform = rasterio.transform.from_bounds(*BOUNDS, 120_000, 120_000)
    with rasterio.MemoryFile() as file:
        file.open("GTiff", 120_000, 120_000, 1, transform=transform, **profile).close()
        assert_refused(file.read(), "too many pixels")
    content = create_geotiff(BOUNDS, compute_plane, "EPSG:4546", states_crs=False)
    assert_refused(content, "--crs")
    assert_refused(content, "position is not valid", answers={"crs": "wgs84"})
    driver.import_file("terrain", content, answers={"crs": "EPSG:4546"})
    assert get_cells(driver)["elevation_m"][1] == pytest.approx(300, abs=13)


def test_lines_are_classified_by_attribute_or_layer(driver):
    driver.import_file("cells", CELLS)
    layers = {
        "架空线": ({"馈线": ["F1"]}, [shapely.MultiLineString([shapely.force_3d(ROUTE, 9)])]),
        "电缆": (
            {"馈线": ["F1", "F2"], "敷设方式": [None, "架空电缆"]},
            [BRANCH, BRANCH.reverse()],
        ),
    }
    driver.import_file("lines", create_geopackage(layers), yes=True)
    cells = get_cells(driver)
    np.testing.assert_allclose(cells["cable_length_km"], [0, BRANCH_KM, 0], atol=0.001)
    assert cells["line_length_km"][1] == pytest.approx(0.75 * CELL_WIDTH_KM + BRANCH_KM, abs=0.005)


def test_later_lines_replace_their_feeders_only(driver):
    def list_stored():
        return sorted(driver.export_stored("lines")[["feeder", "line_type"]].agg(" ".join, axis=1))

    distant = shapely.affinity.translate(ROUTE, 1)
    import_lines(driver, {"feeder": ["F1", "F2", "F1"]}, [ROUTE, BRANCH, distant])
    import_lines(driver, {"feeder": ["F1"], "type": ["cable"]}, [BRANCH.reverse()])
    rerouted = shapely.affinity.translate(ROUTE, 0, 0.001)
    record = import_lines(driver, {"feeder": ["F1"]}, [rerouted])
    assert describe_import(record).superseded_count == 1
    assert list_stored() == ["F1 cable", "F1 overhead", "F1 overhead", "F2 overhead"]
    import_lines(driver, {"feeder": ["F1"]}, [ROUTE], answers={"duplicates": "sum"})
    assert len(list_stored()) == 5


def test_unusable_lines_are_refused(driver):
    driver.import_file("cells", CELLS)
    cases = [
        ({"feeder": ["F1"]}, shapely.affinity.translate(ROUTE, 1), "unknown_cell"),
        ({"feeder": ["F1"]}, BOXES[0], "not_a_line"),
        ({"feeder": ["F1"]}, shapely.LineString([(110, 20.5), (114, 20.5)]), "out_of_range"),
        ({"type": ["混合"]}, ROUTE, "line_type"),
    ]
    for frame, geometry, code in cases:
        assert (
            assert_import_fails(driver, "lines", create_shapefile(frame, [geometry])).code == code
        )


def test_geopackage_arcs_are_measured(driver):
    arc = (
        bytes.fromhex("010800000003000000")
        + np.array([110, 20, 110.01, 20.01, 110.02, 20]).tobytes()
    )
    content = create_geopackage({"arcs": ({"feeder": ["F1"]}, [arc])}, "EPSG:4326")
    record = driver.import_file("lines", content)
    assert "3.4 km overhead" in describe_import(record).notes[0]


POINT_STRATEGY = st.tuples(st.floats(109.99, 110.04), st.floats(20.5001, 20.5099))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.tuples(POINT_STRATEGY, POINT_STRATEGY))
def test_cell_lengths_match_geodesic_overlay(points):
    line = shapely.LineString(np.add(points, 1e-7))
    footprints = Footprints(*CELLS[["lon", "lat"]].to_numpy().T, outlines=np.array(BOXES))
    actual_km = compute_cell_lengths_km(Segments.from_lines(np.array([line])), footprints)
    parts = shapely.intersection(line, BOXES)
    expected_km = [0 if part.is_empty else GEOD.geometry_length(part) / 1000 for part in parts]
    np.testing.assert_allclose(actual_km, expected_km, atol=0.008)


def test_polygon_cells_are_located_as_polygons(driver):
    ring = shapely.box(110, 20.5, 110.09, 20.59) - shapely.box(110.01, 20.51, 110.08, 20.58)
    core = shapely.box(110.01, 20.51, 110.04, 20.58)
    content = create_shapefile(
        CELLS.drop(columns=["lon", "lat"])[:2].assign(Shape_Area=1), [ring, core]
    )
    driver.import_file("cells", content)
    digest = get_digest(driver)
    driver.import_file("cells", content)
    assert get_digest(driver) == digest
    driver.import_file("cells", CELLS[2:].assign(lon=110.2))

    def locate(*lon):
        footprints = StormRepository(driver.snapshot).footprints
        cell_ids = np.append(get_cells(driver)["cell_id"], "")
        return cell_ids[
            footprints.locate(np.array(lon), np.full(len(lon), 20.505 + 0.002))
        ].tolist()

    assert locate(110.025, 110.089, 110.095, 110.2) == ["A", "A", "", "C"]
    repository = StormRepository(driver.snapshot)
    centers = repository.cells[["lon", "lat"]].to_numpy().T
    assert repository.footprints.locate(*centers).tolist() == [0, 1, 2]
    assert repository.footprints.locate(np.array([110.06]), np.array([20.55])).tolist() == [-1]
    expected_km2 = abs(GEOD.geometry_area_perimeter(core)[0]) / 1e6
    assert repository.cells["area_km2"][1] == pytest.approx(expected_km2, rel=0.01)
    assert "shape_area" not in repository.cells


def test_geometry_column_of_table_gives_position_or_is_unused(driver):
    driver.import_file("cells", CELLS.assign(geom="01010000009A99"))
    driver.import_file(
        "cells", pd.DataFrame({"id": ["D"], "customers": 1, "WKT": "POINT (110 20.4)"})
    )
    assert get_cells(driver)["lat"].tolist() == [20.505, 20.505, 20.505, 20.4]
    assert StormRepository(driver.snapshot).layers.partitions == []


def test_coast_distance_fills_only_missing_values(driver):
    driver.import_file("cells", CELLS.assign(coast_km=[3, None, None]))
    coast_km = get_cells(driver)["coast_km"]
    assert coast_km[0] == 3
    coast, center = project(
        [clip_land((109, 20, 111, 21)).boundary, BOXES[1].centroid], "EPSG:4546"
    )
    assert coast_km[1] == pytest.approx(coast.distance(center) / 1000, abs=0.1)


def test_coast_distance_spans_sea_to_continent():
    # The open sea, Paris (150 km from the Channel) and the Eurasian pole of inaccessibility.
    distance_km = compute_coast_distance_km(
        np.array([115, 2.35, 86.67]), np.array([18, 48.86, 46.28])
    )
    np.testing.assert_allclose(distance_km, [0, 145, 2300], rtol=0.08)


def test_cells_of_release_0_1_0_keep_their_columns(driver):
    driver.import_file("cells", CELLS)
    snapshot = driver.snapshot
    del snapshot.partitions[0].metadata_json["derives_coast"]
    assert "coast_km" not in StormRepository(snapshot).cells


def test_published_files_import(driver, public_data):
    directory = public_data / "as-published"
    shapefile = create_zip({path.name: path.read_bytes() for path in directory.glob("lux.*")})
    driver.import_file("terrain", (directory / "elev.tif").read_bytes())
    driver.import_file("boundaries", shapefile)
    driver.import_file("cells", shapefile, columns={"ID_2": "cell_id", "POP": "customers"})
    clervaux = get_cells(driver).iloc[0]
    assert clervaux[["district", "customers"]].tolist() == ["Clervaux", 18081]
    assert clervaux["elevation_m"] == pytest.approx(467, abs=2)
