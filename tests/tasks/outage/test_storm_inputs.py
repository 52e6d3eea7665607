"""Inputs that would mislead a model: unknown columns, wrong units and the wrong kind of file."""

import json

import pandas as pd
import pytest

from app.core.parameters import ImportParameters
from app.ingest.prompts import ImportOptions, InputRequiredError
from app.services.imports import describe_import
from app.tasks.storms.columns import format_district_names
from app.tasks.storms.simulate import PAST_STORMS
from tests.support.driver import assert_import_fails, create_driver, make_small_territory
from tests.tasks.storms.test_importers import CELLS_CSV, PAST_STORM_CSV
from tests.tasks.storms.test_track_importer import ATCF_FILE, JMA_FILE, PASTED_TABLES

TRACK_CSV = """time,lon,lat,max_wind_ms
2024-09-06 08:00,111.5,20.0,20
2024-09-06 20:00,109.0,20.2,20
"""


@pytest.fixture
def driver_with_cells(driver):
    driver.import_file("cells", CELLS_CSV)
    return driver


def build_gust_csv(header, gust, storm="B"):
    return f"storm,cell_id,{header}\n" + "".join(f"{storm},0{row},{gust}\n" for row in range(1, 5))


def test_column_known_after_storm_does_not_change_forecast(driver, tmp_path):
    simulation = make_small_territory()
    reference = create_driver(tmp_path / "reference").import_history(simulation)
    expected, _ = reference.forecast_storm(simulation.generate_weather("Yagi"))
    driver.import_file("cells", simulation.cells)
    for storm in map(simulation.generate_past_storm, PAST_STORMS):
        driver.import_file("storm", storm.assign(repair_hours=storm["customers_out"] / 10))
    run, _ = driver.forecast_storm(simulation.generate_weather("Yagi").assign(repair_hours=0))
    assert run.summary["customers_out"] == expected.summary["customers_out"]


def test_unknown_storm_column_is_named_in_report_and_not_validated(driver_with_cells):
    rows = "".join(f"B,0{row % 4 + 1},30,{row if row else 'n/k'}\n" for row in range(8))
    content = "storm,cell_id,gust_ms,抢修时长\n" + rows
    record = driver_with_cells.import_file("storm", content, yes=True)
    assert any("left out: 抢修时长" in note for note in describe_import(record).notes)
    assert list(driver_with_cells.export_stored("storm")) == ["storm", "cell_id", "gust_ms"]


def test_unknown_column_distinguishes_rows_with_equal_counts(driver_with_cells):
    rows = "".join(f"B,110.1,20.3,T{ticket},1\n" for ticket in range(3))
    driver_with_cells.import_file("storm", "storm,lon,lat,ticket,customers_out\n" + rows, yes=True)
    assert driver_with_cells.export_stored("storm")["customers_out"].tolist() == [3, 0, 0, 0]


def test_feature_opt_in_applies_to_next_file_with_same_headers(driver_with_cells):
    content = "storm,cell_id,gust_ms,Surge M\nB,01,30,2\n"
    options = ImportOptions.from_parameters(ImportParameters(column=["Surge M=feature"]))
    driver_with_cells.import_file("storm", content, columns=options.columns)
    driver_with_cells.import_file("storm", content.replace("B", "C"))
    assert driver_with_cells.export_stored("storm")["surge_m"].tolist() == [2, 2]


