"""Mapping of headers to columns, and conversion of values to canonical units."""

import pandas as pd
import pytest

from tests.ingest.helpers import parse_load_file, parse_storm_file


@pytest.mark.parametrize(
    ("header", "raw_value", "column", "expected"),
    [
        ("极大风速（km/h）", "90", "gust_ms", 25),
        ("Max wind [knots]", "100", "max_wind_ms", 51.444),
        ("gust_mph", "100", "gust_ms", 44.704),
        ("风速m/s", "12", "max_wind_ms", 12),
        ("最大风速(级)", "12级", "max_wind_ms", 34.75),
        ("Rainfall (in)", "2", "rain_mm", 50.8),
        ("线路长度(米)", "1500", "line_length_km", 1.5),
        ("停电户数（万户）", "1.2", "customers_out", 12_000),
        ("customers", '"1,204"', "customers", 1204),
        ("rain_24h_mm", "80", "rain_24h_mm", 80),
    ],
)
def test_header_unit_is_converted_to_canonical_unit(header, raw_value, column, expected):
    frame = parse_storm_file(f"cell_id,{header}\nA,{raw_value}\n")
    assert frame[column].item() == pytest.approx(expected, rel=1e-3)


def test_correction_uses_header_unit_unless_it_specifies_one():
    corrections = {"Vmax (km/h)": "max_wind_ms", "peak": "gust_ms:kt"}
    frame = parse_storm_file("cell_id,Vmax (km/h),peak\nA,36,100\n", corrections)
    assert frame.iloc[0, 1:].tolist() == pytest.approx([10, 51.444], rel=1e-4)


def test_higher_priority_alias_is_mapped():
    assert parse_storm_file("cell_id,风速,最大风速\nA,3,30\n")["max_wind_ms"].item() == 30


def test_point_is_thousands_separator_with_decimal_comma():
    frame = parse_storm_file("cell_id;lon;customers\nA;110,25;1.204\nB;110,5;87\n")
    assert frame["customers"].tolist() == [1204, 87]


def test_missing_markers_parse_to_nan():
    frame = parse_storm_file("cell_id,gust_ms\nA,缺测\nB,N/A\nC,-\nD,\nE,7\n")
    assert frame["gust_ms"].count() == 1


@pytest.mark.parametrize(
    ("text", "expected_times", "expected_mw"),
    [
        pytest.param(
            "time,load\n2024-09-06 00:00-00:15,1\n2024-09-06 11:45-12:00,2",
            ["09-06 00:00", "09-06 11:45"],
            [1, 2],
            id="intervals",
        ),
        pytest.param(
            "time,load\n2024-09-06 00:00-05:00,1\n2024-09-06 04:30-05:00,2",
            ["09-06 05:00", "09-06 09:30"],
            [1, 2],
            id="utc offsets",
        ),
        pytest.param(
            "日期,时间,负荷(单位:kW)\n2024/9/6 星期五,8:00~8:15,1000\n,最大值,1000",
            ["09-06 08:00"],
            [1],
            id="weekday and time column",
        ),
        pytest.param(
            "日期,时段,负荷\n民國113年9月6日,2,1\n113/09/06,96,2",
            ["09-06 00:15", "09-06 23:45"],
            [1, 2],
            id="minguo years and interval numbers",
        ),
        pytest.param(
            "time,load\n24/09/10 8:00,1\n24/09/11 8:00,2\n注：单位为万千瓦",
            ["09-10 08:00", "09-11 08:00"],
            [10, 20],
            id="year first and unit in footnote",
        ),
        pytest.param(
            "time,load\n10/09/24 8:00,1\n16/09/24 8:00,2",
            ["09-10 08:00", "09-16 08:00"],
            [1, 2],
            id="day first",
        ),
        pytest.param(
            "All values in kW\n时间,甲,乙\n,,MW\n2024-09-06 8:00 p.m.,1000,2",
            ["09-06 20:00", "09-06 20:00"],
            [1, 2],
            id="units in title and unit row",
        ),
    ],
)
def test_detect_schema_resolves_times_and_units(text, expected_times, expected_mw):
    frame = parse_load_file(text)
    assert frame["time"].tolist() == [pd.Timestamp(f"2024-{time}") for time in expected_times]
    assert frame["load_mw"].tolist() == pytest.approx(expected_mw)
