"""Zones, interval labels, numbered periods and days of 23 and 25 hours."""

import io

import pandas as pd
import pytest
import xlsxwriter

from app.db import imports
from app.tasks.load.importers.readings import LOAD_FILE
from app.tasks.load.importers.weather import WEATHER_FILE
from app.tasks.storms.importers.tickets import TICKETS_FILE
from app.tasks.storms.importers.track import TRACK_FILE
from tests.ingest.parsing import assert_file_fails, format_times, parse_file
from tests.support.driver import assert_import_fails

NEW_YORK = "America/New_York"
LONDON = "Europe/London"


def build_numbered_rows(header, day, numbers):
    return f"Date,{header},Load\n" + "".join(f"{day},{number},1\n" for number in numbers)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time_utc,load\n2024-07-15 12:00,1", "07-15 08:00"),
        ("Timestamp (GMT+8),load\n2024-07-15 12:00,1", "07-15 00:00"),
        ("时间（北京时间）,load\n2024-07-15 12:00,1", "07-15 00:00"),
        ("Time [Asia/Tokyo],load\n2024-07-15 12:00,1", "07-14 23:00"),
        ("Time (UTC+05:30),load\n2024-07-15 12:00,1", "07-15 02:30"),
        ("Time (CET/CEST),load\n2024-07-15 12:00,1", "07-15 06:00"),
        ("Time (PDT),load\n2024-07-15 12:00,1", "07-15 15:00"),
        ("Time (CT),load\n2024-07-15 12:00,1", "07-15 13:00"),
        ("Time (EST),load\n2024-01-15 12:00,1", "01-15 12:00"),
        ("Local Standard Time,load\n2024-07-15 12:00,1", "07-15 13:00"),
        ("Date,Hour (UTC),load\n2024-07-15,12,1", "07-15 08:00"),
        ("Date (UTC),Time,load\n2024-07-15,1230,1", "07-15 08:30"),
        ("time,load\nUTC,MW\n2024-07-15 12:00,1", "07-15 08:00"),
        ("All times are in UTC-7\ntime,load\n2024-07-15 12:00,1", "07-15 15:00"),
        ("time,load\n2024-07-15 12:00,1\nNote: times are UTC", "07-15 08:00"),
        ("PT ratio report\ntime,load\n2024-07-15 12:00,1", "07-15 12:00"),
        ("time,Time Zone,load\n2024-07-15 12:00,EST,1", "07-15 13:00"),
        ("time,load\n2024-07-15 12:00 CDT,1", "07-15 13:00"),
        ("time,load\n2024-07-15 12:00 CST,1", "07-15 14:00"),
        ("time,load\n2024-07-15T23:00:00+00:00,1", "07-15 19:00"),
        ("time,load\n2024-07-15T04:00:00-05:00,1", "07-15 05:00"),
        ("time,load\n2024-07-15 04:00:00-05:00,1", "07-15 05:00"),
        ("time,load\n2024-07-15T00:00Z,1", "07-14 20:00"),
        ("time,load\n2024-07-15T12:00Z/2024-07-15T13:00Z,1", "07-15 08:00"),
        ("time,load\n2024-07-15 23:45~2024-07-16 00:00,1", "07-15 23:45"),
        ("time,load\n15/07/2024 12:00:00 (CEST) - 15/07/2024 12:15:00 (CEST),1", "07-15 06:00"),
        ("Time (dd/mm/yyyy hh:mm),load\n01/02/2024 12:00,1", "02-01 12:00"),
        ("Local time,UTC time,load\n2024-07-15 08:00,2024-07-15 12:00,1", "07-15 08:00"),
        ("Interval End,Interval Start,load\n2024-07-15 08:15,2024-07-15 08:00,1", "07-15 08:00"),
        ("日期,结束时间,开始时间,load\n2024-07-15,08:15,08:00,1", "07-15 08:00"),
        ("Date,HE,load\n2024-07-15,8,1", "07-15 07:00"),
        ("Date,Hour Ending,load\n2024-07-15,24:00,1", "07-15 23:00"),
    ],
)
def test_stated_zone_and_label_are_applied(text, expected):
    assert format_times(parse_file(LOAD_FILE, text, NEW_YORK)) == [expected]


@pytest.mark.parametrize(
    ("header", "value", "answer", "expected"),
    [
        ("Time (EST)", "2024-07-15 12:00", "UTC-5", "07-15 13:00"),
        ("Time (Kyiv)", "2024-07-15 12:00", "europe/kyiv", "07-15 05:00"),
        ("time", "2024-07-15 12:00 NPT", "UTC+5:45", "07-15 02:15"),
        ("time", "2024-03-10 02:30", "UTC-5", "03-10 03:30"),
    ],
)
def test_unclear_zone_is_a_question(header, value, answer, expected):
    text = f"{header},load\n{value},1"
    question = assert_file_fails(LOAD_FILE, text, NEW_YORK)
    assert question.code == "timezone"
    assert "--timezone" in str(question)
    assert format_times(parse_file(LOAD_FILE, text, NEW_YORK, timezone=answer)) == [expected]


