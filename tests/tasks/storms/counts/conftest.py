"""Two small territories, one of cells and one of transformers, and helpers to read counts."""

import pandas as pd
import pytest

from app.tasks.storms.areas import group_segments
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository

CELLS_CSV = """cell_id,lon,lat,customers,county,district,feeder
01,110.10,20.30,10000,North,Harbor,F1
02,110.11,20.30,15000,North,Center,F1
03,110.10,20.31,5000,South,Center,F2
04,110.11,20.31,10000,South,Hills,F3
"""
METERS_CSV = """transformer_id,lon,lat,customers,feeder
T1,110.101,20.301,100,F1
T2,110.101,20.301,50,F1
T3,110.101,20.301,30,F2
T4,110.151,20.301,70,F2
"""


def make_track(name, day, lat=20.3):
    """Return a best track that passes longitude 110 at 12:00 on `day`, from east to west."""
    times = pd.date_range(pd.Timestamp(day) - pd.Timedelta(hours=36), periods=9, freq="12h")
    lon = [122, 119, 116, 113, 110, 107, 104, 101, 98]
    return pd.DataFrame({"storm": name, "time": times, "lon": lon, "lat": lat, "max_wind_ms": 40})


def import_track(driver, name, day, lat=20.3):
    track = make_track(name, day, lat)
    return driver.import_file("track", track, answers={"weather": "observed"}, yes=True)


def open_counts(driver, name="A"):
    repository = StormRepository(driver.snapshot)
    return LiveCounts(repository, repository.find_storm(name))


def sum_by_level(driver, level, name="A"):
    """Return a list of each area's counts over time, by the area's name."""
    counts = open_counts(driver, name)
    sums = counts.sum_by_area(group_segments(counts.repository.segments, level))
    return sums.round(6).to_dict("list")


def format_notes(record):
    return " ".join(note["en"] for note in record.report["notes"])


@pytest.fixture
def cells(driver):
    driver.import_file("cells", CELLS_CSV)
    return driver


@pytest.fixture
def meters(driver):
    driver.import_file("meters", METERS_CSV)
    return driver
