"""End-to-end imports of files in the layouts that metering systems and users produce."""

import pandas as pd
import pytest

from app.db import imports
from app.services import exports
from tests.ingest.helpers import build_workbook
from tests.support.driver import assert_import_fails, create_driver

LONG_ID = "3100000000000000019"
CELLS_CSV = f"cell_id,lon,lat,customers\n007,110.1,20.3,5\n{LONG_ID},110.11,20.3,6\n"


def import_and_get_notes(driver, file_type, text):
    report = driver.import_file(file_type, text).report
    return " ".join(note["en"] for note in report["notes"])


@pytest.mark.parametrize(
    "text",
    [
        "时间,一号(万千瓦),二号(MW),合计\n2024-09-06 23:45,0.1,2,3\n2024-09-06 24:00,0.3,4,7\n",
        "单位：kW\n日期,时刻,一号,二号\n20240906,23:45,1000,2000\n20240906,24:00,3000,4000\n",
        "bus,年,月,日,时,分,load\n,,,,,,kW\n二号,2024,9,7,0,0,4000\n一号,2024,9,7,0,0,3000\n"
        "一号,2024,9,6,23,45,1000\n二号,2024,9,6,23,45,2000\n",
    ],
)
def test_import_load_normalizes_series_columns_and_split_timestamps(driver, text):
    driver.import_file("load", text)
    rows = driver.export_stored("load")
    expected_times = list(pd.to_datetime(["2024-09-06 23:45", "2024-09-07 00:00"]))
    assert rows["series_id"].tolist() == ["一号", "一号", "二号", "二号"]
    assert rows["load_mw"].tolist() == pytest.approx([1, 3, 2, 4])
    assert rows["time"].tolist() == expected_times * 2


def test_import_wide_storm_counts_preserves_id_digits(driver):
    driver.import_file("cells", CELLS_CSV)
    driver.import_file("storm", f"cell_id,Soudelor,Megi\n007,1,2\n{LONG_ID},3,0\n", yes=True)
    assert driver.export_stored("storm").to_numpy().tolist() == [
        ["Soudelor", "007", 1],
        ["Soudelor", LONG_ID, 3],
        ["Megi", "007", 2],
        ["Megi", LONG_ID, 0],
    ]
    error = assert_import_fails(driver, "cells", CELLS_CSV.replace(LONG_ID, "3.1E+18"))
    assert "as text" in str(error)


def test_import_uses_last_duplicate_and_reports_counts(driver):
    text = CELLS_CSV + "007,110.1,20.3,5\n007,110.1,20.3,9\nTotal,,,25\n"
    report = driver.import_file("cells", text).report
    assert report["rows"] == 5
    assert report["identical"] == 1
    assert report["disagreeing"] == 1
    assert report["skipped"] == 1
    assert driver.export_stored("cells").set_index("cell_id")["customers"]["007"] == 9


def test_import_error_lists_row_numbers_by_code(driver):
    text = (
        "Title\n\ncell_id,lon,lat,customers\nA,110,20,many\n\nB,110,20,\nC,20,110,5\n"
        "D,110,20,few\nE,110,20,-4\nF,110,20,4"
    )
    errors = assert_import_fails(driver, "cells", text).get_details()["faults"]
    expected = {"not_a_number": [4, 8], "blank": [6], "swapped": [7], "out_of_range": [9]}
    assert {error["code"]: error["rows"] for error in errors} == expected


def test_import_reports_invalid_value_when_no_valid_reading_remains(driver):
    text = "farm,time,power\nF,2024-09-06 00:00,much\nF,2024-09-06 00:30,\n"
    assert assert_import_fails(driver, "wind", text).code == "not_a_number"


def test_import_reuses_corrections_and_answers_until_undone(driver):
    template = "bus,time,P\nA,{day}/02/2024 08:00,5000\n"
    first_import = driver.import_file(
        "load", template.format(day="01"), columns={"P": "load_mw:kW"}, answers={"dates": "dmy"}
    )
    second_import = driver.import_file("load", template.format(day="03").upper())
    rows = driver.export_stored("load")
    assert rows["load_mw"].tolist() == [5, 5]
    assert rows["time"].dt.day.tolist() == [1, 3]
    for record in (first_import, second_import):
        imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert assert_import_fails(driver, "load", template.format(day="01")).code == "dates"


