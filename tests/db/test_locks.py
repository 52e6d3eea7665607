"""Concurrent imports into one territory, on SQLite and PostgreSQL."""

import io
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from sqlalchemy import text

from app.db import imports
from app.db.database import DatabaseUnavailableError
from app.db.locks import lock_territory
from app.ingest.prompts import ImportOptions
from app.ingest.source import SourceFile
from app.services.imports import import_file, import_upload
from app.services.snapshot import Snapshot
from app.services.territories import create_territory
from app.services.uploads import stage_upload
from tests.support.driver import TerritoryDriver, create_driver

LIMITS_CSV = "series_id,limit_mw\nBus 0,60\n"
LOCK_HOLDER_SCRIPT = """
import sys
from app.db.database import Database
from app.db.locks import lock_territory

with lock_territory(Database(sys.argv[1]), 1):
    print("locked", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def driver(tmp_path, database_url):
    return create_driver(tmp_path, url=database_url)


@pytest.fixture
def slow_planning(monkeypatch):
    """Delay each plan after it has loaded its snapshot, so that unlocked imports overlap."""
    load_current = Snapshot.load_current

    def load_with_delay(db, territory):
        snapshot = load_current(db, territory)
        time.sleep(0.15)
        return snapshot

    monkeypatch.setattr(Snapshot, "load_current", load_with_delay)


@pytest.mark.usefixtures("slow_planning")
def test_concurrent_imports_are_merged_into_one_series(driver):
    files = [LIMITS_CSV, "series_id,name\nBUS 0,East\n"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda content: driver.import_file("buses", content), files))
    assert driver.export_stored("buses")[["name", "limit_mw"]].to_numpy().tolist() == [["East", 60]]


@pytest.mark.usefixtures("slow_planning")
def test_concurrent_imports_of_one_upload_store_it_once(driver):
    upload_id = stage_upload(driver.context, "limits.csv", io.BytesIO(LIMITS_CSV.encode()))
    file_type = driver.context.get_file_type("buses")

    def run_import(_index):
        return import_upload(
            driver.context, driver.territory, file_type, upload_id, ImportOptions()
        )

    with ThreadPoolExecutor() as pool:
        assert [record.id for record in pool.map(run_import, range(2))] == [1, 1]


@pytest.mark.server
def test_import_and_undo_wait_until_process_with_lock_dies(driver, database_url):
    db = driver.context.db
    first_import = driver.import_file("buses", LIMITS_CSV)
    other = TerritoryDriver(driver.context, create_territory(driver.context, "Other", "UTC", "CN"))
    command = [sys.executable, "-c", LOCK_HOLDER_SCRIPT, database_url]
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdout.readline().strip() == b"locked"
        futures = [
            pool.submit(driver.import_file, "buses", "series_id,limit_mw\nBus 1,70\n"),
            pool.submit(imports.undo_import, db, driver.territory.id, first_import.id),
        ]
        other.import_file("buses", LIMITS_CSV)
        assert not wait(futures, timeout=0.3).done
        process.kill()
        for future in futures:
            future.result()
    records = imports.list_imports(db, driver.territory.id)
    assert [record.undone_at is None for record in records] == [True, False]


def test_lock_territory_stops_waiting_when_callback_raises(driver):
    def cancel_wait():
        raise InterruptedError

    db = driver.context.db
    with lock_territory(db, 1), pytest.raises(InterruptedError), lock_territory(db, 1, cancel_wait):
        pytest.fail("the lock was acquired twice")


def test_import_stores_nothing_after_connection_with_lock_is_lost(tmp_path, postgres):
    driver = create_driver(tmp_path, url=postgres.create_database())
    db = driver.context.db
    query = text(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database ON database = oid "
        "WHERE locktype = 'advisory' AND datname = current_database()"
    )

    def terminate_lock_holder(_fraction, _status):
        with db.begin_transaction() as session:
            session.execute(query)

    file_type = driver.context.get_file_type("buses")
    source = SourceFile("limits.csv", LIMITS_CSV.encode())
    with pytest.raises(DatabaseUnavailableError):
        import_file(
            driver.context,
            driver.territory,
            file_type,
            source,
            ImportOptions(),
            terminate_lock_holder,
        )
    assert imports.list_imports(db, driver.territory.id) == []
