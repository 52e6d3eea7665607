"""Imports of HURDAT2, IBTrACS and the JSON of Chinese track services. The storms are invented."""

import json

import pandas as pd
import pytest

from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from tests.support.driver import assert_import_fails

QUADRANT_COLUMNS = [f"r30kt_{side}_km" for side in ("ne", "se", "sw", "nw")]
HURDAT_FILE = """\
EP011970,            UNNAMED,      2,
19700601, 0000,  , TS, 14.0N, 104.0W,  45, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999,
19700601, 0600,  , TS, 14.5N, 105.0W,  50, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999, -999,
CP022021,              KILO,      2,
20210801, 1800,  , HU, 20.0N, 179.5W, 100,  950,  100,   90,   80,   70,   50,    0,    0,   40,    0,    0,    0,    0,   15
20210802, 0130, L, HU, 20.5N, 179.5E,  90,  960,  100,   90,   80,   70,   50,    0,    0,   40,    0,    0,    0,    0, -999
"""  # noqa: E501
IBTRACS_FILE = """\
SID,SEASON,NAME,ISO_TIME,LAT,LON,WMO_WIND,WMO_PRES,WMO_AGENCY,TRACK_TYPE,USA_ATCF_ID,USA_LAT,\
USA_LON,USA_WIND,USA_R34_NE,TOKYO_R30_DIR,TOKYO_R30_LONG,CMA_WIND
 ,Year, , ,degrees_north,degrees_east,kts,mb, , , ,degrees_north,degrees_east,kts,nmile, ,nmile,kts
2018A,2018,KILO,2018-07-01 00:00:00,15,130,40,995,tokyo,main, , , , , , , ,
2018A,2018,KILO,2018-07-01 06:00:00,15,129,45,990,tokyo,main, , , , , , , ,
2024B,2024,KILO,2024-09-05 18:00:00,19,115,100,920,tokyo,main,WP122024,19.1,115.1,130,150,3,200,110
2024B,2024,KILO,2024-09-05 21:00:00,19,114.5, , , ,main,WP122024,19.1,114.6,125,150,3,200,105
2024B,2024,KILO,2024-09-06 00:00:00,19,114,95,925,tokyo,main,WP122024,19.1,114.1,120,140,9,200,100
2024C,2024,KILO,2024-09-05 18:00:00,18,116,30,1000,tokyo,spur-other, , , , , , , ,
2025D,2025,UNNAMED,2025-08-01 00:00:00,25,-80, , , ,PROVISIONAL,AL032025,25,-80,30, , , ,
2025D,2025,UNNAMED,2025-08-01 06:00:00,26,-80, , , ,PROVISIONAL,AL032025,26,-80,35, , , ,
"""


def build_point(hour, lon, speed="40", **values):
    time = f"{pd.Timestamp('2024-09-05') + pd.Timedelta(hours=hour)}"
    return {"time": time, "lng": str(lon), "lat": "19", "speed": speed, "pressure": "", **values}


def build_service_file(is_active):
    forecasts = [
        {"tm": "美国", "forecastpoints": [build_point(8, 115), build_point(32, 111, "60")]},
        {"tm": "中国", "forecastpoints": [build_point(8, 115), build_point(32, 112, "50")]},
    ]
    points = [
        build_point(5, 115.5, radius7=""),
        build_point(8, 115, radius7="300|280|260|240", forecast=forecasts),
        build_point(9, 114.9, forecast=[]),
    ]
    storm = {"tfid": "202499", "name": "甲", "enname": "KILO", "isactive": is_active}
    return json.dumps(storm | {"points": points}, ensure_ascii=False)


def import_track(driver, content, subject=None, **answers):
    driver.import_file("track", content, subject=subject, answers=answers)
    return driver.export_stored("track")


def get_latest_bulletin(driver):
    (storm,) = StormRepository(driver.snapshot).storms
    return storm.bulletins[-1].get_metadata(TrackMetadata)


