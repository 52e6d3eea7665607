"""Importing tickets, attributing them to storms and summing them by the hour."""

import pandas as pd
import pytest

from app.core.clock import use_fixed_time
from app.services.import_preview import read_report
from app.services.snapshot import Snapshot
from app.tasks.storms.counts.fold import CountFold
from app.tasks.storms.counts.schemas import STATE_CHECKPOINT
from app.tasks.storms.importers.tickets import is_outdated_note
from app.tasks.storms.live_counts import read_tickets
from app.tasks.storms.repository import StormRepository
from tests.support.driver import assert_import_fails, create_driver, open_context
from tests.tasks.storms.counts.conftest import (
    METERS_CSV,
    format_notes,
    import_track,
    open_counts,
    sum_by_level,
)

HEADER = "ticket_id,transformer_id,time_off,time_on\n"
REPEATED_TRIPS_CSV = (
    HEADER + "a,T1,2024-09-06 12:00,2024-09-06 14:30\nb,T1,2024-09-06 13:40,2024-09-06 15:00\n"
    "c,T1,2024-09-06 17:00,2024-09-06 17:30\nd,T2,2024-09-06 15:10,2024-09-06 15:40\n"
)


def test_transformer_that_trips_again_counts_once_and_keeps_durations(meters):
    meters.import_file("tickets", REPEATED_TRIPS_CSV, subject="A")
    counts = open_counts(meters)
    assert counts.totals.tolist() == [100, 100, 100, 0, 0, 100, 0]
    assert counts.repository.read_counts(counts.storm.outcomes).sum() == 150
    tickets = read_tickets(counts.repository, counts.storm)
    assert tickets["duration_h"].tolist() == pytest.approx([2.5, 4 / 3, 0.5, 0.5])
    assert set(counts.repository.segments["feeder"][tickets["segment"]]) == {"F1"}


def test_transformer_on_tripped_feeder_counts_once(meters):
    content = "transformer_id,feeder,time_off\nT1,F1,2024-09-06 12:00\n,F1,2024-09-06 13:00\n"
    meters.import_file("tickets", content, subject="A")
    assert sum_by_level(meters, "feeder") == {"F1": [100, 150], "F2": [0, 0]}


@pytest.mark.parametrize("step", [1, -1])
def test_later_file_closes_open_ticket_in_either_import_order(meters, step):
    earlier = HEADER + "a,T1,2024-09-06 12:00,\nb,T2,2024-09-06 13:00,\n"
    later = HEADER + "a,T1,2024-09-06 12:00,2024-09-06 13:30\n"
    for content in [earlier, later][::step]:
        meters.import_file("tickets", content, subject="A")
    assert open_counts(meters).totals.tolist() == [100, 150, 50]


def test_open_tickets_are_not_summed_after_the_current_time(meters):
    content = HEADER + "a,T1,2024-09-06 12:00,2024-09-08 00:00\nb,T2,2024-09-06 13:10,\n"
    with use_fixed_time(pd.Timestamp("2024-09-06 13:20+08:00")):
        record = meters.import_file("tickets", content, subject="A")
    assert open_counts(meters).totals.tolist() == [100, 100]
    assert "of which 2 are open" in format_notes(record)


def test_storms_are_found_from_tracks_imported_before_or_after(meters):
    import_track(meters, "A", "2024-09-06")
    import_track(meters, "Distant", "2024-09-07", lat=24)
    content = REPEATED_TRIPS_CSV + (
        "e,T3,2024-09-16 10:00,2024-09-16 11:00\nf,T4,2024-10-20 12:00,2024-10-20 14:00\n"
    )
    record = meters.import_file("tickets", content)
    (note,) = [note for note in read_report(record).notes if "outside" in note["en"]]
    assert "Tickets outside any storm: 2, from 2024-09-16 to 2024-10-20 (e, f)" in note["en"]
    assert not is_outdated_note(meters.snapshot, record.id, note)
    import_track(meters, "B", "2024-10-20")
    assert is_outdated_note(meters.snapshot, record.id, note)
    exported = meters.export_stored("tickets")
    assert exported["storm"].fillna("").tolist() == ["A", "A", "A", "A", "", "B"]
    assert open_counts(meters, "B").totals.tolist() == [70, 70, 0]
    repository = StormRepository(meters.snapshot)
    assert [storm.name for storm in repository.past_storms] == ["A", "B"]
    assert not repository.find_storm("Distant").live_counts

    meters.import_file("tickets", exported)
    assert meters.export_stored("tickets").to_csv(index=False) == exported.to_csv(index=False)


