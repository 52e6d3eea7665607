"""Blobs in chunks, with a small chunk size, on SQLite and PostgreSQL."""

import io
import random

import pytest
from sqlalchemy import LargeBinary, func, select

from app.core import scope
from app.core.errors import NotFoundError
from app.db import chunks, imports, runs, uploads
from app.db.tables import CHUNK_TABLES, Base, Upload
from app.services import backups
from app.services.uploads import open_upload, stage_upload
from tests.support.driver import create_driver, make_small_territory

CHUNK_SIZE = 500


@pytest.fixture
def driver(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SIZE", CHUNK_SIZE)
    return create_driver(tmp_path, url=database_url)


def get_max_value_length(db):
    columns = [column for table in Base.metadata.tables.values() for column in table.columns]
    with db.begin_transaction() as session:
        return max(
            session.scalar(select(func.max(func.length(column)))) or 0
            for column in columns
            if isinstance(column.type, LargeBinary)
        )


def test_read_blob_returns_written_bytes_for_any_chunk_size(driver, monkeypatch):
    lengths = [0, 1, CHUNK_SIZE - 1, CHUNK_SIZE, CHUNK_SIZE + 1, 3 * CHUNK_SIZE]
    blobs = {str(length): random.Random(length).randbytes(length) for length in lengths}
    with driver.context.db.begin_transaction() as session:
        for key, blob in blobs.items():
            chunks.add_row(session, Upload.content, Upload(id=key, file_name=""), [blob])
        for chunk_size in (CHUNK_SIZE, 100, 333, 10_000):
            monkeypatch.setattr(chunks, "CHUNK_SIZE", chunk_size)
            assert {key: chunks.read_blob(session, Upload.content, key) for key in blobs} == blobs


def test_iter_blob_returns_streamed_bytes_and_raises_after_deletion(driver):
    db = driver.context.db
    for length in (0, 1, CHUNK_SIZE, CHUNK_SIZE + 1, 3 * CHUNK_SIZE):
        content = random.Random(length).randbytes(length)
        upload_id = uploads.add_upload(db, "", [content[:7], b"", content[7:]])
        assert b"".join(chunks.iter_blob(db, Upload.content, upload_id)) == content
    blocks = uploads.iter_content(db, upload_id)
    next(blocks)
    uploads.discard_upload(db, upload_id)
    with pytest.raises(NotFoundError):
        list(blocks)


def test_discard_upload_deletes_its_chunks(driver):
    db = driver.context.db
    content = random.Random(0).randbytes(4 * CHUNK_SIZE)
    upload_id = stage_upload(driver.context, "file.csv", io.BytesIO(content))
    assert get_max_value_length(db) == CHUNK_SIZE
    assert open_upload(driver.context, upload_id).data == content
    uploads.discard_upload(db, upload_id)
    with db.begin_transaction() as session:
        assert session.execute(select(CHUNK_TABLES[Upload])).all() == []


def test_chunked_import_and_run_survive_backup_and_restore(driver, tmp_path):
    context = driver.context
    simulation = make_small_territory()
    content = simulation.cells.to_csv(index=False).encode()
    with scope.use_scope(territories=frozenset([driver.territory.id])):
        record = driver.import_file("cells", content)
        run, table = driver.forecast_storm(simulation.generate_weather("Yagi"))
    cells = driver.export_stored("cells")
    stage_upload(context, "staged.csv", io.BytesIO(content))
    assert get_max_value_length(context.db) == CHUNK_SIZE

    backups.write_backup(context.settings, context.db, tmp_path / "backup.zip")
    backups.restore_backup(context.settings, context.db, tmp_path / "backup.zip", replace=True)
    _, blocks = imports.read_original_file(context.db, driver.territory.id, record.id)
    assert b"".join(blocks) == content
    assert driver.export_stored("cells").equals(cells)
    assert len(table) == len(cells)
    assert runs.read_result(context.db, run).equals(table)
