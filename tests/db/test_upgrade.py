"""The upgrade of databases that release 0.1.0 wrote, on SQLite and PostgreSQL."""

import shutil
import time
from pathlib import Path

import pytest
from sqlalchemy import MetaData, select

from app.core.errors import AppError
from app.core.settings import DATABASE_FILE_NAME, build_sqlite_url
from app.db import chunks, imports, workers
from app.db.copy_database import copy_database
from app.db.database import REVISION, Database
from app.db.tables import Base
from tests.support.driver import open_context

RELEASED_BACKUP = Path(__file__).parents[1] / "formats/0.1.0-full/backup.zip"
RELEASED_REVISION = "0002"


def open_backup_database(backup_path, output_directory):
    shutil.unpack_archive(backup_path, output_directory)
    return Database(build_sqlite_url(output_directory / DATABASE_FILE_NAME))


def read_all_rows(db, released_db=None):
    """Return the rows of each table that has any, by table name.

    With `released_db`, only the tables and columns of that database are read.
    """
    with (released_db or db).begin_snapshot() as connection:
        schema = MetaData()
        schema.reflect(connection, only=lambda name, _schema: name in Base.metadata.tables)
    with db.begin_snapshot() as connection:
        rows_by_table = {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in schema.tables.items()
        }
    return {name: rows for name, rows in rows_by_table.items() if rows}


@pytest.mark.slow
def test_upgrade_and_its_backup_preserve_every_released_row(tmp_path, database_url, monkeypatch):
    released_db = open_backup_database(RELEASED_BACKUP, tmp_path / "released")
    expected_rows = read_all_rows(released_db)
    old_db = Database(database_url)
    old_db.migrate(RELEASED_REVISION)
    copy_database(released_db, old_db)

    # Released blobs are single values, which are now longer than a chunk.
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 5000)
    db = open_context(tmp_path, database_url).db
    assert db.get_revision() == REVISION
    assert read_all_rows(db, released_db) == expected_rows
    current_import_ids = {row.id for row in expected_rows["imports"] if not row.undone_at}
    assert {row.part_id for row in read_all_rows(db)["current_parts"]} == {
        row.id for row in expected_rows["parts"] if row.import_id in current_import_ids
    }
    (backup_path,) = (tmp_path / "backups").iterdir()
    assert read_all_rows(open_backup_database(backup_path, tmp_path / "safety")) == expected_rows

    largest_row = max(expected_rows["parts"], key=lambda row: len(row.parquet))
    assert len(largest_row.parquet) > chunks.CHUNK_SIZE
    (partition,) = imports.list_partitions_by_id(db, [largest_row.id])
    assert len(imports.read_partition(db, partition)) == partition.row_count


def test_upgrade_waits_for_stopped_worker_and_refuses_running_one(tmp_path, monkeypatch):
    old_db = Database(build_sqlite_url(tmp_path / DATABASE_FILE_NAME))
    old_db.migrate(RELEASED_REVISION)
    workers.record_heartbeat(old_db, "old")

    monkeypatch.setattr(time, "sleep", lambda _seconds: workers.record_heartbeat(old_db, "old"))
    with pytest.raises(AppError, match="An older Galegrid is using this database"):
        open_context(tmp_path)
    assert old_db.get_revision() == RELEASED_REVISION

    monkeypatch.setattr(time, "sleep", lambda _seconds: workers.delete_heartbeat(old_db, "old"))
    assert open_context(tmp_path).db.get_revision() == REVISION
