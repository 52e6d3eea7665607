"""Readings that release 0.1.0 stored although they were dated after their import."""

from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import select

from app.db.tables import DataPartition, Import
from app.services import compaction
from app.tasks.load.repository import LoadRepository
from app.tasks.load.task import LOAD
from tests.support.driver import create_driver
from tests.tasks.load.helpers import TODAY, create_simulation

MORNING = pd.Timestamp(TODAY) + timedelta(hours=9)


def backdate_imports(driver):
    """Make the stored imports look as if release 0.1.0 had stored them 30 minutes after MORNING."""
    import_time = (MORNING + timedelta(minutes=30)).tz_localize(driver.territory.timezone)
    with driver.context.db.begin_transaction() as session:
        for record in session.scalars(select(Import)):
            record.created_at = import_time.to_pydatetime()
        for partition in session.scalars(select(DataPartition)):
            metadata = dict(partition.metadata_json)
            del metadata["imported_at"]
            partition.metadata_json = metadata


def test_forecast_ignores_mistyped_month_and_old_run_keeps_its_input(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    load = create_simulation(day_count=10, bus_count=1).generate_load(MORNING)
    driver.import_file("load", load)
    _, expected = driver.run_task(task=LOAD, method="persistence")
    driver.import_file("load", "series_id,time,load_mw\nB1,2024-09-14 08:00,40\n", yes=True)
    old_run, old_table = driver.run_task(task=LOAD, method="persistence")
    old_digest = LOAD.open_data(driver.snapshot).compute_digest("")

    backdate_imports(driver)
    run, table = driver.run_task(task=LOAD, method="persistence")

    assert table.equals(expected)
    assert LOAD.open_data(driver.snapshot).compute_digest("") != old_digest
    assert LoadRepository(driver.snapshot).read_last_readings()["time"].item() == load["time"].max()
    for stored_run, stored_table in ((old_run, old_table), (run, table)):
        rows = driver.load_run(stored_run).forecast_input.dataset.rows
        assert rows["time"].tolist() == stored_table["time"].tolist()


@pytest.mark.parametrize(("file_type", "column"), [("load", "load_mw"), ("wind", "power_kw")])
def test_zeros_that_pad_day_of_import_are_not_read(driver, file_type, column):
    times = pd.date_range(TODAY, periods=24, freq="h")
    rows = pd.DataFrame({"series_id": "A", "time": times, column: 300 * (times < MORNING)})
    driver.import_file(file_type, rows)
    backdate_imports(driver)
    assert driver.export_stored(file_type)[column].tolist() == [300] * 9


def test_compaction_drops_future_readings_and_keeps_the_digest(driver, monkeypatch):
    load = create_simulation(day_count=2, bus_count=1).generate_load(MORNING)
    driver.import_file("load", load[:20])
    driver.import_file("load", load[20:40])
    driver.import_file("load", load[40:])
    driver.import_file("load", "series_id,time,load_mw\nB1,2024-09-14 08:00,40\n", yes=True)
    backdate_imports(driver)
    digest = LOAD.open_data(driver.snapshot).compute_digest("")

    monkeypatch.setattr(compaction, "MIN_SOURCE_COUNT", 4)
    monkeypatch.setattr(compaction, "_is_balanced", lambda _sources: True)
    compaction.compact_partitions(driver.context, driver.territory)

    assert len(driver.snapshot.partitions) == 1
    assert driver.export_stored("load")["time"].tolist() == load["time"].tolist()
    assert LOAD.open_data(driver.snapshot).compute_digest("") == digest
