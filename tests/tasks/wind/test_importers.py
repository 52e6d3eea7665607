import pandas as pd
import pytest

from app.tasks.wind.task import WIND
from tests.support.driver import assert_import_fails, create_driver
from tests.tasks.wind.helpers import NOW, create_simulation, import_farm, load_first_farm


def test_import_converts_chinese_headers_and_megawatts(driver, tmp_path):
    readings = create_simulation(day_count=3).build_readings()
    chinese = readings.assign(power_kw=readings["power_kw"] / 1000)
    chinese.columns = ["风电场", "时间", "实际功率(MW)", "风速", "预测风速", "预测功率(kW)", "风向"]
    driver.import_file("wind", chinese.to_csv(index=False).encode("gbk"))
    reference = create_driver(tmp_path / "reference")
    reference.import_file("wind", readings)
    pd.testing.assert_frame_equal(driver.export_stored("wind"), reference.export_stored("wind"))


@pytest.mark.parametrize("has_issue_time", [False, True])
def test_export_keeps_every_value_and_round_trips(driver, tmp_path, has_issue_time):
    readings = create_simulation(day_count=3).build_readings()
    readings.loc[5, "power_kw"] = None
    if has_issue_time:
        readings["issue_time"] = readings["time"].dt.normalize()
    driver.import_file("wind", readings)
    exported = driver.export_stored("wind")
    expected_counts = readings.count().drop(["series_id", "time"]).to_dict()
    assert exported.count().drop(["series_id", "time"]).to_dict() == expected_counts
    second_driver = create_driver(tmp_path / "second")
    second_driver.import_file("wind", exported)
    pd.testing.assert_frame_equal(second_driver.export_stored("wind"), exported)


def test_import_of_readings_keeps_earlier_forecasts(driver):
    readings = create_simulation(day_count=3).build_readings()
    driver.import_file("wind", readings[["series_id", "time", "nwp_wind_ms"]])
    driver.import_file("wind", readings.drop(columns="nwp_wind_ms"))
    stored = driver.export_stored("wind")[list(readings)].astype({"series_id": "str"})
    pd.testing.assert_frame_equal(stored, readings, check_dtype=False)


def test_import_without_power_or_forecasts_names_missing_power_column(driver):
    error = assert_import_fails(driver, "wind", "series_id,time,wind_ms\nA,2024-01-01 00:00,5\n")
    assert "power_kw" in str(error)


def test_farms_import_queries_capacity_in_megawatts(driver):
    driver.import_file("wind", create_simulation().build_readings())
    error = assert_import_fails(
        driver, "farms", create_simulation().build_farms().assign(capacity_kw=48)
    )
    assert error.code == "capacity"


def test_wind_import_queries_stored_capacity_in_megawatts(driver):
    driver.import_file("farms", create_simulation().build_farms().assign(capacity_kw=48))
    error = assert_import_fails(driver, "wind", create_simulation().build_readings())
    assert error.code == "capacity"


def test_import_queries_vendor_forecast_in_megawatts(driver):
    readings = create_simulation().build_readings()
    readings["vendor_forecast_kw"] /= 1000
    assert assert_import_fails(driver, "wind", readings).code == "vendor"


def test_estimated_capacity_ignores_single_spike_and_is_reported(driver):
    readings = create_simulation().build_readings()[["series_id", "time", "power_kw"]].dropna()
    readings["power_kw"] /= 24
    readings.loc[readings["time"] == NOW, "power_kw"] = 20_000
    driver.import_file("wind", readings)
    run, table = driver.run_task(task=WIND)
    assert run.summary["capacity_kw"]["W1"] == pytest.approx(2000, rel=0.01)
    assert table["high"].max() <= 2000
    warnings = WIND.list_warnings(WIND.read_summary(run))
    assert "it is an estimate: W1" in " ".join(map(str, warnings))


def test_estimated_capacity_ignores_stuck_outlier(driver):
    readings = create_simulation(day_count=10).build_readings()
    readings.loc[100:110, "power_kw"] = 650_000
    driver.import_file("wind", readings)
    assert load_first_farm(driver).capacity_kw <= 48_000


def test_capacity_from_farms_file_is_not_estimated(driver):
    assert not load_first_farm(import_farm(driver)).is_capacity_estimated
