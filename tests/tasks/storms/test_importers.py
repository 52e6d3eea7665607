"""Import and export of `cells` and `storm` files."""

import json

import numpy as np
import pandas as pd
import pytest

from app.db import imports
from app.ingest.prompts import InputRequiredError
from app.ingest.writers import to_csv
from app.services import exports
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS
from tests.support.driver import assert_import_fails, create_driver, make_small_territory

CELLS_CSV = """cell_id,lon,lat,customers,elevation_m
01,110.10,20.30,100,5
02,110.11,20.30,200,6
03,110.10,20.31,300,7
04,110.11,20.31,400,8
"""
PAST_STORM_CSV = """storm,cell_id,gust_ms,customers_out
A,01,30,50
A,02,31,0
A,03,32,900
A,04,33,10
"""
PARTIAL_COUNTS_CSV = "storm,cell_id,customers_out\nA,01,50\nA,03,20\n"


@pytest.fixture
def driver_with_cells(driver):
    driver.import_file("cells", CELLS_CSV)
    return driver


@pytest.fixture
def driver_with_history(driver):
    return driver.import_history(make_small_territory())


@pytest.mark.parametrize(
    ("file_type", "content", "code", "expected_text"),
    [
        (
            "cells",
            "cell_id,lon,lat\nA,110,20\n",
            "missing_column",
            "row 1: No column was found for customers",
        ),
        ("cells", "cell_id,lon,lat,customers\nA,20,110,5\n", "swapped", "row 2, column “lat”"),
        ("cells", "cell_id,lon,lat,customers\nA,27.5,-81.5,5\n", "swapped", "row 2, column “lon”"),
        ("cells", "cell_id,lon,lat,customers\nA,402000,2250000,5\n", "crs", "row 2"),
        (
            "cells",
            "cell_id,lon,lat,customers\nA,110,20,5\nB,110,21,\n",
            "blank",
            "row 3, column “customers”",
        ),
        ("cells", CELLS_CSV.replace("\n0", "\n"), "renamed_cells", "row 2, column “cell_id”"),
        (
            "storm",
            "storm,网格编号,gust_ms\nB,01,9\nB,99,9\n",
            "unknown_cell",
            "row 3, column “网格编号”",
        ),
        ("storm", "storm,lon,lat,gust_ms\nB,20.3,110.1,9\n", "swapped", "row 2"),
        ("storm", "storm,lon,lat,gust_ms\nB,100,20,9\n", "unknown_cell", "row 2"),
        ("storm", "storm,lon,lat,gust_ms\nB,110.1,20.3,9\nB,111,20,9\n", "outside", "row 3"),
        ("storm", "storm,gust_ms\nB,9\n", "missing_column", "cell_id, or lon and lat"),
        ("storm", "storm,cell_id,remark\nB,01,x\n", "missing_column", "customers_out"),
        ("storm", "cell_id,gust_ms\n01,9\n", "no_storm_name", "--storm"),
        (
            "storm",
            "storm,cell_id,gust_ms\nB,01,9\nB,01,12\nB,01,14\nB,01,8\n",
            "duplicates",
            "Row 2",
        ),
        (
            "storm",
            "storm,cell_id,customers_out,low,high\nB,01,9,1,20\n",
            "forecast_export",
            "row 1",
        ),
    ],
)
def test_invalid_file_reports_location_and_stores_nothing(
    driver_with_cells, file_type, content, code, expected_text
):
    error = assert_import_fails(driver_with_cells, file_type, content)
    assert error.code == code, str(error)
    assert expected_text in str(error)
    assert str(error).startswith("file.csv")


def test_cells_import_upserts_rows_and_can_be_undone(driver_with_cells):
    driver = driver_with_cells
    content = "cell_id,lon,lat,customers\n02,110.11,20.30,250\n05,110.12,20.30,9\n"
    record = driver.import_file("cells", content)
    cells = driver.export_stored("cells").set_index("cell_id")
    assert record.report["superseded"] == 1
    assert cells.loc["02", "customers"] == 250
    assert cells.loc["02", "elevation_m"] == 6
    assert len(cells) == 5
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert driver.export_stored("cells")["customers"].tolist() == [100, 200, 300, 400]


