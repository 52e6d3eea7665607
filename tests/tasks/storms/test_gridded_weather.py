"""Import of grids and hourly rows as `storm`, `stations`, `weather` and `wind` files."""

import gzip
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from app.ingest.grids import weather as grid_weather
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import WeatherMetadata
from tests.automation.feeds.helpers import FeedDriver
from tests.support.archives import create_zip
from tests.support.driver import assert_import_fails
from tests.support.grids import RUN_TIME, GribWriter
from tests.support.web_client import open_api_client

CELLS = pd.DataFrame(
    {
        "cell_id": ["A", "B", "C", "D"],
        "lon": [110.12, 110.13, 110.12, 110.13],
        "lat": [20.33, 20.33, 20.34, 20.34],
        "customers": 100,
    }
)
WRITER = GribWriter.from_bounds((110, 20, 111, 21))
SPEEDS = {0: 10, 3: 25, 6: 35, 9: 15}
RAIN_BUCKETS = {3: (0, 10), 6: (0, 30), 9: (6, 5)}
EXPECTED = {
    "max_wind_ms": 35,
    "gust_ms": 49,
    "hours_above_20": 6,
    "hours_above_30": 3,
    "wind_dir_deg": 217,
    "rain_mm": 35,
}
GFS_EXPECTED = {"max_wind_ms": 3.21, "gust_ms": 3.186}
IFS_EXPECTED = {"max_wind_ms": 8.077, "gust_ms": 10.869, "rain_mm": 0.168}


def create_step(hour, speed=None, writer=WRITER, **options):
    speed = speed or SPEEDS[hour]
    factors = {"u": 0.6, "v": 0.8, "gust": 1.4, "u850": 2, "v850": 2}
    messages = [
        writer.create_message(name, hour, factor * speed, **options)
        for name, factor in factors.items()
    ]
    if hour in RAIN_BUCKETS:
        start_hour, amount = RAIN_BUCKETS[hour]
        messages.append(writer.create_message("rain", hour, amount, start_hour, **options))
    return b"".join(messages)


def create_run(speeds, delay_hours=0):
    writer = replace(WRITER, run_time=RUN_TIME + timedelta(hours=delay_hours))
    return b"".join(create_step(hour, speed, writer) for hour, speed in speeds.items())


def export_first_cell(driver):
    return (
        driver.export_stored("storm", "Yagi").drop(columns=["storm", "cell_id"]).iloc[0].to_dict()
    )


@pytest.fixture
def driver(driver):
    driver.import_file("cells", CELLS)
    return driver


@pytest.mark.parametrize(
    "content",
    [
        create_run(SPEEDS),
        gzip.compress(create_run(SPEEDS)),
        create_zip({"a.idx": b"1", **{f"../f{hour}": create_step(hour) for hour in (9, 0, 6, 3)}}),
    ],
    ids=["file", "gzip", "archive"],
)
def test_storm_grid_is_reduced_and_dated_by_its_run(driver, content):
    driver.import_file("storm", content, subject="Yagi")
    assert export_first_cell(driver) == EXPECTED
    (bulletin,) = StormRepository(driver.snapshot).find_storm("Yagi").bulletins
    assert bulletin.get_metadata(WeatherMetadata).wind_origin == "model"
    assert bulletin.get_metadata(WeatherMetadata).issue_time == "2024-09-05 20:00"


def test_storm_steps_that_a_feed_receives_separately_give_whole_run(driver, tmp_path):
    driver.import_file("storm", create_step(6), subject="Yagi")
    directory = tmp_path / "drop"
    directory.mkdir()
    feed = FeedDriver(driver, file_type="storm", directory=str(directory))
    for hour in (0, 9, 3):
        (directory / f"gfs.t12z.pgrb2.0p25.f{hour:03}").write_bytes(create_step(hour))
        feed.receive_files()
    assert export_first_cell(driver) == EXPECTED
    driver.import_file("storm", create_step(6, 28))
    assert export_first_cell(driver)["max_wind_ms"] == 28