def test_hurdat_gives_local_times_and_metric_values(driver):
    fixes = import_track(driver, HURDAT_FILE, "Kilo")
    assert fixes["time"].astype(str).tolist() == ["2021-08-02 02:00:00", "2021-08-02 09:30:00"]
    assert fixes["lon"].tolist() == [-179.5, 179.5]
    first_fix = fixes.loc[0, ["max_wind_ms", "r34kt_sw_km", "r50kt_se_km", "rmax_km"]]
    assert first_fix.tolist() == pytest.approx([51.44, 148.16, 0, 27.78], abs=0.01)
    assert fixes["wind_averaging_min"].tolist() == [1, 1]
    assert get_latest_bulletin(driver).is_observed


def test_hurdat_selects_unnamed_storm_by_id(driver):
    fixes = import_track(driver, HURDAT_FILE, "EP011970")
    assert fixes["storm"].tolist() == ["EP011970"] * 2
    assert "pressure_hpa" not in fixes


def test_truncated_hurdat_names_its_header_row(driver):
    error = assert_import_fails(driver, "track", HURDAT_FILE.rstrip().rpartition("\n")[0])
    assert "row 4: This storm lacks some of its lines" in str(error)


def test_absent_storm_is_named_with_the_list(driver):
    error = assert_import_fails(driver, "track", HURDAT_FILE, subject="Lima")
    assert "“Lima” is not in this file, which has: CP022021 Kilo, EP011970" in str(error)


@pytest.mark.parametrize(
    ("answers", "expected_knots", "expected_minutes", "expected_lon"),
    [
        ({}, [100, 95], 10, 115),
        ({"agency": "usa"}, [130, 125, 120], 1, 115.1),
        ({"agency": "CMA"}, [110, 105, 100], 2, 115),
    ],
)
def test_ibtracs_reads_one_agency(driver, answers, expected_knots, expected_minutes, expected_lon):
    fixes = import_track(driver, IBTRACS_FILE, "Kilo 2024", **answers)
    assert (fixes["max_wind_ms"] * 3600 / 1852).tolist() == pytest.approx(expected_knots)
    assert set(fixes["wind_averaging_min"]) == {expected_minutes}
    assert fixes.loc[0, "lon"] == expected_lon
    assert fixes.loc[0, "time"] == pd.Timestamp("2024-09-06 02:00")
    assert get_latest_bulletin(driver).is_observed


@pytest.mark.parametrize(
    "times", [("45870", "45870.25"), ("2025/8/1", "2025/8/1 6:00 AM")], ids=["serial", "12-hour"]
)
def test_ibtracs_times_are_utc_in_any_spelling(driver, times):
    content = IBTRACS_FILE.replace("2025-08-01 00:00:00", times[0])
    fixes = import_track(driver, content.replace("2025-08-01 06:00:00", times[1]), "AL032025")
    assert fixes["time"].astype(str).tolist() == ["2025-08-01 08:00:00", "2025-08-01 14:00:00"]


def test_ibtracs_takes_radii_from_the_agency_of_the_wind(driver):
    fixes = import_track(driver, IBTRACS_FILE, "WP122024")
    assert fixes["r30kt_long_km"].tolist() == pytest.approx([370.4, 370.4])
    assert fixes["r30kt_long_dir_deg"].dropna().tolist() == [135]
    assert "r34kt_ne_km" not in fixes


def test_ibtracs_asks_between_storms_of_one_name(driver):
    error = assert_import_fails(driver, "track", IBTRACS_FILE, subject="Kilo")
    assert list(error.choices) == ["2024B Kilo", "2018A Kilo"]


def test_ibtracs_provisional_storm_uses_the_reporting_agency(driver):
    fixes = import_track(driver, IBTRACS_FILE, "AL032025")
    assert fixes["wind_averaging_min"].tolist() == [1, 1]


