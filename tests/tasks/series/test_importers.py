"""The validation of times and magnitudes that the `load`, `peaks` and `wind` files share."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.tasks.series.magnitudes import compute_magnitudes
from tests.support.driver import assert_import_fails, create_driver

NOW = datetime(2024, 8, 14, 10, 5, tzinfo=ZoneInfo("Asia/Shanghai"))
VALUE_COLUMNS = {"load": "load_mw", "peaks": "peak_mw", "wind": "power_kw"}
POINT_HEADERS = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 1440, 15)]


@pytest.fixture(autouse=True)
def fixed_time():
    with use_fixed_time(NOW):
        yield


def build_rows(file_type, start="2024-07-01", day_count=10, value=300.0):
    step = "1D" if file_type == "peaks" else "1h"
    end = pd.Timestamp(start) + pd.Timedelta(days=day_count)
    times = pd.date_range(start, end, freq=step, inclusive="left")
    return pd.DataFrame({"series_id": "A", "time": times, VALUE_COLUMNS[file_type]: value})


def build_96_point_rows(dates):
    rows = pd.DataFrame(300.0, range(len(dates)), POINT_HEADERS)
    return pd.concat([pd.DataFrame({"series_id": "A", "date": dates}), rows], axis=1)


@pytest.mark.parametrize("file_type", ["load", "wind"])
def test_import_skips_zeros_that_pad_current_day(driver, file_type):
    rows = build_96_point_rows(["2024-08-13", "2024-08-14"])
    rows.loc[1, "03:00"] = 0
    rows.loc[1, "09:15":] = 0

    assert assert_import_fails(driver, file_type, rows).code == "future_time"
    driver.import_file(file_type, rows, yes=True)

    stored = driver.export_stored(file_type)
    assert stored["time"].max() == pd.Timestamp("2024-08-14 09:00")
    assert len(stored) == 96 + 37


@pytest.mark.parametrize("file_type", VALUE_COLUMNS)
def test_import_never_stores_future_reading(driver, file_type):
    rows = build_rows(file_type, "2024-08-04")
    rows.loc[5, "time"] = pd.Timestamp("2024-08-15")

    error = assert_import_fails(driver, file_type, rows)
    driver.import_file(file_type, rows, yes=True)

    assert error.code == "future_time"
    assert "row 7" in str(error)
    assert driver.export_stored(file_type)["time"].tolist() == rows["time"].drop(5).tolist()


@pytest.mark.parametrize("file_type", VALUE_COLUMNS)
def test_import_rejects_file_with_only_future_readings(driver, file_type):
    rows = build_rows(file_type, "2024-09-01")
    assert assert_import_fails(driver, file_type, rows, yes=True).code == "no_past_readings"


def test_wind_import_keeps_forecasts_beside_future_power(driver):
    rows = build_rows("wind", "2024-08-15", 1, value=0).assign(nwp_wind_ms=8)
    driver.import_file("wind", rows, yes=True)
    assert list(driver.export_stored("wind")) == ["series_id", "time", "nwp_wind_ms"]


def test_import_accepts_first_occurrence_of_repeated_hour(tmp_path):
    driver = create_driver(tmp_path, zone="Europe/Berlin", country="DE")
    with use_fixed_time(datetime(2024, 10, 27, 1, 5, tzinfo=UTC)):
        driver.import_file("load", "series_id,time,load_mw\nA,2024-10-27 02:45,5\n")
    assert len(driver.export_stored("load")) == 1


@pytest.mark.parametrize("file_type", VALUE_COLUMNS)
@pytest.mark.parametrize("mistyped_date", ["2024-07-13", "2024-08-10", "2024-06-10"])
def test_import_prompts_for_mistyped_day_or_month(driver, file_type, mistyped_date):
    rows = build_rows(file_type)
    rows.loc[9, "time"] = pd.Timestamp(mistyped_date)

    error = assert_import_fails(driver, file_type, rows)

    assert error.code == "astray"
    assert "row 11" in str(error)


def test_import_prompts_for_mistyped_96_point_row(driver):
    rows = build_96_point_rows(["2024-07-01", "2024-07-02", "2024-07-30", "2024-07-04"])
    error = assert_import_fails(driver, "load", rows)
    assert error.code == "astray"
    assert "row 4" in str(error)


def test_import_accepts_gap_between_two_periods(driver):
    driver.import_file("load", pd.concat([build_rows("load"), build_rows("load", "2024-08-01", 1)]))
    assert len(driver.export_stored("load")) == 11 * 24


@pytest.mark.parametrize("file_type", ["load", "peaks"])
@pytest.mark.parametrize("value", [33, 2700])
def test_import_prompts_for_tenfold_change(driver, file_type, value):
    driver.import_file(file_type, build_rows(file_type))
    rows = build_rows(file_type, "2024-07-11", 3, value)
    assert assert_import_fails(driver, file_type, rows).code == "resized"


def test_import_converts_corrected_unit_without_prompt(driver):
    driver.import_file("load", build_rows("load"))
    rows = build_rows("load", "2024-07-11", 3, 30)
    driver.import_file("load", rows, columns={"load_mw": "load_mw:万千瓦"})
    assert set(driver.export_stored("load")["load_mw"]) == {300}


def test_import_accepts_low_noon_reading_of_solar_bus(driver):
    rows = build_rows("load")
    rows["load_mw"] = np.where(rows["time"].dt.hour.between(11, 13), 20, 300)
    driver.import_file("load", rows)
    driver.import_file("load", "series_id,time,load_mw\nA,2024-07-11 12:00,15\n")
    assert driver.export_stored("load")["load_mw"].iloc[-1] == 15


@pytest.mark.parametrize("file_type", VALUE_COLUMNS)
@pytest.mark.parametrize(
    ("options", "expected_value"),
    [
        ({"yes": True}, 12_000),
        ({"columns": {"倍率": "multiplier"}}, 12_000),
        ({"columns": {"倍率": "ignore"}}, 300),
    ],
)
def test_import_prompts_for_multiplier_and_applies_it(driver, file_type, options, expected_value):
    rows = build_rows(file_type).assign(倍率=40)

    assert assert_import_fails(driver, file_type, rows).code == "multiplier"
    driver.import_file(file_type, rows, **options)

    stored = driver.export_stored(file_type).drop(columns=["series_id", "time"])
    assert stored.drop_duplicates().to_numpy().tolist() == [[expected_value]]


def test_import_applies_multiplier_of_each_96_point_row(driver):
    rows = build_96_point_rows(["2024-07-01"] * 2).assign(series_id=["A", "B"], 综合倍率=[40, 1])
    driver.import_file("load", rows, yes=True)
    assert driver.export_stored("load")["load_mw"].tolist() == [12_000] * 96 + [300] * 96


@pytest.mark.parametrize("multiplier", [0, np.nan])
def test_import_rejects_missing_multiplier(driver, multiplier):
    rows = build_rows("load").assign(倍率=40.0)
    rows.loc[3, "倍率"] = multiplier
    assert "row 5" in str(assert_import_fails(driver, "load", rows, yes=True))


@pytest.mark.parametrize("file_type", VALUE_COLUMNS)
@pytest.mark.parametrize(
    ("factors", "expected_value"),
    [
        ({"CT变比": "600/5", "PT变比": "10000:100"}, 3_600_000),
        ({"CT变比": 40}, 12_000),
        ({"CT变比": "600/5", "倍率": 40}, 12_000),
    ],
)
def test_import_applies_product_of_ct_and_pt_ratios(driver, file_type, factors, expected_value):
    rows = build_rows(file_type).assign(**factors)

    assert assert_import_fails(driver, file_type, rows).code == "multiplier"
    driver.import_file(file_type, rows, yes=True)

    assert set(driver.export_stored(file_type)[VALUE_COLUMNS[file_type]]) == {expected_value}


@pytest.mark.parametrize("ratio", ["600/0", "six", None])
def test_import_rejects_invalid_ct_ratio_of_96_point_row(driver, ratio):
    rows = build_96_point_rows(["2024-07-01", "2024-07-02"]).assign(CT变比=["600/5", ratio])
    assert "row 3" in str(assert_import_fails(driver, "load", rows, yes=True))


def test_compute_magnitudes_of_long_series_equals_grouped_quantile():
    values = np.random.default_rng(0).normal(size=9000)
    series_ids = pd.Categorical(["A"] * 4000 + ["B"] * 5000)
    frame = pd.DataFrame({"series_id": series_ids, "load_mw": values})
    expected = {
        "A": np.quantile(abs(values[:4000]), 0.9),
        "B": np.quantile(abs(values[4000:]), 0.9),
    }
    assert compute_magnitudes(frame, "load_mw").to_dict() == pytest.approx(expected)