def test_wind_without_unit_prompts_if_stronger_than_every_past_storm(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", PAST_STORM_CSV)
    assert assert_import_fails(driver, "storm", build_gust_csv("阵风", 38)).code == "strong_gust_ms"
    driver.import_file("storm", build_gust_csv("阵风", 32))
    driver.import_file("storm", build_gust_csv("阵风(m/s)", 38))
    driver.import_file("storm", build_gust_csv("阵风", 36), columns={"阵风": "gust_ms:kt"})
    assert driver.export_stored("storm", "B")["gust_ms"][0] == pytest.approx(18.52)


def test_wind_without_unit_prompts_if_far_above_track(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("track", TRACK_CSV, subject="B")
    error = assert_import_fails(driver, "storm", build_gust_csv("阵风", 45))
    assert "its track implies" in str(error)
    driver.import_file("storm", build_gust_csv("阵风", 23))


def test_expected_wind_follows_ratio_to_track_in_past_storms(driver_with_cells):
    driver = driver_with_cells
    driver.import_file("storm", PAST_STORM_CSV)
    driver.import_file("track", TRACK_CSV.replace(",20\n", ",55\n"), subject="A")
    driver.import_file("track", TRACK_CSV, subject="B")
    assert "its track implies" in str(
        assert_import_fails(driver, "storm", build_gust_csv("阵风", 23))
    )
    driver.import_file("storm", build_gust_csv("阵风", 12))


def test_weak_track_in_knots_without_unit_prompts(driver):
    content = "time,lon,lat,wind,pressure\n2024-09-05,114,19,35,998\n2024-09-06,110,20,40,996\n"
    assert assert_import_fails(driver, "track", content, subject="A").code == "strong_track"


@pytest.mark.parametrize("yes", [False, True])
def test_weather_headers_are_not_read_as_storm_names(driver_with_cells, yes):
    content = "cell_id,WS10,GUST10,PRE\n01,20,31,90\n02,21,33,80\n"
    error = assert_import_fails(driver_with_cells, "storm", content, subject="B", yes=yes)
    assert error.code == "missing_column"


def test_wide_counts_prompt_only_for_new_storms(driver_with_cells):
    content = "cell_id,X1,X2\n01,20,31\n02,21,33\n03,0,0\n04,0,0\n"
    error = assert_import_fails(driver_with_cells, "storm", content)
    assert isinstance(error, InputRequiredError)
    assert error.code == "wide_counts"
    driver_with_cells.import_file("storm", content, yes=True)
    driver_with_cells.import_file("storm", content)


@pytest.mark.parametrize("file_type", ["storm", "stations"])
@pytest.mark.parametrize(
    "content",
    [TRACK_CSV, JMA_FILE, ATCF_FILE, *PASTED_TABLES.values()],
    ids=["csv", "jma", "atcf", *PASTED_TABLES],
)
def test_track_submitted_as_weather_is_recognized(driver_with_cells, file_type, content):
    error = assert_import_fails(driver_with_cells, file_type, content, subject="B", yes=True)
    assert error.get_details() == {"code": "wrong_kind", "kind": "track"}


@pytest.mark.parametrize(
    "content",
    [
        "time,lon,lat,wind\n2024-09-06 08:00,110.1,20.3,20\n2024-09-06 08:00,110.11,20.3,21\n",
        "id,time,lon,lat,wind\n01,2024-09-06,110.1,20.3,20\n02,2024-09-07,110.11,20.3,21\n",
    ],
)
def test_weather_with_time_column_is_not_recognized_as_track(driver_with_cells, content):
    driver_with_cells.import_file("storm", content, subject="B")
    assert driver_with_cells.export_stored("storm")["max_wind_ms"].tolist() == [20, 21]


def build_geojson(properties_by_west):
    """Return one rectangle per western longitude, each covering one column of `CELLS_CSV`."""
    features = []
    for west, properties in properties_by_west.items():
        ring = [[west, 20], [west + 0.01, 20], [west + 0.01, 21], [west, 21], [west, 20]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features})


def sum_customers_by_district(driver):
    return driver.export_stored("cells").groupby("district")["customers"].sum().to_dict()


@pytest.mark.parametrize(("county", "district"), [("county", "name"), ("COUNTYNAME", "TOWNNAME")])
def test_districts_with_same_name_in_two_counties_are_distinct(driver_with_cells, county, district):
    driver = driver_with_cells
    west = {county: "甲市", district: "東區"}
    east = {county: "乙市", district: "東區"}
    driver.import_file("boundaries", build_geojson({110.095: west, 110.105: east}))
    driver.import_file("boundaries", build_geojson({110.095: west}))
    driver.import_file("boundaries", driver.export_stored("boundaries"))
    assert sum_customers_by_district(driver) == {"甲市 東區": 400, "乙市 東區": 600}
    assert len(driver.export_stored("boundaries")) == 2


def test_district_of_another_county_does_not_replace_stored_one(driver_with_cells):
    for west, county in {110.095: "甲市", 110.105: "乙市"}.items():
        content = build_geojson({west: {"county": county, "name": "東區"}})
        driver_with_cells.import_file("boundaries", content)
    assert sum_customers_by_district(driver_with_cells) == {"東區": 400, "乙市 東區": 600}


def test_county_is_district_if_polygons_have_no_other_name(driver_with_cells):
    driver_with_cells.import_file("boundaries", build_geojson({110.095: {"COUNTYNAME": "甲市"}}))
    assert sum_customers_by_district(driver_with_cells) == {"甲市": 400}


def test_format_district_names_does_not_repeat_county():
    keys = pd.DataFrame(
        {"county": ["甲市", "甲市", None], "district": ["甲市 東區", "西區", "南區"]}
    )
    assert format_district_names(keys).tolist() == ["甲市 東區", "甲市 西區", "南區"]
