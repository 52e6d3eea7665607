"""Conversion of GCJ-02, BD-09 and projected coordinates, and GeoJSON input."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from app.geo import datums
from app.services.imports import describe_import
from tests.support.driver import assert_import_fails

# The example of the coordtransform package, whose results are independent of this implementation.
ORIGIN = (116.404, 39.915)
GCJ02_POINT = "116.41024449916938,39.91640428150164"
BD09_OF_GCJ02_ORIGIN = (116.41036949371029, 39.92133699351021)
# On the central meridian of EPSG:4547, the northing is the length of the meridian arc.
PROJECTED_POINT = (500_000, 2_212_366.254)
UNPROJECTED_POINT = (114, 20)


def import_positions(driver, file_type, content, **answers):
    driver.import_file(file_type, content, answers=answers)
    return driver.export_stored(file_type)[["lon", "lat"]].to_numpy()


def build_geojson(features, **members):
    features = [
        {"type": "Feature", "properties": properties, "geometry": shape and shape.__geo_interface__}
        for properties, shape in features
    ]
    return json.dumps({"type": "FeatureCollection", **members, "features": features})


def test_bd09_matches_reference():
    expected = datums.convert_to_wgs84(*np.array([ORIGIN]).T, datums.GCJ02)
    actual = datums.convert_to_wgs84(*np.array([BD09_OF_GCJ02_ORIGIN]).T, datums.BD09)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-7)


@given(st.floats(74, 135), st.floats(18, 53))
def test_offset_datums_round_trip(lon, lat):
    point = np.array([[lon], [lat]])
    for crs, apply_offset in (
        (datums.GCJ02, datums.convert_wgs84_to_gcj02),
        (datums.BD09, datums.convert_wgs84_to_bd09),
    ):
        restored = datums.convert_to_wgs84(*apply_offset(*point), crs)
        np.testing.assert_allclose(restored, point, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("file_type", "content", "answers"),
    [
        ("sites", "name,高德经度,高德纬度\nA,{}", {}),
        ("sites", "重要用户（火星坐标）\nname,lon,lat\nA,{}", {}),
        ("cells", "cell_id,lng_gcj02,lat_gcj02,customers\nA,{},9", {}),
        ("cells", "cell_id,lon,lat,customers,coord_type\nA,{},9,gcj02ll", {}),
        ("meters", "transformer_id,lon,lat,customers\nA,{},9", {"crs": "gcj02"}),
        ("farms", "series_id,lon,lat,capacity_kw\nA,{},9", {"crs": "GCJ-02"}),
    ],
)
def test_stated_gcj02_is_converted(driver, file_type, content, answers):
    positions = import_positions(driver, file_type, content.format(GCJ02_POINT), **answers)
    assert positions[0] == pytest.approx(ORIGIN, abs=1e-6)
    assert "coord_type" not in driver.export_stored(file_type)


def test_crs_column_applies_by_row(driver):
    content = f"name,lon,lat,crs\nA,{GCJ02_POINT},GCJ\nB,116.404,39.915,4326\nC,116.404,39.915,"
    np.testing.assert_allclose(import_positions(driver, "sites", content), [ORIGIN] * 3, 0, 1e-6)


@pytest.mark.parametrize("point", [PROJECTED_POINT, PROJECTED_POINT[::-1]])
@pytest.mark.parametrize("file_type", ["sites", "farms"])
def test_projection_is_asked_for_and_converted_in_either_axis_order(driver, file_type, point):
    content = f"name,series_id,capacity_kw,X,Y\nA,A,9,{point[0]},{point[1]}"
    error = assert_import_fails(driver, file_type, content, yes=True)
    assert error.code == "crs"
    assert "--crs" in str(error)
    positions = import_positions(driver, file_type, content, crs="epsg:4547")
    assert positions[0] == pytest.approx(UNPROJECTED_POINT, abs=1e-6)


@pytest.mark.parametrize(
    ("content", "crs", "code"),
    [
        ("name,lon,lat,坐标系\nA,116,39,北京54", "", "crs"),
        ("由GCJ-02转为WGS84\nname,lon,lat\nA,116,39", "", "crs"),
        ("name,lon,lat\nA,116,39", "+proj=longlat", "bad_answer"),
        ("name,lon,lat\nA,116,39", "EPSG:999999", "bad_answer"),
        ("name,lon,lat\nA,116,39", "EPSG:3857", "out_of_range"),
        ("name,lon,lat\nA,38500000,2212366", "EPSG:4547", "out_of_range"),
    ],
)
def test_unusable_crs_stops_import(driver, content, crs, code):
    assert assert_import_fails(driver, "sites", content, answers={"crs": crs}).code == code


def test_boundaries_use_crs_member_and_skip_incomplete_features(driver):
    x, y = PROJECTED_POINT
    square = shapely.box(x, y, x + 1000, y + 1000)
    features = [({"name": "A"}, square), ({"name": None}, square), ({"name": "B"}, None)]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::4547"}}
    record = driver.import_file("boundaries", build_geojson(features, crs=crs))
    (wkt,) = driver.export_stored("boundaries")["geometry"]
    assert shapely.from_wkt(wkt).bounds == pytest.approx((114, 20, 114.0096, 20.009), abs=1e-4)
    assert describe_import(record).skipped_count == 2


def test_geojson_cells_are_at_their_centroids(driver):
    properties = {"cell_id": "A", "customers": 9, "LON": 0}
    content = build_geojson([(properties, shapely.box(110, 20, 110.02, 20.04))])
    assert import_positions(driver, "cells", content).tolist() == [[110.01, 20.02]]
