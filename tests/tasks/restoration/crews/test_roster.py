"""The `crews` file."""

import pandas as pd
import pytest

from app.tasks.restoration.crews.roster import read_roster
from tests.support.driver import assert_import_fails

CELLS = """cell_id,lon,lat,customers,county,district,office,feeder
A1,110.10,20.30,100,徐闻,城北,海安所,F1
A2,110.11,20.30,100,徐闻,南山,海安所,F2
B1,110.12,20.30,100,雷州,城北,南山,F3
B2,110.13,20.30,100,雷州,乌石,南山,F3
"""


@pytest.fixture
def driver(driver):
    driver.import_file("cells", CELLS, yes=True)
    return driver


def count_crews(driver, storm):
    return read_roster(driver.snapshot, storm)["crews"].sum()


def test_import_resolves_names_of_any_level_and_exports_them(driver):
    content = (
        "区域,抢修队伍数（支）,到位时间\n徐闻,3,\n乌石,2,\n雷州 城北,1,\nf1,4,\n"
        "徐闻,20,2024/9/8 7:00\n合计,30,\n"
    )
    driver.import_file("crews", content.encode("gb18030"))
    exported = driver.export_stored("crews")
    assert exported[["area", "level", "crews"]].to_numpy().tolist() == [
        ["徐闻", "county", 3],
        ["雷州 乌石", "district", 2],
        ["雷州 城北", "district", 1],
        ["F1", "feeder", 4],
        ["徐闻", "county", 20],
    ]
    assert exported["time"].dropna().tolist() == [pd.Timestamp("2024-09-08 07:00")]
    driver.import_file("crews", exported)
    pd.testing.assert_frame_equal(driver.export_stored("crews"), exported)


def test_import_rejects_bad_rows_with_their_location(driver):
    for rows, code, detail in [
        ("徐闻,1,\n湛江,1,", "unknown_area", "湛江"),
        ("徐闻,1,\n城北,1,", "ambiguous_area", "徐闻 城北 (district), 雷州 城北 (district)"),
        ("徐闻,1,\n南山,1,", "ambiguous_area", "南山 (office)"),
        ("徐闻,1,\n南山,1,region", "bad_level", "office"),
        ("徐闻,1,\n雷州,1.5,", "not_integer", "whole number"),
        ("徐闻,1,\n徐闻,2,", "repeated_rows", "one row"),
    ]:
        error = assert_import_fails(driver, "crews", f"area,crews,level\n{rows}\n")
        assert error.code == code
        assert "row 3" in str(error)
        assert detail in str(error)


def test_level_column_resolves_ambiguous_name(driver):
    driver.import_file("crews", "area,crews,level\n南山,1,供电所\nA1,2,\n")
    assert driver.export_stored("crews")["level"].tolist() == ["office", "cell"]


def test_later_file_replaces_list_of_storms_it_applies_to(driver):
    driver.import_file("crews", "area,crews\n徐闻,3\n雷州,4\n", fallback_subject="crews")
    driver.import_file("crews", "area,crews\n雷州,10\n", subject="Yagi")
    assert count_crews(driver, "yagi") == 10
    assert count_crews(driver, "Koinu") == 7
    driver.import_file("crews", "area,crews,storm\n徐闻,5,\n徐闻,20,Koinu\n")
    assert count_crews(driver, "Yagi") == 5
    assert count_crews(driver, "Koinu") == 25
    assert driver.export_stored("crews")["crews"].tolist() == [5, 20]
