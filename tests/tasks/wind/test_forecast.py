"""Wind forecasts and backtests, run through the service layer on simulated farms."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from app.core.errors import AppError
from app.core.parameters import BacktestParameters
from app.services.forecasting import describe_run
from app.tasks.wind.forecast import summarize_backtest
from app.tasks.wind.intervals import aggregate_forecasts
from app.tasks.wind.service import get_wind_forecast
from app.tasks.wind.task import WIND
from tests.support.driver import create_driver
from tests.tasks.wind.helpers import NOW, create_simulation, import_farm

CAPACITY_KW = 48_000
HOUR = pd.Timedelta(hours=1)
TEST_DAY = date(2024, 8, 12)


def run_forecast(driver, readings=None, **options):
    """Import the simulated farm with `readings`, and return its forecast's run and table."""
    return import_farm(driver, readings).run_task(task=WIND, **options)


def backtest_test_day(driver, **options):
    """Backtest `TEST_DAY`, and return the table indexed by time."""
    _, table = driver.run_task("backtest", WIND, first_day=TEST_DAY, last_day=TEST_DAY, **options)
    return table.set_index("time")


def forecast_storm(driver, wind_ms, duration_hours):
    """Forecast full power with `wind_ms` from 10 hours ahead. Return the summary and those rows."""
    readings = create_simulation().build_readings()
    assert readings["nwp_wind_ms"].max() < 25, "the history must contain no cut-out"
    readings.loc[readings["time"] > NOW, ["nwp_wind_ms", "vendor_forecast_kw"]] = 14, CAPACITY_KW
    storm_start = NOW + 10 * HOUR
    is_storm = readings["time"].between(storm_start, storm_start + duration_hours * HOUR)
    readings.loc[is_storm, "nwp_wind_ms"] = wind_ms
    run, table = run_forecast(driver, readings, lead="24h")
    assert table.eval(f"0 <= low <= forecast <= high <= {CAPACITY_KW}").all()
    return run.summary, table[table["time"].isin(readings["time"][is_storm])]


@pytest.mark.slow
def test_backtest_improves_with_every_input_and_covers_about_80_percent(tmp_path):
    readings = create_simulation(day_count=150).build_readings()

    def backtest_columns(column_count):
        driver = create_driver(tmp_path / str(column_count))
        import_farm(driver, readings.iloc[:, :column_count])
        run, _ = driver.run_task("backtest", WIND, lead="8h")
        return run.summary

    power_only = backtest_columns(3)
    with_weather = backtest_columns(5)
    with_vendor = backtest_columns(6)

    assert power_only["rmse_pct"] < power_only["persistence_rmse_pct"]
    assert with_weather["rmse_pct"] < power_only["rmse_pct"]
    assert with_vendor["rmse_pct"] < with_weather["rmse_pct"]
    assert with_vendor["rmse_pct"] < with_vendor["vendor_rmse_pct"]
    for summary in (power_only, with_weather, with_vendor):
        assert 0.72 < summary["coverage"] < 0.88


@pytest.mark.parametrize(
    ("lead_hours", "method"),
    [(1, "galegrid"), (24, "galegrid"), pytest.param(4, "paper", marks=pytest.mark.slow)],
)
def test_backtest_ignores_readings_after_origin(tmp_path, lead_hours, method):
    readings = create_simulation(day_count=12).build_readings()
    target_time = pd.Timestamp(TEST_DAY)
    origin_time = target_time - lead_hours * HOUR

    def backtest_scaled_readings(directory_name, scaled_after):
        scaled = readings.copy()
        scaled.loc[readings["time"] > scaled_after, ["power_kw", "wind_ms"]] *= 1.1
        driver = create_driver(tmp_path / directory_name)
        # Without a farms file the capacity is estimated, so it could leak too.
        driver.import_file("wind", scaled)
        table = backtest_test_day(driver, lead=f"{lead_hours}h", method=method)
        return table.loc[target_time].drop("actual").tolist()

    expected = backtest_scaled_readings("unchanged", NOW)

    assert backtest_scaled_readings("after_origin", origin_time) == expected
    assert backtest_scaled_readings("before_origin", origin_time - 30 * HOUR) != expected


