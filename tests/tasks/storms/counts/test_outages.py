"""Importing snapshots, and the state and history that they give."""

import numpy as np
import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.db import imports
from app.db.imports import PartitionCreate
from app.db.locks import lock_territory
from app.db.tables import Import
from app.services.snapshot import Snapshot
from app.tasks.outage.review import read_actual_counts
from app.tasks.outage.storm_view import get_storm_view
from app.tasks.storms.areas import group_segments
from app.tasks.storms.counts.schemas import PROVISIONAL_COUNTS
from app.tasks.storms.live_counts import LiveCounts
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.simulate import PAST_STORMS
from tests.support.driver import (
    assert_import_fails,
    create_driver,
    make_small_territory,
    open_context,
)
from tests.tasks.storms.counts.conftest import (
    CELLS_CSV,
    format_notes,
    import_track,
    open_counts,
    sum_by_level,
)

START = pd.Timestamp("2024-09-06 12:00")
HEADER = "storm,cell_id,time,customers_out_now\n"


def import_snapshot(driver, hour, counts, column="cell_id", **answers):
    """Import `counts`, by area name, as storm A's snapshot `hour` hours after `START`."""
    frame = pd.DataFrame({column: list(counts), "customers_out_now": list(counts.values())})
    time = str(START + pd.Timedelta(hours=hour))
    return driver.import_file("outages", frame, subject="A", answers={"time": time, **answers})


def test_unlisted_area_is_restored_in_file_without_zeros(cells):
    import_snapshot(cells, 0, {"01": 300, "02": 200})
    record = import_snapshot(cells, 1, {"02": 150})
    assert sum_by_level(cells, "county") == {"North": [500, 150], "South": [0, 0]}
    assert record.report["to_forecast"] == "A"


def test_unlisted_or_blank_area_keeps_its_count_in_file_with_zeros(cells):
    import_snapshot(cells, 0, {"01": 300, "02": 200, "03": 0})
    import_snapshot(cells, 1, {"02": None, "03": 0})
    counts = open_counts(cells)
    state = counts.read_state(START + pd.Timedelta(hours=1))
    np.testing.assert_array_equal(state["out_now"], [300, 200, 0, np.nan])
    assert state["counted_at"][0] == START
    np.testing.assert_array_equal(
        counts.read_reported(counts.times[1:]), [[np.nan] * 2 + [0, np.nan]]
    )


def test_unlisted_answer_is_required_once_zeros_appear_and_is_then_reused(cells):
    import_snapshot(cells, 0, {"01": 300, "02": 200})
    content = HEADER + "A,01,2024-09-06 13:00,0"
    assert assert_import_fails(cells, "outages", content).code == "unlisted"
    cells.import_file("outages", content, answers={"unlisted": "zero"})
    cells.import_file("outages", HEADER + "A,01,2024-09-06 14:00,0\nA,03,2024-09-06 14:00,9")
    assert open_counts(cells).totals.tolist() == [500, 0, 9]


def test_area_count_is_spread_by_customers_and_then_by_last_counts(cells):
    import_snapshot(cells, 0, {"North": 500}, "county")
    import_snapshot(cells, 1, {"01": 400, "02": 0}, unlisted="unknown")
    import_snapshot(cells, 2, {"north": 100}, "county")
    sums = sum_by_level(cells, "cell")
    assert sums["01"] == [200, 400, 100]
    assert sums["02"] == [300, 0, 0]


def test_feeder_counts_sum_back_where_feeders_share_a_cell(meters):
    import_snapshot(meters, 0, {"F1": 90, "F2": 10}, "feeder")
    assert sum_by_level(meters, "feeder") == {"F1": [90], "F2": [10]}


def test_unlisted_transformer_keeps_its_own_count(meters):
    import_snapshot(meters, 0, {"T1": 100, "T2": 20, "T3": 0}, "transformer_id")
    import_snapshot(meters, 1, {"T1": 0}, "transformer_id")
    assert sum_by_level(meters, "feeder")["F1"] == [120, 20]


def test_chinese_file_by_district_uses_county_to_resolve_names(cells):
    content = (
        "台风名称,统计时间,县市,乡镇,当前停电户数,累计停电户数\n"
        "A,2024年9月6日 12:00,North,Center,70,90\nA,2024年9月6日 12:00,South,Center,5,8\n"
    )
    cells.import_file("outages", content.encode("gb18030"))
    state = open_counts(cells).read_state(START)
    assert state["out_now"].tolist() == [0, 70, 5, 0]
    np.testing.assert_array_equal(state["out_so_far"], [np.nan, 90, 8, np.nan])


