"""Detecting a file's type."""

import gzip

import pytest
import shapely

from app.core.errors import AppError
from app.i18n import use_language
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services.exports import export_template
from app.tasks.setup.detection import IMPORT_ORDER, Detection, detect_file_types
from tests.support.archives import create_zip
from tests.support.driver import create_driver
from tests.support.gis import create_geojson, create_geopackage, create_shapefile

POINT = [shapely.Point(110.1, 20.3)]
LINE = [shapely.LineString([(110.1, 20.3), (110.2, 20.3)])]
POLYGON = [shapely.box(110.1, 20.3, 110.2, 20.4)]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return create_driver(tmp_path_factory.mktemp("home"))


def detect(driver, content, name="file", preferred_types=(), **options):
    source = SourceFile(name, content.encode("gbk") if isinstance(content, str) else content)
    return detect_file_types(
        driver.context, driver.territory, source, ImportOptions(**options), preferred_types
    )


def test_import_order_lists_every_file_type(driver):
    assert sorted(IMPORT_ORDER) == sorted(item.name for item in driver.context.file_types)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_template_is_detected_as_its_type(driver, language):
    for file_type in driver.context.file_types:
        if file_type.example:
            with use_language(language):
                content = export_template(file_type, use_labels=language != "en")
            assert detect(driver, gzip.compress(content)) == [Detection(file_type.name)]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "id,lon,lat,customers\n1,110,20,5", "cells"),
        ("配变台账.csv", "id,lon,lat,customers\n1,110,20,5", "meters"),
        ("a.csv", "台风,网格编号,线路名称,停电用户数\n甲,1,线0,10", "storm"),
        ("a.csv", "网格编号,统计时间,停电用户数\n1,2024-09-06 22:00,10", "outages"),
        ("a.csv", "区县,当前停电户数\n徐闻,10", "outages"),
        ("a.csv", "台区编号,停电时间,停电用户数\nT1,2024-09-06 22:00,10", "tickets"),
        ("a.csv", "台区编号,开始时间,供电量,售电量\nT1,2024-09-01,100,95", "losses"),
        ("a.csv", "站号,名称,海拔,经度,纬度,阵风\n59754,徐闻,56,110,20,40", "stations"),
        ("a.csv", "名称,经度,纬度,用户数\n甲,110,20,5", "meters"),
        ("a.csv", "time,lon,lat,u10,v10\n2024-09-06 00:00,110,20,3,4", "storm"),
        ("a.csv", "id,lon,lat,gust\n1,110,20,40", "storm"),
        ("负荷.csv", "时间,甲母线,乙母线\n2024-07-15 00:00,10,20\n2024-07-15 00:15,11,21", "load"),
    ],
)
def test_similar_tables_are_told_apart(driver, name, content, expected):
    assert detect(driver, content, name) == [Detection(expected)]


@pytest.mark.parametrize("create_file", [create_shapefile, create_geojson])
@pytest.mark.parametrize(
    ("attributes", "geometries", "expected"),
    [
        ({"TRANSFORME": ["T1"], "customers": [5]}, POINT, "meters"),
        ({"名称": ["医院"]}, POINT, "sites"),
        ({"馈线": ["F1"]}, LINE, "lines"),
        ({"name": ["A"]}, POLYGON, "boundaries"),
        ({"cell_id": ["A"], "用户数": [5]}, POLYGON, "cells"),
    ],
)
def test_layer_is_detected_by_geometry_and_attributes(
    driver, create_file, attributes, geometries, expected
):
    assert detect(driver, create_file(attributes, geometries)) == [Detection(expected)]


@pytest.mark.parametrize(
    ("preferred_types", "expected"),
    [((), "load"), (("farms", "wind"), "wind"), (("cells",), "load")],
)
def test_preferred_type_applies_only_if_it_fits(driver, preferred_types, expected):
    content = "time,power (MW)\n2024-07-15 00:00,10\n2024-07-15 01:00,11"
    assert detect(driver, content, preferred_types=preferred_types) == [Detection(expected)]


def test_geopackage_gives_each_recognized_layer(driver):
    content = create_geopackage(
        {
            "routes": ({"feeder": ["F1"]}, LINE),
            "switches": ({"state": ["open"]}, POINT),
            "配变": ({"id": ["T1"], "customers": [5]}, POINT),
        }
    )
    assert detect(driver, content) == [Detection("meters", "配变"), Detection("lines", "routes")]
    assert detect(driver, content, answers={"layer": "routes"}) == [Detection("lines", "routes")]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("time,visitors,tickets\n2024-07-15 00:00,10,20\n2024-07-15 01:00,11,21", "unknown_kind"),
        (create_zip({"notes.txt": b"text"}), "unknown_kind"),
        (b"", "empty_file"),
        (gzip.compress(b"cell_id,lon,lat,customers")[:-12], "unreadable"),
        (b"%PDF-1.7\n" + bytes(range(256)), "unreadable"),
    ],
    ids=["table", "archive", "empty", "gzip", "pdf"],
)
def test_other_file_gets_one_error_with_its_name(driver, content, code):
    with pytest.raises(AppError, match=r"^notes") as exception_info:
        detect(driver, content, "notes")
    assert exception_info.value.code == code


def test_published_files_are_detected(driver, public_data):
    expected_types = {
        "202411.json": "track",
        "jma_bst_2015_2021.txt": "track",
        "bwp092014.dat": "track",
        "ausgrid_202010-202106-past-outages.csv": "tickets",
        "eaglei_Ian_2022.csv.gz": "outages",
        "taipower_train_utf8.csv": "storm",
        "gfs.2026081406.f000.crop.grib2": "storm",
        "ifshres.2026091800.gust.nc": "storm",
        "elev.tif": "terrain",
        "Area1_Load.csv": "load",
        "Area1_Argument.csv": "weather",
        "farm03.csv": "wind",
    }
    for name, expected in expected_types.items():
        content = (public_data / "as-published" / name).read_bytes()
        assert [item.file_type_name for item in detect(driver, content)] == [expected], name