def test_cells_import_prompts_for_outlier_position(driver):
    error = assert_import_fails(driver, "cells", CELLS_CSV + "05,0,0,10,1\n")
    assert error.code == "astray"
    assert "row 6" in str(error)


def test_cells_import_prompts_for_customers_in_ten_thousands(driver):
    content = "cell_id,lon,lat,customers\nA,110.1,20.3,0.12\nB,110.11,20.3,1.5\n"
    assert assert_import_fails(driver, "cells", content).code == "few_customers"
    driver.import_file("cells", content, columns={"customers": "customers:万"})
    assert driver.export_stored("cells")["customers"].tolist() == [1200, 15000]


def test_weather_import_replaces_previous_bulletin_ignoring_name_case(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", "storm,cell_id,gust_ms,rain_mm\nYagi,01,30,5\nYagi,02,30,5\n")
    driver.import_file("storm", "cell_id,gust_ms\n03,35\n", subject="YAGI ")
    expected = [{"storm": "Yagi", "cell_id": "03", "gust_ms": 35}]
    assert driver.export_stored("storm").to_dict("records") == expected


def test_repeated_import_is_idempotent(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", PAST_STORM_CSV)
    expected_storm = driver.export_stored("storm")
    expected_partition_id = StormRepository(driver.snapshot).cell_partitions[-1].id
    driver.import_file("cells", CELLS_CSV)
    driver.import_file("storm", PAST_STORM_CSV)
    assert driver.export_stored("storm").equals(expected_storm)
    assert StormRepository(driver.snapshot).cell_partitions[-1].id == expected_partition_id


def test_export_round_trips_with_counts_as_reported(driver_with_cells, tmp_path):
    source = driver_with_cells
    source.import_file("storm", PAST_STORM_CSV)
    provisional_counts = "storm,cell_id,gust_ms,customers_out\nB,01,30,7\n"
    source.import_file("storm", provisional_counts, answers={"counts": "provisional"})
    destination = create_driver(tmp_path / "destination")
    for name in ("cells", "storm"):
        file_type = source.context.get_file_type(name)
        content = exports.export_data(source.context, source.territory, file_type, None, "csv")
        destination.import_file(name, content)
        assert destination.export_stored(name).equals(source.export_stored(name))
    assert destination.export_stored("storm", "A")["customers_out"].tolist() == [50, 0, 900, 10]


def test_position_matching_sums_counts_and_averages_weather(driver_with_cells):
    content = (
        "lon,lat,gust_ms,customers_out\n"
        "110.101,20.301,30,5\n110.099,20.298,34,6\n110.11,20.31,20,0\n"
    )
    driver_with_cells.import_file("storm", content, subject="B", answers={"unlisted": "unknown"})
    expected = [["B", "01", 32, 11], ["B", "04", 20, 0]]
    assert driver_with_cells.export_stored("storm").to_numpy().tolist() == expected


def test_position_matching_gives_weather_to_all_cells_with_same_center(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("cells", CELLS_CSV + "05,110.11,20.31,100,8\n")
    driver.import_file("storm", "lon,lat,gust_ms\n110.11,20.31,20\n110.11,20.31,20\n", subject="B")
    assert driver.export_stored("storm")["cell_id"].tolist() == ["04", "05"]


@pytest.mark.parametrize("has_cell_ids", [True, False])
def test_storm_import_splits_cells_weather_and_outcomes(driver, has_cell_ids):
    simulation = make_small_territory()
    storms = pd.concat(map(simulation.generate_past_storm, PAST_STORMS))
    combined = storms.merge(simulation.cells)
    combined["soil"] = combined["lon"] * 2
    combined["surge"] = combined["rain_mm"]
    combined["停电占比"] = combined["customers_out"] / combined["customers"]
    content = combined if has_cell_ids else combined.drop(columns="cell_id")
    driver.import_file("storm", content, columns={"soil": "feature", "surge": "feature"})
    stored_cells = driver.export_stored("cells")
    stored_storms = driver.export_stored("storm")
    assert stored_cells["customers"].tolist() == simulation.cells["customers"].tolist()
    assert "soil" in stored_cells
    assert "surge" in stored_storms
    assert not {"share", "customers_out"} & set(driver.train().columns)
    assert stored_storms["customers_out"].sum() == storms["customers_out"].sum()


def test_partial_counts_prompt_for_unlisted_cells(driver_with_cells):
    error = assert_import_fails(driver_with_cells, "storm", PARTIAL_COUNTS_CSV)
    assert isinstance(error, InputRequiredError)
    assert list(error.choices) == ["zero", "unknown"]


@pytest.mark.parametrize(
    ("options", "expected_counts"),
    [
        ({"answers": {"unlisted": "zero"}}, [50, 0, 20, 0]),
        ({"answers": {"unlisted": "unknown"}}, [50, 20]),
        ({"yes": True}, [50, 0, 20, 0]),
    ],
)
def test_partial_counts_are_stored_according_to_answer(driver_with_cells, options, expected_counts):
    driver_with_cells.import_file("storm", PARTIAL_COUNTS_CSV, **options)
    assert driver_with_cells.export_stored("storm")["customers_out"].tolist() == expected_counts


def test_partial_counts_do_not_zero_stored_counts(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", PARTIAL_COUNTS_CSV, answers={"unlisted": "unknown"})
    driver.import_file(
        "storm", "storm,cell_id,customers_out\nA,02,7\n", answers={"unlisted": "zero"}
    )
    assert driver.export_stored("storm")["customers_out"].tolist() == [50, 7, 20, 0]


def test_partial_counts_with_weather_do_not_bias_forecast(driver):
    simulation = make_small_territory()
    storm = simulation.generate_past_storm("Kalmaegi")
    storm.loc[storm.index % 4 > 0, "customers_out"] = 0
    driver.import_file("cells", simulation.cells)
    driver.import_file("storm", storm[storm["customers_out"] > 0], answers={"unlisted": "zero"})
    run, _ = driver.forecast_storm(simulation.generate_weather("Kalmaegi").assign(storm="Again"))
    assert run.summary["customers_out"] == pytest.approx(storm["customers_out"].sum(), rel=0.5)


def test_provisional_counts_are_excluded_from_history(driver_with_cells):
    driver_with_cells.import_file("storm", PAST_STORM_CSV, answers={"counts": "provisional"})
    repository = StormRepository(driver_with_cells.snapshot)
    assert repository.past_storms == []
    assert repository.upcoming_storm.name == "A"


def test_forecast_weather_for_past_storm_preserves_history_digest(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", PAST_STORM_CSV)
    expected = StormRepository(driver.snapshot).compute_history_digest(excluded_storm=None)
    driver.import_file("storm", "storm,cell_id,gust_ms\nA,01,12\n", yes=True)
    assert StormRepository(driver.snapshot).compute_history_digest(excluded_storm=None) == expected


def scale_winds(weather, gust_factor, wind_factor):
    return weather.assign(
        gust_ms=weather["gust_ms"] * gust_factor, max_wind_ms=weather["max_wind_ms"] * wind_factor
    )


WEATHER_CORRUPTIONS = {
    "gusts as wind": lambda frame: frame.assign(max_wind_ms=frame["gust_ms"] * 1.1).drop(
        columns="gust_ms"
    ),
    "swapped": lambda frame: frame.assign(
        max_wind_ms=frame["gust_ms"], gust_ms=frame["max_wind_ms"]
    ),
    "km/h": lambda frame: scale_winds(frame, 3.6, 3.6),
    "knots": lambda frame: scale_winds(frame, 1.94, 1.94),
    "gust ratio": lambda frame: scale_winds(frame, 0.97, 1 / 1.94),
    "no wind": lambda frame: frame[["storm", "cell_id", "rain_mm"]],
}


@pytest.mark.parametrize("corrupt", WEATHER_CORRUPTIONS.values(), ids=WEATHER_CORRUPTIONS)
def test_implausible_wind_requires_confirmation(driver_with_history, corrupt):
    weather = corrupt(make_small_territory().generate_weather("Yagi"))
    error = assert_import_fails(driver_with_history, "storm", weather)
    assert isinstance(error, InputRequiredError)
    record = driver_with_history.import_file("storm", weather, yes=True)
    assert record.report["rows"] == len(weather)


@pytest.mark.parametrize("strength", [0.2, 1, 1.2])
def test_plausible_wind_imports_without_prompt(driver_with_history, strength):
    weather = make_small_territory().generate_weather("Yagi", strength)
    record = driver_with_history.import_file("storm", weather)
    assert record.report["to_forecast"] == "Yagi"


def test_wind_with_unit_in_header_is_converted_without_prompt(driver_with_history):
    weather = make_small_territory().generate_weather("Yagi")
    weather_km_h = weather[["storm", "cell_id"]].assign(**{"阵风(km/h)": weather["gust_ms"] * 3.6})
    driver_with_history.import_file("storm", weather_km_h)
    stored = driver_with_history.export_stored("storm", "Yagi")
    np.testing.assert_allclose(stored["gust_ms"], weather["gust_ms"])


@pytest.mark.parametrize(
    ("counts", "expected_text"),
    [("0 0 0 0", "still to come"), ("0.5 0 1 0.2", "shares"), ("0 9000 0 0", "unit of both")],
)
def test_implausible_counts_require_confirmation(driver_with_cells, counts, expected_text):
    rows = "".join(f"B,0{number},30,{count}\n" for number, count in enumerate(counts.split(), 1))
    content = "storm,cell_id,gust_ms,customers_out\n" + rows
    error = assert_import_fails(driver_with_cells, "storm", content)
    assert isinstance(error, InputRequiredError)
    assert expected_text in str(error)


def test_reused_storm_name_prompts_only_if_winds_differ(driver_with_cells):
    driver_with_cells.import_file("storm", PAST_STORM_CSV)
    driver_with_cells.import_file("storm", PAST_STORM_CSV)
    error = assert_import_fails(driver_with_cells, "storm", "storm,cell_id,gust_ms\na,01,45\n")
    assert error.code == "reused_name"


def test_import_rejects_mixing_simulated_and_real_data(driver_with_cells, tmp_path):
    simulation = make_small_territory()
    simulated_cells = to_csv(simulation.cells.assign(simulated="yes"))
    error = assert_import_fails(driver_with_cells, "cells", simulated_cells)
    assert error.code == "simulated_into_real"

    simulated_driver = create_driver(tmp_path / "simulated")
    simulated_driver.import_file("cells", simulated_cells)
    error = assert_import_fails(simulated_driver, "cells", CELLS_CSV)
    assert error.code == "real_into_simulated"
    error = assert_import_fails(simulated_driver, "storm", simulation.generate_past_storm("Yagi"))
    assert error.code == "real_into_simulated"


def test_stations_import_interpolates_by_inverse_distance_and_wraps_bearings(driver):
    cells = "cell_id,lon,lat,customers\nA,110,20,5\nB,110.1,20,5\nC,110.05,20,5\n"
    stations = "storm,lon,lat,gust_ms,wind_dir_deg,rain_mm\nS,110,20,40,350,\nS,110.2,20,20,10,7\n"
    driver.import_file("cells", cells)
    driver.import_file("stations", stations)
    weather = driver.export_stored("storm")
    assert weather["gust_ms"].tolist() == [40, 30, 38]
    assert weather["wind_dir_deg"][1] == 0
    assert set(weather["rain_mm"]) == {7}


def test_meters_import_builds_cells_that_boundaries_assign_to_districts(driver):
    meters = (
        "户号,经度,纬度\n"
        "01,110.1011,20.3011\n"
        "02,110.1012,20.3012\n"
        "02,110.1012,20.3012\n"
        "03,110.13,20.3011\n"
    )
    ring = [[110, 20], [110.12, 20], [110.12, 21], [110, 21], [110, 20]]
    feature = {
        "type": "Feature",
        "properties": {"name": "西"},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    collection = {"type": "FeatureCollection", "features": [feature]}
    driver.import_file("meters", meters)
    driver.import_file("boundaries", json.dumps(collection))
    cells = driver.export_stored("cells")
    assert cells["customers"].tolist() == [2, 1]
    assert cells["district"].fillna("none").tolist() == ["西", "none"]
    assert abs(cells["lon"] - [110.1011, 110.13]).max() < 0.005
