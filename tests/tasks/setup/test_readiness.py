"""Which missing input the Setup page recommends."""

import shapely

from app.db import imports
from app.tasks.setup.readiness import compute_readiness
from app.tasks.storms.repository import StormRepository
from tests.support.best_tracks import ArchiveStorm, format_cma_archive
from tests.support.gis import create_geopackage

CELLS = "cell_id,lon,lat,customers\nA,110.10,20.30,1000\nB,110.11,20.30,1500\n"
TICKETS = "cell_id,time_off,time_on,customers\nA,2014-07-18 09:00,2014-07-20 09:00,400\n"
WEATHER = "cell_id,max_wind_ms\nA,30\nB,31\n"
TRACK = "time,lon,lat,max_wind_ms\n2024-09-05 20:00,114.1,19.3,58\n2024-09-06 20:00,110.2,20.1,55\n"


def test_next_input_follows_the_imports_and_an_undo(driver):
    def get_readiness():
        return compute_readiness(StormRepository(driver.snapshot))

    def get_next_label():
        return str(get_readiness().next_input.label)

    assert get_next_label() == "Customers and their positions"
    driver.import_file("cells", CELLS)
    assert get_next_label() == "Past outages"
    driver.import_file("tickets", TICKETS)
    assert get_next_label() == "Tracks or weather of those storms"
    assert not get_readiness().has_counts
    driver.import_file("track", format_cma_archive([ArchiveStorm("Alpha", "2014-07-18")]))
    assert get_next_label() == "The coming storm"
    assert get_readiness().storm is None
    driver.import_file("track", TRACK, subject="Yagi")
    assert (get_readiness().storm.name, get_readiness().has_counts) == ("Yagi", True)
    assert "for the past storms" in str(get_readiness().next_input.advice)
    driver.import_file("storm", WEATHER, subject="Alpha", yes=True)
    assert "A gridded forecast for Yagi" in str(get_readiness().next_input.advice)
    driver.import_file("storm", WEATHER, subject="Yagi", yes=True)
    assert get_next_label() == "Terrain"
    record = driver.import_file(
        "cells", CELLS.replace("customers", "customers,elevation_m").replace("00\n", "00,12\n")
    )
    assert get_next_label() == "At least 3 past storms"
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert get_next_label() == "Terrain"


def test_best_track_is_not_the_coming_storm(driver):
    driver.import_file("cells", CELLS)
    driver.import_file("track", format_cma_archive([ArchiveStorm("Alpha", "2014-07-18")]))
    inputs = compute_readiness(StormRepository(driver.snapshot)).inputs
    assert "The coming storm" in [str(item.label) for item in inputs if not item.is_present]


def test_lines_are_present_before_the_cells(driver):
    lines = ({"feeder": ["F1"]}, [shapely.LineString([(110.1, 20.3), (110.11, 20.3)])])
    driver.import_file("lines", create_geopackage({"lines": lines}, "EPSG:4326"), name="lines.gpkg")
    inputs = compute_readiness(StormRepository(driver.snapshot)).inputs
    assert [str(item.label) for item in inputs if item.is_present] == ["Lines and poles"]