@pytest.mark.parametrize(
    "answers",
    [{"timezone": "Mars"}, {"timezone": "UTC+99"}, {"timezone": "../etc"}, {"step": "7min"}],
)
def test_invalid_time_option_is_rejected(answers):
    text = "Hour Ending,load\n2024-07-15 12:00,1"
    assert assert_file_fails(LOAD_FILE, text, **answers).code == "bad_answer"


def test_invalid_date_does_not_hide_time_of_day():
    text = "Date,Time,A,B\n2024-07-15,08:00,1,2\nEnd of report,,,"
    assert format_times(parse_file(LOAD_FILE, text)) == ["07-15 08:00"] * 2


def test_zone_applies_to_each_time_column_separately():
    text = "cell_id,Time off (UTC),Time on\nA,2024-09-06 00:00,2024-09-06 09:00"
    frame = parse_file(TICKETS_FILE, text)
    assert format_times(frame, "time_off") == ["09-06 08:00"]
    assert format_times(frame, "time_on") == ["09-06 09:00"]


@pytest.mark.parametrize("suffix", ["", " 00:00:00", "T00:00:00Z"])
def test_daily_rows_are_never_shifted(suffix):
    text = f"date,tmax_c\n2024-07-15{suffix},35\n2024-07-16{suffix},36"
    frame = parse_file(WEATHER_FILE, text, NEW_YORK, timezone="UTC", time_label="end")
    assert format_times(frame) == ["07-15 00:00", "07-16 00:00"]


def test_daily_fixes_at_midnight_are_converted():
    text = "time (UTC),lon,lat,pressure\n2024-09-05 00:00,115,19,940\n2024-09-06 00:00,112,20,930"
    assert format_times(parse_file(TRACK_FILE, text)) == ["09-05 08:00", "09-06 08:00"]


@pytest.mark.parametrize(
    ("header", "day", "numbers", "expected_hours"),
    [
        ("Hour", "2024-03-10", range(1, 24), [0, 1, *range(3, 24)]),
        ("Hour", "2024-03-10", [1, 2, *range(4, 25)], [0, 1, *range(3, 24)]),
        ("Hour Ending", "2024-03-10", [1, *range(3, 25)], [0, 1, *range(3, 24)]),
        ("Hour", "2024-03-10", [0, 1, *range(3, 24)], [0, 1, *range(3, 24)]),
        ("Period", "2024-03-10", range(1, 24), [0, 1, *range(3, 24)]),
        ("Hour", "2024-11-03", range(1, 26), [0, 1, *range(1, 24)]),
        ("HE", "2024-11-03", [1, 2, *range(2, 25)], [0, 1, *range(1, 24)]),
        ("HE", "2024-11-03", [1, 1, *range(2, 25)], [0, 1, *range(1, 24)]),
        ("HE", "2024-11-03", [1, 2, 25, *range(3, 25)], [0, 1, *range(1, 24)]),
        ("Period", "2024-11-03", range(25), [0, 1, *range(1, 24)]),
    ],
)
def test_transition_day_has_each_local_hour(header, day, numbers, expected_hours):
    frame = parse_file(LOAD_FILE, build_numbered_rows(header, day, numbers), NEW_YORK)
    assert frame["time"].dt.hour.tolist() == expected_hours
    assert set(frame["time"].dt.strftime("%Y-%m-%d")) == {day}


def test_wide_file_has_columns_for_the_25th_hour():
    headers = ",".join(f"SP{number}" for number in range(1, 51))
    text = f"Date,{headers}\n2024-10-26{',1' * 48},,\n2024-10-27{',2' * 50}"
    frame = parse_file(LOAD_FILE, text, LONDON)
    assert format_times(frame[frame["is_second"]]) == ["10-27 01:00", "10-27 01:30"]
    assert format_times(frame)[-1] == "10-27 23:30"


def test_period_after_the_end_of_its_day_is_invalid():
    text = build_numbered_rows("Period", "2024-07-15", [1, 49])
    error = assert_file_fails(LOAD_FILE, text, LONDON, step="30min")
    assert error.code == "not_a_time"
    assert "row 3" in str(error)


def test_partial_day_of_periods_asks_for_step():
    text = build_numbered_rows("Period", "2024-07-15", [1, 2, 3])
    assert "--step" in str(assert_file_fails(LOAD_FILE, text))
    assert format_times(parse_file(LOAD_FILE, text, step="1h"))[-1] == "07-15 02:00"


def test_wide_file_may_hold_part_of_a_day():
    clocks = parse_file(LOAD_FILE, "Date,8:00,8:15\n2024-07-15,1,2")
    periods = parse_file(LOAD_FILE, "Date,P1,P2\n2024-07-15,1,2", step="30min")
    assert format_times(clocks) == ["07-15 08:00", "07-15 08:15"]
    assert format_times(periods) == ["07-15 00:00", "07-15 00:30"]