def test_new_process_uses_stored_summary_and_checkpoints(meters, tmp_path):
    import_track(meters, "A", "2024-09-06")
    meters.import_file("tickets", HEADER + "a,T1,2024-09-06 12:00,2024-09-08 12:00")
    meters.import_file("tickets", HEADER + "b,T2,2024-09-08 13:00,")
    snapshot = Snapshot.load_current(open_context(tmp_path / "home").db, meters.territory)
    repository = StormRepository(snapshot)
    sources = repository.find_count_sources("A")
    assert sources.find_stored_summary("A").last_total == 50
    fold = CountFold(repository, "A", sources)
    position, _ = fold.find_checkpoint(STATE_CHECKPOINT, len(fold.times) - 1)
    assert fold.times[position] == pd.Timestamp("2024-09-08 12:00")


def test_recent_snapshot_takes_precedence_over_tickets(meters):
    meters.import_file("tickets", HEADER + "a,T1,2024-09-06 12:00,2024-09-06 21:00", subject="A")
    meters.import_file("outages", "storm,feeder,time,outages\nA,F1,2024-09-06 13:00,130")
    assert open_counts(meters).totals.tolist() == [100, *[130] * 6, 100, 100, 0]


def test_duration_spans_the_repeated_hour(tmp_path):
    driver = create_driver(tmp_path, zone="America/New_York", country="US")
    driver.import_file("meters", METERS_CSV)
    driver.import_file("tickets", HEADER + "a,T1,2024-11-03T05:40Z,2024-11-03T06:10Z", subject="A")
    assert driver.export_stored("tickets")["duration_h"].tolist() == [0.5]


def test_chinese_log_with_separate_date_and_duration(meters):
    content = "工单编号,台区编号,停电日期,停电时间,停电时长(分钟)\n1,T4,2024/9/6,21:30,90\n"
    meters.import_file("tickets", content, subject="A")
    ticket = meters.export_stored("tickets").iloc[0]
    assert ticket["time_on"] == pd.Timestamp("2024-09-06 23:00")
    assert ticket["customers"] == 70


@pytest.mark.parametrize(
    ("content", "code", "expected_text"),
    [
        (
            HEADER + "a,T1,2024-09-06 12:00,2024-09-06 11:00",
            "time_order",
            "row 2, column “time_on”",
        ),
        (HEADER + "a,T1,2124-09-06 12:00,", "future_time", "row 2, column “time_off”"),
        (HEADER + "a,T9,2024-09-06 12:00,", "unknown_area", "“T9”"),
        (HEADER + "a,T1,1924-09-06 12:00,2024-09-06 12:00", "too_large", "from 1924-09-06"),
        ("lon,lat,time_off\n110.101,20.301,2024-09-06", "missing_column", "customers"),
        ("lon,lat,time_off,customers\n20.301,110.101,2024-09-06,1", "swapped", "row 2"),
        ("feeder,time_off,customers\nF1,2024-09-06,5\nF2,2024-09-06,", "whole_feeder", "row 3"),
        ("transformer_id,time_off,duration\nT1,2024-09-06,30", "unit", "column “duration”"),
    ],
)
def test_bad_tickets_are_rejected(meters, content, code, expected_text):
    error = assert_import_fails(meters, "tickets", content, subject="A")
    assert error.code == code
    assert expected_text in str(error)


