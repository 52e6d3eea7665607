"""Units, headers with qualifiers or several rows, totals and missing-value codes."""

from math import nan

import pytest

from app.tasks.line_loss.importers import LOSSES_FILE
from app.tasks.load.importers.readings import LOAD_FILE, PEAKS_FILE
from app.tasks.load.importers.weather import WEATHER_FILE
from app.tasks.storms.importers.storm import STORM_FILE
from app.tasks.wind.importers import WIND_FILE
from tests.ingest.parsing import assert_file_fails, format_times, parse_file
from tests.support.driver import assert_import_fails


def build_two_readings(header, values):
    return f"{header}\n2024-07-15 08:00,{values}\n2024-07-15 08:30,{values}\n"


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("time,A/kW,B/MW", "2000,3", {"A": 2, "B": 3}),
        ("time,A in kW,B [MW]", "2000,3", {"A": 2, "B": 3}),
        ("time,kW_A,kW_B", "2000,3000", {"A": 2, "B": 3}),
        ("时间,甲（单位：万千瓦）,乙【kW】", "0.2,3000", {"甲": 2, "乙": 3}),
        ("时间,甲万kW,乙kW", "0.2,3000", {"甲": 2, "乙": 3}),
        ("time,A_W,B_W", "2e6,3e6", {"A": 2, "B": 3}),
        ("time,Line E,Line W", "2,3", {"Line E": 2, "Line W": 3}),
        ("time,A (10MW),B (20MW)", "2,3", {"A (10MW)": 2, "B (20MW)": 3}),
        ("time,A_MWh,B (kWh)", "1,1500", {"A": 2, "B": 3}),
        ("time,Feeder_kW", "2000", {"Feeder": 2}),
        ("time,A_kW,A_kvar,A_kVA,B_kW", "2000,1,1,3000", {"A": 2, "B": 3}),
        ("time,A,B,unit", "1000,1500,kWh", {"A": 2, "B": 3}),
        ("time,A,B,C\n,MW,MW,Mvar", "2,3,4", {"A": 2, "B": 3}),
        ("time,A,B\n,(kW),(kW)", "2000,3000", {"A": 2, "B": 3}),
        ("单位：万千瓦时\ntime,A,B", "0.1,0.15", {"A": 2, "B": 3}),
        ("Feeder load / kW\ntime,A,B", "2000,3000", {"A": 2, "B": 3}),
        ("North Farm (100 kW)\ntime,A,B", "2,3", {"A": 2, "B": 3}),
        ("单位：某供电公司\ntime,A,B", "2,3", {"A": 2, "B": 3}),
        ("time,A,B,System Total (MW),总负荷,东区小计", "2,3,5,5,5", {"A": 2, "B": 3}),
        ("time,A,B,Total load", "2,3,5", {"A": 2, "B": 3}),
        ("time,A,,B,\n,P (kW),Q (kvar),P (kW),Q (kvar)", "2000,1,3000,1", {"A": 2, "B": 3}),
        ("time,A,A,B,B\ntime,Load,Voltage,Load,Voltage", "2,10,3,10", {"A": 2, "B": 3}),
        ("时间,有功(kW),,无功(kvar),\n,甲,乙,甲,乙", "2000,3000,1,1", {"甲": 2, "乙": 3}),
        (",A,,B,\n时间,有功,无功,有功,无功\n,kW,kvar,kW,kvar", "2000,1,3000,1", {"A": 2, "B": 3}),
        ("time,North,\n,Load (kW),Q (kvar)", "2000,1", {"North": 2}),
        ("time,A,,B,\n,MW,Mvar,MW,Mvar", "2,1,3,1", {"A": 2, "B": 3}),
        ("时间,1#主变,,2#主变,\n,有功,电流,有功,电流", "2,1,3,1", {"1#主变": 2, "2#主变": 3}),
    ],
)
def test_wide_series_have_their_names_and_units(header, values, expected):
    frame = parse_file(LOAD_FILE, build_two_readings(header, values))
    assert len(frame) == 2 * len(expected)
    assert dict(zip(frame["series_id"], frame["load_mw"], strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("file_type", "header", "values", "expected"),
    [
        (LOAD_FILE, "time,bus,总有功功率/kW", "A,2000", {"load_mw": 2}),
        (LOAD_FILE, "time,bus,Load (10^4 kW)", "A,0.2", {"load_mw": 2}),
        (LOAD_FILE, "time,bus,负荷(10⁴kW)", "A,0.2", {"load_mw": 2}),
        (LOAD_FILE, "time,Bus name,Consumption (kWh)", "A,1000", {"series_id": "A", "load_mw": 2}),
        (LOAD_FILE, "time,bus,kWh", "A,1000", {"load_mw": 2}),
        (LOAD_FILE, "time,Load (forecast) (MW),Load (actual) (MW)", "9,2", {"load_mw": 2}),
        (LOAD_FILE, "time,负荷,\n,预测,实际", "9,2", {"load_mw": 2}),
        (PEAKS_FILE, "time,bus,Demand Maximum [kW]", "A,2000", {"peak_mw": 2}),
        (WIND_FILE, "time,Energy Export (kWh)", "50", {"power_kw": 100}),
        (
            WIND_FILE,
            "time,平均功率(MW),轮毂高度风速,10米风速",
            "2,8,6",
            {"power_kw": 2000, "wind_ms": 8},
        ),
        (
            WIND_FILE,
            "time,Power forecast (MW),nwp_wind_speed_10m",
            "2,8",
            {"vendor_forecast_kw": 2000, "nwp_wind_speed_10m": 8},
        ),
        (
            WEATHER_FILE,
            "time,Temperature (max) (°F),Low Temp",
            "95°,20",
            {"tmax_c": 35, "tmin_c": 20},
        ),
        (
            WEATHER_FILE,
            "time,temperature_2m_mean,precipitation_sum (inch)",
            "20,1",
            {"tmean_c": 20, "rain_mm": 25.4},
        ),
        (WEATHER_FILE, "time,apparent_temperature", "20", {"apparent_temperature": 20}),
        (
            WEATHER_FILE,
            "time,TMAX (tenths of degrees C),降水量/0.1mm",
            "351,12",
            {"tmax_c": 35.1, "rain_mm": 1.2},
        ),
        (WEATHER_FILE, "time,气温,降水量\n,0.1℃,0.1mm", "351,12", {"temp_c": 35.1, "rain_mm": 1.2}),
        (
            WEATHER_FILE,
            "单位：0.1℃、0.1mm\ntime,气温,降水量",
            "351,12",
            {"temp_c": 35.1, "rain_mm": 1.2},
        ),
        (
            WEATHER_FILE,
            "time,气温(℉),,湿度\n,最高,最低,",
            "95,68,70",
            {"tmax_c": 35, "tmin_c": 20, "rh_pct": 70},
        ),
        (WEATHER_FILE, "Zeit,Lufttemperatur\nTime,Temperature (°F)", "95", {"temp_c": 35}),
        (
            STORM_FILE,
            "time,cell_id,停电用户总数,阵风最大值(km/h)",
            "A,7,36",
            {"customers_out": 7, "gust_ms": 10},
        ),
        (
            LOSSES_FILE,
            "统计日期,id,累计,,本月,\n,,供电量,售电量,供电量,售电量",
            "T,70,60,10,9",
            {"supplied_kwh": 10, "sold_kwh": 9},
        ),
    ],
)
def test_qualified_headers_are_recognized(file_type, header, values, expected):
    frame = parse_file(file_type, build_two_readings(header, values))
    assert frame.iloc[0][list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("header", "values", "columns"),
    [
        ("Unit: MVA\ntime,A,B", "2000,3000", {}),
        ("time,load\n,kVA", "2000", {}),
        ("time,load,unit", "2000,kVA", {}),
        ("time,S (kVA)", "2000", {"S (kVA)": "load_mw"}),
    ],
)
def test_unit_of_another_quantity_stops_import(header, values, columns):
    text = build_two_readings(header, values)
    error = assert_file_fails(LOAD_FILE, text, columns=columns)
    assert error.code == "unknown_unit"
    assert "--unit" in str(error)
    assert parse_file(LOAD_FILE, text, columns=columns, unit="kW")["load_mw"].iloc[0] == 2


def test_energy_of_one_reading_asks_for_step():
    text = "time,load (kWh)\n2024-07-15 08:00,500"
    assert assert_file_fails(LOAD_FILE, text).code == "step"
    assert parse_file(LOAD_FILE, text, step="15min")["load_mw"].item() == 2


def test_meter_register_is_not_read_as_interval_energy():
    rows = [f"2024-07-15 {hour}:00,{5000 + hour}" for hour in range(24)]
    assert assert_file_fails(LOAD_FILE, "\n".join(["time,kWh", *rows])).code == "register"


@pytest.mark.parametrize(
    ("values", "answers", "expected"),
    [
        ("331,89", {}, [33.1, 8.9]),
        ("95,0.10", {}, [35, 2.54]),
        ("41,10", {"unit": "F"}, [5, 254]),
        ("41,10", {"unit": "0.1C"}, [4.1, 1]),
    ],
)
def test_noaa_units_follow_values_or_answer(values, answers, expected):
    text = f"STATION,DATE,TMAX,PRCP\nX,2024-07-15,{values}"
    frame = parse_file(WEATHER_FILE, text, **answers)
    assert frame[["tmax_c", "rain_mm"]].iloc[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "时刻,2024-07-15,2024-07-16\n08:00,1,3\n09:00,2,4",
        "bus,2024/7/15 8:00,2024/7/15 9:00,2024/7/16 8:00,2024/7/16 9:00\nA,1,2,3,4",
    ],
)
def test_headers_may_be_dates(text):
    frame = parse_file(LOAD_FILE, text).sort_values("load_mw")
    assert format_times(frame) == ["07-15 08:00", "07-15 09:00", "07-16 08:00", "07-16 09:00"]