def test_points_in_one_cell_are_summed(cells):
    content = "lon,lat,customers_out_now\n110.1,20.3,4\n110.101,20.3,6\n110.11,20.31,1\n"
    cells.import_file("outages", content, subject="A", answers={"time": str(START)})
    assert cells.export_stored("outages", "A")["customers_out_now"].tolist() == [10, 0, 0, 1]


def test_correction_replaces_snapshot_until_it_is_undone(cells):
    import_snapshot(cells, 0, {"01": 900, "02": 200})
    record = import_snapshot(cells, 0, {"1": 90})
    assert record.report["superseded"] == 1
    assert open_counts(cells).storm.count_summary.peak_total == 90
    import_snapshot(cells, 0, {"03": 5})
    assert open_counts(cells).storm.count_summary.peak_total == 95
    imports.undo_import(cells.context.db, cells.territory.id, record.id)
    assert open_counts(cells).storm.count_summary.peak_total == 1105


def test_sudden_collapse_in_region_is_dropout_until_it_persists(cells):
    for hour, north in [(0, 8000), (1, 0), (2, 7000), (3, 20), (14, 0)]:
        import_snapshot(cells, hour, {"North": north, "South": 50}, "county")
    assert sum_by_level(cells, "county")["North"] == [8000, 8000, 7000, 7000, 0]
    counts = open_counts(cells)
    assert np.isnan(counts.read_reported(counts.times[1:2])[0]).tolist() == [1, 1, 0, 0]
    exported = cells.export_stored("outages").groupby("time")["customers_out_now"].sum()
    assert exported.tolist() == [8050, 50, 7050, 70, 50]


def test_region_is_restored_at_once_if_user_says_that_unlisted_is_zero(cells):
    snapshots = [{"North": 8000, "South": 4000}, {"South": 3000}, {"South": 0}]
    for hour, counts in enumerate(snapshots):
        import_snapshot(cells, hour, counts, "county", unlisted="zero")
    sums = sum_by_level(cells, "county")
    assert sums["North"] == [8000, 0, 0]
    assert sums["South"] == [4000, 3000, 3000]  # The whole feed is zero, which is a dropout.


def test_feed_that_sends_zeros_for_a_day_does_not_restore_the_storm(cells):
    import_snapshot(cells, 0, {"North": 8000, "South": 4000}, "county")
    for hour in range(3, 25, 3):
        import_snapshot(cells, hour, {"North": 0, "South": 0}, "county")
    counts = open_counts(cells)
    assert counts.totals.tolist() == [12_000] * 9
    assert not counts.storm.is_restored


def test_results_do_not_depend_on_import_order_checkpoints_or_later_counts(tmp_path):
    random = np.random.default_rng(0)
    times = pd.date_range(START, periods=60, freq="h")
    rows = pd.MultiIndex.from_product([times, ["01", "02", "03", "04"]], names=["time", "cell_id"])
    values = random.integers(0, 4000, len(rows)) * (random.random(len(rows)) < 0.6)
    frame = rows.to_frame(index=False).assign(storm="A", customers_out_now=values)
    frame = frame.sample(frac=0.9, random_state=0).sort_values("time")
    parts = [frame[frame["time"].isin(times[start : start + 15])] for start in range(0, 60, 15)]
    drivers = [create_driver(tmp_path / name) for name in ("ordered", "shuffled", "early")]
    for driver, order in zip(drivers, ([0, 1, 2, 3], [2, 0, 3, 1], [0, 1]), strict=True):
        driver.import_file("cells", CELLS_CSV)
        for position in order:
            driver.import_file("outages", parts[position])
    ordered, shuffled, early = drivers
    assert open_counts(ordered).storm.count_sources.checkpoints
    for level in ("district", "feeder"):
        assert sum_by_level(shuffled, level) == sum_by_level(ordered, level)
    assert (
        open_counts(early).read_state(times[29]).equals(open_counts(ordered).read_state(times[29]))
    )

    # A new process, in which only the imported rows exist, gives the checkpoints' results.
    counts = open_counts(ordered)
    partitions = [*counts.repository.cell_partitions, *counts.storm.count_sources.snapshots]
    db = open_context(tmp_path / "ordered").db
    repository = StormRepository(Snapshot(db, ordered.territory, partitions))
    unsaved = LiveCounts(repository, repository.find_storm("A"))
    assert unsaved.read_state(times[-1]).equals(counts.read_state(times[-1]))
    np.testing.assert_array_equal(
        unsaved.read_reported(times[50:]), counts.read_reported(times[50:])
    )
    areas = group_segments(repository.segments, "feeder")
    assert unsaved.sum_by_area(areas).equals(counts.sum_by_area(areas))


