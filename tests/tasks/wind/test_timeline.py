"""What a wind forecast knows at each time, and how farms of different ages affect each other."""

import io
from contextlib import contextmanager
from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.services.exports import export_run
from app.tasks.wind.pages.forecast_charts import (
    build_farm_figure,
    build_fleet_figure,
    create_fleet_axis,
)
from app.tasks.wind.pages.layout import list_statistics
from app.tasks.wind.service import export_fleet_total, get_fleet_view
from app.tasks.wind.task import WIND, list_event_warnings
from app.ui.formatting import BLANK, format_amount
from tests.support.driver import create_driver
from tests.tasks.wind.helpers import NOW, create_simulation, import_farm, load_first_farm

HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)
TEST_DAY = date(2024, 8, 13)


@contextmanager
def use_local_time(time):
    with use_fixed_time(time.tz_localize("Asia/Shanghai").to_pydatetime()):
        yield


def forecast_fleet(driver, readings, **options):
    """Import `readings`, and return the `FleetView` of a 24-hour forecast."""
    driver.import_file("wind", readings)
    run, _ = driver.run_task(task=WIND, lead="24h", **options)
    return get_fleet_view(driver.context, run)


def lookup_vendor_forecast(driver, time, origin_time):
    farm = load_first_farm(driver)
    steps = [
        (value - pd.Timestamp(farm.to_times(0).item())) // HOUR for value in (time, origin_time)
    ]
    return farm.external_forecasts["vendor_forecast_kw"].lookup(*np.array(steps)[:, None]).item()


def test_backtest_ignores_forecasts_overwritten_by_measurements(driver):
    readings = create_simulation(day_count=12, step_minutes=60).build_readings()
    options = {"first_day": TEST_DAY, "last_day": TEST_DAY, "method": "vendor"}
    with use_local_time(NOW):
        import_farm(driver, readings)
    expected_run, expected = driver.run_task("backtest", WIND, **options)
    measured = readings.dropna()
    with use_local_time(NOW + HOUR / 4):
        driver.import_file("wind", measured.assign(vendor_forecast_kw=measured["power_kw"]))

    run, table = driver.run_task("backtest", WIND, **options)

    assert table.equals(expected)
    assert run.summary["vendor_rmse_pct"] == expected_run.summary["vendor_rmse_pct"]


def test_forecast_without_issue_time_is_known_from_its_import(driver):
    readings = create_simulation(day_count=5, step_minutes=60).build_readings()
    target = pd.DataFrame({"series_id": ["W1"], "time": NOW - 2 * HOUR})
    for hours_before, value_kw in ((20, 10_000), (10, 20_000), (1, 30_000)):
        with use_local_time(NOW - hours_before * HOUR):
            driver.import_file("wind", target.assign(vendor_forecast_kw=value_kw))
    driver.import_file("wind", readings[["series_id", "time", "power_kw"]])

    known_values = [
        lookup_vendor_forecast(driver, NOW - 2 * HOUR, NOW - hours_before * HOUR)
        for hours_before in (21, 20, 11, 10, 3)
    ]

    np.testing.assert_equal(known_values, [np.nan, 10_000, 10_000, 20_000, 20_000])


def test_hourly_forecast_is_interpolated_across_import_time(driver):
    readings = create_simulation(day_count=3, step_minutes=15).build_readings()
    readings.loc[readings["time"].dt.minute > 0, "vendor_forecast_kw"] = np.nan
    with use_local_time(NOW + HOUR / 12):
        view = forecast_fleet(driver, readings, method="vendor")
    assert view.loaded_run.table["vendor"].notna().all()


