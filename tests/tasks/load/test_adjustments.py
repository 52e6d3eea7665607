"""Creating, applying and withdrawing adjustments."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from app.core.errors import AppError
from app.db import runs
from app.tasks.load import adjustments
from app.tasks.load.issued_forecasts import list_adjustments
from app.tasks.load.schemas import AdjustmentCreate
from app.tasks.load.task import LOAD
from tests.support.driver import create_driver
from tests.tasks.load.helpers import (
    TODAY,
    create_adjustment,
    create_simulation,
    export_table,
    issue_forecasts,
    load_forecasts,
    use_local_time,
)

SIMULATION = create_simulation(day_count=21)
TOMORROW = pd.Timestamp("2024-08-15")


@pytest.fixture
def driver(driver):
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    return driver


@pytest.fixture
def database_driver(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    driver.import_file("load", SIMULATION.generate_load(TODAY))
    return driver


def export_tomorrow(driver, run):
    table = export_table(driver, run, day=TOMORROW.date())
    return table[table["series_id"] == "B1"].set_index("time")["forecast"]


def assert_refused(expected_code, function, *arguments):
    with pytest.raises(AppError) as exception_info:
        function(*arguments)
    assert exception_info.value.code == expected_code


@pytest.mark.parametrize(
    ("text", "expected_mw"),
    [("1,500", 1500), ("-1,500.5", -1500.5), ("１，５００", 1500), (" +2.5 ", 2.5), ("−3", -3)],
)
def test_parse_change_reads_thousands_separators(text, expected_mw):
    assert adjustments.parse_change(text) == (expected_mw, False)
    assert adjustments.parse_change(f"{text}％") == (expected_mw, True)


@pytest.mark.parametrize("text", ["", "-", "1,5", "0,500", "1.500,5", "nan", "1e999", "5 kW", "%"])
def test_parse_change_rejects_invalid_or_ambiguous_text(text):
    assert_refused("no_change", adjustments.parse_change, text)


def test_concurrent_submissions_with_one_key_store_once(database_driver):
    forecasts = load_forecasts(database_driver)
    request = AdjustmentCreate(
        series="B1", start="2024-08-15", end="2024-08-16", change_mw=5, reason="Event"
    )
    with ThreadPoolExecutor() as executor:
        list(
            executor.map(lambda key: adjustments.submit_adjustment(forecasts, request, key), "aaa")
        )
    assert len(list_adjustments(database_driver.snapshot)) == 1


def test_adjustments_that_make_forecast_negative_are_refused(driver):
    curve = export_tomorrow(driver, issue_forecasts(driver).curve.run)
    arguments = (driver, "2024-08-15", "2024-08-16")
    assert_refused("below_zero", create_adjustment, *arguments, -1.01 * curve.min())
    create_adjustment(*arguments, -0.6 * curve.min())
    assert_refused("below_zero", create_adjustment, *arguments, -0.6 * curve.min())


def test_adjustment_beyond_forecast_is_checked_against_recent_load(driver):
    assert_refused("below_zero", create_adjustment, driver, "2024-10-01", "2024-10-02", -100)


def test_bus_with_reverse_flow_may_be_adjusted_below_zero(driver):
    create_adjustment(driver, "2024-08-15", "2024-08-16", -100, series="B3")
    assert load_forecasts(driver).issued.adjustments[0].change == -100


def test_withdrawing_an_increase_leaves_no_negative_load(driver):
    forecasts = issue_forecasts(driver)
    increase = create_adjustment(driver, "2024-08-15", "2024-08-16", 100)
    create_adjustment(driver, "2024-08-15", "2024-08-16", -100)
    adjustments.withdraw_adjustment(driver.snapshot, increase.id)
    assert export_tomorrow(driver, forecasts.curve.run).tolist() == [0] * 24


def test_daily_peak_is_maximum_of_curve_with_own_interval_width(driver):
    driver.import_file("weather", SIMULATION.weather)
    forecasts = issue_forecasts(driver)
    maxima = export_table(driver, forecasts.curve.run).set_index("time").groupby("series_id")
    maxima = maxima["forecast"].resample("D").max().to_numpy()
    stored = runs.read_result(driver.context.db, forecasts.peak.run)
    peaks = forecasts.issued.finalize_table(forecasts.peak.run, stored)
    assert stored["forecast"].tolist() != maxima.tolist()
    assert peaks["forecast"].tolist() == maxima.tolist()
    widths = [(table["high"] - table["forecast"]).tolist() for table in (peaks, stored)]
    assert widths[0] == pytest.approx(widths[1], abs=1e-3)

    curve_view, peak_view = (forecasts.get_series_view("B1", name) for name in ("load", "peak"))
    scenario = curve_view.forecast_scenario(6).set_index("time")["forecast"].resample("D").max()
    assert peak_view.forecast_scenario(6)["forecast"].tolist() == pytest.approx(scenario.tolist())
    assert scenario.tolist() != peak_view.table["forecast"].tolist()


def test_daily_peak_follows_maximum_of_adjusted_curve(driver):
    forecasts = issue_forecasts(driver)
    curve = export_tomorrow(driver, forecasts.curve.run)
    for start, hour_count, change_mw in [(TOMORROW, 2, 60), (curve.idxmax(), 1, -15)]:
        end = start + pd.Timedelta(hours=hour_count)
        adjustment = create_adjustment(driver, start, end, change_mw)
        curve_maximum = export_tomorrow(driver, forecasts.curve.run).max()
        peak_mw = export_tomorrow(driver, forecasts.peak.run).item()
        assert curve_maximum != curve.max()
        assert peak_mw == curve_maximum
        adjustments.withdraw_adjustment(driver.snapshot, adjustment.id)


def test_adjustment_is_not_added_to_readings(driver):
    create_adjustment(driver, "2024-08-14", "2024-08-15", 5)
    morning = SIMULATION.generate_load(pd.Timestamp("2024-08-14 09:00")).query(
        "time >= '2024-08-14'"
    )
    driver.import_file("load", morning)
    rows = export_table(driver, issue_forecasts(driver).curve.run).merge(morning)
    assert rows["forecast"].tolist() == rows["load_mw"].tolist()


@pytest.mark.parametrize("last_reading_hour", [0, 9])
def test_withdrawing_a_begun_adjustment_ends_it_now(database_driver, last_reading_hour):
    driver = database_driver
    adjustment = create_adjustment(driver, "2024-08-14 06:00", "2024-08-18", 5)
    load = SIMULATION.generate_load(pd.Timestamp(TODAY).replace(hour=last_reading_hour + 1))
    driver.import_file("load", load.query("time >= '2024-08-14'"))
    with use_local_time("2024-08-14 10:20"):
        adjustments.withdraw_adjustment(driver.snapshot, adjustment.id)
    (stored,) = list_adjustments(driver.snapshot)
    assert (stored.start, stored.end) == (adjustment.start, pd.Timestamp("2024-08-14 10:20"))


def test_past_days_cannot_be_adjusted_after_importing_todays_peak(tmp_path):
    driver = create_driver(tmp_path / "peaks")
    with use_local_time("2024-08-13 10:00"):
        driver.import_file("peaks", SIMULATION.generate_peaks())
        assert_refused("already_read", create_adjustment, driver, "2024-08-06", "2024-08-07", 5)
        create_adjustment(driver, "2024-08-13 12:00", "2024-08-14", 5)


def test_percentage_applies_to_many_series_from_quarter_hour(tmp_path):
    driver = create_driver(tmp_path / "quarter hours")
    driver.import_file("load", create_simulation(day_count=9, step_minutes=15).generate_load(TODAY))
    run, stored = driver.run_task(task=LOAD, method="persistence")
    start = TOMORROW + pd.Timedelta("08:15:00")
    end = TOMORROW + pd.Timedelta("09:45:00")

    def create(**fields):
        request = AdjustmentCreate(start=start, end=end, reason="Shutdown", **fields)
        return adjustments.create_adjustments(load_forecasts(driver), request)

    assert_refused("too_much", lambda: create(series="B1", change_pct=-101))
    assert_refused("no_change", lambda: create(series="B1", change_pct=5, change_mw=5))
    assert_refused("unknown_series", lambda: create(series=["B1", "B9"], change_pct=5))
    assert list_adjustments(driver.snapshot) == []

    first, _ = create(series=["B1", "b2", "B2"], change_pct=-40)
    create(series="B1", change_mw=2)
    table = export_table(driver, run)
    is_affected = stored["time"].between(start, end, "left") & (stored["series_id"] != "B3")
    assert is_affected.sum() == 12
    for name in ("forecast", "low", "high"):
        expected = stored[name].mask(
            is_affected, 0.6 * stored[name] + 2 * (stored["series_id"] == "B1")
        )
        assert table[name].tolist() == pytest.approx(expected.tolist(), abs=1e-3)

    adjustments.withdraw_adjustment(driver.snapshot, first.id)
    assert [adjustment.change for adjustment in list_adjustments(driver.snapshot)] == [2]