def test_tampa_hourly_sums_match_the_utility_totals(tmp_path, public_data):
    path = public_data / "tampa/tickets.csv.gz"
    positions = pd.read_csv(path)[["lon", "lat"]].mul(20).round().div(20).drop_duplicates()
    driver = create_driver(tmp_path, zone="America/New_York", country="US")
    driver.import_file("cells", positions.assign(cell_id=positions.index, customers=5000), yes=True)
    track = "time,lon,lat,max_wind_ms\n2024-10-09T12:00Z,-85,25,60\n2024-10-10T12:00Z,-80,28.5,35"
    driver.import_file("track", track, subject="Milton", yes=True)
    driver.import_file("tickets", path.read_bytes())
    sums = driver.export_stored("outages", "Milton").groupby("time")["customers_out_now"].sum()
    totals = pd.read_csv(public_data / "tampa/totals.csv", parse_dates=["time"], index_col="time")
    for day in (11, 13, 15, 17):
        time = pd.Timestamp(f"2024-10-{day}", tz="UTC")
        local_time = time.tz_convert("America/New_York").tz_localize(None)
        assert sums[local_time] == pytest.approx(totals["customers_out_now"].asof(time), rel=0.03)


@pytest.mark.parametrize("subject", [None, "A"])
def test_planned_outages_count_towards_no_storm(meters, subject):
    import_track(meters, "A", "2024-09-06")
    planned_labels = [
        "临时停电,线路改造",
        "計畫性工作停電,",
        ",Planned work",
        "预安排停电,故障消缺",
    ]
    fault_labels = [
        "非计划停电,",
        "故障停电,计划施工误碰",
        ",Unplanned",
        "计划外停电,",
        "临时停电,防台风紧急避险",
        ",",
    ]
    rows = [
        f"{number},{transformer},2024-09-06 12:00,2024-09-06 15:00,{label}"
        for transformer, labels in (("T1", planned_labels), ("T2", fault_labels))
        for number, label in enumerate(labels, 10 * int(transformer[1]))
    ]
    announced_row = "30,T3,2124-09-06 09:00,2124-09-06 15:00,计划停电,"
    header = "工单编号,台区编号,停电时间,复电时间,停电性质,停电原因"
    record = meters.import_file(
        "tickets", "\n".join([header, *rows, announced_row]), subject=subject
    )
    assert "Planned outages, which count towards no storm: 4." in format_notes(record)
    assert "outside any storm" not in format_notes(record)
    assert record.report["skipped"] == 1
    for _ in range(2):
        assert open_counts(meters).totals.tolist() == [50, 50, 50, 0]
        exported = meters.export_stored("tickets")
        assert exported["storm"].fillna("").tolist() == [""] * 4 + ["A"] * 6
        meters.import_file("tickets", exported)


def test_asset_register_and_log_with_chinese_utility_headers(driver):
    register = "设备编码,所属乡镇,运维单位,低压用户数,经度,纬度\n0308,下桥镇,下桥所,90,110.1,20.3"
    driver.import_file("meters", register)
    log = "配变编码,停电开始时间,影响用户数,责任原因\n0308,2024-09-06 12:00,30,自然灾害"
    driver.import_file("tickets", log, subject="A")
    cell = driver.export_stored("cells").iloc[0]
    assert cell[["customers", "district", "office"]].tolist() == [90, "下桥镇", "下桥所"]
    ticket = driver.export_stored("tickets").iloc[0]
    assert ticket[["transformer_id", "customers", "cause"]].tolist() == ["0308", 30, "自然灾害"]


def test_ticket_that_is_corrected_to_planned_leaves_its_storm(meters):
    meters.import_file("tickets", REPEATED_TRIPS_CSV, subject="A")
    correction = "ticket_id,transformer_id,time_off,time_on,outage_type\n"
    meters.import_file("tickets", correction + "d,T2,2024-09-06 15:10,2024-09-06 15:40,planned")
    counts = open_counts(meters)
    assert counts.repository.read_counts(counts.storm.outcomes).sum() == 100


def test_overlapping_routine_faults_do_not_prolong_a_weak_storm(cells):
    import_track(cells, "A", "2024-09-06")
    starts = pd.date_range("2024-09-01", "2024-10-15", freq="6h")
    log = pd.DataFrame({"cell_id": "01", "time_off": starts, "customers": 10})
    log["time_on"] = starts + pd.Timedelta(hours=7)
    log.loc[starts == "2024-09-06 12:00", "customers"] = 500
    cells.import_file("tickets", log)
    assert open_counts(cells).times[-1] < pd.Timestamp("2024-09-10")
