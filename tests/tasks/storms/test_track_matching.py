"""Selecting the storms of a best-track archive by the territory's outage records."""

import pandas as pd
import pytest

from app.tasks.storms.repository import StormRepository
from tests.support.best_tracks import ArchiveStorm, format_cma_archive, format_ibtracs_archive
from tests.support.driver import assert_import_fails

CELLS_CSV = """cell_id,lon,lat,customers
A,110.10,20.30,10000
B,110.11,20.30,15000
"""
STORMS = [
    ArchiveStorm("Alpha", "2014-07-18"),
    ArchiveStorm("Remote", "2014-07-18", lat=30),
    ArchiveStorm("Twin", "2014-07-18", lat=23),
    ArchiveStorm("Unlogged", "2014-09-16"),
    ArchiveStorm("Stray", "2015-06-22"),
    ArchiveStorm("Alpha", "2016-10-18"),
    ArchiveStorm("Distant", "2015-01-31", lat=24),
]
TICKETS_CSV = """cell_id,time_off,time_on,customers
A,2014-07-18 09:00,2014-07-20 09:00,4000
B,2014-07-18 10:00,2014-07-19 09:00,3000
A,2015-02-01 09:00,2015-02-01 11:00,50
A,2015-06-21 12:00,2015-06-21 14:00,5
B,2016-10-18 09:00,2016-10-19 20:00,900
"""
FORMATS = [format_cma_archive, format_ibtracs_archive]


@pytest.fixture
def cells(driver):
    driver.import_file("cells", CELLS_CSV)
    return driver


def sum_past_outages(driver):
    repository = StormRepository(driver.snapshot)
    assert repository.past_storms == repository.storms
    return {storm.name: repository.read_counts(storm.outcomes).sum() for storm in repository.storms}


@pytest.mark.parametrize("format_archive", FORMATS)
def test_archive_gives_only_storms_that_own_tickets(cells, format_archive):
    cells.import_file("tickets", TICKETS_CSV)
    for _ in range(2):
        record = cells.import_file("track", format_archive(STORMS))
        assert sum_past_outages(cells) == {"Alpha": 7000, "Alpha 2016": 900}
    assert record.report["to_forecast"] is None
    years = cells.export_stored("track").groupby("storm")["time"].first().dt.year
    assert years.to_dict() == {"Alpha": 2014, "Alpha 2016": 2016}


def test_each_matching_storm_keeps_its_own_numbers(cells):
    cells.import_file("tickets", TICKETS_CSV)
    cells.import_file("track", format_cma_archive(STORMS))
    assert StormRepository(cells.snapshot).find_storm("1606").name == "Alpha 2016"


def test_named_tickets_get_the_nearest_track_of_their_dates(cells):
    cells.import_file("tickets", "\n".join(TICKETS_CSV.splitlines()[:3]), subject="威马逊")
    cells.import_file("track", format_cma_archive(STORMS))
    assert sum_past_outages(cells) == {"威马逊": 7000}
    assert set(cells.export_stored("track")["lat"]) == {20.3}


def test_final_counts_get_a_track_only_by_a_unique_name(cells):
    counts = pd.DataFrame({"storm": ["unlogged", "Alpha"], "cell_id": "A", "customers_out": 800})
    cells.import_file("storm", counts, yes=True)
    assert cells.import_file("track", format_cma_archive(STORMS)).report["subjects"] == ["unlogged"]


def test_archive_without_matching_records_asks_for_a_storm(cells):
    error = assert_import_fails(cells, "track", format_cma_archive(STORMS), yes=True)
    assert error.code == "storm"
    assert "matching" not in error.choices
    assert "import those records first" in str(error)


def test_archive_with_only_a_stray_ticket_is_rejected(cells):
    header, *rows = TICKETS_CSV.splitlines()
    cells.import_file("tickets", f"{header}\n{rows[3]}")
    assert assert_import_fails(cells, "track", format_cma_archive(STORMS)).code == "unknown_storm"


def test_named_storm_overrides_the_matching_ones(cells):
    cells.import_file("tickets", TICKETS_CSV)
    record = cells.import_file("track", format_cma_archive(STORMS), subject="Unlogged")
    assert record.report["subjects"] == ["Unlogged"]


@pytest.mark.parametrize(
    ("outage_type", "daily_total", "expected_names"),
    [("计划停电", 900, ["Alpha"]), ("故障停电", 300, ["Alpha", "Unlogged"])],
)
def test_year_round_log_matches_no_distant_storm(cells, outage_type, daily_total, expected_names):
    starts = pd.date_range("2014-07-01 09:00", "2015-03-01")
    log = pd.DataFrame({"cell_id": "A", "time_off": starts, "customers": daily_total})
    log = log.assign(time_on=starts + pd.Timedelta(hours=2), outage_type=outage_type)
    cells.import_file("tickets", log)
    cells.import_file("tickets", "\n".join(TICKETS_CSV.splitlines()[:3]).replace(":00,2", ":30,2"))
    cells.import_file("track", format_cma_archive(STORMS))
    assert list(sum_past_outages(cells)) == expected_names


def test_namesake_of_a_storm_with_undated_counts_is_reported(cells):
    counts = pd.DataFrame({"storm": ["Unlogged", "Alpha"], "cell_id": "A", "customers_out": 800})
    cells.import_file("storm", counts, yes=True)
    record = cells.import_file("track", format_cma_archive(STORMS[4:]))
    assert "(1): Alpha (2016)." in str(record.report["notes"])
    expected_text = "Alpha 2014 was skipped, because Alpha has a track from 2016."
    error = assert_import_fails(cells, "track", format_cma_archive(STORMS[:2]))
    assert expected_text in str(error)
    record = cells.import_file("track", format_cma_archive(STORMS[:4]))
    assert record.report["subjects"] == ["Unlogged"]
    assert expected_text in str(record.report["notes"])


def test_track_of_an_earlier_season_does_not_displace_the_upcoming_storm(cells):
    for name, day in [("Current", "2024-09-06"), ("Old", "2014-07-18")]:
        cells.import_file("track", format_cma_archive([ArchiveStorm(name, day)]))
    assert StormRepository(cells.snapshot).upcoming_storm.name == "Current"
    cells.import_file("track", format_cma_archive([ArchiveStorm("Concurrent", "2024-09-01")]))
    assert StormRepository(cells.snapshot).upcoming_storm.name == "Concurrent"


def test_unnamed_counts_get_the_storm_of_their_dates(cells):
    for name, day in [("Old", "2014-07-18"), ("Current", "2024-09-06")]:
        cells.import_file("track", format_cma_archive([ArchiveStorm(name, day)]))
    content = "cell_id,time,customers_out_now\nA,{} 12:00,500"
    for day, expected_name in [("2014-07-18", "Old"), ("2024-09-12", "Current")]:
        record = cells.import_file("outages", content.format(day), fallback_subject="export")
        assert record.report["subjects"] == [expected_name]
    error = assert_import_fails(
        cells, "outages", content.format("2019-08-01"), fallback_subject="export"
    )
    assert error.code == "no_storm_name"