def test_service_json_of_ended_storm_keeps_forecasts_as_bulletins(driver):
    fixes = import_track(driver, build_service_file("0"))
    forecast = fixes[fixes["issue_time"] == "2024-09-05 08:00"]
    assert forecast["lon"].tolist() == [115, 112]
    assert forecast[QUADRANT_COLUMNS].iloc[0].tolist() == [300, 280, 240, 260]
    assert fixes["issue_time"].isna().sum() == 3
    assert get_latest_bulletin(driver).is_observed


def test_service_json_of_active_storm_ends_with_forecast(driver):
    fixes = import_track(driver, build_service_file("1"), agency="JTWC")
    assert not get_latest_bulletin(driver).is_observed
    forecast = fixes[fixes["issue_time"] == "2024-09-05 09:00"]
    values = forecast[["lon", "max_wind_ms", "wind_averaging_min"]].to_numpy().tolist()
    assert values == [[114.9, 40, 2], [111, 60, 1]]


def test_service_json_continues_storm_stored_under_english_name(driver):
    import_track(driver, IBTRACS_FILE, "WP122024")
    assert set(import_track(driver, build_service_file("0"))["storm"]) == {"Kilo"}


def test_nmc_jsonp_is_in_utc(driver):
    radii = [["30KTS", 300, 280, 260, 240, 7]]
    forecasts = {"BABJ": [[12, "202409050000", 113, 19.5, 950, 45, "BABJ", "STY"]]}
    point = [7, "202409050000", 0, "TY", 115, 19, 960, 40, "W", 15, radii, forecasts, None]
    document = {"typhoon": [1, "KILO", "甲", 2499, 2499, None, "", "start", [point]]}
    fixes = import_track(driver, f"typhoon_jsons_view_1({json.dumps(document)})")
    assert fixes["time"].dt.hour.tolist() == [8, 20]
    assert fixes.loc[0, QUADRANT_COLUMNS].tolist() == [300, 280, 260, 240]


@pytest.mark.parametrize(
    "content", ['{"points": [{"time": "x"}]}', '{"typhoon": [1]}', '[{"points": [']
)
def test_malformed_json_is_refused(driver, content):
    assert assert_import_fails(driver, "track", content).code == "bad_track"


@pytest.mark.parametrize(
    ("header", "radii", "expected"),
    [
        ("七级风圈", "4|3|2|1", [4, 3, 1, 2]),
        ("七级风圈", "4/3/2/1", [4, 3, 2, 1]),
        ("七级风圈(西北/东北/东南/西南)(海里)", "0/0/0/10", [0, 0, 18.52, 0]),
    ],
)
def test_radius_list_is_split_by_quadrant(driver, header, radii, expected):
    rows = [f"2024-09-05 {hour}:00,115,19,40,{radii}" for hour in (14, 20)]
    fixes = import_track(driver, "\n".join([f"time,lon,lat,max_wind_ms,{header}", *rows]), "A")
    assert fixes.loc[0, QUADRANT_COLUMNS].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("content", [HURDAT_FILE, build_service_file("1")], ids=["hurdat", "json"])
def test_track_imported_as_storm_is_recognized(driver, content):
    assert assert_import_fails(driver, "storm", content).code == "wrong_kind"


@pytest.mark.parametrize(("agency", "expected_count"), [("CMA", 2), ("JMA", 3)])
def test_published_service_json_gives_track_and_bulletin(
    driver, public_data, agency, expected_count
):
    content = (public_data / "as-published/202411.json").read_bytes()
    fixes = import_track(driver, content, "Yagi", agency=agency)
    observed = fixes[fixes["issue_time"].isna()]
    assert len(observed) == 126
    assert observed["time"].min() == pd.Timestamp("2024-09-01 14:00")
    assert observed["max_wind_ms"].max() == 68
    assert (fixes["issue_time"] == "2024-09-08 11:00").sum() == expected_count
