import pytest

from app.timeseries.calendar import NO_FESTIVAL_OFFSET, Calendar
from app.timeseries.day_arrays import to_day_number


def get_calendar_row(country, date, subdivision=None):
    day = int(to_day_number(date))
    return Calendar(country, subdivision, "Asia/Shanghai", range(day, day + 1)).table.iloc[0]


def test_calendar_marks_make_up_workday():
    row = get_calendar_row("CN", "2019-04-28")
    assert row["type"] == "make_up"
    assert not row["off"]


def test_calendar_gives_length_of_break_and_index_in_it():
    row = get_calendar_row("CN", "2019-05-04")
    assert row["break_days"] == 4
    assert row["into_break"] == 3


@pytest.mark.parametrize(
    ("country", "date", "expected"),
    [("CN", "2014-01-28", -3), ("TW", "2016-02-10", 2), ("AU", "2022-02-01", NO_FESTIVAL_OFFSET)],
)
def test_calendar_counts_days_from_spring_festival(country, date, expected):
    assert get_calendar_row(country, date)["from_spring_festival"] == expected


def test_calendar_includes_subdivision_holidays():
    assert get_calendar_row("AU", "2022-10-03", "NSW")["type"] == "holiday"


def test_calendar_marks_workday_in_country_without_that_holiday():
    assert get_calendar_row("AQ", "2022-10-03")["type"] == "workday"
