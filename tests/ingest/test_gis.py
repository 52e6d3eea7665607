"""Shapefiles, GeoPackages and GeoJSON: projections, encodings, layers and damaged files."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import AppError
from app.geo import datums
from app.ingest.gis.reader import describe_layers
from app.ingest.source import SourceFile
from app.services.imports import describe_import
from tests.support.archives import create_zip
from tests.support.driver import assert_import_fails
from tests.support.gis import (
    create_geojson,
    create_geopackage,
    create_shapefile,
    create_shapefile_parts,
)

POSITIONS = [(110.17, 20.33), (110.22, 20.28)]
POINTS = shapely.points(POSITIONS)
SITES = {"名称": ["县医院", "水厂"], "等级": [1, 2]}
LOCAL_PROJECTION = "+proj=tmerc +lon_0=110.25 +x_0=50000 +y_0=-2200000 +ellps=GRS80 +units=ft"


def assert_sites_stored(driver, content, **options):
    record = driver.import_file("sites", content, "sites.zip", **options)
    sites = driver.export_stored("sites")
    assert sites["name"].tolist() == SITES["名称"]
    np.testing.assert_allclose(sites[["lon", "lat"]], POSITIONS, rtol=0, atol=1e-6)
    return record


def edit_geopackage(tmp_path, content, script):
    path = tmp_path / "edited.gpkg"
    path.write_bytes(content)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path.read_bytes()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4525", "EPSG:3857", LOCAL_PROJECTION])
def test_projection_of_file_is_applied(driver, crs):
    assert_sites_stored(driver, create_shapefile(SITES, POINTS, crs=crs))
    assert_sites_stored(driver, create_geopackage({"sites": (SITES, POINTS)}, crs))


def test_report_names_projection(driver):
    record = assert_sites_stored(driver, create_shapefile(SITES, POINTS))
    assert "Gauss-Kruger CM 114E to WGS84" in " ".join(describe_import(record).notes)


@pytest.mark.parametrize(
    ("encoding", "code_page"),
    [("gbk", None), ("gbk", b"936"), ("gbk", b"System"), ("utf-8", None)],
)
def test_attribute_encoding_is_found(driver, encoding, code_page):
    parts = create_shapefile_parts(SITES, POINTS, encoding=encoding, name="导出/站点")
    del parts["导出/站点.cpg"]
    if code_page:
        parts["导出/站点.CPG"] = code_page
    assert_sites_stored(driver, create_zip(parts))


def test_wrong_code_page_file_asks_for_encoding(driver):
    content = create_zip(create_shapefile_parts(SITES, POINTS) | {"layer.cpg": b"UTF-8"})
    assert "not in utf-8. Give its encoding" in str(assert_import_fails(driver, "sites", content))
    assert_sites_stored(driver, content, answers={"encoding": "gbk"})


def test_character_cut_by_field_width_is_dropped(driver):
    parts = create_shapefile_parts(SITES, POINTS, encoding="utf-8")
    parts["layer.dbf"] = parts["layer.dbf"].replace(
        "等级".encode() + bytes(4), "重要等级".encode()[:10]
    )
    del parts["layer.cpg"]
    (layer,) = describe_layers(SourceFile("a.zip", create_zip(parts)))
    assert layer.headers == ["名称", "重要等"]


@pytest.mark.parametrize(("omit", "answers"), [((), {}), ((".cpg",), {"encoding": "big5"})])
def test_foreign_code_page_is_stated_by_file_or_user(driver, omit, answers):
    content = create_shapefile({"名稱": ["醫院"]}, POINTS[:1], encoding="big5", omit=omit)
    driver.import_file("sites", content, answers=answers)
    assert driver.export_stored("sites")["name"].tolist() == ["醫院"]


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
def test_truncated_headers_and_numeric_ids_are_restored(driver):
    frame = {"transformer_id": [310000000000001.0, 7.0], "customer_count": [5, 6]}
    frame |= {"elevation_m": [12.5, 30], "line_length_km": [1, 2]}
    driver.import_file("meters", create_shapefile(frame, POINTS, crs=LOCAL_PROJECTION))
    stored = driver.export_stored("meters")
    assert stored["transformer_id"].tolist() == ["310000000000001", "7"]
    assert stored["customers"].tolist() == [5, 6]
    assert stored["elevation_m"].tolist() == [12.5, 30]
    assert stored["line_length_km"].tolist() == [1, 2]
    coverage = driver.context.get_file_type("meters").list_coverage(driver.snapshot)
    assert str(coverage[0].name) == "Transformers: 2."


def test_multi_geometries_with_heights_are_read(driver):
    points = [shapely.MultiPoint([(x - 0.001, y, 5), (x + 0.001, y, 9)]) for x, y in POSITIONS]
    assert_sites_stored(driver, create_shapefile(SITES, points))
    assert_sites_stored(driver, create_geojson(SITES, points, "EPSG:4547"))
    islands = shapely.MultiPolygon(
        [shapely.box(110, 20, 110.1, 20.1), shapely.box(111, 20, 112, 21)]
    )
    content = create_geopackage({"areas": ({"NAME": ["A"]}, [shapely.force_3d(islands, 8)])})
    driver.import_file("boundaries", content)
    (wkt,) = driver.export_stored("boundaries")["geometry"]
    assert shapely.equals_exact(shapely.from_wkt(wkt), islands, 1e-6)
    assert "Z" not in wkt


def test_layer_is_chosen_by_shape_or_asked_for(driver):
    layers = {"areas": ({"name": ["A"]}, [shapely.box(110, 20, 111, 21)]), "站点": (SITES, POINTS)}
    assert_sites_stored(driver, create_geopackage(layers))
    content = create_geopackage({"poles": ({"名称": ["P"]}, POINTS[:1]), **layers})
    error = assert_import_fails(driver, "sites", content, yes=True)
    assert error.get_details()["choices"] == ["poles", "站点", "all"]
    assert "--layer" in str(error)
    assert_sites_stored(driver, content, answers={"layer": "站点"})
    driver.import_file("sites", content, answers={"layer": "all"})
    assert set(driver.export_stored("sites")["name"]) == {"P", *SITES["名称"]}


@pytest.mark.parametrize("crs", ["EPSG:4547", "EPSG:4326"])
def test_shapefile_without_projection_asks_for_crs(driver, crs):
    content = create_shapefile(SITES, POINTS, crs=crs, omit=(".prj",))
    error = assert_import_fails(driver, "sites", content, yes=True)
    assert error.code == "crs"
    assert ".prj" in str(error)
    assert_sites_stored(driver, content, answers={"crs": crs})


@pytest.mark.parametrize("suffix", [".shp", ".shx", ".dbf"])
def test_missing_or_truncated_part_is_refused(driver, suffix):
    content = create_shapefile(SITES, POINTS, omit=(suffix,))
    assert f"lacks layer{suffix}" in str(assert_import_fails(driver, "sites", content))
    parts = create_shapefile_parts(SITES, POINTS)
    parts[f"layer{suffix}"] = parts[f"layer{suffix}"][:-8]
    assert "damaged" in str(assert_import_fails(driver, "sites", create_zip(parts)))


def test_damaged_containers_are_refused(driver):
    geopackage = create_geopackage({"sites": (SITES, POINTS)})
    for content in (create_shapefile(SITES, POINTS)[:-30], geopackage[:20_000]):
        assert "damaged" in str(assert_import_fails(driver, "sites", content))
    bare_file = create_shapefile_parts(SITES, POINTS)["layer.shp"]
    assert "one ZIP" in str(assert_import_fails(driver, "sites", bare_file, "layer.shp"))


@pytest.mark.parametrize("file_type_name", ["cells", "lines"])
def test_layer_without_features_is_refused(driver, tmp_path, file_type_name):
    content = create_geopackage({"sites": (SITES, POINTS)})
    script = "DELETE FROM sites"
    assert (
        assert_import_fails(driver, file_type_name, edit_geopackage(tmp_path, content, script)).code
        == "empty_file"
    )


SHAPEFILE_PARTS = create_shapefile_parts(SITES, POINTS)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([".shp", ".shx", ".dbf"]), st.integers(0, 115), st.integers(0, 255))
def test_corrupt_byte_gives_layer_or_app_error(suffix, offset, value):
    content = bytearray(SHAPEFILE_PARTS[f"layer{suffix}"])
    content[offset] = value
    source = SourceFile("a.zip", create_zip(SHAPEFILE_PARTS | {f"layer{suffix}": bytes(content)}))
    try:
        (layer,) = describe_layers(source)
    except AppError:
        return
    assert all(len(column) == len(layer.geometries) for column in layer.columns)


def test_virtual_file_cannot_pose_as_shapefile(driver, tmp_path):
    other_path = tmp_path / "other.geojson"
    other_path.write_bytes(create_geojson(SITES, POINTS))
    virtual_file = (
        f'<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{other_path}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    content = create_zip(SHAPEFILE_PARTS | {"layer.shp": virtual_file.encode()})
    assert assert_import_fails(driver, "sites", content).code == "unreadable"


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE VIEW sites AS SELECT * FROM hidden",
        "CREATE VIRTUAL TABLE sites USING VirtualOGR('other.geojson')",
    ],
)
def test_geopackage_views_and_virtual_tables_are_not_read(driver, tmp_path, definition):
    kind = "view" if "VIEW" in definition else "table"
    script = f"""
        UPDATE gpkg_geometry_columns SET table_name = 'sites';
        UPDATE gpkg_contents SET table_name = 'sites';
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('{kind}', 'sites', 'sites', 0, "{definition}");
    """
    content = edit_geopackage(tmp_path, create_geopackage({"hidden": (SITES, POINTS)}), script)
    assert "Views and virtual tables" in str(assert_import_fails(driver, "sites", content))


def test_geojson_crs_link_is_not_followed(driver, tmp_path):
    path = tmp_path / "linked.prj"
    path.write_bytes(SHAPEFILE_PARTS["layer.prj"])
    document = json.loads(create_geojson(SITES, POINTS, "EPSG:4547"))
    document["crs"] = {"type": "link", "properties": {"href": path.as_uri(), "type": "esriwkt"}}
    assert assert_import_fails(driver, "sites", json.dumps(document)).code == "crs"


def test_projection_cannot_name_grid_file(tmp_path):
    wkt = pyproj.CRS("EPSG:4214").to_wkt("WKT1_GDAL")
    extension = f',EXTENSION["PROJ4_GRIDS","{tmp_path}/shift.gsb"],AUTHORITY["EPSG","6214"]'
    assert datums.is_known_crs(wkt)
    assert not datums.is_known_crs(wkt.replace(',AUTHORITY["EPSG","6214"]', extension))