@pytest.mark.parametrize("has_issue_time", [False, True])
def test_history_without_issue_time_is_reported_as_optimistic(driver, has_issue_time):
    readings = create_simulation(day_count=8, step_minutes=60).build_readings()
    if has_issue_time:
        readings["issue_time"] = readings["time"].dt.normalize() - DAY

    record = driver.import_file("wind", readings)
    run, _ = driver.run_task("backtest", WIND, first_day=TEST_DAY, method="persistence")

    assert ("may be optimistic" in str(record.report["notes"])) != has_issue_time
    assert run.summary["may_be_optimistic"] == ([] if has_issue_time else ["W1"])


def build_vendor_schedule(power_by_hour):
    """Return a farm at zero power whose vendor forecast steps to each value at its hour ahead."""
    readings = create_simulation(day_count=3, step_minutes=60).build_readings()
    readings.loc[readings["time"] == NOW, "power_kw"] = 0
    for hour, power_kw in power_by_hour.items():
        readings.loc[readings["time"] >= NOW + hour * HOUR, "vendor_forecast_kw"] = power_kw
    return readings


def test_fleet_view_lists_only_ramps_that_have_not_ended(driver):
    driver.import_file("farms", create_simulation().build_farms())
    readings = build_vendor_schedule({0: 0, 2: 40_000, 6: 0, 18: 20_000})
    view = forecast_fleet(driver, readings, method="vendor")

    def list_changes(hours_later):
        with use_local_time(NOW + hours_later * HOUR):
            return sorted(ramp.change_kw for ramp in view.list_upcoming_ramps())

    assert list_changes(0) == [-40_000, 40_000]
    assert list_changes(4) == [-40_000, 20_000]
    assert list_changes(12) == [20_000]
    assert list_changes(21 * 24) == []


def test_event_warnings_are_in_time_order(driver):
    driver.import_file("farms", create_simulation().build_farms())
    readings = build_vendor_schedule({0: 0, 2: 20_000, 8: 30_000, 14: 40_000, 20: 0})
    view = forecast_fleet(driver, readings, method="vendor")
    with use_local_time(NOW):
        warnings = list_event_warnings([], view.list_upcoming_ramps()[::-1])
    assert [str(text).split(": ")[1] for _, text in warnings] == ["+20,000 kW.", "-40,000 kW."]


def test_headline_has_no_event_counts_after_forecast_expires(driver):
    readings = create_simulation(day_count=3, gale_in_hours=12).build_readings()
    view = forecast_fleet(driver, readings, method="vendor")

    with use_local_time(NOW):
        assert list_statistics(view)[1][0] == "1"
    with use_local_time(NOW + 21 * DAY):
        assert [statistic.value for statistic in list_statistics(view)[1:]] == [BLANK, BLANK]


@pytest.fixture(scope="module")
def live_readings():
    simulation = create_simulation(day_count=15, farm_count=2, step_minutes=60, gale_in_hours=12)
    return simulation.build_readings()


@pytest.fixture(scope="module")
def live_view(tmp_path_factory, live_readings):
    return forecast_fleet(create_driver(tmp_path_factory.mktemp("live")), live_readings)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_dead_farm_changes_no_other_farm(driver, live_readings, live_view, seed):
    rng = np.random.default_rng(seed)
    dead_farm = create_simulation(
        now=NOW - int(rng.integers(2, 40)) * DAY,
        # The longer history has a longer interval between validation targets.
        day_count=[10, 520][seed],
        step_minutes=60,
        gale_in_hours=int(rng.integers(6, 18)),
    )
    readings = pd.concat([live_readings, dead_farm.build_readings().assign(series_id="dead")])

    view = forecast_fleet(driver, readings)

    summary = view.loaded_run.summary
    expected_summary = live_view.loaded_run.summary
    assert summary.lagging_series == ["dead"]
    assert summary.ramps == expected_summary.ramps
    assert summary.cut_out_risks == expected_summary.cut_out_risks
    assert summary.uncalibrated_series == expected_summary.uncalibrated_series
    assert view.total_forecast.equals(live_view.total_forecast)
    for series_id in live_view.farms:
        farm_view = view.get_farm_view(series_id)
        expected_view = live_view.get_farm_view(series_id)
        assert farm_view.table.to_numpy().tolist() == expected_view.table.to_numpy().tolist()
        np.testing.assert_equal(
            farm_view.rmse_by_lead.to_numpy(), expected_view.rmse_by_lead.to_numpy()
        )


