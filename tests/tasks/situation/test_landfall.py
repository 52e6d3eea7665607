"""A storm's class and landfall."""

import pandas as pd
import pytest

from app.cyclone.intensity import select_scale
from app.tasks.situation import landfall
from tests.tasks.situation.storm_replay import SIMULATION, load_repository


@pytest.mark.parametrize(
    ("wind_ms", "expected_class"),
    [
        (10.7, "Low-pressure area"),
        (10.8, "Tropical depression"),
        (17.2, "Tropical storm"),
        (24.5, "Severe tropical storm"),
        (32.6, "Severe tropical storm"),
        (32.7, "Typhoon"),
        (41.5, "Severe typhoon"),
        (50.9, "Severe typhoon"),
        (51, "Super typhoon"),
    ],
)
def test_chinese_territory_uses_national_standard(wind_ms, expected_class):
    assert str(select_scale("CN", 110, 20).classify(wind_ms).label) == expected_class


def test_other_territories_use_their_basin_scale():
    assert str(select_scale("US", -82, 27).classify(58.2).label) == "Category 4 hurricane"
    assert str(select_scale("JP", 135, 34).classify(58.2).label) == "Typhoon"
    assert str(select_scale("AU", 146, -19).classify(58.2).label) == "Tropical cyclone"


def test_outline_repeats_bulletin_and_tells_landfall_from_closest_approach(driver):
    driver.import_file("cells", SIMULATION.cells)
    times = pd.date_range("2026-09-06 00:00", periods=3, freq="10h")

    def read_outline(name, lat, issue_index):
        fixes = pd.DataFrame({"storm": name, "time": times, "lon": [112, 111, 110], "lat": lat})
        fixes = fixes.assign(max_wind_ms=52, pressure_hpa=[925, 930, 940], wind_averaging_min=2)
        driver.import_file("track", fixes.assign(issue_time=times[issue_index]), yes=True)
        repository = load_repository(driver)
        return landfall.read_storm_outline(repository, repository.find_storm(name))

    outline = read_outline("Direct", 20.4, 0)
    assert outline.intensity.describe() == "Super typhoon, 52 m/s, 925 hPa"
    assert outline.passage.is_landfall
    assert outline.passage.is_expected
    # At this latitude, the coast of the Leizhou Peninsula is near 110.5 degrees east.
    assert abs(outline.passage.time - pd.Timestamp("2026-09-06 15:00")) <= pd.Timedelta(hours=1)
    assert outline.passage.location.endswith("Longtang")

    assert not read_outline("Direct", 20.4, 2).passage.is_expected
    assert not read_outline("Distant", 17.0, 0).passage.is_landfall