def test_import_prompts_for_sheet_when_two_match(driver):
    header = ["cell_id", "lon", "lat", "customers"]
    workbook = build_workbook(
        {
            "说明": [["Notes"]],
            "North": [header, ["A", 110, 20, 5]],
            "South": [header, ["B", 110, 20, 6]],
        }
    )
    question = assert_import_fails(driver, "cells", workbook)
    assert list(question.choices) == ["说明", "North", "South"]
    driver.import_file("cells", workbook, answers={"sheet": "south"})
    assert driver.export_stored("cells")["cell_id"].tolist() == ["B"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_import_reads_short_chinese_header(driver, encoding):
    header = "id,经度,纬度,customers"
    rows = [f"{number},110.{number:03},20.3,5" for number in range(900)]
    driver.import_file("cells", "\n".join([header, *rows]).encode(encoding))
    assert driver.export_stored("cells")["lon"][1] == 110.001


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_file_type_templates_round_trip_through_export(tmp_path, suffix):
    source = create_driver(tmp_path / "source")
    target = create_driver(tmp_path / "target")
    # Import the cells first, because other file types refer to them.
    file_types = sorted(source.context.file_types, key=lambda file_type: file_type.name != "cells")
    for file_type in file_types:
        name = file_type.name
        if name == "meters" or not file_type.example:
            continue
        template = pd.DataFrame(file_type.example)
        if name in ("cells", "buses"):
            template = template.assign(name="=1+1")
        source.import_file(name, template, yes=True)
        exported = exports.export_data(source.context, source.territory, file_type, None, suffix)
        target.import_file(name, exported, yes=True)
        pd.testing.assert_frame_equal(
            target.export_stored(name), source.export_stored(name), check_like=True
        )


def test_import_infers_decimal_mark_from_coordinates(driver):
    text = "farm\tcapacity_kw\tlon\tlat\n\t-\t-\t-\nA\t1,500\t110,151\t20,311\n"
    driver.import_file("farms", text)
    assert driver.export_stored("farms").loc[0, ["capacity_kw", "lon"]].tolist() == [1.5, 110.151]


def test_import_prompts_for_ambiguous_decimal_mark(driver):
    text = "bus;limit_mw\nA;1,204\n"
    assert assert_import_fails(driver, "buses", text).code == "decimal"
    assert assert_import_fails(driver, "buses", "bus;limit_mw\nA;1.204\nB;980\n").code == "decimal"
    for answer, expected_mw in {"point": 1204, "comma": 1.204}.items():
        driver.import_file("buses", text, answers={"decimal": answer})
        assert driver.export_stored("buses")["limit_mw"].tolist() == [expected_mw]


def test_import_scales_spreadsheet_fractions_to_percent(driver):
    workbook = build_workbook({"天气": [["日期", "湿度"], ["2024-09-06", 0.72], ["2024-09-07", 1]]})
    driver.import_file("weather", workbook)
    assert driver.export_stored("weather")["rh_pct"].tolist() == [72, 100]


def test_import_weather_parses_named_values_and_sentinels(driver):
    text = "日期,最低气温,降水量,湿度\n2024-01-06,零下2℃,微量,999999\n2024-01-07,-99.9,32766,70\n"
    driver.import_file("weather", text)
    weather = driver.export_stored("weather")[["tmin_c", "rain_mm", "rh_pct"]].fillna(-1)
    assert weather.to_numpy().tolist() == [[-2, 0, -1], [-1, -1, 70]]


def test_import_parses_sexagesimal_angles_and_textual_winds(driver):
    cells_text = "id,name,lon,lat,customers\n1,A,110°18′36″,20,5\n2,Total,110.32,20,5\n"
    storm_text = "storm,cell_id,风速,风向\nA,1,13级(38m/s),东北风\nA,2,每秒30公尺,NNW\n"
    driver.import_file("cells", cells_text)
    driver.import_file("storm", storm_text)
    assert driver.export_stored("cells")["lon"].tolist() == [110.31, 110.32]
    winds = driver.export_stored("storm")[["max_wind_ms", "wind_dir_deg"]]
    assert winds.to_numpy().tolist() == [[38, 45], [30, 337.5]]


def test_import_report_names_site_outside_all_cells(driver):
    driver.import_file("cells", CELLS_CSV)
    text = "name,lon,lat\nNear,110.1,20.3\nTypo,112.1,20.3\n"
    assert "no risk shown: 1, such as “Typo”" in import_and_get_notes(driver, "sites", text)


def test_import_report_names_new_series(driver):
    def import_reading(series_id):
        text = f"bus,time,load\n{series_id},2024-09-06 08:00,5\n"
        return import_and_get_notes(driver, "load", text)

    assert "New here" not in import_reading("Area1")
    assert "New here" not in import_reading("area1")
    assert "New here: 1, such as “Aera1”" in import_reading("Aera1")
