"""Valid files that would store wrong values, and so raise a question."""

import pandas as pd
import pytest

from app.ingest.encodings import EncodingDetector
from app.ingest.mojibake import confirm_code_page
from app.ingest.prompts import ImportOptions, ImportPrompts, InputRequiredError
from app.ingest.source import SourceFile
from app.tasks.load.importers.readings import LOAD_FILE
from tests.ingest.helpers import detect_schema
from tests.support.driver import assert_import_fails


def build_readings(header, start, count, series_id="A"):
    times = pd.date_range(start, periods=count, freq="15min")
    return header + "\n" + "".join(f"{series_id},{time},40\n" for time in times)


def get_last_time(driver, series_id="A"):
    return str(driver.export_stored("load", series_id)["time"].max())


@pytest.mark.parametrize("row_count", [1, 8])
def test_partial_day_asks_for_label_after_end_labels_of_same_series(driver, row_count):
    driver.import_file("load", build_readings("bus,time,load", "2024-09-01 00:15", 96))
    for day in range(1, 10):  # Compaction merges the first file with these.
        content = build_readings("母线,时间,负荷", f"2024-08-0{day} 08:00", 100, "B")
        driver.import_file("load", content)
    assert any(partition.merge for partition in driver.snapshot.partitions)

    content = build_readings("bus,timestamp,mw", "2024-09-02 00:15", row_count)
    assert assert_import_fails(driver, "load", content).code == "time_label"
    driver.import_file("load", content, answers={"time_label": "end"})
    assert get_last_time(driver) == f"2024-09-02 {'00:00' if row_count == 1 else '01:45'}:00"


def test_answered_start_label_is_not_asked_again(driver):
    driver.import_file("load", build_readings("bus,time,load", "2024-09-01 00:15", 96))
    header = "series_id,time,load_mw"
    content = build_readings(header, "2024-09-02 08:00", 4)
    assert assert_import_fails(driver, "load", content).code == "time_label"
    driver.import_file("load", content, answers={"time_label": "start"})
    driver.import_file("load", build_readings(header, "2024-09-02 09:00", 4))
    assert get_last_time(driver) == "2024-09-02 09:45:00"


@pytest.mark.parametrize("last_row", ["", "A,L2,2024-09-06 08:15,\n"], ids=["absent", "blank"])
def test_sum_with_missing_part_needs_confirmation(driver, last_row):
    content = (
        "bus,line,time,load\nB,L3,2024-09-06 08:00,7\n"
        "A,L1,2024-09-06 08:00,10\nA,L2,2024-09-06 08:00,20\nA,L1,2024-09-06 08:15,11\n" + last_row
    )
    error = assert_import_fails(driver, "load", content)
    assert error.code == "missing_parts"
    assert "row 5" in str(error)
    assert "“A” is a sum of 2 parts, but at 2024-09-06 08:15 only 1" in str(error)
    record = driver.import_file("load", content, yes=True)
    assert driver.export_stored("load")["load_mw"].tolist() == [30, 11, 7]
    assert "Sums that lack a part: 1." in [note["en"] for note in record.report["notes"]]


@pytest.mark.parametrize(
    ("file_type", "name"), [("load", "load_mw"), ("peaks", "peak_mw"), ("wind", "power_kw")]
)
def test_impossible_power_of_new_series_needs_confirmation(driver, file_type, name):
    header = f"series_id,time,{name}\n"
    driver.import_file(file_type, header + "China,2024-09-06 08:00,1450000")
    error = assert_import_fails(driver, file_type, header + "A,2024-09-06 08:00,1e15")
    assert error.code == "impossible_power"
    assert f"row 2, column “{name}”: 1e+15 " in str(error)


def check_names(names, encoding, country):
    rows = "".join(f"{name},2024-09-06 08:00,1\n" for name in names.split())
    detector = EncodingDetector.create(country, None)
    source = SourceFile("f.csv", f"bus,time,load\n{rows}".encode(encoding), detector)
    prompts = ImportPrompts(ImportOptions())
    raw_table, mappings = detect_schema(source, LOAD_FILE.columns, prompts)
    confirm_code_page(raw_table, mappings, detector.encoding, prompts)
    return " ".join(raw_table.columns[0].to_pylist())


@pytest.mark.parametrize(
    ("names", "encoding", "country", "other_country"),
    [
        ("海口 文昌 琼海 儋州", "gbk", "CN", "US"),
        ("徐闻 湛江 遂溪", "gbk", "CN", "TW"),
        ("海口 文昌", "gbk", "CN", "JP"),
        ("台北 板橋 汐止", "big5", "TW", "CN"),
        ("東京 渋谷", "cp932", "JP", "CN"),
        ("서울 부산", "cp949", "KR", "GB"),
        ("Zürich Düsseldorf", "cp1252", "DE", "CN"),
        ("Казань Самара", "cp1251", "RU", "FR"),
    ],
)
def test_names_need_confirmation_only_in_foreign_code_page(names, encoding, country, other_country):
    assert check_names(names, encoding, country) == names
    with pytest.raises(InputRequiredError, match="--encoding"):
        check_names(names, encoding, other_country)


def test_encoding_option_resolves_garbled_names(driver):
    content = "bus,time,load\n台北,2024-09-06 08:00,41\n板橋,2024-09-06 08:00,42".encode("big5")
    assert assert_import_fails(driver, "load", content).code == "suspect_encoding"
    driver.import_file("load", content, answers={"encoding": "big5"})
    assert set(driver.export_stored("load")["series_id"]) == {"台北", "板橋"}
