import io
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from app.services import exports
from app.tasks.load.repository import LoadRepository
from app.tasks.load.task import PEAK
from tests.support.driver import assert_import_fails, create_driver
from tests.tasks.load.helpers import TODAY, create_simulation, import_history

CLEAN_CSV = "series_id,time,load_mw\nA,2024-09-06 08:00,1.5\nA,2024-09-06 08:15,-0.25\n"
DAILY_ROWS = "".join(f"A,2024-09-{day:02},5\n" for day in range(1, 12))


@pytest.mark.parametrize(
    "content",
    [
        '日报\n母线,时间,有功（kW）\nA,2024/9/6 8:15,-250\nA,2024/9/6 8:00,"1,500"\n'.encode("gbk"),
        "Bus;Timestamp;Load [MW]\nA;2024-09-06T00:00Z;1,5\n a ;2024-09-06T00:15Z;-0,25\n",
        CLEAN_CSV + "A,2024-09-06 08:15,-0.25\nA,2024-09-06 08:30,\n",
    ],
)
def test_load_import_normalizes_file_variants(tmp_path, content):
    reference = create_driver(tmp_path / "reference")
    reference.import_file("load", CLEAN_CSV)
    driver = create_driver(tmp_path / "variant")
    driver.import_file("load", content)
    expected = reference.export_stored("load").to_numpy().tolist()
    assert driver.export_stored("load").to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("file_type", "content", "code", "message_part"),
    [
        ("load", CLEAN_CSV + "A,yesterday,9\n", "not_a_time", "row 4"),
        ("load", CLEAN_CSV + ",2024-09-06 09:00,9\n", "blank", "row 4, column “series_id”"),
        ("load", "time,load_mw\n2024-09-06,1\n", "no_series_name", "--series"),
        ("load", "series_id,time\nA,2024-09-06\n", "missing_column", "load_mw"),
        ("load", "series_id,time,load_mw\nA,01/02/2024,1\n", "dates", "what comes first"),
        ("load", "series_id,time,load_mw\n" + DAILY_ROWS, "not_readings", "daily peaks"),
        ("peaks", "series_id,time,peak_mw\n" + DAILY_ROWS + "A,2025-09-12,5\n", "astray", "row 13"),
        ("weather", "time,tmax_c\n2024-09-06,91\n", "too_hot", "°F"),
        ("buses", "series_id,limit_mw\nA,0\n", "out_of_range", "row 2"),
    ],
)
def test_import_rejects_invalid_input(driver, file_type, content, code, message_part):
    error = assert_import_fails(driver, file_type, content)
    assert error.code == code
    assert message_part in str(error)


def test_load_import_prompts_when_magnitude_changes(driver):
    driver.import_file("load", CLEAN_CSV)
    error = assert_import_fails(driver, "load", CLEAN_CSV.replace("1.5", "1500"))
    assert error.code == "resized"


def test_weather_import_prompts_for_unknown_series(driver):
    driver.import_file("load", CLEAN_CSV)
    error = assert_import_fails(driver, "weather", "station,date,tmax\n59754,2024-09-06,31\n")
    assert error.code == "unknown_series"


def test_load_import_supersedes_and_counts_existing_rows(driver):
    driver.import_file("load", CLEAN_CSV)
    record = driver.import_file(
        "load", "time,load_mw\n2024-09-06 08:15,2\n2024-09-06 08:30,3\n", subject="a"
    )
    assert record.report["superseded"] == 1
    assert driver.export_stored("load", "A")["load_mw"].tolist() == [1.5, 2, 3]


def test_buses_import_clears_blank_limit_and_keeps_omitted_columns(driver):
    driver.import_file("load", CLEAN_CSV)
    driver.import_file("buses", "series_id,name,limit_mw,reverse_limit_mw\nA,East,60,10\n")
    driver.import_file("buses", "series_id,limit_mw\nA,\n")
    bus = LoadRepository(driver.snapshot).buses.loc["A"]
    assert bus.dropna().to_dict() == {"name": "East", "reverse_limit_mw": 10}


def test_weather_import_drops_load_column(driver):
    driver.import_file("weather", "time,tmax_c,load_mw,pressure\n2024-09-06,31,55,1003\n")
    assert list(driver.export_stored("weather")) == ["series_id", "time", "tmax_c", "pressure"]


def test_peaks_import_treats_today_as_incomplete(driver):
    today = pd.Timestamp(datetime.now(ZoneInfo("Asia/Shanghai")).date())
    peaks = [50.0 + day % 3 for day in range(20)] + [20]
    rows = pd.DataFrame({"time": pd.date_range(end=today, periods=21), "peak_mw": peaks})
    driver.import_file("peaks", rows, subject="A")
    _, table = driver.run_task(task=PEAK)
    assert table["time"].min() == today
    assert table["forecast"].min() > 45


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_export_round_trips_through_import(tmp_path, suffix):
    simulation = create_simulation()
    load = simulation.generate_load(TODAY).replace({"B1": "=B1"})[:3000]
    source = import_history(create_driver(tmp_path / "source"), load)
    source.import_file("peaks", simulation.generate_peaks())
    source.import_file("buses", simulation.generate_limits())
    destination = create_driver(tmp_path / "destination")
    for file_type in PEAK.file_types:
        content = exports.export_data(source.context, source.territory, file_type, None, suffix)
        destination.import_file(file_type.name, content)
        pd.testing.assert_frame_equal(
            destination.export_stored(file_type.name), source.export_stored(file_type.name)
        )


@pytest.mark.parametrize("file_type", PEAK.file_types, ids=lambda file_type: file_type.name)
def test_template_imports_every_row(driver, file_type):
    template = exports.export_template(file_type, use_labels=True)
    record = driver.import_file(file_type.name, template)
    assert record.report["rows"] == len(pd.read_csv(io.BytesIO(template)))


def test_buses_import_names_bus_whose_limit_is_removed(driver):
    driver.import_file("buses", "series_id,limit_mw\nA,10\nB,20\nC,\n")
    record = driver.import_file("buses", "series_id,limit_mw\nA,10\nB,\nC,\n")
    assert "no number: 1, such as “B”" in str(record.report)


@pytest.mark.parametrize(("file_type", "column"), [("buses", "limit_mw"), ("farms", "capacity_kw")])
def test_formula_error_does_not_clear_stored_attribute(driver, file_type, column):
    driver.import_file(file_type, f"series_id,{column}\nA,10\nB,20\n")
    error = assert_import_fails(driver, file_type, f"series_id,{column}\nA,10\nB,#REF!\n")
    assert error.code == "not_a_number"
    assert f"row 3, column “{column}”" in str(error)