def test_backtest_uses_external_forecast_only_from_its_issue_time(driver):
    readings = create_simulation(day_count=12).build_readings()
    import_farm(driver, readings.assign(issue_time=readings["time"].dt.normalize() - 24 * HOUR))
    original = backtest_test_day(driver, lead="4h")["forecast"]
    issue_time = pd.Timestamp(2024, 8, 12, 8)
    revision = readings.loc[readings["time"] >= issue_time, ["series_id", "time"]]
    driver.import_file(
        "wind", revision.assign(vendor_forecast_kw=CAPACITY_KW, issue_time=issue_time)
    )

    revised = backtest_test_day(driver, lead="4h")["forecast"]

    assert revised.index[revised != original][0] == issue_time + 4 * HOUR


def test_backtest_summary_has_null_vendor_score_without_vendor_forecast(driver):
    readings = create_simulation(day_count=12).build_readings()
    import_farm(driver, readings.drop(columns="vendor_forecast_kw"))

    run, _ = driver.run_task("backtest", WIND, method="persistence")

    assert run.summary["vendor_rmse_pct"] is None
    assert describe_run(driver.context, run).to_json()["vendor_rmse_pct"] is None


def test_backtest_summary_omits_scores_without_actual_values():
    table = pd.DataFrame({"time": [NOW], "forecast": 1.0, "low": 0, "high": 2, "actual": np.nan})
    rows = pd.DataFrame({"subject": ["W1"], "capacity": 2.0, "last": 1.0, "vendor": np.nan})

    summary = summarize_backtest(table, rows, skipped_series=[])

    assert summary.to_json().keys() == {"simulated", "first", "last", "skipped"}


def test_backtest_rejects_cutoff_option():
    with pytest.raises(AppError, match="cutoff"):
        WIND.parse_options(BacktestParameters(cutoff="09:00"))


def test_forecast_is_zero_above_cut_out_speed(driver):
    summary, storm_rows = forecast_storm(driver, 40, duration_hours=3)

    assert storm_rows["high"].max() == 0
    (risk,) = summary["cut_out"]
    assert risk["start"] == "2024-08-14 19:00:00"
    assert risk["wind_ms"] == 40
    assert min(ramp["change_kw"] for ramp in summary["ramps"]) < -0.7 * CAPACITY_KW


@pytest.mark.parametrize("wind_ms", [45, 90])
def test_forecast_ignores_single_spike_in_wind_forecast(driver, wind_ms):
    summary, storm_rows = forecast_storm(driver, wind_ms, duration_hours=0)

    assert storm_rows["forecast"].item() > 0.7 * CAPACITY_KW
    assert not summary["cut_out"]


def test_forecast_widens_interval_and_warns_without_external_forecasts(driver, tmp_path):
    readings = create_simulation().build_readings()
    _, reference = run_forecast(create_driver(tmp_path / "reference"), readings, lead="24h")

    run, table = run_forecast(driver, readings[readings["time"] <= NOW], lead="24h")

    assert run.summary["without_forecasts_ahead"] == ["W1"]
    assert table.eval("high - low").mean() > 1.3 * reference.eval("high - low").mean()


@pytest.mark.parametrize("method", ["galegrid", "xgboost_cleaned", "vendor"])
def test_explanation_of_saved_model_sums_to_forecast(driver, method):
    readings = create_simulation(day_count=10, gale_in_hours=10).build_readings()
    run, table = run_forecast(driver, readings, lead="24h", method=method)

    explanation = driver.load_run(run).explain(slice(None))

    assert explanation.total == pytest.approx(table["forecast"], abs=0.5)


def test_forecast_handles_mixed_steps_and_skips_short_history(driver):
    default_farm = create_simulation(day_count=10).build_readings()
    fine_farm = create_simulation(day_count=3, step_minutes=10).build_readings()
    new_farm = create_simulation(day_count=1).build_readings()
    farms = [default_farm, fine_farm.assign(series_id="fine"), new_farm.assign(series_id="new")]
    driver.import_file("wind", pd.concat(farms))

    run, table = driver.run_task(task=WIND)

    assert table.groupby("series_id").size().to_dict() == {"W1": 8, "fine": 24}
    assert table["time"].min() == NOW + HOUR / 6
    assert table["time"].max() == NOW + 4 * HOUR
    assert run.summary["skipped"] == ["new"]
    assert run.summary["untested"] == ["fine"]


