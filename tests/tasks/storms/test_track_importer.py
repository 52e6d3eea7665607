"""Import and export of `track` files: agency formats and pasted bulletins."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.cyclone import agencies
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import TrackMetadata
from tests.support.driver import assert_import_fails, create_driver

MS_PER_KNOT = 1852 / 3600
CMA_FILE = """66666 0000    2 0004 0000 0 6 (nameless)                         20150324
2014032200 0  90 1270 1006       9
2014032206 1  92 1262 1004      13
66666 0000    2 0009 0000 0 6 (nameless)                         20150324
2014090700 1 176 1141 1002      15
2014090706 1 188 1125 1000      15
66666 1409    2 0010 1409 0 6 Rammasun                           20150324
2014071800 6 191 1123  915      60
2014071806 6 199 1113  888      72
"""
JMA_FILE = """66666 1513  002 0014 1513 0 6              SOUDELOR              20151029
15080712 002 5 231 1232  940     090     90100 0100 30300 0240
15080718 002 2 237 1222  998     000
"""
ATCF_FILE = """\
AL, 03, 2023062000, 03, OFCL,   0, 114N,  430W,  35, 1008, TS,  34, NEQ,   40,    0,    0,   40
AL, 03, 2023062006, 03, AVNO,   0, 119N,  449W,  99, 1008, XX,  34, NEQ,   40,    0,    0,   40
AL, 03, 2023062006, 03, OFCL,   0, 117N,  445W,  55, 1000, TS,  34, NEQ,   60,   30,   20,   50
AL, 03, 2023062006, 03, OFCL,   0, 117N,  445W,  55, 1000, TS,  50, NEQ,   20,    0,    0,   10
AL, 03, 2023062006, 03, OFCL,  12, 121N,  471W,  60,    0, TS,  34, NEQ,    0,    0,    0,    0
"""
PASTED_TABLES = {
    "tabs": "预报 2024年9月5日18时\n时间\t中心位置\t最大风力\t中心气压\t七级风圈半径(公里)\n"
    "5日20时\t北纬19.3度、东经114.1度\t17级(58米/秒)\t925百帕\t280-380\n"
    "6日20时\t北纬20.1度、东经110.2度\t16级(55米/秒)\t930百帕\t--\n",
    "spaces": "2024年9月5日\n时间 纬度 经度 风速(m/s) 气压(hPa) 七级风圈半径(km)\n"
    "9月5日 20时 19.3°N 1.141E+02 58 925 280~380\n9月6日 20时 20.1°N 110.2°E 55 930 -\n",
}


def test_cma_storm_is_selected_by_name_or_number(driver):
    error = assert_import_fails(driver, "track", CMA_FILE)
    assert list(error.choices) == ["1409 Rammasun", "2014-0009", "2014-0004"]
    assert assert_import_fails(driver, "track", CMA_FILE, subject="0000").code == "storm"
    driver.import_file("track", CMA_FILE, answers={"storm": "2014-0004"})
    for subject in ("0009", "1409", "1409 Rammasun"):
        driver.import_file("track", CMA_FILE, subject=subject)
    tracks = driver.export_stored("track")
    assert tracks["storm"].unique().tolist() == ["2014-0004", "2014-0009", "Rammasun"]
    assert np.isnan(tracks["max_wind_ms"][0])  # CMA writes 9 for "under 10 m/s".
    expected = {
        "time": pd.Timestamp("2014-07-18 14:00"),
        "lon": 111.3,
        "lat": 19.9,
        "max_wind_ms": 72,
        "pressure_hpa": 888,
        "wind_averaging_min": 2,
    }
    assert tracks.iloc[-1][list(expected)].to_dict() == expected


def test_truncated_cma_file_reports_storm_header_row(driver):
    truncated = CMA_FILE.rsplit("\n", 2)[0]
    assert "row 7" in str(assert_import_fails(driver, "track", truncated, subject="1409"))


def test_jma_units_are_converted_and_zero_wind_is_missing(driver):
    driver.import_file("track", JMA_FILE)
    first_fix, second_fix = driver.export_stored("track").to_dict("records")
    assert first_fix["storm"] == "Soudelor"
    assert first_fix["time"] == pd.Timestamp("2015-08-07 20:00")
    expected = {
        "max_wind_ms": 90 * MS_PER_KNOT,
        "r50kt_long_km": 185.2,
        "r30kt_long_km": 555.6,
        "r30kt_short_km": 444.48,
        "r30kt_long_dir_deg": 135,
    }
    assert {name: first_fix[name] for name in expected} == pytest.approx(expected)
    assert np.isnan([second_fix[name] for name in expected]).all()


def test_atcf_import_reads_latest_official_forecast(driver):
    driver.import_file("track", ATCF_FILE, subject="AL03")
    fixes = driver.export_stored("track")
    assert fixes["time"].tolist() == list(pd.to_datetime(["2023-06-20 14:00", "2023-06-21 02:00"]))
    assert set(fixes["issue_time"]) == {pd.Timestamp("2023-06-20 14:00")}
    columns = ["lon", "max_wind_ms", "r34kt_se_km", "r50kt_nw_km"]
    assert fixes.loc[0, columns].tolist() == pytest.approx([-44.5, 55 * MS_PER_KNOT, 55.56, 18.52])
    assert fixes.loc[1, ["pressure_hpa", "r34kt_ne_km"]].isna().all()


@pytest.mark.parametrize("content", PASTED_TABLES.values(), ids=PASTED_TABLES)
def test_pasted_bulletin_table_is_parsed(driver, content):
    driver.import_file("track", content, subject="摩羯")
    fixes = driver.export_stored("track")
    assert fixes["time"].tolist() == list(pd.to_datetime(["2024-09-05 20:00", "2024-09-06 20:00"]))
    columns = ["lon", "lat", "max_wind_ms", "pressure_hpa", "r30kt_long_km", "r30kt_short_km"]
    assert fixes.loc[0, columns].tolist() == [114.1, 19.3, 58, 925, 380, 280]
    assert np.isnan(fixes["r30kt_long_km"][1])


def test_pasted_table_parses_arcminutes_gusts_quadrants_leads_and_utc_title(driver):
    content = (
        "（世界时）\n起报时间\t预报时效\t中心位置\t最大风力\t七级风圈半径\n"
        "2024-09-05 12:00\t0\t北纬19度30分、东经114度06分\t12级，阵风15级(48米/秒)\t"
        "东北380 西南250\n"
        "2024-09-05 12:00\t24小时\t20°06′N 110°12′E\t12级\t\n"
    )
    driver.import_file("track", content, subject="A")
    fixes = driver.export_stored("track")
    assert fixes["time"].tolist() == list(pd.to_datetime(["2024-09-05 20:00", "2024-09-06 20:00"]))
    expected = [[114.1, 19.5, 34.8], [110.2, 20.1, 34.8]]
    assert fixes[["lon", "lat", "max_wind_ms"]].to_numpy().tolist() == expected
    assert fixes.loc[0, ["r30kt_ne_km", "r30kt_sw_km"]].tolist() == [380, 250]


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ("2024-09-05,114,19,125,925\n2024-09-06,110,20,110,930", "strong_track"),
        ("2024-09-05,114,19,50,925\n2024-09-06,11,20,50,930", "jump"),
        ("2024-09-05,114,19,50,925", "bad_track"),
        ("6日08时,114,19,50,925\n7日08时,110,20,50,930", "no_year"),
    ],
)
def test_implausible_track_is_not_imported(driver, rows, code):
    content = "time,lon,lat,wind,pressure\n" + rows
    assert assert_import_fails(driver, "track", content, subject="A").code == code


def test_one_minute_wind_of_a_shallow_hurricane_is_plausible(driver):
    content = "time,lon,lat,wind,pressure\n2020-08-03,-80,31,33,991\n2020-08-04,-79,33,41,986"
    driver.import_file("track", content, subject="A", answers={"averaging": "1"})
    assert driver.export_stored("track")["max_wind_ms"].tolist() == [33, 41]


# Latitude and longitude in tenths of a degree, pressure in hPa, and wind in knots.
FIX_STRATEGY = st.tuples(
    st.integers(10, 600), st.integers(1000, 2200), st.integers(880, 1010), st.integers(20, 170)
)


def format_cma_lines(rows):
    yield f"66666 1901 {len(rows):4} 0001 1901 0 6 Abc 20200101"
    for time, (lat, lon, pressure, knots) in rows:
        yield f"{time:%Y%m%d%H} 4 {lat:3} {lon:4} {pressure:4} {round(knots * MS_PER_KNOT):7}"


def format_jma_lines(rows):
    yield f"66666 1901  {len(rows):03} 0001 1901 0 6 {'ABC':>20}              20200101"
    for time, (lat, lon, pressure, knots) in rows:
        yield f"{time:%y%m%d%H} 002 5 {lat:03} {lon:04} {pressure:4}     {knots:03}"


def format_atcf_lines(rows):
    for time, (lat, lon, pressure, knots) in rows:
        position = f"{lat}N, {lon}E" if lon <= 1800 else f"{lat}N, {3600 - lon}W"
        yield f"WP, 01, {time:%Y%m%d%H},   , BEST,   0, {position}, {knots}, {pressure}, TY"


@pytest.mark.parametrize("format_lines", [format_cma_lines, format_jma_lines, format_atcf_lines])
@given(
    fixes=st.lists(FIX_STRATEGY, min_size=1, max_size=5),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_parse_agency_file_round_trips_fixes(format_lines, fixes, newline):
    times = pd.date_range("2019-12-31", periods=len(fixes), freq="12h", tz="UTC")
    rows = list(zip(times, fixes, strict=True))
    (cyclone,) = agencies.parse_agency_file(newline.join(format_lines(rows)) + newline)
    for fix, (time, (lat, lon, pressure, knots)) in zip(cyclone.fixes.values(), rows, strict=True):
        assert fix["time"] == time
        assert fix["pressure_hpa"] == pressure
        assert fix["lat"] == pytest.approx(lat / 10)
        assert fix["lon"] % 360 == pytest.approx(lon / 10)
        assert fix["max_wind_ms"] == pytest.approx(knots * MS_PER_KNOT, abs=0.51)


def list_track_issues(driver):
    """Return `(issue_time, is_observed)` for each track of the only stored storm."""
    (storm,) = StormRepository(driver.snapshot).storms
    tracks = [track.get_metadata(TrackMetadata) for track in storm.tracks]
    return [(track.issue_time, track.is_observed) for track in tracks]


def test_track_export_round_trips_every_bulletin(driver, tmp_path):
    for day, answer in {4: "forecast", 5: "forecast", 3: "observed"}.items():
        content = (
            "storm,time,lon,lat,max_wind_ms\n"
            f"Y,2024-09-0{day} 08:00,114,19,5{day}\n"
            "Y,2024-09-07 08:00,110,20,45"
        )
        driver.import_file("track", content, answers={"weather": answer})
    destination = create_driver(tmp_path / "destination")
    destination.import_file("track", driver.export_stored("track"))
    expected = [
        ("2024-09-04 08:00", False),
        ("2024-09-05 08:00", False),
        ("2024-09-07 08:00", True),
    ]
    assert list_track_issues(driver) == expected
    assert list_track_issues(destination) == expected
    assert destination.export_stored("track").equals(driver.export_stored("track"))


def test_radius_of_maximum_wind_of_post_tropical_storm_is_accepted(driver):
    content = (
        "time,lon,lat,max_wind_ms,rmax_km\n2024-09-05,140,40,25,593\n2024-09-06,145,42,20,741\n"
    )
    driver.import_file("track", content, subject="A")
    assert driver.export_stored("track")["rmax_km"].tolist() == [593, 741]
