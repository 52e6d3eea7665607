"""Rows that share a key, in each kind of file."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportOptions, ImportPrompts
from app.services.imports import describe_import
from app.tasks.storms.importers.quantities import combine_storm_rows
from tests.support.driver import assert_import_fails, create_driver

CELLS = "cell_id,lon,lat,customers\nA,110.1,20.3,5000\nB,110.11,20.3,5000\nC,110.12,20.3,5000\n"


def join_lines(text):
    return text.replace("; ", "\n")


def import_rows(driver, file_type, text, answer=None):
    """Import `text`, whose rows end with semicolons, and return the stored rows and the notes."""
    answers = {"unlisted": "unknown"} | ({"duplicates": answer} if answer else {})
    record = driver.import_file(file_type, join_lines(text), subject="S", answers=answers)
    return driver.export_stored(file_type), " ".join(describe_import(record).notes)


@pytest.fixture
def driver(driver):
    driver.import_file("cells", CELLS)
    return driver


@pytest.mark.parametrize(
    ("text", "answer", "expected_count", "expected_note"),
    [
        ("cell_id,Feeder,customers_out; A,F1,7; A,F2,7; A,F2,7", None, 14, "added"),
        ("cell_id,工单号,customers_out; A,1001,1; A,1002,1; A,1003,5", None, 7, "added"),
        ("cell_id,线路,customers_out; A,甲,5; A,乙,6; A,甲,8", None, 14, "last stands: 1"),
        ("cell_id,customers_out; A,9; B,1; A,4", None, 4, "last stands: 1"),
        ("cell_id,customers_out,备注; A,9,; B,1,; A,4,更正", None, 4, "last stands: 1"),
        ("cell_id,customers_out,version; A,4,10; A,9,9", None, 4, "last stands: 1"),
        ("cell_id,customers_out; A,3; A,3; A,4", "sum", 10, "same key: 2"),
        ("cell_id,customers_out; A,3; A,8; A,4", "max", 8, "highest: 2"),
        ("cell_id,line,customers_out; A,x,3; A,y,8; A,z,4", "last", 4, "last stands: 2"),
        ("cell_id,kind,customers_out; A,x,3; A,y,8; A,y,8", "sum", 11, "once: 1"),
        ("lon,lat,customers_out; 110.1,20.3,3; 110.1,20.3,8", None, 11, "added"),
        (
            "cell_id,when,customers_out; A,9/6 8:00,3; B,9/6 8:00,1; A,9/6 9:00,2; B,9/6 9:00,5",
            None,
            3,
            "highest: 2",
        ),
        (
            "cell_id,line,hour,customers_out; A,x,1,3; A,y,1,20; A,x,2,9; A,y,2,10",
            None,
            29,
            "added",
        ),
    ],
)
def test_storm_counts_combine_by_label(driver, text, answer, expected_count, expected_note):
    stored, notes = import_rows(driver, "storm", text, answer)
    assert stored.set_index("cell_id").loc["A", "customers_out"] == expected_count
    assert expected_note in notes


@pytest.mark.parametrize(
    ("file_type", "text"),
    [
        ("storm", "cell_id,kind,customers_out; A,x,3; A,y,8; B,x,1; C,x,1"),
        ("storm", "cell_id,line,customers_out; A,x,3; A,y,8; A,,11"),
        ("storm", "cell_id,line,customers_out; A,x,3; A,y,3; B,x,5; B,y,5; C,x,9; C,y,9"),
        ("storm", "cell_id,停电时间,customers_out; A,2024-09-06 08:10,3; A,2024-09-06 11:45,8"),
        ("load", "time,type,load_mw; 2024-01-01 00:00,actual,5; 2024-01-01 00:00,forecast,6"),
        ("load", "time,region,zone,load; 2024-01-01 00:00,S,x,5; 2024-01-01 00:00,S,y,6"),
        ("weather", "date,source,rain_mm; 2024-01-01,x,5; 2024-01-01,y,6"),
        ("cells", "cell_id,lon,lat,feeder,customers; A,110.1,20.3,x,5; A,110.1,20.3,y,6"),
        ("farms", "series_id,feeder,装机容量(kW); S,1,9000; S,2,9000"),
    ],
)
def test_unclear_duplicates_raise_question(driver, file_type, text):
    error = assert_import_fails(driver, file_type, join_lines(text), subject="S")
    assert error.code == "duplicates"
    assert list(error.choices) == ["last", "sum", "max"]
    assert "--duplicates" in str(error)


@pytest.mark.parametrize(
    ("rain_header", "rain_values", "expected_total"),
    [("降水量", (30, 4, 6), 40), ("累计雨量", (34, 4, 40), 40), ("rain_1h_mm", (30, 4, 6), 40)],
)
def test_hourly_stations_reduce_to_storm(driver, rain_header, rain_values, expected_total):
    rows = ("2024-09-06 11:00,30,41,90", "2024-09-06 10:00,20,45,10", "2024-09-06 12:00,9,15,200")
    lines = [f"S1,110.1,20.3,{row},{rain}" for row, rain in zip(rows, rain_values, strict=True)]
    header = f"station_id,lon,lat,观测时间,max_wind_ms,gust_ms,wind_dir_deg,{rain_header}"
    stored, _ = import_rows(driver, "stations", "; ".join([header, *lines]))
    values = stored[["max_wind_ms", "gust_ms", "wind_dir_deg", "rain_mm"]]
    assert values.to_numpy().tolist() == [[30, 45, 90, expected_total]]


def test_three_hourly_rain_rates_give_no_total(driver):
    text = "lon,lat,hour,rain_1h_mm; 110.1,20.3,0,5; 110.1,20.3,3,9; 110.1,20.3,6,2"
    stored, _ = import_rows(driver, "stations", text)
    assert stored["rain_1h_mm"].tolist() == [9]
    assert "rain_mm" not in stored


def test_station_hours_in_separate_columns_give_total_rain(driver):
    text = "lon,lat,day,hour,小时雨量; 110.1,20.3,6,23,5; 110.1,20.3,7,0,9; 110.1,20.3,7,1,2"
    stored, _ = import_rows(driver, "stations", text)
    assert stored[["rain_1h_mm", "rain_mm"]].to_numpy().tolist() == [[9, 16]]


def test_peaks_take_highest_time_of_day(driver):
    rows = ["2024-01-01 08:00,1", "2024-01-01 11:00,9", "2024-01-01 20:00,3"]
    driver.import_file("peaks", "\n".join(["time,load", *rows]), subject="S", yes=True)
    assert driver.export_stored("peaks")["peak_mw"].tolist() == [9]


def test_parts_keep_repeated_hour(tmp_path):
    driver = create_driver(tmp_path, zone="America/Chicago", country="US")
    lines = [
        f"2024-11-03 0{hour}:00,{feeder},{scale * (index + 1)}"
        for index, hour in enumerate([0, 1, 1, 2])
        for feeder, scale in (("F1", 10), ("F2", 1))
    ]
    stored, _ = import_rows(driver, "load", "; ".join(["time,feeder,load_mw", *lines]))
    assert stored["load_mw"].tolist() == [11, 22, 33, 44]


def test_measurement_column_does_not_make_parts(driver):
    text = "time,load_mw,line current; 2024-01-01 00:00,5,310; 2024-01-01 00:00,6,350"
    stored, _ = import_rows(driver, "load", text)
    assert stored["load_mw"].tolist() == [6]


def test_turbines_add_power_and_average_wind(driver):
    text = "time,WTG,power_kw,wind_ms; 2024-01-01 00:00,a,500,6; 2024-01-01 00:00,b,700,8"
    stored, _ = import_rows(driver, "wind", text)
    assert stored[["power_kw", "wind_ms"]].to_numpy().tolist() == [[1200, 7]]


def test_farm_adds_turbines_whose_column_is_outranked(driver):
    text = "farm,turbine,rated_power; S,1,1500; S,2,1500; S,2,1500; S,3,1500"
    stored, _ = import_rows(driver, "farms", text)
    assert stored["capacity_kw"].tolist() == [4500]


def test_live_counts_add_lines(driver):
    text = "time,cell_id,线路,customers_out_now; 2024-09-06 08:00,A,x,3; 2024-09-06 08:00,A,y,8"
    stored, _ = import_rows(driver, "outages", text)
    assert stored["customers_out_now"].tolist() == [11]


def test_losses_add_meters(driver):
    text = "transformer_id,表号,supplied_kwh,sold_kwh; T,a,100,90; T,b,50,48"
    stored, _ = import_rows(driver, "losses", text)
    assert stored[["supplied_kwh", "sold_kwh"]].to_numpy().tolist() == [[150, 138]]


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("ABC"), st.sampled_from("xyz")), st.integers(0, 999), min_size=1
    ),
    st.randoms(use_true_random=False),
)
def test_added_counts_keep_total_in_any_order(counts, random):
    rows = [(*key, float(count)) for key, count in counts.items()]
    rows += random.sample(rows, len(rows) // 2)
    random.shuffle(rows)
    frame = pd.DataFrame(rows, columns=["cell_id", "line", "customers_out"])
    table = ParsedTable("f.csv", 1, [], frame, ImportPrompts(ImportOptions(yes=True)))
    combined = combine_storm_rows(table, ["cell_id"], ["customers_out"])
    assert combined["customers_out"].sum() == sum(counts.values())
    assert len(combined) + table.row_counts.total() == len(rows)
