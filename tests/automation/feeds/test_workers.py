"""Feeds in two worker processes, of which one is killed in the middle of an import."""

import subprocess
from contextlib import ExitStack

import pytest
from sqlalchemy import text

from app.automation.feeds import files, service
from app.automation.feeds.schemas import FeedCreate
from app.db import imports, runs
from app.db.tables import Worker
from app.db.workers import HEARTBEAT_TIMEOUT, list_live_workers
from tests.support.driver import create_driver, make_small_territory
from tests.support.fault_injection import wait_until
from tests.support.harness import COMMAND, build_environment

pytestmark = [pytest.mark.server, pytest.mark.slow]

FILE_NAMES = ["1.csv", "2.csv", "3.csv"]
BLOCKED_IMPORT_QUERY = """
    SELECT application_name FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'
    AND query LIKE 'INSERT INTO audit%'
"""


def test_burst_is_imported_once_and_forecast_once_despite_kill(tmp_path, postgres):
    database_url = postgres.create_database()
    driver = create_driver(tmp_path / "home", url=database_url)
    context = driver.context
    db = context.db
    driver.import_file("cells", make_small_territory().cells)
    directory = tmp_path / "drop"
    directory.mkdir()
    request = FeedCreate(name="bulletins", file_type="storm", directory=str(directory))
    feed = service.add_feed(context, driver.territory, request)

    def find_blocked_worker():
        with db.engine.connect() as connection:
            return connection.scalar(text(BLOCKED_IMPORT_QUERY))

    with ExitStack() as stack:
        processes = {}
        for name in ("first", "second"):
            environment = build_environment(
                context.settings.home,
                GALEGRID_DATABASE_URL=database_url,
                GALEGRID_AUTOMATIC_FORECASTS="true",
                PGAPPNAME=name,
            )
            log_file = stack.enter_context((tmp_path / name).open("w"))
            processes[name] = subprocess.Popen(
                [*COMMAND, "worker"], env=environment, stderr=log_file
            )
            stack.callback(processes[name].wait)
            stack.callback(processes[name].kill)
        wait_until(lambda: all("is ready" in (tmp_path / name).read_text() for name in processes))

        # The lock stops the first import after it has written its rows, and before it commits.
        with db.engine.connect() as connection:
            connection.execute(text("LOCK TABLE audit IN EXCLUSIVE MODE"))
            for index, name in enumerate(FILE_NAMES):
                weather = make_small_territory().generate_weather("Yagi", 1 - index / 10)
                weather.to_csv(directory / name, index=False)
            killed_name = wait_until(find_blocked_worker)
            processes[killed_name].kill()
            processes[killed_name].wait()
        with db.begin_transaction() as session:  # Skips the wait for the heartbeat's timeout.
            for worker in session.query(Worker):
                if worker.name in (tmp_path / killed_name).read_text():
                    worker.seen_at -= HEARTBEAT_TIMEOUT
        forecasts = wait_until(lambda: runs.list_runs(db, driver.territory.id, "outage", "predict"))
        (survivor,) = (process for name, process in processes.items() if name != killed_name)
        survivor.terminate()
        assert survivor.wait() == 0
        assert list_live_workers(db) == []

    records = imports.list_imports(db, driver.territory.id)
    assert [record.file_name for record in reversed(records)] == ["file.csv", *FILE_NAMES]
    assert {file.status for file in files.list_files(context, feed, held_only=False)} == {
        "imported"
    }
    assert [run.options["bulletin"] for run in forecasts] == [driver.snapshot.partitions[-1].id]
    assert sorted(path.name for path in directory.iterdir()) == FILE_NAMES
    for name in processes:
        assert "Traceback" not in (tmp_path / name).read_text()