def test_ambiguous_date_headers_ask_for_date_order():
    text = "bus,01/02/2024 8:00,01/02/2024 9:00\nA,1,2"
    assert assert_file_fails(LOAD_FILE, text).code == "dates"
    frame = parse_file(LOAD_FILE, text, dates="dmy", time_label="end")
    assert format_times(frame) == ["02-01 07:00", "02-01 08:00"]


def test_times_of_day_under_a_group_header_take_its_unit():
    clocks = ",".join(f"{hour}:00" for hour in range(24))
    text = f"母线,日期,有功功率(kW){',' * 23}\n,,{clocks}\nA,2024-07-15{',2000' * 24}"
    frame = parse_file(LOAD_FILE, text)
    assert frame["load_mw"].tolist() == [2] * 24
    assert frame["time"].dt.hour.tolist() == list(range(24))


@pytest.mark.parametrize(
    ("rows", "expected_ids"),
    [
        (["甲所,T1", "甲所,小计", "乙所,T2", "乙所,小计", "全县,总计"], ["T1", "T2"]),
        (["甲所,T1", "甲所合计,-", "乙所,T2", "乙所(合计),-"], ["T1", "T2"]),
        (["North,T1", "North,North Total", "South,T2", "Total for South,-"], ["T1", "T2"]),
        (
            ["North,T1", "North,Station Total", "North,Total Oil"],
            ["T1", "Station Total", "Total Oil"],
        ),
    ],
)
def test_named_subtotal_rows_are_skipped(rows, expected_ids):
    text = "供电所,台区编号,供电量,售电量\n" + "".join(f"{row},100,95\n" for row in rows)
    assert parse_file(LOSSES_FILE, text)["transformer_id"].tolist() == expected_ids


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("temp_c", "-99.7,-9997,999.9,999998,X,-9.8", [nan, nan, nan, nan, nan, -9.8]),
        ("rain_mm", "-9.8,999990,-9.5,-999.6,M,99.9", [0, 0, nan, nan, nan, 99.9]),
        ("rain (0.1mm)", "32700,32766,31012,999,9999", [0, nan, 1.2, 99.9, nan]),
        ("temp (°F)", "99.9,9999.9,-99", [37.72, nan, nan]),
        ("gust", "999.9,18,-99,99", [nan, 18, nan, 99]),
        ("pressure", "999.9,1003,-9999", [999.9, 1003, nan]),
    ],
)
def test_missing_value_codes_are_blank(header, values, expected):
    rows = [f"2024-07-15 {hour}:00,{value}" for hour, value in enumerate(values.split(","))]
    frame = parse_file(WEATHER_FILE, "\n".join([f"time,{header}", *rows]))
    assert frame.iloc[:, 1].tolist() == pytest.approx(expected, nan_ok=True, abs=0.01)


def test_negative_load_near_a_code_is_kept():
    text = "time,load\n2024-07-15 12:00,-99\n2024-07-15 13:00,-85"
    assert parse_file(LOAD_FILE, text)["load_mw"].tolist() == [-99, -85]


def test_missing_column_error_offers_likeliest_header(driver):
    text = "bus,time,Price,Net output (MW)\nA,2024-07-15 08:00,40,2"
    error = assert_import_fails(driver, "load", text)
    assert "--column “Net output (MW)=load_mw”" in str(error)