def test_later_instant_of_repeated_hour_stands_in_any_order(tmp_path):
    driver = create_driver(tmp_path, zone="America/New_York", country="US")
    driver.import_file("cells", CELLS_CSV)
    driver.import_file("outages", HEADER + "A,01,2024-11-03T06:00Z,20\nA,01,2024-11-03T05:00Z,30")
    driver.import_file("outages", HEADER + "A,01,2024-11-03T05:00Z,30")
    assert open_counts(driver).totals.to_dict() == {pd.Timestamp("2024-11-03 01:00"): 20}


@pytest.mark.parametrize(
    ("content", "code", "expected_text"),
    [
        (HEADER + "A,01,2024-09-06 12:00,-5", "out_of_range", "row 2, column “customers_out_now”"),
        (HEADER + "A,01,2124-09-06 12:00,5", "future_time", "row 2, column “time”"),
        (HEADER + "A,01,2024-09-06 12:00,5\nA,01,,5", "blank", "row 3, column “time”"),
        (HEADER + "A,01,2024-09-06,5\nA,X,2024-09-06,5", "unknown_area", "row 3, column “cell_id”"),
        (HEADER + "A,01,2024-09-06 12:00,50000", "exceeds_customers", "area that has 10,000"),
        (HEADER + "A,01,2024-09-06,5\nA,01,2023-09-06,5", "long_storm", "from 2023-09-06"),
        (HEADER + "A,01,2024-09-06 12:00,", "blank", "Every count is blank"),
        ("storm,cell_id,customers_out_now\nA,01,5", "no_time", "--time"),
        ("cell_id,time,customers_out_now\n01,2024-09-06,5", "no_storm_name", "--storm"),
        ("storm,time,customers_out_now\nA,2024-09-06,5", "missing_column", "feeder"),
        ("storm,time,district,outages\nA,2024-09-06,Center,5", "ambiguous_area", "North Center"),
        ("storm,time,transformer_id,outages\nA,2024-09-06,T1,5", "no_level", "transformer_id"),
    ],
)
def test_bad_snapshot_is_rejected(cells, content, code, expected_text):
    error = assert_import_fails(cells, "outages", content)
    assert error.code == code
    assert expected_text in str(error)


def test_snapshot_imported_as_storm_file_names_its_kind(cells):
    error = assert_import_fails(cells, "storm", HEADER + "A,01,2024-09-06 12:00,5")
    assert error.get_details() == {"code": "wrong_kind", "kind": "outages"}


def test_storm_becomes_history_under_a_tenth_of_its_peak(cells):
    import_track(cells, "A", "2024-09-06")
    import_snapshot(cells, 0, {"01": 5000, "02": 1000})
    import_snapshot(cells, 24, {"01": 300, "02": 2000})
    before = StormRepository(cells.snapshot)
    assert before.upcoming_storm.name == "A"
    record = import_snapshot(cells, 48, {"02": 599})
    assert "so it is a past storm" in format_notes(record)
    repository = StormRepository(cells.snapshot)
    (storm,) = repository.past_storms
    assert repository.upcoming_storm is None
    assert repository.read_counts(storm.outcomes).tolist() == [5000, 2000, 0, 0]
    assert read_actual_counts(repository, storm, repository.cells[1:2]).tolist() == [2000]
    digest = repository.compute_history_digest(None)
    assert digest != before.compute_history_digest(None)

    import_snapshot(cells, 72, {"02": 10})
    assert StormRepository(cells.snapshot).compute_history_digest(None) == digest
    content = "cell_id,customers_out_now,customers_out_so_far\n01,1,7000"
    cells.import_file("outages", content, subject="A", answers={"time": "2024-09-10"})
    assert cells.export_stored("storm")["customers_out"].tolist() == [7000, 2000, 0, 0]
    cells.import_file("storm", "storm,cell_id,customers_out\nA,01,6500", yes=True)
    assert cells.export_stored("storm")["customers_out"].tolist() == [6500, 0, 0, 0]


