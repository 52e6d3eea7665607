"""A territory's calendar overrides, from the API and the CLI to the forecast."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.db.territories import get_territory
from app.services.calendars import CalendarOverrides, build_calendar, describe_calendar
from app.services.current_forecast import StaleReason, get_current_forecast
from app.tasks.load.task import PEAK
from app.tasks.wind.task import WIND
from app.timeseries.day_arrays import to_day_number
from tests.support.driver import create_driver
from tests.support.harness import run_cli_json
from tests.support.web_client import open_api_client
from tests.tasks.load.helpers import create_simulation

FUTURE_YEAR = 2048
"""Too distant for any release of `holidays` to have its make-up workdays."""


def save_overrides(driver, **dates):
    """Save the overrides, and return a driver with the reloaded territory."""
    db = driver.context.db
    CalendarOverrides(**dates).save(db, driver.territory)
    return replace(driver, territory=get_territory(db, driver.territory.id))


def test_overrides_change_day_types(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver = save_overrides(driver, holidays=["2028-10-06"], workdays=["2028-10-08", "2028-10-02"])
    first_day = int(to_day_number(date(2028, 10, 2)))

    calendar = build_calendar(driver.territory, range(first_day, first_day + 7))

    day_types = calendar.table["type"].iloc[[0, 4, 5, 6]].tolist()
    assert day_types == ["workday", "holiday", "weekend", "make_up"]
    assert calendar.get_holiday_names()[first_day + 4] == "Holiday"
    assert first_day not in calendar.get_holiday_names()


def test_changed_calendar_makes_load_forecast_stale_and_changes_next(driver):
    driver.import_file("peaks", create_simulation(bus_count=1).generate_peaks())
    _, original = driver.run_task(task=PEAK)
    wind_digest = WIND.open_data(driver.snapshot).compute_digest("")

    driver = save_overrides(driver, workdays=["2024-08-18"])

    def get_stale_reason():
        return get_current_forecast(driver.context, driver.snapshot, PEAK).stale_reason

    assert get_stale_reason() == StaleReason.DATA_CHANGED
    assert WIND.open_data(driver.snapshot).compute_digest("") == wind_digest
    _, table = driver.run_task(task=PEAK)
    assert get_stale_reason() is None
    is_sunday = table["time"] == pd.Timestamp("2024-08-18")
    assert table["forecast"][is_sunday].item() > 1.03 * original["forecast"][is_sunday].item()


def test_run_is_explained_with_calendar_that_it_was_made_with(driver):
    driver.import_file("peaks", create_simulation(bus_count=1).generate_peaks())
    first_forecast = driver.run_task(task=PEAK)
    driver = save_overrides(driver, workdays=["2024-08-18"])
    second_forecast = driver.run_task(task=PEAK)

    driver = save_overrides(driver, holidays=["2024-08-16"])

    for run, table in (first_forecast, second_forecast):
        totals = driver.load_run(run).explain(slice(None)).total
        assert totals == pytest.approx(table["forecast"].to_numpy(), abs=1e-3)


@pytest.mark.parametrize(
    ("country", "today", "expected_years"),
    [
        ("CN", "2024-06-01", []),
        ("CN", f"{FUTURE_YEAR}-06-01", [FUTURE_YEAR]),
        ("CN", f"{FUTURE_YEAR}-12-15", [FUTURE_YEAR, FUTURE_YEAR + 1]),
        ("DE", f"{FUTURE_YEAR}-06-01", []),
    ],
)
def test_describe_calendar_lists_incomplete_years(tmp_path, country, today, expected_years):
    driver = create_driver(tmp_path, country=country)
    with use_fixed_time(datetime.fromisoformat(today).replace(tzinfo=UTC)):
        calendar = describe_calendar(driver.context.db, driver.territory.id)
    assert calendar.incomplete_years == expected_years


def test_load_import_reports_incomplete_year_until_workday_is_added(driver):
    content = f"series_id,time,load_mw\nA,{FUTURE_YEAR}-01-10 08:00,5\n"
    notice = f"make-up workdays of {FUTURE_YEAR} are unknown"
    with use_fixed_time(datetime(FUTURE_YEAR, 1, 11, tzinfo=UTC)):
        assert notice in str(driver.import_file("load", content).report["notes"])
        driver = save_overrides(driver, workdays=[f"{FUTURE_YEAR}-02-09"])
        assert notice not in str(driver.import_file("load", content).report["notes"])


def test_api_stores_sorted_dates_and_rejects_conflict(driver):
    with open_api_client(driver) as client:
        client.put("/calendar", json={"holidays": ["2028-01-27", "2028-01-26", "2028-01-26"]})
        conflict = {"holidays": ["2028-01-23"], "workdays": ["2028-01-23"]}
        assert client.put("/calendar", json=conflict).json()["code"] == "bad_calendar"
        assert client.get("/calendar").json()["holidays"] == ["2028-01-26", "2028-01-27"]


@pytest.mark.server
def test_cli_edits_single_dates(tmp_path):
    save_overrides(create_driver(tmp_path), holidays=["2028-01-23", "2028-01-26", "2028-01-27"])
    options = ("--workday", "2028-01-23", "--remove", "2028-01-26")

    calendar = run_cli_json(tmp_path, "territory", "calendar", "Test", *options)

    assert calendar["holidays"] == ["2028-01-27"]
    assert calendar["workdays"] == ["2028-01-23"]
