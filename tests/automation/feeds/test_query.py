"""SQL feeds, on real PostgreSQL and SQLite sources."""

import logging
from zipfile import ZipFile

import pytest
from sqlalchemy import create_engine, make_url, text

from app.automation.feeds import files, query_source
from app.automation.feeds.schemas import FileRetry
from app.core.errors import AppError
from app.db import external_query, imports
from app.services.backups import write_backup
from app.services.import_preview import read_report
from tests.automation.feeds.helpers import FeedDriver

QUERY = "SELECT bus, time, load_mw FROM readings WHERE bus NOT LIKE '%:test' -- live buses"
INTERVAL_SECONDS = 900
PASSWORD = "s3cr3t-p4ss"


class SourceDatabase:
    def __init__(self, url, time_type="TIMESTAMP"):
        self.engine = create_engine(url, isolation_level="AUTOCOMMIT")
        self.execute(f"CREATE TABLE readings (bus TEXT, time {time_type}, load_mw FLOAT)")

    def execute(self, statement):
        with self.engine.connect() as connection:
            result = connection.execute(text(statement))
            return result.all() if result.returns_rows else None

    def insert_readings(self, bus, hours, value=10, zone=""):
        rows = (f"('{bus}', '2024-03-01 {hour:02}:00:00{zone}', {value})" for hour in hours)
        self.execute(f"INSERT INTO readings VALUES {', '.join(rows)}")


@pytest.fixture
def source(database_url, monkeypatch):
    monkeypatch.setenv("SOURCE_URL", database_url)
    source = SourceDatabase(database_url)
    yield source
    source.engine.dispose()


def create_feed(driver, query=QUERY, **fields):
    return FeedDriver(driver, url_variable="SOURCE_URL", query=query, interval="15min", **fields)


def list_row_counts(feed):
    records = imports.list_imports(feed.context.db, feed.driver.territory.id)
    return [read_report(record).row_count for record in reversed(records)]


def test_new_late_and_corrected_rows_are_imported_once(driver, source):
    feed = create_feed(driver)
    feed.advance_clock()
    source.insert_readings("A", range(4))
    source.insert_readings("B", range(3))
    assert not feed.advance_clock(INTERVAL_SECONDS - 1)
    feed.advance_clock(1)
    feed.restart()
    feed.advance_clock(INTERVAL_SECONDS)
    source.insert_readings("B", [3])  # Equal to the high-water mark.
    feed.advance_clock(INTERVAL_SECONDS)
    source.insert_readings("A", [4], value=10.125)
    source.execute("UPDATE readings SET load_mw = 9 WHERE bus = 'B' AND time < '2024-03-01 00:30'")
    feed.advance_clock(INTERVAL_SECONDS)
    assert list_row_counts(feed) == [7, 2, 3]
    assert feed.list_loads() == [10, 10, 10, 10, 10.125, 9, 10, 10, 10]


def test_long_result_is_read_in_parts_up_to_the_row_limit(driver, source, monkeypatch):
    monkeypatch.setattr(query_source, "MAX_ROWS", 9)
    monkeypatch.setattr(query_source, "WINDOW_ROW_COUNT", 2)
    for bus in "AB":
        source.insert_readings(bus, range(10))
    feed = create_feed(driver)
    feed.advance_clock()
    assert list_row_counts(feed) == [8, 6, 6]
    for bus in "CDEFGHIJKL":
        source.insert_readings(bus, [11])
    feed.advance_clock(INTERVAL_SECONDS)
    assert "over 9 rows" in feed.read_health().error


def test_held_rows_block_no_others_and_are_imported_once_corrected(driver, source):
    source.insert_readings("A", range(3))
    source.insert_readings("", [3])
    feed = create_feed(driver)
    feed.advance_clock()
    source.insert_readings("A", [4, 5])
    feed.advance_clock(INTERVAL_SECONDS)
    assert [file.status for file in feed.list_files()] == ["held", "imported"]
    source.execute("UPDATE readings SET bus = 'A'")
    files.retry_file(feed.context, feed.list_files()[0].file_id, FileRetry())
    feed.advance_clock()
    assert feed.list_loads() == [10] * 6


def test_table_without_time_is_imported_whole_when_it_changes(driver, source):
    source.insert_readings("A", [0], value=50)
    feed = create_feed(driver, "SELECT bus, load_mw AS limit_mw FROM readings;", file_type="buses")
    feed.advance_clock()
    feed.advance_clock(INTERVAL_SECONDS)
    source.insert_readings("B", [0], value=60)
    feed.advance_clock(INTERVAL_SECONDS)
    assert list_row_counts(feed) == [1, 2]


def test_query_cannot_write_or_exceed_the_timeout(driver, source, monkeypatch):
    source.insert_readings("A", [0])
    queries = [
        "DELETE FROM readings RETURNING *",
        "WITH gone AS (DELETE FROM readings RETURNING *) SELECT * FROM gone",
        "SELECT 1) AS t; COMMIT; DELETE FROM readings; SELECT * FROM (SELECT 1",
    ]
    if source.engine.name == "postgresql":
        source.execute(
            "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM readings; SELECT 1'"
        )
        queries.append("SELECT wipe()")
    for query in queries:
        with pytest.raises(AppError, match="The query failed"):
            create_feed(driver, query)
    assert source.execute("SELECT count(*) FROM readings") == [(1,)]
    with pytest.raises(AppError, match="no column of the query “id”"):
        create_feed(driver, mark_column="id")

    monkeypatch.setattr(external_query, "QUERY_TIMEOUT_SECONDS", 0.1)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert "took over 0.1 seconds" in create_feed(driver, endless).read_health().error


def test_source_that_is_down_is_reported_without_its_url(
    driver, postgres, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    url = make_url(postgres.create_database()).set(password=PASSWORD)
    source = SourceDatabase(url, time_type="TIMESTAMPTZ")
    source.insert_readings("A", range(2), zone="Z")
    source.engine.dispose()
    monkeypatch.delenv("SOURCE_URL", raising=False)
    feed = create_feed(driver)
    messages = [feed.read_health().error]
    for broken_url in (
        url.set(query={"host": str(tmp_path)}),
        url.set(database=PASSWORD),
        url.update_query_dict({"sslmode": PASSWORD}),
        url.set(drivername="oracle"),
        make_url(f"sqlite:///{tmp_path}/{PASSWORD}.sqlite"),
        driver.context.db.engine.url,
    ):
        monkeypatch.setenv("SOURCE_URL", broken_url.render_as_string(hide_password=False))
        feed.advance_clock(60)
        messages.append(feed.read_health().error)
    reasons = ["not set", "no connection", "not exist", "not valid", "must start", "missing", "own"]
    for message, reason in zip(messages, reasons, strict=True):
        assert reason in message
    url_text = url.render_as_string(hide_password=False)
    with pytest.raises(AppError) as exception_info:
        FeedDriver(driver, "pasted", url_variable=url_text, query=QUERY, interval="1h")

    monkeypatch.setenv("SOURCE_URL", url_text)
    feed.advance_clock(60)
    assert feed.read_health().status == "ok"
    assert str(driver.export_stored("load")["time"][0]) == "2024-03-01 08:00:00"
    write_backup(feed.context.settings, feed.context.db, tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as archive:
        backup = archive.read("galegrid.sqlite")
    assert b"SOURCE_URL" in backup
    assert PASSWORD.encode() not in backup
    assert PASSWORD not in "".join([*messages, caplog.text, str(exception_info.value)])