def test_dead_farm_does_not_change_default_backtest_period(driver, live_readings):
    driver.import_file("wind", live_readings)
    _, expected = driver.run_task("backtest", WIND, method="persistence")
    dead_farm = create_simulation(now=NOW - 20 * DAY, day_count=10, step_minutes=60)
    driver.import_file("wind", dead_farm.build_readings().assign(series_id="dead"))
    _, table = driver.run_task("backtest", WIND, method="persistence")
    pd.testing.assert_frame_equal(table, expected)


@pytest.mark.parametrize("seed", range(2))
def test_headline_charts_and_exports_agree(driver, live_readings, seed):
    rng = np.random.default_rng(seed)
    end_times = {"W1": NOW, "W2": NOW - int(rng.integers(4)) * HOUR}
    is_unread = live_readings["time"] > live_readings["series_id"].map(end_times)
    readings = live_readings.copy()
    readings.loc[is_unread, ["power_kw", "wind_ms", "wind_dir_deg"]] = np.nan
    view = forecast_fleet(driver, readings, method="vendor")
    rows, total = (
        pd.read_csv(io.BytesIO(content), parse_dates=["time"], index_col="time")
        for content in (
            export_run(driver.context, view.loaded_run.run, "csv"),
            export_fleet_total(view, "csv"),
        )
    )

    def get_plotted_forecast(figure):
        """Return the plotted MW in kW."""
        return 1000 * next(trace.y for trace in figure.data if trace.name == "Forecast")

    sums = rows["forecast"].groupby("time").sum()[total.index]
    assert total["forecast"].tolist() == pytest.approx(sums.tolist())
    fleet_figure = build_fleet_figure(view, create_fleet_axis(view))
    assert get_plotted_forecast(fleet_figure) == pytest.approx(sums.tolist(), abs=1)
    assert list_statistics(view)[0][0] == f"{format_amount(sums[NOW + 4 * HOUR] / 1000)} MW"
    for series_id, farm_rows in rows.groupby("series_id"):
        farm_view = view.get_farm_view(series_id)
        plotted = get_plotted_forecast(build_farm_figure(farm_view, farm_view.table.index[0], ""))
        assert plotted == pytest.approx(farm_rows["forecast"].tolist(), abs=1)


@pytest.mark.parametrize("seed", range(2))
def test_import_order_of_periods_does_not_change_forecast(driver, live_readings, live_view, seed):
    rng = np.random.default_rng(seed)
    times = live_readings["time"]
    boundaries = np.sort(rng.choice(times[times < NOW].unique()[1:], 4, replace=False))
    periods = [
        rows for _, rows in live_readings.groupby(np.searchsorted(boundaries, times, "right"))
    ]
    *earlier_indices, last_index = rng.permutation(len(periods))
    for index in earlier_indices:
        driver.import_file("wind", periods[index])

    view = forecast_fleet(driver, periods[last_index])

    pd.testing.assert_frame_equal(view.loaded_run.table, live_view.loaded_run.table)
    assert view.loaded_run.summary.ramps == live_view.loaded_run.summary.ramps


def test_headline_and_filing_day_follow_clock_after_readings_stop(driver):
    view = forecast_fleet(driver, create_simulation(day_count=5, step_minutes=60).build_readings())
    origin = view.total_forecast["time"].iloc[0] - HOUR
    with use_local_time(origin + 10 * HOUR):
        power, risks, _ = list_statistics(view)
        assert view.filing_day is None
    assert power[1] == f"forecast for {origin + 14 * HOUR:%m-%d %H:%M}"
    assert risks[2] == "in the next 14 hours"