def test_forecast_rejects_lead_over_72_hours(driver):
    with pytest.raises(AppError, match="72h"):
        run_forecast(driver, create_simulation(day_count=3).build_readings(), lead="4d")


def test_forecast_omits_hour_skipped_by_dst(tmp_path):
    driver = create_driver(tmp_path, zone="Europe/Berlin", country="DE")
    simulation = create_simulation(now=pd.Timestamp(2024, 3, 31), day_count=3)
    driver.import_file("wind", simulation.build_readings().dropna())

    _, table = driver.run_task(task=WIND)

    assert table["time"].dt.hour.tolist() == [0, 1, 1, 3, 3, 4, 4, 5]


@pytest.mark.parametrize("interval_hours", [1, 6])
@pytest.mark.parametrize("update_has_issue_time", [False, True])
@pytest.mark.parametrize("history_has_issue_time", [False, True])
@pytest.mark.slow
def test_forecast_uses_newer_coarser_wind_forecast(
    driver, history_has_issue_time, update_has_issue_time, interval_hours
):
    readings = create_simulation(day_count=3).build_readings()
    if history_has_issue_time:
        readings["issue_time"] = readings["time"].clip(upper=NOW).dt.normalize()
    times = pd.date_range(NOW + HOUR, periods=3, freq=interval_hours * HOUR)
    wind_ms = [40, 40, 40] if interval_hours == 1 else [12, 40, 12]
    update = pd.DataFrame({"series_id": "W1", "time": times, "nwp_wind_ms": wind_ms})
    if update_has_issue_time:
        # This is after the last reading, as it is whenever the readings lag the weather feed.
        update["issue_time"] = NOW + HOUR / 12
    import_farm(driver, readings).import_file("wind", update)

    run, table = driver.run_task(task=WIND, lead="24h")

    assert table.set_index("time")["forecast"][times[1]] == 0
    assert len(run.summary["cut_out"]) == 1


def test_forecast_treats_logger_sentinels_as_missing(driver, tmp_path):
    readings = create_simulation(day_count=10).build_readings()
    readings.loc[readings["time"] == NOW, "power_kw"] = -999
    is_gap = readings["time"].between(NOW + HOUR, NOW + 3 * HOUR)
    vendor_kw = readings["vendor_forecast_kw"]
    with_blanks = readings.assign(vendor_forecast_kw=vendor_kw.mask(is_gap))
    with_sentinels = readings.assign(vendor_forecast_kw=vendor_kw.mask(is_gap, -9999))
    offline_farm = readings.assign(series_id="offline", power_kw=-9999)
    _, expected = run_forecast(create_driver(tmp_path / "blanks"), with_blanks)

    run, table = run_forecast(driver, pd.concat([with_sentinels, offline_farm]))

    assert table.equals(expected)
    assert run.summary["skipped"] == ["offline"]


def test_current_forecast_is_latest_24_hour_forecast_of_all_farms(driver):
    readings = create_simulation(day_count=3).build_readings()
    routine_run, _ = run_forecast(driver, readings, lead="24h")
    driver.run_task(task=WIND, lead="4h")
    driver.run_task(task=WIND, lead="24h", series="W1")
    driver.run_task(task=WIND, lead="24h", method="persistence")

    forecast = get_wind_forecast(driver.context, driver.territory)

    assert forecast.run.id == routine_run.id


@pytest.mark.parametrize(("correlation", "half_width"), [(0, 5), (1, 7)])
def test_aggregate_forecasts_combines_intervals_by_correlation(correlation, half_width):
    table = pd.DataFrame(
        {
            "series_id": ["A", "B", "A"],
            "time": [1, 1, 2],
            "forecast": 10,
            "vendor": np.nan,
            "low": [7, 6, 0],
            "high": [13, 14, 20],
        }
    )

    totals = aggregate_forecasts(table, correlation)[["time", "forecast", "low", "high"]]

    assert totals.to_numpy().tolist() == [[1, 20, 20 - half_width, 20 + half_width]]