def test_numbered_buses_at_midnight_are_not_periods():
    headers = ",".join(f"B{number}" for number in range(1, 25))
    frame = parse_file(LOAD_FILE, f"time,{headers}\n2024-07-15 00:00{',1' * 24}")
    assert frame["series_id"].nunique() == 24


def test_workbook_with_24_00_in_clock_format_marks_ends():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as workbook:
        clock_format = workbook.add_format({"num_format": "h:mm"})
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["日期", "2024-07-15"])
        sheet.write_row(0, 1, [number / 96 for number in range(1, 97)], clock_format)
        sheet.write_row(1, 1, range(1, 97))
    frame = parse_file(LOAD_FILE, output.getvalue())
    assert frame["time"].tolist() == list(pd.date_range("2024-07-15", periods=96, freq="15min"))


def test_long_file_whose_day_ends_with_0_00_marks_ends():
    clocks = [f"{hour % 24}:00" for hour in range(1, 25)]
    frame = parse_file(LOAD_FILE, build_numbered_rows("Time", "2024-07-15", clocks))
    assert frame["time"].tolist() == list(pd.date_range("2024-07-15", periods=24, freq="h"))


def test_weather_observation_at_hour_24_is_not_shifted():
    text = "date,hour,temp\n" + "".join(f"2024-07-15,{hour},30\n" for hour in range(1, 25))
    times = format_times(parse_file(WEATHER_FILE, text))
    assert (times[0], times[-1]) == ("07-15 01:00", "07-16 00:00")


def test_series_with_different_steps_and_end_labels_ask_for_step():
    rows = [f"A,2024-07-15 8:{minute:02},1" for minute in (0, 15, 30, 45)]
    rows += [f"B,2024-07-15 {hour}:00,1" for hour in (7, 8, 9)]
    question = assert_file_fails(LOAD_FILE, "\n".join(["bus,Interval End,load", *rows]))
    assert question.code == "step"
    assert "row 6" in str(question)


@pytest.mark.parametrize("batch_size", [None, 2, 3])
@pytest.mark.parametrize("zone", ["UTC", NEW_YORK])
def test_end_labels_in_repeated_hour_keep_their_order(zone, batch_size):
    clocks = ["0:30", "1:00", "1:30", "1:00", "1:30", "2:00", "2:30"]
    text = build_numbered_rows("Interval End (ET)", "2024-11-03", clocks)
    frame = parse_file(LOAD_FILE, text, zone, batch_size=batch_size)
    times = frame["time"].dt.tz_localize(zone, ambiguous=~frame["is_second"].to_numpy())
    assert times.tolist() == list(pd.date_range("2024-11-03 04:00Z", periods=7, freq="30min"))


def test_later_batch_settles_date_order():
    text = "time,load\n" + "".join(f"{day:02}/02/2024 08:00,1\n" for day in range(1, 15))
    assert format_times(parse_file(LOAD_FILE, text, batch_size=3))[0] == "02-01 08:00"


def test_next_file_inherits_label_until_import_is_undone(driver):
    clocks = [f"{hour}:00" for hour in range(1, 25)]
    first = driver.import_file(
        "load", build_numbered_rows("Time", "2024-07-15", clocks), subject="A"
    )
    partial_day = build_numbered_rows("Time", "2024-07-16", ["1:00"])
    second = driver.import_file("load", partial_day, subject="A")
    assert format_times(driver.export_stored("load"))[-1] == "07-16 00:00"
    for record in (first, second):
        imports.undo_import(driver.context.db, driver.territory.id, record.id)
    driver.import_file("load", partial_day, subject="A")
    assert format_times(driver.export_stored("load")) == ["07-16 01:00"]


def test_title_zone_overrides_saved_zone(driver):
    template = "bus,time,load\nA,2024-07-15 {hour}:00,1"
    driver.import_file("load", template.format(hour=1), answers={"timezone": "UTC"})
    driver.import_file("load", template.format(hour=2))
    driver.import_file("load", "北京时间\n" + template.format(hour=11))
    assert driver.export_stored("load")["time"].dt.hour.tolist() == [9, 10, 11]


def test_export_is_not_converted_with_saved_zone(driver):
    text = "series_id,time,load_mw\nA,2024-07-15 01:00,1"
    driver.import_file("load", text, answers={"timezone": "UTC"})
    driver.import_file("load", driver.export_stored("load"))
    assert format_times(driver.export_stored("load")) == ["07-15 09:00"]


def test_stored_series_gives_step_of_periods(driver):
    driver.import_file("load", "bus,time,load\nA,2024-07-15 23:00,1\nA,2024-07-15 23:30,1")
    text = build_numbered_rows("Period", "2024-07-16", [1, 2])
    assert assert_import_fails(driver, "load", text, subject="B").code == "step"
    driver.import_file("load", text, subject="a")
    assert format_times(driver.export_stored("load"))[-1] == "07-16 00:30"