def test_forecast_is_reviewed_against_restored_storm(driver):
    simulation = make_small_territory()
    driver.import_history(simulation, PAST_STORMS[:2])
    run, _ = driver.forecast_storm(simulation.generate_weather(PAST_STORMS[2]).assign(storm="A"))
    peaks = simulation.cells.set_index("cell_id")["customers"] // 2
    import_snapshot(driver, 0, peaks.to_dict())
    assert get_storm_view(driver.context, run.id).outcome_comparison is None
    record = import_snapshot(driver, 48, (peaks // 20).to_dict())
    assert get_storm_view(driver.context, run.id).outcome_comparison.actual == peaks.sum()
    imports.undo_import(driver.context.db, driver.territory.id, record.id)
    assert get_storm_view(driver.context, run.id).outcome_comparison is None


@pytest.mark.parametrize(("has_track", "peak"), [(True, 5000), (False, 300)])
def test_counts_that_fall_before_arrival_do_not_close_storm(cells, has_track, peak):
    if has_track:
        import_track(cells, "A", "2024-09-06")
    import_snapshot(cells, -30, {"01": peak})
    import_snapshot(cells, -10, {"01": 3})
    assert not open_counts(cells).storm.is_restored


def test_provisional_counts_are_snapshots_at_the_time_of_import(cells):
    db = cells.context.db
    with use_fixed_time(START.tz_localize("Asia/Shanghai")):
        record = Import(
            territory_id=cells.territory.id, file_type="outages", file_name="a", report={}
        )
        counts = pd.DataFrame({"cell_id": ["01", "02"], "customers_out": [40.0, 2.0]})
        with lock_territory(db, cells.territory.id) as session:
            partition = PartitionCreate(PROVISIONAL_COUNTS, "A", counts)
            imports.add_import(session, record, [], imports.encode_partition(partition))
    with use_fixed_time(pd.Timestamp("2024-09-06 15:00+08:00")):
        content = "storm,cell_id,customers_out\nA,01,70"
        cells.import_file("storm", content, answers={"counts": "provisional"})
    expected = {START: 42, pd.Timestamp("2024-09-06 15:00"): 72}
    assert open_counts(cells).totals.to_dict() == expected


def test_eagle_i_dropouts_are_not_restorations(tmp_path, public_data):
    driver = create_driver(tmp_path, zone="America/New_York", country="US")
    driver.import_file("cells", (public_data / "hurricanes/cells.csv").read_bytes(), yes=True)
    content = (public_data / "as-published/eaglei_Ian_2022.csv.gz").read_bytes()
    driver.import_file("outages", content, subject="Ian")
    counts = open_counts(driver, "Ian")
    state = counts.read_state(pd.Timestamp("2022-09-29 05:15"))
    out_now = state["out_now"].set_axis(counts.repository.segments["cell_id"])
    assert out_now["12115"] == 226_230  # The file has 0.
    assert out_now["12009"] == 75_521  # The file has 1.


@pytest.mark.parametrize("file_type_name", ["outages", "tickets"])
def test_feeder_count_survives_changes_of_feeder_name(driver, file_type_name):
    header = "transformer_id,lon,lat,customers,substation,feeder\n"
    west_rows = "T1,110.101,20.301,100,West,F1\nT2,110.101,20.301,200,West,F2\n"
    driver.import_file("meters", header + west_rows)

    def import_counts(hour, counts):
        if file_type_name == "outages":
            return import_snapshot(driver, hour, counts, "feeder")
        time = START + pd.Timedelta(hours=hour)
        tickets = pd.DataFrame({"feeder": list(counts), "customers": list(counts.values())})
        tickets = tickets.assign(time_off=time, time_on=time + pd.Timedelta(minutes=59))
        return driver.import_file("tickets", tickets, subject="A")

    import_counts(0, {"F1": 90})
    east_import = driver.import_file("meters", header + "T3,110.151,20.301,70,East,F1\n")
    sums = sum_by_level(driver, "feeder")
    assert {name: counts[0] for name, counts in sums.items()} == {
        "West F1": 90,
        "F2": 0,
        "East F1": 0,
    }
    import_counts(1, {"West F1": 40})
    imports.undo_import(driver.context.db, driver.territory.id, east_import.id)
    assert sum_by_level(driver, "feeder")["F1"][:2] == [90, 40]


def test_counts_of_merged_counties_are_added(cells):
    import_snapshot(cells, 0, {"North": 500, "South": 200}, "county")
    cells.import_file("cells", CELLS_CSV.replace("North", "City").replace("South", "City"))
    assert sum_by_level(cells, "county") == {"City": [700]}


def test_count_of_replaced_transformer_stays_in_its_cell(meters):
    import_snapshot(meters, 0, {"T1": 100, "T4": 70}, "transformer_id")
    content = "transformer_id,lon,lat,customers,feeder\nT9,110.151,20.301,80,F2"
    meters.import_file("meters", content, yes=True)
    assert sum_by_level(meters, "feeder") == {"F1": [100], "F2": [70]}
