"""Issue times, past fixes and the phrasing of agencies' bulletins."""

import pandas as pd
import pytest

from app.core.parameters import ImportParameters
from app.ingest.prompts import ImportOptions
from app.tasks.storms.importers.bulletin_dates import find_issue_time
from tests.support.driver import assert_import_fails
from tests.tasks.storms.test_track_importer import MS_PER_KNOT, list_track_issues

TABLE = """时间 中心位置 最大风力 中心气压
27日20时 北纬22.5度、东经126.4度 16级(55米/秒) 930百帕
28日20时 北纬24.3度、东经121.6度 15级(48米/秒) 945百帕
"""
LEAD_TABLE = "预报时效 纬度 经度 风速(m/s)\n实况 22.5 126.4 55\n未来24小时 24.3 121.6 48\n"
A_DECK = """\
AL, 13, 2020082700, 01, CARQ,  -6, 273N,  925W, 120,    0, HU,  34, AAA,    0,    0,    0,    0
AL, 13, 2020082700, 01, CARQ,   0, 285N,  930W, 130,  937, HU,  34, NEQ,  180,  130,  100,  130
AL, 13, 2020082700, 03, OFCL,  12, 310N,  937W,  95,    0, HU
AL, 13, 2020082706, 01, CARQ,  -6, 286N,  931W, 125,    0, HU,  34, AAA,    0,    0,    0,    0
AL, 13, 2020082706, 01, CARQ,   0, 297N,  932W, 125,  940, HU
AL, 13, 2020082706,   , BEST,   0, 298N,  933W, 130,  939, HU
AL, 13, 2020082712, 01, CARQ,   0, 312N,  933W,  85,  970, HU
AL, 13, 2020082712, 03, OFCL,   0, 312N,  933W,  85,  970, HU
AL, 13, 2020082712, 03, OFCL,  12, 337N,  929W,  50,    0, TS
AL, 13, 2020082718, 01, CARQ,   0, 329N,  929W,  55,  983, TS
"""


def import_fixes(driver, content, **options):
    driver.import_file("track", content, subject="A", **options)
    return driver.export_stored("track")


def test_a_deck_supplies_track_before_forecast(driver):
    fixes = import_fixes(driver, A_DECK)
    assert fixes["lat"].tolist() == [27.3, 28.5, 29.8, 31.2, 33.7]
    assert (fixes["max_wind_ms"] / MS_PER_KNOT).tolist() == pytest.approx([120, 130, 130, 85, 50])
    assert fixes["r34kt_ne_km"][1] == pytest.approx(180 * 1.852)
    assert list_track_issues(driver) == [("2020-08-27 20:00", False)]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("2015年9月28日08时发布", "2015-09-28 08:00"),
        ("中央气象台 2015 年 9 月 28 日 08 时 30 分 发布", "2015-09-28 08:30"),
        ("发布时间：2015-09-28 10:00", "2015-09-28 10:00"),
        ("民國104年9月28日8時30分發布", "2015-09-28 08:30"),
        ("2015年9月27日 台风公报 28日08时发布", "2015-09-28 08:00"),
        ("Issued at 2015-09-28 00:00Z", "2015-09-28 08:00"),
        ("2015年9月28日", "2015-09-27 20:00"),
    ],
)
def test_stated_issue_time_dates_bulletin(driver, title, expected):
    import_fixes(driver, f"{title}\n{TABLE}")
    assert list_track_issues(driver) == [(expected, False)]


def test_find_issue_time_ignores_period_of_observed_track():
    assert find_issue_time("2015-09-27 08:00 至 2015-09-29 08:00 实况路径") is None


def test_issue_time_parameter_overrides_title(driver):
    options = ImportOptions.from_parameters(ImportParameters(issue_time="2015-09-28 11:00"))
    import_fixes(driver, f"2015年9月28日08时发布\n{TABLE}", answers=options.answers)
    assert list_track_issues(driver) == [("2015-09-28 11:00", False)]


@pytest.mark.parametrize(
    ("answer", "code"), [("soon", "bad_answer"), ("2025-09-28 08:00", "far_issue_time")]
)
def test_wrong_issue_time_is_not_imported(driver, answer, code):
    content = f"2015年9月28日\n{TABLE}"
    error = assert_import_fails(
        driver, "track", content, subject="A", answers={"issue_time": answer}
    )
    assert error.code == code


def test_issue_time_is_rejected_for_several_bulletins(driver):
    for hour in ("08", "14"):
        exported = import_fixes(driver, f"2015年9月28日{hour}时发布\n{TABLE}")
    answers = {"issue_time": "2015-09-28 11:00"}
    assert assert_import_fails(driver, "track", exported, answers=answers).code == "bad_answer"


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        (f"2015年9月27日20时发布\n{LEAD_TABLE}", {}),
        (f"2015年9月27日22时发布，起报时间：27日20时\n{LEAD_TABLE}", {}),
        (LEAD_TABLE, {"issue_time": "2015-09-27 20:00"}),
        ("2015年9月28日\n" + TABLE.replace("时间", "预报时效"), {}),
    ],
    ids=["title", "initial time", "answer", "valid times"],
)
def test_lead_column_gives_fix_times(driver, content, answers):
    expected = pd.to_datetime(["2015-09-27 20:00", "2015-09-28 20:00"])
    assert import_fixes(driver, content, answers=answers)["time"].tolist() == list(expected)


def test_lead_column_without_issue_time_is_rejected(driver):
    assert assert_import_fails(driver, "track", LEAD_TABLE, subject="A").code == "no_issue_time"


@pytest.mark.parametrize(
    ("last_row", "expected_winds"),
    [
        ("30日08时 减弱消散", [55, 48]),
        ("30日08时 在江西境内减弱消散 -- --", [55, 48]),
        ("30日08时 北纬27.0度、东经116.0度 减弱消散 减弱消散", [55, 48, 10]),
        ("29日08时 北纬25.0度、东经119.0度 17级以上 905百帕", [55, 48, 63.8]),
        ("29日08时 北纬25.0度、东经119.0度 17级以上(68米/秒) 905百帕", [55, 48, 68]),
    ],
)
def test_intensity_phrase_is_parsed(driver, last_row, expected_winds):
    fixes = import_fixes(driver, f"2015年9月28日\n{TABLE}{last_row}\n")
    assert fixes["max_wind_ms"].tolist() == expected_winds


@pytest.mark.parametrize("separator", ["\t", " ", "\u3000"])
@pytest.mark.parametrize(
    ("headers", "position", "wind"),
    [
        ("中心位置|近中心最大風速", "北緯 23.3 度，東經 123.5 度", "每秒51公尺"),
        ("中心位置|最大风力", "北緯 23.3 度 東經 123.5 度", "16級(每秒51公尺)"),
        ("緯度|經度|近中心最大風速", "北緯 23.3 度|東經 123.5 度", "每秒 51 公尺"),
    ],
)
def test_taiwan_table_is_parsed(driver, separator, headers, position, wind):
    rows = "".join(f"{day}日08時|{position}|{wind}|925 百帕|220 公里\n" for day in (28, 29))
    content = f"民國104年9月28日\n時間|{headers}|中心氣壓|七級風暴風半徑\n{rows}"
    fixes = import_fixes(driver, content.replace("|", separator))
    columns = ["time", "lon", "lat", "max_wind_ms", "pressure_hpa", "r30kt_long_km"]
    expected = [pd.Timestamp("2015-09-28 08:00"), 123.5, 23.3, 51, 925, 220]
    assert fixes.loc[0, columns].tolist() == expected