def test_storm_first_step_of_new_run_keeps_later_steps_of_previous_run(driver):
    driver.import_file("storm", create_run(SPEEDS), subject="Yagi")
    driver.import_file("storm", create_run({0: 12}, delay_hours=3))
    assert export_first_cell(driver) == EXPECTED | {"hours_above_20": 3}
    driver.import_file("storm", create_run({3: 22, 6: 18}, delay_hours=3))
    assert export_first_cell(driver)["max_wind_ms"] == 22


def test_storm_run_after_peak_keeps_wind_and_rain_that_have_passed(driver):
    driver.import_file("storm", create_run(SPEEDS), subject="Yagi")
    for delay_hours in (9, 33, 57):
        driver.import_file("storm", create_run({0: 15, 12: 5, 24: 5}, delay_hours))
        assert export_first_cell(driver).items() >= EXPECTED.items()


def test_storm_older_run_does_not_replace_newer_one(driver):
    driver.import_file("storm", create_run({0: 30}, delay_hours=6), subject="Yagi")
    record = driver.import_file("storm", create_run({0: 20}))
    assert export_first_cell(driver)["max_wind_ms"] == 30
    assert "The newer run of 2024-09-06 02:00 stays in use." in str(record.report)


def test_storm_members_are_reduced_before_they_are_averaged(driver):
    speeds = {(1, 0): 40, (1, 3): 10, (2, 0): 10, (2, 3): 30}
    content = b"".join(
        create_step(hour, speed, member=member) for (member, hour), speed in speeds.items()
    )
    driver.import_file("storm", content, subject="Yagi")
    assert export_first_cell(driver)["max_wind_ms"] == 35
    repository = StormRepository(driver.snapshot)
    members = repository.read_members(repository.storms[0].weather[0], repository.cells["cell_id"])
    assert [member["max_wind_ms"].tolist() for member in members] == [[40] * 4, [30] * 4]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (WRITER.create_message("rain", 3, 10, 0), "no_wind"),
        (WRITER.create_message("u850", 0, 10) + WRITER.create_message("v850", 0, 10), "no_wind"),
        (create_step(0) + WRITER.create_message("u", 3, 10), "no_wind"),
        (WRITER.create_message("gust", 0, 9000), "blank"),
        (create_step(0, writer=GribWriter.from_bounds((120, 20, 121, 21))), "outside_grid"),
        (create_step(0, writer=GribWriter.from_bounds((109, 20, 110, 21))), "partial_grid"),
        (
            create_step(0, writer=replace(WRITER, run_time=RUN_TIME.replace(year=2100))),
            "future_run",
        ),
        (create_zip({"a.csv": b"a,b"}), "unreadable"),
        (create_zip({"f0": create_step(0)})[:-40], "unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_storm_bad_grid_stores_nothing(driver, content, code):
    assert assert_import_fails(driver, "storm", content, subject="Yagi").code == code


def test_storm_grid_over_value_limit_is_rejected(driver, monkeypatch):
    monkeypatch.setattr(grid_weather, "MAX_VALUE_COUNT", 30)
    error = assert_import_fails(driver, "storm", create_run(SPEEDS), subject="Yagi")
    assert error.code == "too_large"


@pytest.mark.slow
def test_published_samples_import_through_api(driver, public_data):
    """The expected values are from xarray with cfgrib and netCDF4."""
    directory = public_data / "as-published"
    driver.import_file("cells", "cell_id,lon,lat,customers\nA,132.43,30.57,5\n", yes=True)
    samples = {
        (directory / "gfs.2026081406.f000.crop.grib2").read_bytes(): GFS_EXPECTED,
        create_zip(
            {path.name: path.read_bytes() for path in directory.glob("ifshres.*.nc")}
        ): IFS_EXPECTED,
    }
    with open_api_client(driver, run_jobs=True) as client:
        for content, expected in samples.items():
            parameters = {"storm": "Yagi", "yes": True}
            files = {"file": ("forecast", content)}
            client.post("/import/storm", params=parameters, files=files).raise_for_status()
            weather = export_first_cell(driver)
            assert {name: weather[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_storm_grid_needs_name_without_recent_storm(driver):
    driver.import_file("storm", create_run({0: 30}), subject="Yagi")
    error = assert_import_fails(driver, "storm", create_run({0: 30}, delay_hours=240))
    assert error.code == "no_storm_name"


def test_storm_csv_grid_is_interpolated_to_every_cell(driver):
    axes = [np.arange(1100, 1104) / 10, np.arange(202, 206) / 10, [0, 1, 2]]
    rows = pd.MultiIndex.from_product(axes, names=["lon", "lat", "hour"]).to_frame(index=False)
    speed = 10 * rows["hour"] + 100 * (rows["lon"] - 110)
    rows = rows.assign(u10=-speed, v10=0, rain_mm=rows["hour"].map({0: 5, 1: 1, 2: 3}))
    rows["valid_time"] = RUN_TIME + pd.to_timedelta(3 * rows.pop("hour"), "h")
    driver.import_file("storm", rows, subject="Yagi")
    weather = driver.export_stored("storm")
    assert weather["max_wind_ms"].tolist() == [32, 33, 32, 33]
    assert weather["hours_above_20"].tolist() == [6] * 4
    assert weather["rain_mm"].tolist() == [9] * 4
    assert weather["wind_dir_deg"].tolist() == [90] * 4


def test_hourly_station_rows_are_reduced_like_steps(driver):
    rows = pd.DataFrame(
        {
            "station_id": "S1",
            "lon": 110.1,
            "lat": 20.3,
            "time": pd.date_range("2024-09-06 01:00", periods=30, freq="h"),
            "wind_speed": [10] * 20 + [25, 32, 33, 22] + [10] * 6,
            "rain": [1, 2, 3, 4, 5, 6] * 5,  # 6-hour buckets
        }
    )
    driver.import_file("stations", rows, subject="Yagi")
    assert export_first_cell(driver) == {
        "max_wind_ms": 33,
        "hours_above_20": 4,
        "hours_above_30": 2,
        "rain_mm": 30,
        "rain_1h_mm": 1,
        "rain_24h_mm": 24,
    }


def test_weather_grid_gives_each_bus_hourly_rows(driver):
    driver.import_file("buses", "series_id,lon,lat\nEast,110.5,20.5\nOther,,\n")
    messages = [WRITER.create_message("rain", 3, 6, 0)]
    messages.append(WRITER.create_message("radiation", 3, 500 * 3 * 3600, 0))
    for hour in (0, 3):
        for name in ("temperature", "dew_point"):
            kelvins = 273.15 + hour + np.array(WRITER.lon) - 90
            messages.append(WRITER.create_message(name, hour, kelvins))
    driver.import_file("weather", b"".join(messages))
    rows = driver.export_stored("weather").astype({"series_id": "str"})
    east = rows[rows["series_id"] == "East"]
    assert east["time"].dt.hour.tolist() == [20, 21, 22, 23]
    assert east["temp_c"].tolist() == [20.5, 21.5, 22.5, 23.5]
    assert east["rh_pct"].tolist() == [100] * 4
    assert east["rain_mm"].tolist()[1:] == [2, 2, 2]
    assert east["ghi_w_m2"].tolist()[1:] == [500] * 3
    assert rows.loc[rows["series_id"] != "East", "temp_c"].iloc[0] == pytest.approx(
        20.125, abs=0.01
    )


def test_wind_grid_gives_each_farm_hub_height_forecast_of_each_run(driver):
    content = create_run({0: 5}) + create_run({0: 7}, delay_hours=6)
    content += WRITER.create_message("u100", 0, -9) + WRITER.create_message("v100", 0, 0)
    assert assert_import_fails(driver, "wind", content).code == "no_positions"
    driver.import_file("farms", "series_id,capacity_kw,lon,lat\nF,5000,110.5,20.5\nG,5000,120,20\n")
    record = driver.import_file("wind", content)
    rows = driver.export_stored("wind")
    assert rows["nwp_wind_ms"].tolist() == [9, 7]
    assert rows["nwp_dir_deg"].tolist() == [90, 217]
    assert rows["issue_time"].dt.hour.tolist() == [20, 2]
    assert "The grid has no values for: G." in str(record.report)
