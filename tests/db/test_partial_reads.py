"""Partial reads return the same rows as filtering the whole table."""

import numpy as np
import pandas as pd

from app.db import blobs, chunks, partial_reads, runs
from app.db.blobs import TimeRange
from app.db.tables import Run
from app.tasks.series.repository import SeriesRepository
from tests.support.driver import create_driver


def store_table(driver, table):
    run = Run(
        territory_id=driver.territory.id,
        task="load",
        operation="predict",
        subject="",
        method="",
        options={},
        partition_ids=[],
        summary={},
    )
    return runs.add_run(driver.context.db, run, table).id


def test_read_tables_matches_a_filter_of_the_whole_table(tmp_path, database_url, monkeypatch):
    driver = create_driver(tmp_path, url=database_url)
    rng = np.random.default_rng(0)
    times = pd.date_range("2025-01-01", periods=3000, freq="h", unit="ms")
    index = pd.MultiIndex.from_product([list("ABCDE母"), times], names=["series_id", "time"])
    large = index.to_frame(index=False).assign(value=rng.random(len(index)))
    wide = large.join(pd.DataFrame(0.0, large.index, [f"x{number}" for number in range(150)]))
    stored = {store_table(driver, table): table for table in (large, large[:9], large[:0], wide)}
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "CHUNK_SIZE", 50_000)
        stored[store_table(driver, large)] = large

    start = times[2500].to_pydatetime()
    cases = [
        ({}, "index >= 0"),
        ({"series_id": ["A"]}, "series_id == 'A'"),
        ({"series_id": ["B", "母"]}, "series_id in ['B', '母']"),
        ({"series_id": ["0"]}, "index < 0"),
        ({"time": TimeRange(start), "series_id": ["C"]}, "time >= @start and series_id == 'C'"),
        ({"time": TimeRange(times[1].to_pydatetime(), start)}, "'2025-01-01' < time < @start"),
    ]
    for row_filter, condition in cases * 2:  # The second round reads cached tables.
        requests = [(run_id, row_filter) for run_id in stored]
        tables = partial_reads.read_tables(driver.context.db, Run.parquet, requests)
        for table, expected in zip(tables, stored.values(), strict=True):
            assert blobs.to_frame(table).equals(expected.query(condition).reset_index(drop=True))


def test_read_tables_ignores_the_cached_table_of_a_deleted_row_with_the_same_id(tmp_path):
    driver = create_driver(tmp_path)
    db = driver.context.db
    run_ids = set()
    for value in (1.0, 2.0):
        run_id = store_table(driver, pd.DataFrame({"value": [value]}))
        run_ids.add(run_id)
        (table,) = partial_reads.read_tables(db, Run.parquet, [(run_id, {})])
        assert table["value"].to_pylist() == [value]
        with db.begin_transaction() as session:
            session.delete(session.get(Run, run_id))
    assert len(run_ids) == 1


def test_read_arrays_by_series_reuses_partitions_and_follows_corrections(tmp_path, monkeypatch):
    driver = create_driver(tmp_path)
    read_counts = []
    read_tables = partial_reads.read_tables

    def count_reads(db, column, requests):
        read_counts.append(len(requests))
        return read_tables(db, column, requests)

    def import_and_read(hour, load_mw):
        driver.import_file("load", f"series_id,time,load_mw\nA,2025-01-01 {hour}:00,{load_mw}\n")
        read_counts.clear()
        with monkeypatch.context() as patch:
            patch.setattr(partial_reads, "read_tables", count_reads)
            arrays = SeriesRepository(driver.snapshot).read_arrays_by_series("load")
        return arrays["A"]["load_mw"].tolist(), sum(read_counts)

    assert import_and_read(10, 5) == ([5], 1)
    assert import_and_read(11, 6) == ([5, 6], 1)
    assert import_and_read(10, 7) == ([7, 6], 3)
